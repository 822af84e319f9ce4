"""A pytest plugin for tests that read a source database: its engine, and a Zipper server."""

import os

import pytest
from databases import PASSWORD
from processes import run_zipperd


def pytest_addoption(parser):
    parser.addoption("--engine", choices=["mariadb", "postgres"], default="mariadb")


@pytest.fixture(scope="session")
def engine(request):
    return request.config.getoption("engine")


@pytest.fixture(scope="session", autouse=True)
def server(tmp_path_factory):
    with run_zipperd(tmp_path_factory.mktemp("zipperd")) as (api, metrics_address):
        os.environ.update(ZIPPER_SERVER=api, ZIPPER_SOURCE_PASSWORD=PASSWORD)
        yield metrics_address
