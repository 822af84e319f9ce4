"""Fixtures for the publish tests: a target database, a Zipper server and a table."""

import itertools
import os

import pytest
from databases import PASSWORD, start_database
from published_table import PublishedTable

TABLE_NUMBERS = itertools.count(1)

pytest_plugins = ["source_fixtures"]


@pytest.fixture(scope="session")
def db(engine):
    os.environ["ZIPPER_TARGET_PASSWORD"] = PASSWORD
    with start_database(engine, tls=False) as database:
        yield database


@pytest.fixture
def table(db):
    """A table that has not been created."""
    return PublishedTable(db, f"t{next(TABLE_NUMBERS)}")


@pytest.fixture
def users(table):
    """A table with two keys and three versions, which has not been published."""
    table.create_users()
    return table
