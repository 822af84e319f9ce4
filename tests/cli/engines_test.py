"""DuckDB and PostgreSQL read exports with the generated DDL, and return the same results."""

import json
import os
import random
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from duckdb_comparison import check_counts, check_join
from helpers import (
    TIME_ZONE,
    export_to_file,
    load_edge_cases,
    normalize_rows,
    read_edge_case_rows,
    run_duckdb,
    run_zipper,
)
from processes import run_command, run_in_background, try_command, wait_until

SELECT_LIST = "k, s, i::text AS i, m::text AS m, f::text AS f, b, d, t"


@pytest.fixture(scope="module", params=["day", "timestamp"])
def table(request):
    load_edge_cases(request.param, request.param)
    return request.param


@pytest.fixture(scope="module")
def psql_command():
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"))
    # PostgreSQL does not run as root, and the postgres user cannot access pytest's tmp_path.
    user_options = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as directory:
        if user_options:
            shutil.chown(directory, "postgres")
        data = f"{directory}/data"
        run_command(
            bin_directory / "initdb",
            data,
            "--no-sync",
            "-U",
            "test",
            "-E",
            "UTF8",
            "--no-locale",
            **user_options,
        )
        client = [
            bin_directory / "psql",
            "-h",
            directory,
            "-U",
            "test",
            "-XqAt",
            "postgres",
        ]
        with run_in_background(
            bin_directory / "postgres", "-D", data, "-k", directory, "-h", "", **user_options
        ) as server:
            wait_until(lambda: try_command(*client, "-c", ""), server)
            yield client


@pytest.fixture(scope="module")
def psql(psql_command):
    return lambda sql: run_command(*psql_command, "-v", "ON_ERROR_STOP=1", input=sql)


@pytest.fixture(params=["duckdb", "postgres"])
def engine(request, tmp_path):
    """An engine with an empty database, whose shell continues after errors, as by default."""
    if request.param == "duckdb":
        command = ["duckdb", "-list", "-noheader", tmp_path / "test.db"]
    else:
        command = request.getfixturevalue("psql_command")
        request.getfixturevalue("psql")("DROP SCHEMA public CASCADE; CREATE SCHEMA public;")
    return Engine(request.param, command, tmp_path / "export.csv")


@dataclass
class Engine:
    name: str
    command: list
    export_path: Path

    @property
    def null_text(self):
        return "NULL" if self.name == "duckdb" else ""

    def run_script(self, sql):
        return subprocess.run(self.command, input=sql, text=True, capture_output=True, check=False)

    def query_rows(self, sql):
        return run_command(*self.command, input=sql).split()

    def make_ddl(self, table):
        export_to_file(self.export_path, table)
        return run_zipper(f"describe {table} --ddl {self.name} --location", self.export_path)

    def load_table(self, table):
        result = self.run_script(self.make_ddl(table))
        assert (result.returncode, result.stderr) == (0, "")

    def make_merge_sql(self, table, since_commit):
        export_to_file(self.export_path, f"{table} --since-commit {since_commit}")
        return run_zipper(
            f"describe {table} --ddl {self.name} --merge --location", self.export_path
        )


def create_two_row_table(table):
    run_zipper(f"create {table} --key k --columns k,v")
    run_zipper(f"apply {table} - --date 2021-01-01", input="k,v\na,1\nb,2\n")
    return table


def test_duckdb_reads_an_export(table, tmp_path):
    path = tmp_path / "it's.csv"
    export_to_file(path, table)
    ddl = run_zipper(f"describe {table} --ddl duckdb --location", path)
    rows = json.loads(run_duckdb(f'{ddl} SELECT {SELECT_LIST} FROM "{table}";', "-json"))
    assert normalize_rows(rows) == normalize_rows(read_edge_case_rows())


def test_duckdb_reads_the_partitions(table, tmp_path):
    run_zipper(f"export {table} --daily 2021-01-01..2021-01-03 --output csv --into", tmp_path)
    ddl = run_zipper(f"describe {table} --ddl duckdb --daily --location", tmp_path)
    rows = json.loads(
        run_duckdb(
            f"{ddl}{ddl} SELECT {SELECT_LIST} FROM {table}_daily WHERE dt > '2021-01-01';", "-json"
        )
    )
    assert normalize_rows(rows) == normalize_rows(read_edge_case_rows())


def test_postgresql_reads_csv_and_tsv(table, psql, tmp_path):
    def load_and_query(load_sql):
        query = f'SELECT json_agg(r) FROM (SELECT {SELECT_LIST} FROM "{table}") r;'
        script = f"SET TIME ZONE '{TIME_ZONE}';\n{load_sql}\n{query} DROP TABLE \"{table}\";"
        return normalize_rows(json.loads(psql(script)))

    path = tmp_path / "export"
    export_to_file(path, table)
    assert load_and_query(
        run_zipper(f"describe {table} --ddl postgres --location", path)
    ) == normalize_rows(read_edge_case_rows())
    ddl = run_zipper(f"describe {table} --ddl postgres")
    export_to_file(path, f"{table} --output tsv --no-header")
    assert load_and_query(f"{ddl}\\copy \"{table}\" FROM '{path}'") == normalize_rows(
        read_edge_case_rows()
    )


def test_engines_read_open_end_at_timestamp_grain(psql, tmp_path):
    run_zipper("create opened --key k --columns k --grain timestamp --time-zone Asia/Shanghai")
    run_zipper("apply opened - --date 2021-01-01T12:00", input="k\na\n")
    export_to_file(tmp_path / "opened.csv", "opened")
    query = """SELECT k FROM opened
               WHERE start_date = '2021-01-01 04:00:00Z' AND end_date = '9999-12-30 16:00:00Z';"""
    for engine, run_query in [
        ("postgres", psql),
        ("duckdb", lambda sql: run_duckdb(sql, "-csv", "-noheader")),
    ]:
        ddl = run_zipper(f"describe opened --ddl {engine} --location", tmp_path / "opened.csv")
        assert run_query(ddl + query).split() == ["a"]


def test_rerun_of_ddl_replaces_the_rows(engine):
    table = create_two_row_table(f"rerun_{engine.name}")
    query = f"SELECT k, v FROM {table} ORDER BY k, v;"
    engine.load_table(table)
    engine.query_rows(f"CREATE VIEW dependent AS SELECT k FROM {table};")
    engine.load_table(table)
    assert engine.query_rows(query) == ["a|1", "b|2"]
    assert engine.query_rows("SELECT count(*) FROM dependent; DROP VIEW dependent;") == ["2"]

    run_zipper(f"alter {table} --add w")
    run_zipper(f"apply {table} - --date 2021-01-02", input="k,v,w\nc,3,x\n")
    engine.load_table(table)
    assert engine.query_rows(query) == ["a|1", "b|2", "c|3"]
    assert engine.query_rows(f"SELECT w FROM {table} WHERE k = 'c';") == ["x"]


def test_ddl_without_location_can_be_rerun(engine):
    table = create_two_row_table(f"bare_{engine.name}")
    ddl = run_zipper(f"describe {table} --ddl {engine.name}")
    engine.query_rows(f"{ddl}INSERT INTO {table} (k) VALUES ('a');")
    assert "error" not in engine.run_script(ddl).stderr.lower()
    assert engine.query_rows(f"SELECT k FROM {table};") == ["a"]


def test_failed_rerun_of_ddl_keeps_the_rows(engine):
    table = create_two_row_table(f"failed_{engine.name}")
    engine.load_table(table)
    ddl = engine.make_ddl(table)
    with engine.export_path.open("a") as export:
        export.write("c,3,not a date,\n")
    assert engine.run_script(ddl).returncode != 0
    engine.export_path.unlink()
    assert engine.run_script(ddl).returncode != 0
    assert engine.query_rows(f"SELECT k FROM {table} ORDER BY k;") == ["a", "b"]


def test_ddl_does_not_replace_a_foreign_table(engine):
    table = create_two_row_table(f"foreign_{engine.name}")
    engine.query_rows(f"CREATE TABLE {table} AS SELECT 'source' AS k;")
    for _ in range(2):
        result = engine.run_script(engine.make_ddl(table))
        assert result.returncode != 0
        assert "was not loaded by this script" in result.stderr
        assert engine.query_rows(f"SELECT * FROM {table};") == ["source"]


def test_merge_makes_the_copy_equal_to_a_full_export(engine):
    table = f"merge_{engine.name}"
    run_zipper(f"create {table} --key k,n --columns 'k,n:int,from,price:decimal(6,2)'")

    def apply_rows(day, rows):
        run_zipper(f"apply {table} - --date 2021-01-0{day}", input="k,n,from,price\n" + rows)

    apply_rows(1, 'a,1,x,1.5\na,2,x,2\n"",1,x,3\n')
    apply_rows(5, "a,1,y,1.5\nb,1,y,4\n")
    engine.load_table(table)
    since_commit = 3  # The create and the two loads.
    run_zipper(f"undo {table} 2")
    apply_rows(3, '"",1,z,\nc,1,z,9999.99\n')
    merge_sql = engine.make_merge_sql(table, since_commit)
    for _ in range(2):
        assert engine.query_rows(
            f"{merge_sql} SELECT * FROM {table} ORDER BY k, n, start_date;"
        ) == [
            "|1|x|3.00|2021-01-01|2021-01-02",
            f"|1|z|{engine.null_text}|2021-01-03|9999-12-31",
            "a|1|x|1.50|2021-01-01|9999-12-31",
            "a|2|x|2.00|2021-01-01|9999-12-31",
            "c|1|z|9999.99|2021-01-03|9999-12-31",
        ]


def test_failed_merge_keeps_the_rows(engine):
    table = create_two_row_table(f"failed_merge_{engine.name}")
    engine.load_table(table)
    merge_sql = engine.make_merge_sql(table, 0)
    engine.query_rows(f"ALTER TABLE {table} DROP v;")
    assert engine.run_script(merge_sql).returncode != 0
    engine.export_path.unlink()
    assert engine.run_script(merge_sql).returncode != 0
    assert engine.query_rows(f"SELECT k FROM {table} ORDER BY k;") == ["a", "b"]


def test_merge_needs_the_key_and_the_start():
    command = ["zipper", "describe", create_two_row_table("partial"), "--ddl", "hive", "--merge"]
    result = subprocess.run([*command, "--columns", "k,v"], capture_output=True, text=True)
    assert 'add "start_date" to --columns' in result.stderr
    assert "INSERT OVERWRITE TABLE `partial`" in run_command(*command)


def test_hive_ddl_keeps_an_existing_table():
    ddl = run_zipper(f"describe {create_two_row_table('kept')} --ddl hive --location /warehouse")
    assert "CREATE EXTERNAL TABLE IF NOT EXISTS `kept`" in ddl
    assert "DROP " not in ddl


@pytest.mark.parametrize("seed", range(3))
def test_join_and_count_equal_duckdb_on_random_tables(seed, tmp_path):
    rng = random.Random(seed)
    name = f"random{seed}"
    run_zipper(f"create {name} --key id --columns id,color")
    for day in rng.choices(range(2, 20), k=15):
        snapshot = rng.random() < 0.3
        keys = rng.sample(range(300), 250 if snapshot else 40)
        rows = "".join(f"k{key},{rng.choice(['red', '蓝', ''])}\n" for key in keys)
        flags = "--snapshot --allow-mass-delete" if snapshot else ""
        run_zipper(f"apply {name} - --date 2021-01-{day:02} {flags}", input="id,color\n" + rows)
    facts = [(f"k{rng.randrange(320)}", f"2021-01-{rng.randint(1, 22):02}") for _ in range(5000)]
    check_join(name, "id", "color", facts, tmp_path)
    check_counts(name, "id", "color", "2021-01-01", "2021-01-18", tmp_path)
