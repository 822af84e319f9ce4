"""Types, options and save modes of the data source."""

import datetime
import math
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql.datasource import DataSource, DataSourceReader, EqualTo
from pyspark.sql.types import StructType

from zipper_client import BadRequestError, ConcurrentChangeError
from zipper_client.options import LoadOptions, ScanOptions
from zipper_client.spark import ZipperDataSource, options, writer


@pytest.fixture
def cities(client, request):
    table = client.create_table(
        request.node.name, key=["id"], schema={"id": "int", "city": "string"}
    )
    first_rows = [{"id": 1, "city": "gz"}, {"id": 2, "city": "bj"}, {"id": 3, "city": None}]
    table.apply_rows(first_rows, date="2021-01-01")
    table.apply_rows([{"id": 1, "city": "sh"}], date="2021-02-01")
    return table


@pytest.fixture
def scan_table(connection_options):
    """Calls the data source as Spark does, which saves starting its Python workers."""

    def scan(table, schema=None, **read_options):
        source = ZipperDataSource({"table": table.name, **connection_options, **read_options})
        reader = source.reader(StructType.fromDDL(schema) if schema else source.schema())
        batches = [batch for partition in reader.partitions() for batch in reader.read(partition)]
        return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]

    return scan


def test_types_round_trip_in_any_session_time_zone(spark, client, read_table, write_table):
    columns = {"k": "int", "s": "string", "m": "decimal(38,10)", "n": "decimal", "f": "double"}
    columns |= {"b": "bool", "d": "date", "t": "timestamp", "local": "timestamp", "j": "json"}
    table = client.create_table(
        "types", key=["k"], schema=columns, grain="timestamp", time_zone="Asia/Shanghai"
    )
    rows = spark.sql(f"""
        SELECT * FROM VALUES
          (-9223372036854775808, '', -{"9" * 28}.{"9" * 10}, 0.5, double('NaN'), true,
           DATE'0001-01-01', TIMESTAMP'2021-11-07 01:30:00.000001-05:00',
           TIMESTAMP_NTZ'2021-01-01 08:00:00', '{{"b": 1, "a": [null]}}'),
          (0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
          (9223372036854775807, 'a\\u0000😀', 0.0000000001, -12.25, double('-Infinity'), false,
           DATE'9999-12-31', TIMESTAMP'1500-01-01 00:00:00Z', NULL, '"text"')
        AS rows({", ".join(columns)})""")
    write_table(rows, "types", date="2021-01-01 08:00:00")

    stored = table.get_as_of(-(2**63)).row
    assert stored["t"] == datetime.datetime(2021, 11, 7, 6, 30, 0, 1, datetime.UTC)
    assert stored["local"] == datetime.datetime(2021, 1, 1, tzinfo=datetime.UTC)
    assert stored["m"] == Decimal(f"-{'9' * 28}.{'9' * 10}") and math.isnan(stored["f"])

    frame = read_table("types")
    assert [column_type for _, column_type in frame.dtypes] == (
        ["bigint", "string", "decimal(38,10)", "decimal(38,18)", "double", "boolean", "date"]
        + ["timestamp", "timestamp", "string", "timestamp", "timestamp"]
    )
    exact_columns = ["k", "s", "m", "f", "b", "d", "t"]
    assert frame.select(exact_columns).exceptAll(rows.select(exact_columns)).isEmpty()
    converted = frame.selectExpr("n", "string(local)", "j", "string(start_date)").collect()
    assert list(map(tuple, converted)) == [
        (Decimal("0.5"), "2020-12-31 19:00:00", '{"a":[null],"b":1}', "2020-12-31 19:00:00"),
        (None, None, None, "2020-12-31 19:00:00"),
        (Decimal("-12.25"), None, '"text"', "2020-12-31 19:00:00"),
    ]


def test_decimal_that_does_not_fit_is_rejected(client, scan_table):
    table = client.create_table("decimals", key=["k"], schema={"k": "decimal"})
    table.apply_rows([{"k": "1e-20"}], date="2021-01-01")
    with pytest.raises(Exception, match="column k"):
        scan_table(table)
    for decimal_type, expected in [
        ("DECIMAL(38, 20)", Decimal("1e-20")),
        ("string", f"{1e-20:.20f}"),
    ]:
        assert scan_table(table, columns="k", decimal_type=decimal_type) == [(expected,)]


def test_read_options(spark, cities, scan_table):
    def scan(**read_options):
        return scan_table(cities, **{"columns": "id, city"} | read_options)

    assert scan() == [(1, "gz"), (1, "sh"), (2, "bj"), (3, None)]
    assert scan(as_of="2021-01-31") == scan(as_of_load="1") == [(1, "gz"), (2, "bj"), (3, None)]
    assert (
        scan(open_only="true") == scan(from_time="2021-02-01") == [(1, "sh"), (2, "bj"), (3, None)]
    )
    assert scan(where='{"city": ["sh", null]}') == [(1, "sh"), (3, None)]
    assert scan(where='{"id": {"gt": 1}, "city": {"prefixes": ["b"]}}') == [(2, "bj")]
    assert scan(key_from="[2]", key_to="[3]", partitions="8") == [(2, "bj")]
    assert scan(where='{"id": 9}') == []
    assert scan(key_prefix="[1]", previous="city", surrogate_key_column="sk") == [
        (1, "gz", None, 1),
        (1, "sh", "gz", 4),
    ]
    assert scan_table(cities, "city string", key_prefix="[2]") == [("bj",)]
    for invalid_options, message in [
        ({"asof": "2021-01-01"}, "a read has no option 'asof'"),
        ({"as_of": ""}, "option `as_of`"),
        ({"open_only": "yes"}, "option `open_only`: expected true or false"),
        ({"where": '{"id": {"above": 1}}'}, "option `where`.*above"),
        ({"where": '{"id": {"gt": 1}, "id": {"lt": 3}}'}, "several members with one name"),
        ({"partitions": "0"}, "from 1 to 1000"),
        ({"schema": "id int"}, "column id has the type bigint, not int"),
    ]:
        with pytest.raises(BadRequestError, match=message):
            scan(**invalid_options)


def test_every_client_option_has_a_parser():
    assert LoadOptions.__optional_keys__ - options.LOAD_PARSERS.keys() == {"checkpoint"}
    read_names = {*options.OUTPUT_PARSERS, *options.SELECTION_PARSERS, *options.TIME_PARSERS}
    assert ScanOptions.__optional_keys__ <= read_names


def test_erase_fails_earlier_data_frame(cities, connection_options):
    source = ZipperDataSource({"table": cities.name, **connection_options})
    reader = source.reader(source.schema())
    (partition,) = reader.partitions()
    cities.erase(2)
    with pytest.raises(ConcurrentChangeError, match="erased 1 key"):
        list(reader.read(partition))


def test_reused_data_frame_has_every_row(cities, read_table):
    frame = read_table(cities.name, "id bigint, city string", open_only=True)
    union = frame.filter("id = 1").union(frame.filter("id = 2"))
    assert sorted(map(tuple, union.collect())) == [(1, "sh"), (2, "bj")]
    assert frame.count() == 3


def test_spark_still_applies_pushed_filters_to_other_scans(spark):
    """Once this fails, ZipperReader can implement pushFilters."""

    class FilteringReader(DataSourceReader):
        ids = (1, 2)

        def pushFilters(self, filters):
            self.ids = [condition.value for condition in filters if isinstance(condition, EqualTo)]
            return filters

        def read(self, partition):
            return ((number,) for number in self.ids)

    class FilteringSource(DataSource):
        def reader(self, schema):
            return FilteringReader()

    spark.dataSource.register(FilteringSource)
    frame = spark.read.format("FilteringSource").schema("id int").load()
    assert [frame.filter("id = 1").count(), frame.count()] == [1, 1]


def test_save_modes_keep_history(spark, cities, write_table, scan_table):
    rows = spark.sql("SELECT 1 AS id, 'sz' AS city")
    for mode, message in [("overwrite", "needs the option `snapshot`"), ("error", "(?i)mode")]:
        with pytest.raises(Exception, match=message):
            write_table(rows, cities.name, mode, date="2021-03-01")
    with pytest.raises(Exception, match="the snapshot is empty"):
        write_table(rows.limit(0), cities.name, "overwrite", date="2021-03-01", snapshot=True)
    assert cities.describe().loads == 2
    write_table(rows, cities.name, "overwrite", date="2021-03-01", snapshot=True)
    assert scan_table(cities, columns="id,city", open_only="true") == [(1, "sz")]
    assert len(scan_table(cities, as_of="2021-02-28")) == 3


def test_patches_and_deletes_in_order(spark, cities, write_table, scan_table):
    events = spark.sql("""SELECT * FROM VALUES (1, 'new', 'U', 10), (1, 'old', 'U', 9),
        (2, NULL, 'D', 1), (3, NULL, 'U', 1) AS events(id, city, op, seq)""")
    load_options = {"delete_column": "op", "delete_values": "D", "order_columns": "seq"}
    write_table(events, cities.name, date="2021-03-01", patch=True, **load_options)
    assert scan_table(cities, columns="id,city", open_only="true") == [(1, "new"), (3, None)]


def test_large_partition_is_sent_in_bounded_parts():
    batch = pa.record_batch({"n": pa.repeat(1, 1 << 20)})
    assert [rows.num_rows >> 20 for rows in writer._group_batches(iter([batch] * 9))] == [4, 4, 1]


def test_token_is_in_no_plan_or_log(
    spark, cities, read_table, write_table, connection_options, directory, capfd
):
    frame = read_table(cities.name, open_only=True, columns="id,city")
    frame.explain(extended=True)
    frame.explain("formatted")
    write_table(frame, cities.name, date="2021-03-01")
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    events = "".join(path.read_text() for path in (directory / "events").rglob("events_*"))
    output = "".join(capfd.readouterr())
    assert "BatchScan zipper" in output and "AppendData" in events
    assert connection_options["token"] not in output + events + (directory / "log").read_text()


def test_sql_view_with_token_file(spark, cities, connection_options, tmp_path):
    (tmp_path / "token").write_text(connection_options["token"])
    spark.sql(f"""CREATE TEMPORARY VIEW cities USING zipper OPTIONS (table '{cities.name}',
        server '{connection_options["server"]}', token_file '{tmp_path}/token', open_only true)""")
    assert spark.sql("SELECT city FROM cities WHERE id = 1").first().city == "sh"
