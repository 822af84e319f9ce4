"""Every value and name reaches the target unchanged, or is rejected."""

import json
import random
import string
from pathlib import Path

import pytest

EDGE_CASES_PATH = Path(__file__).parents[1] / "cli/edge_cases.jsonl"


def nest_json(depth):
    return "[" * depth + "1" + "]" * depth


@pytest.mark.parametrize("grain", ["day", "timestamp"])
def test_edge_cases_are_created_and_merged_exactly(table, grain):
    columns = "k,s,i:int,m:decimal,f:double,b:bool,d:date,t:timestamp,j:json,p:decimal(10,2)"
    table.run_zipper(
        f"create {{table}} --key k --columns '{columns}' --grain {grain} "
        "--time-zone America/New_York"
    )
    rows = [json.loads(line) for line in EDGE_CASES_PATH.read_text().splitlines()]
    rows += [rows[0] | {"k": key} for key in ("a", "A", "a ", "á", "'); DROP TABLE x; --")]
    rows[-1] |= {"t": "0001-01-01T12:00:00Z", "f": 1.7976931348623157e308, "m": "9" * 35}
    rows[-2] |= {"t": "9999-12-31T23:59:59.999999Z", "f": 1.2345678901234568e20, "s": "é" * 700_000}
    for row in rows:
        row |= {"j": {"text": row["s"] and row["s"][:50], "n": [1.5, 2**63]}, "p": "-99999999.99"}
        if not table.is_postgres and isinstance(row["f"], str):
            row["f"] = None
    rows[0]["j"] = None
    # The second time is in the hour that repeats at the end of daylight saving time.
    table.apply_json("2021-11-06T01:30:00-04:00", rows)
    assert table.publish() == ("create", len(rows), 0, 0)
    table.check_equals_export()
    shifted_rows = [row | {"k": rows[index - 1]["k"], "p": "0.1"} for index, row in enumerate(rows)]
    table.apply_json("2021-11-07T01:30:00-05:00", shifted_rows)
    assert table.publish() == ("incremental", len(rows), len(rows), 0)
    table.check_equals_export()
    assert table.publish("--resync") == ("resync", 0, 0, 0)


def test_keys_of_every_type_are_merged(table):
    columns = "i:int,m:decimal,f:double,b:bool,d:date,t:timestamp"
    table.run_zipper(f"create {{table}} --key t,d,b,f,m,i --columns {columns}")
    key = {"i": 2**63 - 1, "m": "1.5", "f": 0.1, "b": True, "d": "2021-01-02", "t": "2021-01-02"}
    rows = [key, key | {"i": 2**63 - 2}, key | {"m": "1.5" + "0" * 28 + "1"}]
    table.apply_json("2021-01-01", rows)
    table.publish()
    table.apply_json("2021-01-03", rows[:1], "--snapshot --allow-mass-delete")
    assert table.publish() == ("incremental", 0, 2, 0)
    table.check_equals_export()


def test_columns_have_sql_types_and_indexes(table):
    table.run_zipper("create {table} --key k --columns 'k,p:decimal(10,2),t:timestamp,b:bool'")
    assert table.publish() == ("create", 0, 0, 0)
    if table.is_postgres:
        columns = """SELECT format_type(atttypid, atttypmod) FROM pg_attribute
                     WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum"""
        expected = ["text", "numeric(10,2)", "timestamp with time zone", "boolean"]
        indexes = r"""SELECT substring(indexdef, '\((.*)\)') FROM pg_indexes
                      WHERE tablename = '{table}' AND indexdef LIKE '%UNIQUE%'"""
    else:
        columns = """SELECT replace(column_type, '(20)', '') FROM information_schema.columns
                     WHERE table_name = '{table}' ORDER BY ordinal_position"""
        expected = ["varchar(760)", "decimal(10,2)", "datetime(6)", "tinyint(1)"]
        indexes = """SELECT group_concat(column_name ORDER BY seq_in_index SEPARATOR ', ')
                     FROM information_schema.statistics
                     WHERE table_name = '{table}' AND NOT non_unique GROUP BY index_name"""
    assert table.run_sql(columns) == [*expected, "date", "date", "bigint"]
    assert sorted(table.run_sql(indexes)) == ["k, start_date", "surrogate_key"]


@pytest.mark.parametrize(
    ("type_name", "last_valid", "invalid", "message"),
    [
        pytest.param("string", "\\u0000", "a\0b", "a NUL character", id="postgres-nul"),
        pytest.param("json", '["\\\\u0000"]', '["\\u0000"]', "a NUL", id="postgres-json-nul"),
        pytest.param("json", "[1e-300]", "[1e-16384]", "the JSON number", id="postgres-number"),
        pytest.param("double", "5e-324", "NaN", "NaN or an infinity", id="mariadb-nan"),
        pytest.param("decimal", "1e-30", "1e-31", "0.0000", id="mariadb-fraction"),
        pytest.param("decimal", "-9e34", "1e35", "10000", id="mariadb-integer"),
        pytest.param("json", nest_json(31), nest_json(32), "JSON that", id="mariadb-depth"),
        pytest.param(
            "timestamp", "9999-12-31T18:59", "9999-12-31T19:00", "a timestamp", id="mariadb-year"
        ),
    ],
)
def test_unsupported_value_is_rejected_by_key_and_column(
    table, type_name, last_valid, invalid, message
):
    table.run_zipper(
        f"create {{table}} --key k --columns k,v:{type_name} --time-zone America/New_York"
    )
    for day, value in (("2021-01-01", last_valid), ("2021-01-02", invalid)):
        if type_name == "json":
            table.apply(day, f'{{"k": "x", "v": {value}}}\n', "--format json")
        else:
            table.apply_json(day, [{"k": "x", "v": value}])
        if value == last_valid:
            table.publish()
    error = table.expect_publish_error()
    assert "k=x, start_date=2021-01-02: column v: " in error
    assert f"cannot hold {message}" in error
    table.run_zipper("undo {table} 2")
    table.check_equals_export()


def test_long_key_is_rejected_until_its_load_is_undone(table):
    table.run_zipper("create {table} --key k --columns k")
    # Random text, which PostgreSQL cannot compress.
    letters = "".join(random.Random(1).choices(string.ascii_letters, k=2624))
    longest_key = letters if table.is_postgres else "😀" * 760
    table.apply_json("2021-01-01", [{"k": longest_key}])
    table.publish()
    table.apply_json("2021-01-01", [{"k": longest_key + "x"}, {"k": "short"}])
    assert "cannot hold a key of more than" in table.expect_publish_error()
    table.run_zipper("undo {table} 2")
    assert table.publish() == ("incremental", 0, 0, 0)
    table.check_equals_export()


def test_failed_first_publish_leaves_no_table(table):
    table.run_zipper("create {table} --key k --columns k")
    table.apply_json("2021-01-01", [{"k": "x" * 4000}])
    for flags in (["--dry-run"], []):
        assert "cannot hold a key" in table.expect_publish_error(*flags)
    assert not table.list_relations() + table.list_relations("zipper_publish_new%")


def test_names_are_quoted(table):
    names = ["select", 'a"b', "c`d", "e'f\\", "{0} %s", "c1", "row_id", "城市"]
    table.target_name = "Odd \"`'\\; {0}"
    table.run_zipper("create {table} --key select --columns", ",".join(names))
    table.apply_json("2021-01-01", [dict.fromkeys(names, "x")])
    table.publish()
    table.apply_json("2021-01-02", [dict.fromkeys(names, "y") | {"select": "x"}])
    assert table.publish() == ("incremental", 1, 1, 0)
    table.run_zipper("alter {table} --rename", 'a"b=g`"\'h')
    assert table.publish()[0] == "rebuild"
    table.check_equals_export()


def test_names_that_would_be_truncated_are_rejected(users):
    max_length = 55 if users.is_postgres else 56
    error = users.expect_publish_error("--target-table", "n" * (max_length + 1))
    assert f"is longer than the {max_length} " in error
    assert users.publish("--target-table", "n" * max_length)[0] == "create"
    assert "reserved" in users.expect_publish_error("--target-table", "zipper_publish_state")
    users.run_zipper(f"alter {{table}} --add {'c' * 65}")
    assert "zipper alter --rename" in users.expect_publish_error()
    assert not users.list_relations()


def test_surrogate_key_column_can_be_renamed(users):
    users.publish()
    users.run_zipper("alter {table} --add Surrogate_Key")
    assert "--surrogate-key-column" in users.expect_publish_error()
    assert users.publish("--surrogate-key-column", "user_sk") == ("rebuild", 3, 0, 0)
    assert users.run_sql("SELECT user_sk FROM {table}_current ORDER BY 1") == ["1", "3"]
