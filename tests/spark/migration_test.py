"""Migrates a Hive-style zipper table, and compares a day's delta with the usual SQL merge."""

import json

import pytest
from pyspark import TaskContext

from zipper_client.spark import ZipperDataSource
from zipper_client.spark.writer import ZipperWriter

USER_COUNT = 100_000

# A third of the users moved on 2021-01-02, and every tenth of those left on the next day.
CREATE_ZIPPER_TABLE = f"""
CREATE TABLE dw_zipper USING orc AS
WITH users AS (SELECT id, format_string('%06d', id) AS userid, concat('186', id) AS phone,
                      if(id % 7 = 0, NULL, int(id % 2)) AS gender FROM range({USER_COUNT}))
SELECT userid, phone, gender, 'gz' AS addr, '2021-01-01' AS start_date,
       if(id % 3 = 0, '2021-01-01', '9999-12-31') AS end_date FROM users
UNION ALL
SELECT userid, phone, gender, if(id % 2 = 0, 'sh', ''), '2021-01-02',
       if(id % 30 = 0, '2021-01-02', '9999-12-31') FROM users WHERE id % 3 = 0
"""
# Changed users, users who return, and new users.
CREATE_UPDATE_TABLE = f"""
CREATE TABLE ods_update USING orc AS
SELECT format_string('%06d', id) AS userid, concat('139', id) AS phone, 1 AS gender,
       if(id % 8 = 0, NULL, '北京') AS addr FROM range(0, {USER_COUNT + 4000}, 4)
"""
MERGE_QUERY = """
SELECT userid, phone, gender, addr, '2021-01-05' AS start_date, '9999-12-31' AS end_date
FROM ods_update
UNION ALL
SELECT z.userid, z.phone, z.gender, z.addr, z.start_date,
       if(u.userid IS NULL OR z.end_date < '9999-12-31', z.end_date,
          string(date_sub('2021-01-05', 1)))
FROM dw_zipper z LEFT JOIN ods_update u ON z.userid = u.userid
"""


def collect_rows(frame):
    columns = ["userid", "phone", "bigint(gender)", "addr", "date(start_date)", "date(end_date)"]
    rows = frame.selectExpr(*columns).toArrow().to_pylist()
    return sorted((tuple(row.values()) for row in rows), key=lambda row: (row[0], row[4]))


def count_parts(directory, table):
    events = map(json.loads, (directory / "log").read_text().splitlines())
    expected = {"method": "LoadPart", "table": table, "outcome": "committed"}
    return sum(expected.items() <= event.items() for event in events)


@pytest.fixture(scope="module", autouse=True)
def register_failing_source(spark):
    """In the format "failing", partition 1 sends all its rows, and then fails `failures` times."""

    class FailingWriter(ZipperWriter):
        def write(self, iterator):
            message, context = super().write(iterator), TaskContext.get()
            if context.partitionId() == 1 and context.attemptNumber() < self.failure_count:
                raise RuntimeError("injected task failure")
            return message

    class FailingSource(ZipperDataSource):
        @classmethod
        def name(cls):
            return "failing"

        def writer(self, schema, overwrite):
            failure_count = int(self.options.pop("failures"))
            writer = FailingWriter(self._address, self.options, schema, overwrite)
            writer.failure_count = failure_count
            return writer

    spark.dataSource.register(FailingSource)


def test_migration_and_delta_equal_sql_merge(spark, client, read_table, write_table, directory):
    spark.sql(CREATE_ZIPPER_TABLE)
    spark.sql(CREATE_UPDATE_TABLE)
    history, delta = spark.table("dw_zipper"), spark.table("ods_update")
    users = client.create_table("users", key=["userid"], schema=history.limit(0).toArrow())
    write_table(history.repartition(3), "users", load_id="migration")
    migrated = read_table("users", partitions=3)

    write_table(delta.repartition(3), "users", source="failing", failures=1, date="2021-01-05")
    assert count_parts(directory, "users") == 3 + 4
    receipts = [entry.receipt for entry in users.list_loads()]
    assert [receipt.rows for receipt in receipts] == [133_334, 26_000]
    assert (receipts[1].inserted, receipts[1].changed) == (1000 + 1667, 25_000 - 1667)

    merged = read_table("users", partitions=4)
    assert merged.rdd.getNumPartitions() == 4
    assert collect_rows(merged) == collect_rows(spark.sql(MERGE_QUERY))
    assert collect_rows(migrated) == collect_rows(history), "a DataFrame stays at its commit"
    assert users.verify().faults == ()
    assert not any((directory / "data/staging").iterdir())


def test_failed_job_leaves_nothing(spark, client, write_table, directory):
    table = client.create_table("failed", key=["id"], schema={"id": "int", "n": "int"})
    rows = spark.range(0, 10, numPartitions=2).selectExpr("id", "string(id) AS n")
    with pytest.raises(Exception, match="injected task failure"):
        write_table(rows, "failed", source="failing", failures=2, date="2021-01-01")
    assert count_parts(directory, "failed") >= 2

    invalid_rows = rows.selectExpr("id", "if(id = 7, 'seven', n) AS n")
    with pytest.raises(Exception, match='partition 1:3: key 7: column n: "seven" is not an int'):
        write_table(invalid_rows, "failed", date="2021-01-01")
    assert table.describe().commit == 1
    assert not any((directory / "data/staging").iterdir())
