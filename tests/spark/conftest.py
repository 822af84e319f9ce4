"""One server, which requires a token, and one local Spark session for all tests."""

import os
import sys

import pytest
from processes import run_in_background, wait_until
from pyspark.sql import SparkSession

import zipper_client

TOKEN = "bearer-0f9e8d7c6b5a"


@pytest.fixture(scope="session")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="session")
def connection_options(directory):
    (directory / "tokens").write_text(f"etl admin {TOKEN}\n")
    address_file = directory / "address"
    command = ["zipperd", "--data-dir", directory / "data", "--token-file", directory / "tokens"]
    command += ["--listen", "127.0.0.1:0", "--metrics-listen", "off"]
    # These admit one part and one scan at a time, so concurrent tasks must wait.
    command += ["--max-loads", 2, "--max-scans", 1, "--address-file", address_file]
    with (directory / "log").open("w") as log, run_in_background(*command, stderr=log) as server:
        wait_until(address_file.exists, server)
        yield {"server": address_file.read_text().split()[0], "token": TOKEN}


@pytest.fixture(scope="session")
def client(connection_options):
    with zipper_client.connect(**connection_options) as connected_client:
        yield connected_client


@pytest.fixture(scope="session")
def spark(directory):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    (directory / "events").mkdir()
    config = {
        "spark.master": "local[2,2]",  # Two threads, and two attempts for each task.
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(directory / "events"),
        "spark.sql.warehouse.dir": str(directory / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.python.filterPushdown.enabled": "true",
    }
    with SparkSession.builder.config(map=config).getOrCreate() as session:
        session.dataSource.register(zipper_client.spark.ZipperDataSource)
        yield session


@pytest.fixture
def read_table(spark, connection_options):
    def read(table, schema=None, **options):
        reader = spark.read.schema(schema) if schema else spark.read
        return reader.format("zipper").options(table=table, **connection_options | options).load()

    return read


@pytest.fixture
def write_table(connection_options):
    def write(frame, table, mode="append", source="zipper", **options):
        writer = frame.write.format(source).mode(mode)
        writer.options(table=table, **connection_options | options).save()

    return write
