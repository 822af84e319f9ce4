"""Every type through Arrow, pandas, Polars and Parquet, and the values that must be rejected."""

import math
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from zipper_client import BadRowError, BadSchemaError

DAY = "2021-01-01"
NEW_YORK = "America/New_York"
HUGE_DECIMAL = "9" * 100 + "." + "9" * 100


def make_extreme_table(zone):
    # The last two are both 01:30 in New York.
    instants = [
        (1, 1, 2),
        (9999, 12, 30, 23, 59, 59, 999999),
        (2021, 11, 7, 5, 30),
        (2021, 11, 7, 6, 30),
    ]
    prices = ["-" + "9" * 28 + "." + "9" * 10, "0", "0.0000000001", "1.5"]
    columns = {
        "string": pa.array(["", '广州\0\n"😀', "008", "x" * 100_000, None]),
        "int": pa.array([-(2**63), 2**63 - 1, 0, 2**53 + 1, None]),
        "double": pa.array([math.nan, -math.inf, 5e-324, 1.7976931348623157e308, None]),
        "bool": pa.array([True, False, True, False, None]),
        "date": pa.array([date.min, date.max, date(1969, 12, 31), date(1970, 1, 1), None]),
        "timestamp": pa.array(
            [*(datetime(*t, tzinfo=UTC) for t in instants), None], pa.timestamp("us", zone)
        ),
        "price": pa.array([*map(Decimal, prices), None], pa.decimal128(38, 10)),
        "decimal": pa.array([HUGE_DECIMAL, "-0.5", "0", "100", None]),
        "json": pa.array(['{"a":[1,null]}', '""', "12345678901234567890", "[]", None], pa.json_()),
    }
    return pa.table({"id": range(5), **columns})


def assert_tables_equal(actual, expected):
    assert actual.schema.equals(expected.schema)
    # Unlike ==, repr equates NaNs.
    assert repr(actual.to_pydict()) == repr(expected.to_pydict())


def write_parquet(reader, directory):
    ds.write_dataset(reader, directory, format="parquet")
    return ds.dataset(directory)


CONVERSIONS = {
    "arrow": lambda reader, _: reader,
    "pandas": lambda reader, _: reader.read_pandas(),
    "polars": lambda reader, _: pl.DataFrame(reader),
    "polars-lazy": lambda reader, _: pl.DataFrame(reader).lazy(),
    "duckdb": lambda reader, _: duckdb.connect().from_arrow(reader),
    "parquet": write_parquet,
}


@pytest.mark.parametrize("zone", ["UTC", NEW_YORK, "Asia/Shanghai"])
@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_every_type_round_trips(create_table, tmp_path, zone, conversion):
    data = make_extreme_table(zone)
    types = dict(zip(data.schema.names, data.schema.types, strict=True)) | {"decimal": "decimal"}
    original = create_table(types, time_zone=zone)
    original.apply(data, date=DAY)
    assert_tables_equal(original.scan(columns=data.schema.names).read_all(), data)

    copy = create_table(original.get_arrow_schema(), time_zone=zone)
    assert copy.describe().schema == original.describe().schema
    copy.apply(CONVERSIONS[conversion](original.scan(), tmp_path))
    assert_tables_equal(copy.scan().read_all(), original.scan().read_all())


def test_python_values_round_trip(create_table):
    data = make_extreme_table("Asia/Shanghai")
    types = dict(zip(data.schema.names, data.schema.types, strict=True)) | {"decimal": "decimal"}
    table = create_table(types, time_zone="Asia/Shanghai")
    rows = [
        row | {"decimal": row["decimal"] and Decimal(row["decimal"])} for row in data.to_pylist()
    ]
    table.apply_rows(rows, date=DAY)
    assert_tables_equal(table.scan(columns=data.schema.names).read_all(), data)
    for row in rows[1:]:
        actual = table.get_as_of(row["id"]).row
        assert list(actual.items()) == list(row.items())
        assert list(map(type, actual.values())) == list(map(type, row.values()))
    assert math.isnan(table.get_as_of(0).row["double"])


def load_values(create_table, column_type, values, **table_options):
    """Returns what a column of `column_type` stores for `values`, an array or a pandas Series."""
    table = create_table({"id": "int", "value": column_type}, **table_options)
    make_frame = pd.DataFrame if isinstance(values, pd.Series) else pa.table
    try:
        table.apply(make_frame({"id": range(len(values)), "value": values}), date=DAY)
    except BadRowError:
        assert table.describe().loads == 0
        raise
    return table.scan().read_all()["value"].to_pylist()


TEXTS = ["a", None, "", "a string of over twelve bytes"]
UUID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")


def hide_second_value(array):
    """Makes the second of three values NULL, but leaves it in the data buffers."""
    return pa.Array.from_buffers(array.type, 3, [pa.py_buffer(b"\5"), *array.buffers()[1:]])


def make_objects(*values):
    return pd.Series(values, dtype=object)


@pytest.mark.parametrize(
    ("column_type", "values", "expected"),
    [
        *(
            ("string", pa.array(["skipped", *TEXTS], arrow_type)[1:], TEXTS)
            for arrow_type in (pa.string(), pa.large_string(), pa.string_view(), pa.binary())
        ),
        ("string", pa.array(["skipped", "a", "bc"])[1:], ["a", "bc"]),
        ("string", pa.array(["skipped", "a", ""], pa.string_view())[1:], ["a", ""]),
        ("string", pa.array(["", ""]), ["", ""]),
        ("string", hide_second_value(pa.array(["a", "garbage", "b"])), ["a", None, "b"]),
        (
            "string",
            hide_second_value(pa.array(TEXTS[::-1][:1] * 3, pa.string_view()))[1:],
            [None, TEXTS[3]],
        ),
        ("string", pa.DictionaryArray.from_arrays([1, 0, None], ["a", None]), [None, "a", None]),
        ("int", hide_second_value(pa.array([1, 2**64 - 1, 3], pa.uint64())), [1, None, 3]),
        ("int", hide_second_value(pa.array([1, math.inf, 3])), [1, None, 3]),
        (
            "date",
            hide_second_value(pa.array([0, 1, 0], pa.timestamp("ns")))[1:],
            [None, date(1970, 1, 1)],
        ),
        ("decimal", pa.array([Decimal("-1e-70")], pa.decimal256(76, 70)), ["-0." + "0" * 69 + "1"]),
        ("string", pa.array(TEXTS).dictionary_encode()[1:], TEXTS[1:]),
        ("string", pl.Series(TEXTS, dtype=pl.Categorical), TEXTS),
        ("string", pa.chunked_array([TEXTS[:1], [], TEXTS[1:]]), TEXTS),
        ("string", pa.compute.run_end_encode(pa.array(["a", "a", None])), ["a", "a", None]),
        ("string", pa.array([None, UUID.bytes, None], pa.uuid())[1:], [str(UUID), None]),
        ("string", pd.Series([math.nan, math.nan]), [None, None]),
        ("string", pd.Series(TEXTS, dtype="category"), TEXTS),
        ("string", make_objects("a", math.nan, pd.NA, UUID), ["a", None, None, str(UUID)]),
        ("int", pa.array([9, -128, None], pa.int8())[1:], [-128, None]),
        ("int", pa.array([2**63 - 1], pa.uint64()), [2**63 - 1]),
        ("int", pd.Series([1, None, 2**53 - 1]), [1, None, 2**53 - 1]),
        ("int", pd.Series([2**63 - 1, None], dtype="Int64"), [2**63 - 1, None]),
        ("int", pa.array([Decimal("5.00")], pa.decimal32(5, 2)), [5]),
        ("bool", pa.array([False, True, None, False])[1:], [True, None, False]),
        ("bool", pa.array([0, 1], pa.int8()), [False, True]),
        ("double", pd.Series([0.5, math.nan]), [0.5, None]),
        ("double", pa.array([2**53, None]), [2.0**53, None]),
        ("double", pa.array([1.5]).cast(pa.float16()), [1.5]),
        ("double", pa.array([Decimal("0.1"), None]), [0.1, None]),
        ("decimal", pa.array([2**64 - 1], pa.uint64()), [str(2**64 - 1)]),
        ("decimal", pa.array([0.1, 1e-7]), ["0.1", "0.0000001"]),
        ("decimal", make_objects(Decimal(HUGE_DECIMAL), 10**30), [HUGE_DECIMAL, str(10**30)]),
        ("decimal(76,2)", pa.array([Decimal("9" * 74)]), [Decimal("9" * 74)]),
        ("date", pa.array([date.min], pa.date64()), [date.min]),
        ("date", pd.Series(pd.to_datetime(["1969-12-31", None])), [date(1969, 12, 31), None]),
        (
            "timestamp",
            pa.array([-1000], pa.timestamp("ns", "Asia/Tokyo")),
            [datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)],
        ),
        (
            "timestamp",
            pa.array([1], pa.timestamp("s")),
            [datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)],
        ),
        (
            "json",
            make_objects({"b": Decimal("0.10")}, {"a": [1]}, None),
            ['{"b":0.1}', '{"a":[1]}', None],
        ),
        ("json", pa.array([[1, None], None]), ["[1,null]", None]),
        ("json", pa.array([[("k", True)]], pa.map_(pa.string(), pa.bool_())), ['{"k":true}']),
    ],
)
def test_values_are_converted(create_table, column_type, values, expected):
    assert load_values(create_table, column_type, values) == expected


@pytest.mark.parametrize(
    ("column_type", "values", "cause"),
    [
        ("int", pa.array([1, 2**63], pa.uint64()), "at most 64 bits"),
        ("int", pa.array([1, 1.5]), "is not an integer"),
        ("int", pa.array([1, math.nan]), "is not an integer"),
        ("int", pd.Series([None, 2**53 + 1]), "may have lost digits"),
        ("int", pa.array([1, 2**24], pa.float32()), "may have lost digits"),
        ("int", pa.array([Decimal(1), Decimal("1.5")]), "is not an integer"),
        ("int", make_objects(1, 2**64), "at most 64 bits"),
        ("double", pa.array([1, 2**53 + 1]), "loses digits"),
        ("double", pa.array([Decimal(1), Decimal("0.12345678901234567891")]), "more digits"),
        ("decimal(5,2)", pa.array([Decimal(1), Decimal("1.005")]), "after the point"),
        ("decimal(5,2)", pa.array([1, 0.1 + 0.2]), "after the point"),
        ("decimal", pd.Series([None, 2**53 + 1]), "may have lost digits"),
        ("double", make_objects(0.5, 2**53 + 1), "more digits"),
        ("double", make_objects(1, Decimal("0.12345678901234567891")), "more digits"),
        ("timestamp", make_objects(pd.Timestamp(0), pd.Timestamp(1)), "more digits"),
        ("json", pa.array([[], [b"a"]]), "type bytes"),
        (
            "json",
            pa.array([[], [("k", 1), ("k", 2)]], pa.map_(pa.string(), pa.int8())),
            "duplicate",
        ),
        ("bool", pa.array([1, 2]), "a bool"),
        ("string", pa.array([None, 8]), "type int"),
        ("string", pa.array([b"a", b"\xff"]), "UTF-8"),
        ("string", make_objects("a", "\ud800"), "surrogates"),
        ("date", pa.array([0, 1], pa.timestamp("s")), "time of day"),
        ("date", make_objects(date(2021, 1, 1), datetime(2021, 1, 1, 12)), "time of day"),
        ("timestamp", pa.array([1000, -1], pa.timestamp("ns", "UTC")), "has nanoseconds"),
        ("timestamp", pa.array([0, 2**62], pa.timestamp("s")), "out of range"),
        ("timestamp", pa.array([0, 2**62], pa.timestamp("us")), "years 1 to 9999"),
    ],
)
def test_lossy_value_is_rejected_by_row_and_column(create_table, column_type, values, cause):
    with pytest.raises(BadRowError, match=f"row 2: .*column value: .*{cause}"):
        load_values(create_table, column_type, values)


@pytest.mark.parametrize("value", [2**53 + 1, Decimal("0.12345678901234567891")])
def test_python_number_that_a_double_would_round_is_rejected(create_table, value):
    table = create_table({"id": "int", "exact": "decimal", "value": "double"})
    rows = [
        {"id": 1, "exact": value, "value": Decimal("0.1")},
        {"id": 2, "exact": 0, "value": value},
    ]
    with pytest.raises(BadRowError, match="upserts:2: column value"):
        table.apply_rows(iter(rows), date=DAY)
    table.apply_rows(iter(rows[:1]), date=DAY)
    assert table.get_as_of(1).row == {"id": 1, "exact": value, "value": 0.1}


def test_python_timestamp_with_nanoseconds_is_rejected(create_table):
    table = create_table({"id": "timestamp"})
    for field in ("upserts", "deletes"):
        with pytest.raises(BadRowError, match=f"{field}:1: column id"):
            table.apply_rows(**{field: [{"id": pd.Timestamp(1)}]}, date=DAY)


def test_times_are_rounded_down_to_microseconds(create_table):
    table = create_table({"id": "int"}, grain="timestamp")
    times = pa.array([pd.Timestamp.min.value, -1000, -1, 999], pa.timestamp("ns"))
    table.apply(pa.table({"id": range(4), "at": times}), time_column="at")
    starts = table.scan().read_all()["start_date"].cast(pa.int64())
    assert starts.to_pylist() == [pd.Timestamp.min.value // 1000, -1, -1, 0]


def test_int96_timestamps_are_in_utc_and_never_wrap_around(create_table, tmp_path):
    times = [datetime(2021, 1, 1, tzinfo=UTC), datetime(1, 1, 2, tzinfo=UTC)]
    data = pa.table({"id": [1, 2], "at": times})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(data, tmp_path / "part.parquet", **options)
    table = create_table({"id": "int"}, grain="timestamp", time_zone=NEW_YORK)
    with pytest.raises(BadRowError, match="row 2: column at: an INT96"):
        table.apply(ds.dataset(tmp_path), time_column="at")
    table.apply(ds.dataset(tmp_path).filter(ds.field("id") == 1), time_column="at")
    assert table.get_as_of(1).start == times[0]
    microseconds = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    table.apply(ds.dataset(tmp_path, format=microseconds), time_column="at")
    assert [table.get_history(key)[0].start for key in (1, 2)] == times


def test_orc_dataset(create_table, tmp_path):
    data = pa.table({"id": [1, 2], "at": [datetime(2021, 1, 1, 12), None]})
    orc.write_table(data, tmp_path / "part.orc")
    dataset = ds.dataset(tmp_path, format="orc")
    table = create_table(dataset)
    table.apply(dataset, date=DAY)
    assert table.scan().read_all()["at"].to_pylist() == [datetime(2021, 1, 1, 12, tzinfo=UTC), None]


def test_row_numbers_continue_across_batches_and_blocks(create_table):
    values = pa.chunked_array([[1.0] * 70_000, [1.0] * 70_000 + [0.5]])
    with pytest.raises(BadRowError, match="row 140001: column value: '0.5'"):
        load_values(create_table, "int", values)
    frames = [pd.DataFrame({"id": make_objects(key)}) for key in (1, object())]
    with pytest.raises(BadRowError, match="row 2: column id"):
        create_table({"id": "int"}).apply(frames, date=DAY)


def test_naive_timestamps_are_in_the_table_zone(create_table):
    ambiguous, skipped, late = (
        datetime(2021, 11, 7, 1, 30),
        datetime(2021, 3, 14, 2, 30),
        datetime(2100, 7, 1),
    )
    for values in (
        pa.array([ambiguous, skipped, late], pa.timestamp("ns")),
        make_objects(ambiguous, skipped, late.replace(tzinfo=ZoneInfo(NEW_YORK))),
    ):
        table = create_table({"id": "int", "value": "timestamp"}, time_zone=NEW_YORK)
        table.apply(
            pd.DataFrame(
                {
                    "id": range(3),
                    "value": pd.Series(values)
                    if isinstance(values, pd.Series)
                    else values.to_pandas(),
                }
            ),
            date=DAY,
        )
        assert table.scan().read_all()["value"].cast(pa.timestamp("us")).to_pylist() == [
            datetime(2021, 11, 7, 5, 30),
            datetime(2021, 3, 14, 7, 30),
            datetime(2100, 7, 1, 4),
        ]


def test_only_a_named_pandas_index_is_a_column(create_table, tmp_path):
    frame = pd.DataFrame({"id": [1, 2, 3], "city": ["gz", "sh", "bj"]}, index=[7, 5, 6])
    pq.write_table(pa.table(frame), tmp_path / "users.parquet")
    for data in (
        frame,
        frame.set_index("id"),
        frame.set_index("id", drop=False),
        ds.dataset(tmp_path),
    ):
        table = create_table(data)
        table.apply(data, date=DAY)
        assert table.scan().read_all().drop_columns(
            ["start_date", "end_date"]
        ).to_pydict() == frame.to_dict("list")


def test_decimal_type_is_applied_without_loss(create_table):
    table = create_table({"id": "int", "value": "decimal"})
    table.apply(pa.table({"id": [1, 2, 3], "value": ["-0.25", None, str(2**128 + 5)]}), date=DAY)
    values = table.scan(decimal_type=pa.decimal128(2, 2), limit=2).read_all()["value"]
    assert values.to_pylist() == [Decimal("-0.25"), None]
    for decimal_type, row in ((pa.decimal128(38, 1), 1), (pa.decimal128(38, 2), 3)):
        with pytest.raises(BadRowError, match=f"row {row}: column value"):
            table.scan(decimal_type=decimal_type).read_all()


def test_unsupported_type_is_rejected(create_table):
    with pytest.raises(BadSchemaError, match="column value: type duration"):
        create_table({"id": "int", "value": pa.duration("s")})
    with pytest.raises(BadRowError, match="column value: Arrow type .*period"):
        load_values(create_table, "int", pd.Series(pd.period_range("2021", periods=2, freq="Y")))
