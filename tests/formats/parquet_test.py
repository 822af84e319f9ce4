"""Parquet input and output of the CLI, against files of pyarrow, pandas and Polars."""

import datetime
import gzip
import io
import json
import math
import os
import pty
import shlex
import shutil
import signal
import subprocess
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from processes import run_command, run_in_background, wait_until

EDGE_CASES_PATH = Path(__file__).resolve().parents[1] / "cli" / "edge_cases.jsonl"
DATE = "--date 2021-01-01"


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def duckdb_path():
    """The program itself, which starts faster than the launcher of its package."""
    (path,) = Path(os.environ["ZIPPER_TOOLS"]).glob("duckdb/lib/*/site-packages/duckdb_cli/duckdb")
    return path


@pytest.fixture(autouse=True)
def bypass_duckdb_launcher(duckdb_path, monkeypatch, request):
    if "launcher" not in request.node.name:
        monkeypatch.setenv("PATH", f"{duckdb_path.parent}:{os.environ['PATH']}")


def write_parquet(path, columns, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        pq.write_table(pa.table(columns), file, **options)


def read_parquet_output(table, command, stdin=b""):
    return pq.read_table(io.BytesIO(table.run_zipper(f"{command} --output parquet", stdin)))


def export_rows(table, flags=""):
    lines = table.run_zipper(f"export --output json {flags}").splitlines()
    return [tuple(json.loads(line).values()) for line in lines]


def get_column_types(table):
    return json.loads(table.run_zipper("describe --output json"))["columns"]


def install_duckdb_script(body, monkeypatch):
    """Puts a shell script named duckdb first on PATH."""
    script = Path("bin/duckdb").resolve()
    script.parent.mkdir()
    script.write_text(f"#!/bin/sh\n{body}\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")


@pytest.mark.parametrize("grain", ["day", "timestamp"])
def test_edge_cases_round_trip_through_the_launcher(grain, create_table):
    flags = f"--key k --grain {grain} --time-zone America/New_York"
    first = create_table(
        f"{flags} --columns k,s,i:int,m:decimal,f:double,b:bool,d:date,t:timestamp"
    )
    first.run_zipper(f"apply {EDGE_CASES_PATH} {DATE}")
    content = first.run_zipper("export --output parquet")
    Path("first.parquet").write_bytes(content)
    second = create_table(f"{flags} --like first.parquet")
    second.run_zipper("apply -", content)
    assert get_column_types(second) == get_column_types(first)
    assert len(export_rows(first)) == EDGE_CASES_PATH.read_text().count("\n")
    assert export_rows(second) == export_rows(first)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Shanghai", "America/New_York"])
def test_extreme_values_keep_their_types(zone, create_table):
    table = create_table(
        f"--key k --time-zone {zone} --columns "
        "k:int,s,f:double,p:decimal(38,10),m:decimal,b:bool,d:date,t:timestamp,j:json"
    )
    long_number = '{"n":1.00000000000000000001,"z":[123456789012345678901234567890]}'
    expected = pa.table(
        {
            "k": [-(2**63), 0, 1, 2**53 + 1, 2**63 - 1],
            "s": ["", None, "\0", 'a\r\n"b",\\N', "x" * 1_000_000],
            "f": [5e-324, None, math.inf, -1.7976931348623157e308, 0.1 + 0.2],
            "p": pa.array(
                [Decimal("-" + "9" * 28 + "." + "9" * 10), None, 0, Decimal("1e-10"), 1],
                pa.decimal128(38, 10),
            ),
            "m": pa.array([Decimal("9" * 38), None, 0, -1, 1], pa.decimal128(38, 0)),
            "b": [True, None, False, True, False],
            "d": [datetime.date.min, None, datetime.date.max, datetime.date(1582, 10, 10), None],
            "t": pa.array(
                [datetime.datetime(1, 1, 1, 12), None, datetime.datetime(9999, 12, 31), -1, 0],
                pa.timestamp("us", "UTC"),
            ),
            "j": pa.array([long_number, None, '""', "[]", "1"], pa.json_()),
        }
    )
    pq.write_table(expected, "in.parquet")
    table.run_zipper(f"apply in.parquet {DATE}")
    actual = read_parquet_output(table, "export")
    assert actual.select(expected.column_names).schema.types == expected.schema.types
    assert actual.select(expected.column_names).to_pylist() == expected.to_pylist()
    assert set(actual["end_date"].to_pylist()) == {datetime.date.max}


def test_local_extremes_and_ends_round_trip(create_table):
    flags = "--key k --grain timestamp --time-zone Asia/Shanghai --columns k,t:timestamp"
    first = create_table(flags)
    first.run_zipper(
        "apply - --time-column at --delete-column gone",
        b"k,t,at,gone\n"
        b"a,0001-01-01 00:00:00,2021-01-01 00:00:00,0\na,,2021-01-01 00:00:05,1\n"
        b"a,9999-12-31 23:59:59.999999,2021-01-01 00:00:06,0\n"
        b"a,,2021-01-01 00:00:07.000001,0\n",
    )
    for ends in "", "--ends inclusive":
        copy = create_table(flags)
        copy.run_zipper(f"apply - {ends}", first.run_zipper(f"export --output parquet {ends}"))
        assert export_rows(copy) == export_rows(first)
    assert len(export_rows(first)) == 3


def test_create_like_takes_the_declared_types(create_table):
    write_parquet(
        "in.parquet",
        {
            "id": pa.array([7], pa.int32()),
            "u": pa.array([8], pa.uint64()),
            "f": pa.array([0.5], pa.float32()),
            "m": pa.array([Decimal("-0.50")], pa.decimal128(2, 2)),
            "c": pa.array(["x"]).dictionary_encode(),
            "raw": [b"text"],
            "none": pa.nulls(1),
            "tags": [["a", None]],
            "address": [{"zip": 1, "rate": Decimal("0.12345678901234567890123")}],
            "t": pa.array([0], pa.timestamp("ms")),
            "clock": [datetime.time(9, 5)],
        },
    )
    table = create_table("--key id --like in.parquet --columns u:decimal --time-zone Asia/Shanghai")
    assert get_column_types(table) == (
        "id:int,u:decimal,f:double,m:decimal(2,2),c,raw,none,tags:json,address:json,t:timestamp,clock"
    )
    table.run_zipper(f"apply in.parquet {DATE}")
    assert table.run_zipper("export --output tsv --no-header").decode() == (
        '7\t8\t0.5\t-0.5\tx\ttext\t\\N\t["a",null]\t{"rate":0.12345678901234567890123,"zip":1}\t'
        "1970-01-01T00:00:00+08:00\t09:05:00\t2021-01-01\t9999-12-31\n"
    )
    table.run_zipper(
        "create --key id --like in.parquet --columns u:decimal --time-zone Asia/Shanghai "
        "--if-not-exists"
    )


@pytest.mark.parametrize(
    ("column_type", "values", "options", "cause"),
    [
        ("timestamp", pa.array([0, 1], pa.timestamp("ns")), {}, "has nanoseconds"),
        ("timestamp", pa.array([0, -1], pa.timestamp("ns", "UTC")), {}, ".999999999Z"),
        (
            "timestamp",
            pa.array([0, 1], pa.timestamp("ns")),
            {"use_deprecated_int96_timestamps": True},
            "has nanoseconds",
        ),
        ("timestamp", pa.array([0, 2**58], pa.timestamp("us", "UTC")), {}, "11103-"),
        ("timestamp", pa.array([0, 2**63 - 1], pa.timestamp("us", "UTC")), {}, "infinity"),
        ("date", pa.array([0, -800_000], pa.date32()), {}, "(BC)"),
        ("int", pa.array([1, 2**63], pa.uint64()), {}, "at most 64 bits"),
        ("int", [1.0, 1.5], {}, '"1.5"'),
        ("double", [2**53, 2**53 + 1], {}, "would be rounded"),
        ("decimal(5,1)", [Decimal("1.50"), Decimal("1.55")], {}, "1.55"),
        ("decimal", pa.array([None, 1], pa.decimal256(50, 2)), {}, "over 38 digits"),
        ("string", [b"a", b"\xff"], {}, "binary data"),
        ("json", [None, [{"a": {"b": 1}, "A": 2}]], {}, "differ only in case"),
        (
            "json",
            pa.array([[1000], [0, 10]], pa.list_(pa.timestamp("ns"))),
            {"use_deprecated_int96_timestamps": True},
            "has nanoseconds",
        ),
    ],
)
def test_lossy_value_is_rejected_by_row_and_column(
    column_type, values, options, cause, create_table
):
    table = create_table(f"--key k --columns k,v:{column_type}")
    write_parquet("in.parquet", {"k": ["a", "b"], "v": values}, **options)
    message = table.get_rejection(f"apply in.parquet {DATE}")
    assert "in.parquet:2: " in message
    assert "column v: " in message
    assert cause in message
    assert export_rows(table) == []


def test_decimal_beyond_38_digits_is_rejected_before_any_output(create_table):
    table = create_table("--key k --columns k,m:decimal")
    table.run_zipper(f"apply - {DATE}", b"k,m\na,1\nb," + b"1" * 39 + b"\n")
    result = table.call_zipper("export --output parquet")
    assert (result.returncode, result.stdout) == (2, b"")
    assert b"row 2: column m: " in result.stderr
    message = table.get_rejection("export --output parquet --daily 2021-01-01..2021-01-01 --into o")
    assert "row 2: column m: " in message
    assert os.listdir("o") == []


def test_spark_directory_with_int96_and_reordered_columns(create_table):
    table = create_table("--key k --columns k,t:timestamp --time-zone Asia/Shanghai")
    int96 = {"use_deprecated_int96_timestamps": True}
    write_parquet("d/part-0", {"k": ["a"], "t": [datetime.datetime(9999, 12, 31)]}, **int96)
    write_parquet(
        "d/part-1", {"T": [datetime.datetime(2021, 1, 1), None], "K": ["b", "c"]}, **int96
    )
    write_parquet("d/part-2", {"k": pa.array([], pa.string()), "t": pa.nulls(0)})
    Path("d/_SUCCESS").touch()
    Path("d/.part-0.crc").write_bytes(b"crc\0\xff")
    table.run_zipper(f"apply d --snapshot {DATE} --expect-rows 3")
    assert export_rows(table, "--columns k,t") == [
        ("a", "9999-12-31T08:00:00+08:00"),
        ("b", "2021-01-01T08:00:00+08:00"),
        ("c", None),
    ]
    Path("d/_delta_log").mkdir()
    assert "Delta Lake" in table.get_rejection(f"apply d {DATE}")


def test_nested_int96_and_equal_names_in_different_structs_are_read(create_table):
    table = create_table("--key k --columns k,v:json")
    value = {"a": {"a": 1, "t": 2}, "t": [datetime.datetime(9999, 12, 31, microsecond=1)]}
    columns = {"v": [value, None], "k": ["a", "b"]}
    write_parquet("in.parquet", columns, use_deprecated_int96_timestamps=True)
    table.run_zipper(f"apply in.parquet {DATE}")
    assert export_rows(table, "--columns v") == [
        ({"a": {"a": 1, "t": 2}, "t": ["9999-12-31 00:00:00.000001"]},),
        (None,),
    ]


def test_data_frames(create_table):
    table = create_table("--key id --columns id,n:int,day:date,tier")
    frame = pd.DataFrame(
        {
            "id": [1.0, 2.0, 3.0, 100000.0],
            "n": [1, 2, 3, None],
            "day": pd.to_datetime(["2021-01-02", "2021-01-02", None, None]),
            "tier": pd.Categorical(["", "a", "a", None]),
        }
    )
    frame.iloc[[0, 1, 3]].to_parquet("pandas.parquet")
    assert "__index_level_0__" in pq.read_schema("pandas.parquet").names
    polars_row = {"id": ["4"], "n": [4], "day": [datetime.date(2021, 1, 3)], "tier": ["b"]}
    pl.DataFrame(polars_row, schema_overrides={"tier": pl.Enum(["b"])}).write_parquet("pl.parquet")
    table.run_zipper(f"apply pandas.parquet pl.parquet {DATE}")
    assert export_rows(table, "--columns id,n,day,tier") == [
        ("1", 1, "2021-01-02", ""),
        ("100000", None, None, None),
        ("2", 2, "2021-01-02", "a"),
        ("4", 4, "2021-01-03", "b"),
    ]
    content = table.run_zipper("export --output parquet")
    assert pl.read_parquet(content)["n"].to_list() == [1, None, 2, 4]
    assert pd.read_parquet(io.BytesIO(content))["tier"].isna().tolist() == [0, 1, 0, 0]


def test_partitions_share_one_process_and_export_daily(create_table, duckdb_path, monkeypatch):
    for day, region, key, price in [
        (1, "e%2Fu", "a", "1.5"),
        (1, "__HIVE_DEFAULT_PARTITION__", "b", "2"),
        (2, "us", "a", "1.5"),
    ]:
        path = f"days/dt=2021-01-0{day}/region={region}/0.parquet"
        write_parquet(path, {"k": [key], "m": pa.array([Decimal(price)], pa.decimal128(9, 2))})
    table = create_table("--key k --like days")
    assert get_column_types(table) == "k,m:decimal(9,2),region"
    assert "pass --partition dt" in table.get_rejection(f"apply days {DATE}")
    install_duckdb_script(f'echo >>starts; exec {duckdb_path} "$@"', monkeypatch)
    table.run_zipper("apply days --partition dt --snapshot --allow-mass-delete")
    assert export_rows(table) == [
        ("a", "1.5", "e/u", "2021-01-01", "2021-01-01"),
        ("a", "1.5", "us", "2021-01-02", "9999-12-31"),
        ("b", "2", None, "2021-01-01", "2021-01-01"),
    ]
    table.run_zipper("export --daily 2020-12-31..2021-01-02 --into out --output parquet")
    assert Path("starts").read_text() == "\n\n"
    files = [pq.ParquetFile(path).read() for path in sorted(Path("out").glob("*/*"))]
    assert [file["region"].to_pylist() for file in files] == [[], ["e/u", None], ["us"]]
    assert {file.schema.field("m").type for file in files} == {pa.decimal128(9, 2)}
    copy = create_table("--key k --like out")
    copy.run_zipper("apply out --partition dt --snapshot --allow-mass-delete")
    assert export_rows(copy) == export_rows(table)
    ddl = table.run_zipper("describe --ddl duckdb --daily --location out --output parquet").decode()
    query = f"SELECT count(*), sum(m), max(dt) FROM {table.name}_daily"
    assert run_command("duckdb", "-csv", "-noheader", "-c", ddl + query) == "3,5.00,2021-01-02\n"
    assert b"STORED AS PARQUET" in table.run_zipper("describe --ddl hive --output parquet")


def test_patch_sets_null_and_empty_strings(create_table):
    table = create_table("--key k --columns k,a,b")
    table.run_zipper(f"apply - {DATE}", b"k,a,b\n1,x,y\n2,x,y\n")
    write_parquet("patch.parquet", {"k": [1, 2], "a": [None, ""]})
    table.run_zipper("apply patch.parquet --patch --date 2021-01-02 --empty-cells keep")
    assert export_rows(table, "--current --columns a,b") == [("x", "y"), ("", "y")]
    table.run_zipper("apply patch.parquet --patch --date 2021-01-03")
    assert export_rows(table, "--current --columns a,b") == [(None, "y"), ("", "y")]


def test_row_order_and_nanoseconds_decide_ties(create_table):
    table = create_table("--key k --columns k:int,v:int")
    row_count = 150_000
    columns = {"k": [i % 2 for i in range(row_count)], "v": range(row_count)}
    write_parquet("in.parquet", columns, row_group_size=5000)
    table.run_zipper(f"apply in.parquet --file-order {DATE}")
    assert export_rows(table, "--columns v") == [(row_count - 2,), (row_count - 1,)]
    joined = read_parquet_output(table, "join in.parquet")
    assert joined["v"].to_pylist() == list(range(row_count))
    times = pa.array([1_700_000_000 * 10**9 + nanos for nanos in (2, 1)], pa.timestamp("ns", "UTC"))
    write_parquet("log.parquet", {"k": [0, 0], "v": [2, 1], "at": times})
    table.run_zipper("apply log.parquet --time-column at")
    assert export_rows(table, "--current --columns v")[0] == (2,)


def test_row_groups_are_limited_in_bytes_and_keep_row_order(create_table):
    table = create_table("--key k --columns k:int")
    # The mean row is short, so a limit in rows would put all long rows into one row group.
    texts = [""] * 100_000 + ["x" * 4000] * 16_000
    write_parquet("in.parquet", {"k": range(len(texts)), "text": texts})
    joined = pq.ParquetFile(io.BytesIO(table.run_zipper("join in.parquet --output parquet")))
    assert joined.read(["k"])["k"].to_pylist() == list(range(len(texts)))
    for index in range(joined.num_row_groups):
        assert joined.read_row_group(index).nbytes < 32 << 20


def test_join_keeps_the_types_of_facts(create_table):
    table = create_table("--key id --columns id:int,addr --time-zone Asia/Shanghai")
    table.run_zipper("apply - --date 2021-01-02", b"id,addr\n1,sh\n")
    instants = [1_609_516_800 * 10**9 + nanos for nanos in (1, -1)]
    facts = pa.table(
        {
            "id": pa.array([1, 1], pa.int32()),
            "at": pa.array(instants, pa.timestamp("ns", "UTC")),
            "local": pa.array([1, None], pa.timestamp("us")),
            "u": pa.array([2**64 - 1, None], pa.uint64()),
            "f": pa.array([0.1, -math.inf], pa.float32()),
            "m": pa.array([Decimal("0.10"), None], pa.decimal128(2, 2)),
            "raw": [b"\xff\\x", b"\\x41\xc3\xa9"],
            'it\'s "0"': ["", None],
            "0": [{"a'\n.print x\n": [Decimal("0.12345678901234567890123")], "b": "[1]"}, None],
            "j": pa.array(['{"a": 1.10}', None], pa.json_()),
        }
    )
    pq.write_table(facts, "facts.parquet")
    joined = read_parquet_output(table, "join facts.parquet --time-column at --columns addr")
    assert joined.select(facts.column_names).equals(facts)
    assert joined["addr"].to_pylist() == ["sh", None]
    assert "facts.parquet:1: column raw: " in table.get_rejection("join facts.parquet")

    pq.write_table(facts.select(["id", "at", "m", "j"]), "simple.parquet")
    assert table.run_zipper("join simple.parquet --output json").splitlines()[0] == (
        b'{"id":1,"at":"2021-01-02T00:00:00.000000001+08:00","m":0.10,"j":{"a": 1.10},'
        b'"surrogate_key":1,"miss":null}'
    )
    write_parquet("wider.parquet", {"id": [1], "at": pa.nulls(1), "m": [0.125], "j": pa.nulls(1)})
    message = table.get_rejection("join simple.parquet wider.parquet --output parquet")
    assert "wider.parquet:1: column id: its type is BIGINT" in message
    assert read_parquet_output(table, "join -", b"id,x\n01,\n").to_pylist() == [
        {"id": "01", "x": None, "surrogate_key": 1, "miss": None}
    ]
    assert read_parquet_output(table, "join -").column_names == ["surrogate_key", "miss"]


def test_join_rejects_int96_nanoseconds_in_parquet_output(create_table):
    table = create_table("--key k --columns k --time-zone America/New_York")
    int96 = {"use_deprecated_int96_timestamps": True}
    facts = pa.table({"k": ["a"] * 3, "t": pa.array([0, 1000, 1], pa.timestamp("ns", "UTC"))})
    write_parquet("micros.parquet", facts[:2], **int96)
    joined = read_parquet_output(table, "join micros.parquet")
    assert joined["t"].to_pylist() == facts["t"][:2].to_pylist()
    write_parquet("nanos.parquet", facts, **int96)
    message = table.get_rejection("join nanos.parquet --output parquet")
    assert "nanos.parquet:3: column t: " in message
    assert "has nanoseconds" in message


def test_variant_is_json(create_table):
    run_command("duckdb", "-c", "COPY (SELECT 1 AS k, {'x': [2]}::VARIANT AS v) TO 'in.parquet'")
    table = create_table("--key k --like in.parquet")
    table.run_zipper(f"apply in.parquet {DATE}")
    assert export_rows(table, "--columns v") == [({"x": [2]},)]
    Path("out.parquet").write_bytes(table.run_zipper("join in.parquet --output parquet"))
    query = "SELECT typeof(v), v.x[1] FROM 'out.parquet'"
    assert run_command("duckdb", "-csv", "-noheader", "-c", query) == "VARIANT,2\n"


def test_erase_reads_keys(create_table):
    table = create_table("--key k --columns k,v")
    table.run_zipper(f"apply - {DATE}", b"k,v\na;b,1\nc,2\n")
    write_parquet("keys.parquet", {"k": ["a;b"]})
    table.run_zipper("erase --keys-from keys.parquet --yes")
    assert export_rows(table, "--columns k") == [("c",)]


def test_commands_print_parquet(create_table):
    table = create_table("--key k --columns k,m:decimal(5,2)")
    assert read_parquet_output(table, "export").schema.field("m").type == pa.decimal128(5, 2)
    receipt = read_parquet_output(table, f"apply - {DATE}", b"k,m\na,1.5\n")
    assert receipt["inserted"].to_pylist() == [1]
    for command, column, expected in [
        ("get a", "m", Decimal("1.5")),
        ("history a", "start_date", datetime.date(2021, 1, 1)),
        ("export --since-commit 0", "k", "a"),
        ("count", "total", 1),
        ("changes --load 1", "m_after", Decimal("1.5")),
        ("loads", "rows", 1),
        ("describe", "live_keys", 1),
        ("watch --since-commit 1 --limit 1", "kind", "load"),
    ]:
        assert read_parquet_output(table, command)[column].to_pylist() == [expected], command
    assert "needs --limit" in table.get_rejection("watch --output parquet")


def test_names_stay_text_and_the_init_file_is_ignored(create_table, monkeypatch, tmp_path):
    Path(".duckdbrc").write_text(".shell touch executed\n.exit 3\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    table = create_table("--key k --columns k,a,b")
    write_parquet("x1.parquet", {"k": ["decoy"], "v": ["1"], "V": ["2"]})
    names = ["x[1].parquet", "x*.parquet", "-it's\n.print", "s3://bucket/k=v/x.parquet"]
    for index, name in enumerate(names):
        write_parquet(name, {"k": [str(index)], "v": ["1"], "V": ["2"]})
    table.run_zipper(f"apply {DATE} --map v=a,V=b -- {shlex.join(names)}")
    assert export_rows(table, "--columns k,a,b") == [(key, "1", "2") for key in "0123"]
    assert "would appear twice" in table.get_rejection("join x1.parquet --output parquet")
    assert not Path("executed").exists()


def test_line_break_in_a_type_never_reaches_the_duckdb_shell(create_table):
    table = create_table("--key k --columns k")
    geometry = """'POINT(1 2)'::GEOMETRY('GEOGCRS["x",\nCS[a]]')"""
    copy = f"COPY (SELECT 'a' k, {geometry} g) TO 'in.parquet' (GEOPARQUET_VERSION 'NONE')"
    run_command("duckdb", "-c", copy)
    assert b"POINT (1 2)" in table.run_zipper("join in.parquet")
    assert "control character" in table.get_rejection("join in.parquet --output parquet")


def test_truncated_or_corrupt_file_closes_no_key(create_table):
    table = create_table("--key k --columns k:int")
    write_parquet("good.parquet", {"k": range(60_000)}, row_group_size=20_000)
    table.run_zipper(f"apply good.parquet {DATE}")
    content = Path("good.parquet").read_bytes()
    offset = pq.read_metadata("good.parquet").row_group(2).column(0).dictionary_page_offset
    corrupt = content[:offset] + b"\xff" * 64 + content[offset + 64 :]
    snapshot = "--snapshot --allow-mass-delete --date 2021-01-02"
    for name, data, cause in [
        ("empty.parquet", b"", "is empty"),
        ("text.parquet", b"k\n1\n", "is not Parquet"),
        ("whole.parquet.gz", gzip.compress(content), "compressed"),
        ("magic", content[:4], "truncated or corrupt"),
        ("truncated", content[:-1], "truncated or corrupt"),
        ("corrupt", corrupt, "truncated or corrupt"),
    ]:
        Path(name).write_bytes(data)
        message = table.get_rejection(f"apply {name} {snapshot}")
        assert message.startswith(f"zipper: {name}:")
        assert cause in message
        assert "/proc/" not in message
    assert "is empty" in table.get_rejection(f"apply - --format parquet {snapshot}")
    assert "--skip-lines does not apply" in table.get_rejection(
        f"apply good.parquet --skip-lines 1 {snapshot}"
    )
    assert table.run_zipper("count --no-header") == b"60000\n"


@pytest.mark.parametrize("ending", ["kill -9 $$", "exit 0"])
def test_child_that_ends_early_fails_the_command(ending, create_table, duckdb_path, monkeypatch):
    table = create_table("--key k --columns k:int")
    write_parquet("in.parquet", {"k": range(10)})
    table.run_zipper(f"apply in.parquet {DATE}")
    # The script makes DuckDB stop after five whole rows, or before it converts any.
    edit = r"/^COPY (SELECT c0/{s/) TO/ LIMIT 5) TO/;q};/read_json/Q"
    install_duckdb_script(f"sed -u '{edit}' | {duckdb_path} \"$@\"; {ending}", monkeypatch)
    snapshot = "--snapshot --allow-mass-delete --date 2021-01-02"
    assert "duckdb" in table.get_rejection(f"apply in.parquet {snapshot}")
    assert table.run_zipper("count --no-header") == b"10\n"
    daily = "--daily 2021-01-01..2021-01-01 --into out"
    assert "duckdb" in table.get_rejection(f"export --output parquet {daily}")
    assert os.listdir("out") == []


def test_missing_program_is_reported_before_a_write(create_table, monkeypatch):
    table = create_table("--key k --columns k")
    write_parquet("in.parquet", {"k": ["a"]})
    monkeypatch.setenv("PATH", str(Path(shutil.which("zipper")).parent))
    for command in f"apply in.parquet {DATE}", f"apply - {DATE} --output parquet":
        message = table.get_rejection(command, b"k\na\n")
        assert "pip install duckdb-cli" in message
        assert message.count("\n") == 1
    assert export_rows(table) == []


def test_terminal_is_rejected(create_table):
    table = create_table("--key k --columns k")
    controller, terminal = pty.openpty()
    with open(controller, "rb"), open(terminal, "wb"):
        argv = ["zipper", "export", table.name, "--server", table.address, "--output", "parquet"]
        result = subprocess.run(argv, stdout=terminal, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert b"redirect standard output" in result.stderr


@pytest.mark.parametrize("interruption", ["closed_pipe", "kill"])
def test_interrupted_export_leaves_no_file_or_child(
    interruption, create_table, duckdb_path, monkeypatch, tmp_path
):
    table = create_table("--key k --columns k:int,v")
    write_parquet(
        "in.parquet", {"k": range(3000), "v": [os.urandom(500).hex() for _ in range(3000)]}
    )
    table.run_zipper(f"apply in.parquet {DATE}")
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    install_duckdb_script(f'echo $$ >pid; exec {duckdb_path} "$@"', monkeypatch)
    argv = ["zipper", "export", table.name, "--server", table.address, "--output", "parquet"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(4) == b"PAR1"
        if interruption == "kill":
            process.kill()
    assert process.returncode == (-9 if interruption == "kill" else 0)
    child_program = Path("/proc", Path("pid").read_text().strip(), "exe")
    wait_until(lambda: not child_program.exists())
    assert os.listdir("tmp") == []


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupted_daily_export_removes_staged_rows(
    signal_number, create_table, duckdb_path, monkeypatch
):
    table = create_table("--key k --columns k")
    table.run_zipper(f"apply - {DATE}", b"k\na\n")
    table.run_zipper("apply - --date 2021-01-02", b"k\nb\n")
    # The script withholds the first conversion from DuckDB, so the export waits for it.
    edit = "-e '/read_json/,$ {w withheld' -e 'd}'"
    install_duckdb_script(f'sed -u {edit} | {duckdb_path} "$@"', monkeypatch)
    command = (
        f"env --default-signal zipper export {table.name} --server {table.address} "
        "--daily 2021-01-01..2021-01-02 --into out --output parquet"
    )
    withheld = Path("withheld")
    with run_in_background(*command.split()) as process:
        wait_until(lambda: withheld.exists() and withheld.read_text(), process)
        assert Path(*Path("out").glob(".*/dt=2021-01-02/*")).read_text().count("\n") == 2
        process.send_signal(signal_number)
        assert process.wait() == -signal_number
    assert os.listdir("out") == []
