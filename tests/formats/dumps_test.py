"""Loads what the real MariaDB and PostgreSQL programs write, and Zipper's own exports."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "sources"))
from databases import start_database

COLUMNS = "--key id --columns id:int,name,size:int"
# Values that every client can print unambiguously.
SIMPLE_NAMES = ["Ann Lee", None, '"quoted"', "C:\\new", "--", "(2 rows)", "乌龙茶"]
SINGLE_LINE_NAMES = [*SIMPLE_NAMES, "", " padded ", "\\N", "a,b|c", "ends\\", 'say "hi"', "null"]
ALL_NAMES = [*SINGLE_LINE_NAMES, "a\tb", "a\nb", "a\r\nb", "a\rb", "\\\n", "a\x01b"]


def make_rows(names):
    return [{"id": i, "name": name, "size": i or None} for i, name in enumerate(names)]


def export_rows(table):
    output = table.run_zipper("export --columns id,name,size --output json")
    return [json.loads(line) for line in output.splitlines()]


def fill_source_table(database, names):
    def format_literal(value):
        return "NULL" if value is None else f"'{value}'"

    # The mariadb client would drop the carriage return of a CRLF in a statement.
    def format_name(name):
        if name is None or database.scheme != "mysql":
            return format_literal(name)
        return f"x'{name.encode().hex()}'"

    values = ", ".join(
        f"({row['id']}, {format_name(row['name'])}, {format_literal(row['size'])})"
        for row in make_rows(names)
    )
    database.run_sql(
        "DROP TABLE IF EXISTS items; CREATE TABLE items (id int PRIMARY KEY, name text, size int);"
        f"INSERT INTO items VALUES {values}"
    )


def check_dump(create_table, dump, flags, names):
    """Checks that `flags` give the rows, and that without them no other rows are loaded."""
    table = create_table(COLUMNS)
    if flags and table.call_zipper("apply - --date 2021-01-01", dump).returncode == 0:
        assert export_rows(table) == make_rows(names)
    table.run_zipper(f"apply - --date 2021-01-01 {flags}", dump)
    assert export_rows(table) == make_rows(names)


@pytest.fixture(scope="module")
def mariadb():
    with start_database("mariadb", tls=False) as database:
        yield database


@pytest.fixture(scope="module")
def postgres():
    with start_database("postgres", tls=False) as database:
        yield database


def run_mariadb(database, *arguments):
    options = ["--no-defaults", "-uroot", "--default-character-set=utf8mb4"]
    options.append("--init-command=SET sql_select_limit = 1000")
    argv = ["mariadb", *options, f"--socket={database.get_socket_path()}", *arguments, "shop"]
    return subprocess.run(argv, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("option", "flags", "names"),
    [
        ("-B", "--format tsv --null NULL", [*ALL_NAMES, "a\0b"]),
        ("-BN", "--escapes --null NULL", ["a\tb", None, "a\nb", "a\rb"]),
        ("-Br", "--format plain --null NULL", SIMPLE_NAMES),
        ("-t", "--null NULL", SIMPLE_NAMES),
    ],
)
def test_mariadb_client_output(mariadb, create_table, option, flags, names):
    fill_source_table(mariadb, names)
    dump = run_mariadb(mariadb, option, "-e", "SELECT * FROM items")
    check_dump(create_table, dump, flags, names)


@pytest.mark.parametrize(
    ("clause", "flags"),
    [
        ("", "--format tsv"),
        ("FIELDS OPTIONALLY ENCLOSED BY '\"'", "--format csv --escapes"),
        ("FIELDS TERMINATED BY ','", "--format plain --escapes"),
        ("FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"'", "--escapes"),
        ("FIELDS TERMINATED BY ';' ENCLOSED BY '\"' LINES TERMINATED BY '\\r\\n'", "--escapes"),
    ],
)
@pytest.mark.parametrize("names", [[*ALL_NAMES, "NULL", "\0"], ["a\nb", "D:\\data", None]])
def test_mariadb_outfile(mariadb, create_table, clause, flags, names):
    fill_source_table(mariadb, names)
    path = mariadb.directory / "outfile"
    path.unlink(missing_ok=True)
    run_mariadb(mariadb, "-e", f"SELECT * FROM items INTO OUTFILE '{path}' {clause}")
    check_dump(create_table, path.read_bytes(), flags, names)


def test_mariadb_zero_dates(mariadb, create_table):
    path = mariadb.directory / "zero_dates"
    run_mariadb(
        mariadb,
        "-e",
        "SET sql_mode = ''; CREATE TABLE people (id int, born date, seen datetime);"
        "INSERT INTO people VALUES (1, '0000-00-00', '0000-00-00');"
        f"SELECT * FROM people INTO OUTFILE '{path}' FIELDS TERMINATED BY ',' ENCLOSED BY '\"'",
    )
    table = create_table("--key id --columns id:int,born:date,seen:timestamp")
    command = f"apply {path} --date 2021-01-01"
    for hint in ("--null '0000-00-00'", "--null '0000-00-00 00:00:00'"):
        assert hint in table.get_rejection(command)
        command += f" {hint}"
    table.run_zipper(command)
    assert table.run_zipper("export --columns id,born,seen --no-header") == b"1,,\n"


@pytest.mark.parametrize(
    ("arguments", "flags", "names"),
    [
        (["-c", "TABLE items"], "", SIMPLE_NAMES),
        (["-Pborder=2", "-c", "TABLE items"], "", SIMPLE_NAMES),
        (["-Pborder=0", "-c", "TABLE items"], "", SIMPLE_NAMES[:-1]),
        (["-Ac", "TABLE items"], "--format plain", SIMPLE_NAMES),
        (["-AF\t", "-c", "TABLE items"], "--format plain", SIMPLE_NAMES),
        (["-c", "COPY items TO STDOUT"], "", [*ALL_NAMES, "NULL"]),
        (["-c", "COPY items TO STDOUT (FORMAT csv, HEADER)"], "--format csv", [*ALL_NAMES, "NULL"]),
    ],
)
def test_psql_output(postgres, create_table, arguments, flags, names):
    fill_source_table(postgres, names)
    connection = postgres.make_client_command("shop")[-1]
    dump = subprocess.run(["psql", "-X", *arguments, connection], capture_output=True, check=True)
    check_dump(create_table, dump.stdout, flags, names)


@pytest.mark.parametrize("output_format", ["csv", "tsv", "hive", "excel", "json"])
@pytest.mark.parametrize("names", [[*ALL_NAMES, "NULL", "\0"], ["NULL"], ["\\\\nas"], ["a\nb"]])
def test_exports_apply_back(create_table, tmp_path, output_format, names):
    source = create_table(COLUMNS)
    source.run_zipper("apply - --date 2021-01-01", json.dumps(make_rows(names)).encode())
    copy = create_table(COLUMNS)
    copy.run_zipper("apply -", source.run_zipper(f"export --output {output_format}"))
    assert export_rows(copy) == make_rows(names)

    source.run_zipper(
        f"export --daily 2021-01-01..2021-01-01 --into {tmp_path}/daily --output {output_format}"
    )
    copy = create_table(COLUMNS)
    copy.run_zipper(f"apply {tmp_path}/daily/dt=2021-01-01 --date 2021-01-01")
    assert export_rows(copy) == make_rows(names)


@pytest.mark.parametrize("output_format", ["csv", "tsv", "hive", "excel", "json"])
@pytest.mark.parametrize("grain", ["day", "timestamp"])
def test_export_with_null_ends_applies_back(create_table, output_format, grain):
    for names in (["a\nb"], [*ALL_NAMES, "NULL"]):
        source, copy = (create_table(f"{COLUMNS} --grain {grain}") for _ in range(2))
        source.run_zipper("apply - --date 2021-01-01", json.dumps(make_rows(names)).encode())
        export = source.run_zipper(f"export --open-end null --output {output_format}")
        copy.run_zipper("apply -", export)
        assert export_rows(copy) == make_rows(names)


def create_table_with_gaps(create_table, flags):
    """Returns a table in which each key has a gap that resembles an inclusive end."""
    table = create_table(flags)
    rows = b"""id,start_date,end_date
1,2021-01-01,2021-01-02
1,2021-01-03,
2,2021-01-01T08:00:00.25,2021-01-01T23:59:59
2,2021-01-02,
"""
    table.run_zipper("apply - --ends exclusive", rows)
    return table


TIMESTAMP_TABLE = "--key id --columns id:int --grain timestamp"


@pytest.mark.parametrize("output_format", ["csv", "tsv", "hive", "excel", "json"])
@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_export_with_gaps_applies_back(create_table, output_format, zone):
    flags = f"{TIMESTAMP_TABLE} --time-zone {zone}"
    source = create_table_with_gaps(create_table, flags)
    command = f"export --output {output_format}"
    for export_flags in ("", "--open-end null"):
        copy = create_table(flags)
        copy.run_zipper("apply -", source.run_zipper(f"{command} {export_flags}"))
        assert copy.run_zipper("export") == source.run_zipper("export")


def test_several_exports_with_gaps_apply_back(create_table, tmp_path):
    source = create_table_with_gaps(create_table, TIMESTAMP_TABLE)
    for key in (1, 2):
        (tmp_path / f"{key}.csv").write_bytes(source.run_zipper(f"export --where id={key}"))
    copy = create_table(TIMESTAMP_TABLE)
    copy.run_zipper(f"apply {tmp_path}")
    assert copy.run_zipper("export") == source.run_zipper("export")

    (tmp_path / "3.csv").write_text("3,2021-01-01 00:00:00,2021-01-01 23:59:59\n3,2021-01-02,\n")
    assert "may be inclusive" in create_table(TIMESTAMP_TABLE).get_rejection(f"apply {tmp_path}")


@pytest.mark.parametrize(
    "times",
    [
        "2021-01-01 00:00:00,2021-01-01 23:59:59,2021-01-02 00:00:00,",
        "2021-01-01T00:00:00Z,2021-01-01T23:59:59Z,2021-01-02T00:00:00Z,9999-12-31T23:59:59Z",
        # The output of export --ends inclusive, with and without trailing zeros.
        "2021-01-01T00:00:00.000000Z,2021-01-01T23:59:59.999999Z,2021-01-02T00:00:00.000000Z,",
        "2021-01-01T00:00:00.123456Z,2021-01-02T00:00:00.123455Z,2021-01-02T00:00:00.123456Z,",
    ],
)
def test_ends_that_differ_from_default_export_stay_ambiguous(create_table, times):
    rows = "id,start_date,end_date\n1,{},{}\n1,{},{}\n".format(*times.split(","))
    table = create_table(TIMESTAMP_TABLE)
    assert "may be inclusive" in table.get_rejection("apply -", rows.encode())


@pytest.mark.parametrize("keys", [["NULL", "null"], ["--"], ["(0 rows)"], ["!", "(1 row)"]])
def test_single_column_csv_export_applies_back(create_table, keys):
    source, copy = (create_table("--key id --columns id") for _ in range(2))
    rows = json.dumps([{"id": key} for key in keys])
    source.run_zipper("apply - --date 2021-01-01", rows.encode())
    copy.run_zipper("apply - --date 2021-01-01", source.run_zipper("export --columns id"))
    assert copy.run_zipper("export") == source.run_zipper("export")
