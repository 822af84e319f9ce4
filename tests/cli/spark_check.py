"""Spark reads an export and its daily partitions through Hive's SerDe."""

import os
import sys
import tempfile
from pathlib import Path

from helpers import (
    TIME_ZONE,
    export_to_file,
    load_edge_cases,
    normalize_rows,
    read_edge_case_rows,
    run_zipper,
)
from processes import run_zipperd
from pyspark.sql import SparkSession

SELECT_LIST = """k, s, string(i) AS i, string(m) AS m, string(f) AS f, b, string(d) AS d,
             date_format(t, "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX") AS t"""


def check_exports(spark, directory):
    def check_table(flags, location, source):
        ddl = run_zipper(f"describe t --ddl hive {flags} --location", location)
        for statement in ddl.split(";")[:-1]:
            spark.sql(statement)
        rows = [row.asDict() for row in spark.sql(f"SELECT {SELECT_LIST} FROM {source}").collect()]
        actual, expected = normalize_rows(rows), normalize_rows(read_edge_case_rows())
        assert actual == expected, [
            (key, row) for key, row in actual.items() if expected.get(key) != row
        ]

    load_edge_cases("t", "timestamp")
    run_zipper("export t --daily 2021-01-01..2021-01-03 --into", directory / "daily")
    check_table("--daily", directory / "daily", "t_daily WHERE dt > '2021-01-01'")

    run_zipper("undo t 2")
    (directory / "all").mkdir()
    export_to_file(directory / "all/part-00000", "t --output hive")
    check_table(
        "", directory / "all", "t WHERE start_date = '2021-01-01' AND end_date = '9999-12-31'"
    )


def main():
    with tempfile.TemporaryDirectory() as directory, run_zipperd(Path(directory)) as (address, _):
        os.chdir(directory)
        os.environ.update(
            ZIPPER_SERVER=address,
            TZ=TIME_ZONE,
            SPARK_LOCAL_IP="127.0.0.1",
            PYSPARK_PYTHON=sys.executable,
        )
        builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
        with builder.enableHiveSupport().getOrCreate() as spark:
            check_exports(spark, Path(directory))
            print(f"Spark {spark.version} read every value as it was loaded.")


if __name__ == "__main__":
    main()
