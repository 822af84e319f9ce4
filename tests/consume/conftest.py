"""Fixtures for the tests of `zipper consume`: a real broker, and a server for each module."""

import itertools

import pytest
from broker import Broker
from pipeline import Kafka, Pipeline
from processes import run_zipperd

PIPELINE_NUMBERS = itertools.count(1)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("kafka") / "broker")
    try:
        broker.start()
        yield Kafka(broker)
    finally:
        broker.kill()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with run_zipperd(tmp_path_factory.mktemp("zipperd")) as addresses:
        yield addresses


@pytest.fixture
def pipeline(kafka, server):
    return Pipeline(kafka, f"t{next(PIPELINE_NUMBERS)}", *server)
