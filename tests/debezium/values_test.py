"""Compares the values that Debezium's events give with those that `zipper sync` reads."""

import contextlib
import json
import subprocess

import pytest
from capture import start_capture
from databases import TIME_ZONE
from processes import run_command

# The type and value of each column of the table `samples`.
COLUMNS = {
    "mariadb": {
        "token": ("binary(4)", "x'ab00'"),
        "payload": ("blob", "x'00ff10'"),
        "one_bit": ("bit(1)", "1"),
        "ten_bits": ("bit(10)", "b'1000000011'"),
        "many_bits": ("bit(64)", "x'ff00000000000001'"),
        "day": ("date", "'2021-01-02'"),
        "seconds": ("datetime", "'2021-01-02 03:04:05'"),
        "micros": ("datetime(6)", "'2021-01-02 03:04:05.5'"),
        "instant": ("timestamp(6) NULL", "'2021-01-02 03:04:05.5'"),
        "clock": ("time", "'03:04:05'"),
        "price": ("decimal(10, 2)", "-1.5"),
        "defaulted": ("int DEFAULT 7", "NULL"),
        "largest": ("bigint unsigned", str(2**64 - 1)),
        "first_day": ("date", "'0001-01-01'"),
    },
    "postgres": {
        "token": ("bytea", r"'\xab00'"),
        "one_bit": ("bit(1)", "B'1'"),
        "ten_bits": ("bit(10)", "B'0000000110'"),
        "many_bits": ("bit(70)", f"B'01{'0' * 65}110'"),
        "day": ("date", "'2021-01-02'"),
        "seconds": ("timestamp(0)", "'2021-01-02 03:04:05'"),
        "micros": ("timestamp", "'2021-01-02 03:04:05.5'"),
        "instant": ("timestamptz", "'2021-01-02 03:04:05.5'"),
        "clock": ("time", "'03:04:05.5'"),
        "price": ("numeric", "-1.5"),
        "defaulted": ("int DEFAULT 7", "NULL"),
        "last_day": ("date", "'infinity'"),
        "first_day": ("date", "'-infinity'"),
        "last_second": ("timestamp(0)", "'infinity'"),
        "first_micro": ("timestamp", "'-infinity'"),
        "last_instant": ("timestamptz", "'infinity'"),
    },
}
# Expressions of n for the elements of arrays that PostgreSQL stores out of line.
TOAST_ELEMENTS = {
    "texts": "n::text",
    "ints": "n",
    "bigints": "n::bigint",
    "uuids": "gen_random_uuid()",
    "dates": "date '2021-01-01' + n",
    "byteas": "n::text::bytea",
    "doubles": "n::float8",
    "prices": "(n + 0.5)::numeric(8, 2)",
}
# The settings that docs/change-feeds.md gives. The engine's converter has no "value." prefix.
COMMON_PROPERTIES = {
    "table.include.list": ".*[.](samples|toasted|truncated)",
    "skipped.operations": "none",
    "converter.replace.null.with.default": "false",
    "bigint.unsigned.handling.mode": "precise",
    "enable.time.adjuster": "false",
}
CONNECTOR_PROPERTIES = {
    "standard": {},
    "iso": {"time.precision.mode": "isostring", "binary.handling.mode": "hex"},
}


def create_toast_table(db):
    arrays = ", ".join(f"array_agg({value}) AS {name}" for name, value in TOAST_ELEMENTS.items())
    storage = ", ".join(f"ALTER {name} SET STORAGE EXTERNAL" for name in TOAST_ELEMENTS)
    db.run_sql(f"""CREATE VIEW arrays AS SELECT 1 AS id, {arrays} FROM generate_series(1, 3000) n;
        CREATE TABLE toasted (LIKE arrays, PRIMARY KEY (id));
        ALTER TABLE toasted {storage};
        INSERT INTO toasted SELECT * FROM arrays""")


@pytest.fixture(scope="module")
def feeds(db, engine, tmp_path_factory):
    """The events of each connector. Row 1 is from the snapshot, and row 2 from the log."""
    definitions = ", ".join(f"{name} {column[0]}" for name, column in COLUMNS[engine].items())
    values = ", ".join(column[1] for column in COLUMNS[engine].values())
    db.run_sql(f"""CREATE TABLE samples (id int, {definitions}, PRIMARY KEY (id, token));
        CREATE TABLE truncated (id int PRIMARY KEY); INSERT INTO truncated VALUES (1);
        INSERT INTO samples VALUES (1, {values})""")
    if engine == "postgres":
        create_toast_table(db)
    directory = tmp_path_factory.mktemp("values")
    with contextlib.ExitStack() as stack:
        captures = {}
        for name, properties in CONNECTOR_PROPERTIES.items():
            captures[name] = stack.enter_context(
                start_capture(db, directory, name, COMMON_PROPERTIES | properties)
            )
        for capture in captures.values():
            capture.wait_for_text('"snapshot":"last"')
        if engine == "postgres":
            db.run_sql("""UPDATE toasted SET id = 1;
                ALTER TABLE toasted REPLICA IDENTITY FULL; UPDATE toasted SET id = 1""")
        db.run_sql(f"TRUNCATE truncated; INSERT INTO samples VALUES (2, {values})")
        for capture in captures.values():
            capture.wait_for_text('"op":"c"')
        return {name: capture.read_lines() for name, capture in captures.items()}


def export_open_rows(table, columns):
    flags = ["--current", "--output=json", f"--columns={','.join(columns)}"]
    return [json.loads(row) for row in run_command("zipper", "export", table, *flags).splitlines()]


@pytest.mark.parametrize("name", CONNECTOR_PROPERTIES)
def test_events_and_sync_give_the_same_rows(db, engine, feeds, name):
    sync = ["zipper", "sync", name, "--from", db.make_url(), "--source-table=samples"]
    sync += ["--strategy=full"]
    apply = ["zipper", "apply", name, "-", "--source-table=samples", "--format=debezium"]
    if engine == "postgres":
        infinite_columns = [key for key, column in COLUMNS[engine].items() if "inf" in column[1]]
        sync += ["--as-text", ",".join(infinite_columns)]
        # The schema does not tell a single bit from a boolean.
        apply += ["--source-type=one_bit=bit:1"]
    run_command(*sync, "--time-zone", TIME_ZONE, "--date=2021-01-01")
    columns = ["id", *COLUMNS[engine]]
    synced_rows = export_open_rows(name, columns)
    assert len(synced_rows) == 2
    run_command("zipper", "undo", name, "1")
    run_command(*apply, input="".join(feeds[name]))
    assert export_open_rows(name, columns) == synced_rows


def test_truncate_is_rejected(feeds):
    run_command("zipper", "create", "truncated", "--key=id", "--columns=id:int")
    apply = ["zipper", "apply", "truncated", "-", "--format=debezium", "--source-table=truncated"]
    result = subprocess.run(apply, input="".join(feeds["standard"]), capture_output=True, text=True)
    assert "truncated was truncated" in result.stderr


def test_mariadb_noblob_updates_keep_the_omitted_values(db, tmp_path):
    db.run_sql("""CREATE TABLE notes (id int PRIMARY KEY, city char(4), body text, photo blob);
        INSERT INTO notes VALUES (1, 'Lyon', 'text', x'00ff');
        SET GLOBAL binlog_row_image = NOBLOB""")
    try:
        with start_capture(db, tmp_path, "noblob", {"table.include.list": ".*[.]notes"}) as capture:
            capture.wait_for_text('"snapshot":"last"')
            db.run_sql("""SET binlog_row_image = NOBLOB; UPDATE notes SET city = 'Nice';
                UPDATE notes SET city = 'Metz', body = NULL""")
            capture.wait_for_text("Metz")
            *lines, clearing_line = capture.read_lines()
    finally:
        db.run_sql("SET GLOBAL binlog_row_image = FULL")
    # The MariaDB connector writes no placeholder, so an unchanged value looks like a cleared one.
    for line in (lines[-1], clearing_line):
        event = json.loads(line)["payload"]
        assert (event["before"]["body"], event["after"]["body"]) == (None, None)
    run_command("zipper", "create", "notes", "--key=id", "--columns=id:int,city,body,photo")
    flags = ["--format=debezium", "--source-type=body=not-null,photo=not-null"]
    run_command("zipper", "apply", "notes", "-", *flags, input="".join(lines))
    expected = [{"city": "Nice", "body": "text", "photo": "00ff"}]
    assert export_open_rows("notes", list(expected[0])) == expected


def test_postgres_unchanged_toast_values_are_kept(feeds):
    snapshot, update, full_update = [line for line in feeds["standard"] if '"toasted"' in line]
    first_elements = {}
    for column in TOAST_ELEMENTS:
        run_command("zipper", "create", column, "--key=id", f"--columns=id:int,{column}")
        apply = ["zipper", "apply", column, "-", "--format=debezium", "--source-table=toasted"]
        apply += ["--ignore", ",".join(TOAST_ELEMENTS.keys() - {column})]
        run_command(*apply, input=snapshot)
        rows = export_open_rows(column, [column])
        if column in ("doubles", "prices"):
            result = subprocess.run(apply, input=update, capture_output=True, text=True)
            assert "REPLICA IDENTITY FULL" in result.stderr, column
            apply += [f"--source-type={column}=not-null"]
        run_command(*apply, input=update)
        assert export_open_rows(column, [column]) == rows
        run_command(*apply, input=full_update)
        assert export_open_rows(column, [column]) == rows
        first_elements[column] = json.loads(rows[0][column])[0]
    assert [first_elements[name] for name in ("dates", "byteas", "prices")] == [
        "2021-01-02",
        "31",
        1.5,
    ]
