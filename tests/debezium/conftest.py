"""Fixtures for the Debezium tests: a source database that keeps a log, and a Zipper server."""

import pytest
from capture import CREATE_USER_SQL, LOG_OPTIONS
from databases import start_database

pytest_plugins = ["source_fixtures"]


@pytest.fixture(scope="session")
def db(engine):
    with start_database(engine, tls=False, server_options=LOG_OPTIONS[engine]) as database:
        database.run_sql(CREATE_USER_SQL[engine])
        yield database
