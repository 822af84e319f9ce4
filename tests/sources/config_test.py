"""Tests of `zipper sync --config` and `zipper sync --init`."""

import csv
import os
import re
import socket
import subprocess
import tomllib

import pytest
from databases import PASSWORD, TIME_ZONE
from processes import run_command

HEADER = f"""[sources.shop]
from = "{{url}}"
[defaults]
time-zone = "{TIME_ZONE}"
strategy = "full"
date = 2021-01-01
"""


@pytest.fixture
def run_config(table, tmp_path):
    """Returns a function that syncs a file, and returns its summary by table, and its stderr."""

    def run(text, *flags, exit_code=0):
        path = tmp_path / f"{table.name}.toml"
        path.write_bytes(text.replace("{url}", table.url).replace("{table}", table.name).encode())
        command = ["zipper", "sync", "--config", path, *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == exit_code, result.stderr
        assert PASSWORD not in result.stdout + result.stderr
        rows = csv.DictReader(result.stdout.replace(table.name, "t").splitlines())
        return {row["table"]: row for row in rows}, result.stderr

    return run


@pytest.fixture
def refusing_port():
    """A loopback port that is reserved, but on which nothing listens."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


def create_tables(table, *suffixes):
    for suffix in suffixes:
        table.run_sql(f"""CREATE TABLE {{table}}_{suffix}
                      (id int PRIMARY KEY, v text, updated date);
                      INSERT INTO {{table}}_{suffix} VALUES (1, '{suffix}', '2020-12-30')""")


def get_statuses(summary):
    return {name: row["status"] for name, row in summary.items()}


def test_named_tables_and_patterns_inherit_defaults(table, run_config):
    create_tables(table, "a", "b", "c", "tmp")
    config = f"""\ufeff{HEADER}
        [tables."{{table}}_*"]
        exclude = ["*_tmp"]
        prefix = "raw_"
        [tables.{{table}}]
        source-table = "{{table}}_a"
        strategy = "updated"
        updated-column = "updated"
        time-column = "updated"
        map = {{ v = "name" }}
        """.replace("\n", "\r\n")
    summary, _ = run_config(config, "--dry-run")
    assert not table.exists()
    assert get_statuses(summary) == {"t": "ok", "raw_t_b": "ok", "raw_t_c": "ok"}
    assert run_config(config)[0] == summary
    assert table.export("name,start_date") == [["a", "2020-12-30"]]

    table.run_sql("UPDATE {table}_b SET v = 'x'")
    summary, _ = run_config(config, "--only", f"raw_{table.name}_b", "--date", "2021-01-02")
    assert [(name, row["changed"]) for name, row in summary.items()] == [("raw_t_b", "1")]
    starts = [row["start_date"] for row in table.run_zipper("export raw_{table}_b")]
    assert starts == ["2021-01-01", "2021-01-02"]
    table.run_sql("UPDATE {table}_c SET v = 'x', updated = '2021-01-07'")
    flags = ["--strategy=updated", "--updated-column=updated", "--time-column=updated"]
    run_config(config, "--only", f"raw_{table.name}_c", *flags)
    assert table.run_zipper("export raw_{table}_c")[-1]["start_date"] == "2021-01-07"
    assert "has no table typo" in run_config(config, "--only", "typo", exit_code=2)[1]


def test_one_failure_stops_no_other_table_and_is_reported(table, run_config, refusing_port):
    create_tables(table, "a", "b")
    config = f"""parallelism = 2
        {HEADER}source = "shop"
        [sources.down]
        from = "{table.db.make_url(port=refusing_port)}"
        [tables.{{table}}_absent]
        [tables.{{table}}_a]
        source = "down"
        [tables.{{table}}_b]
        [tables."other_*"]
        source = "down"
        """
    summary, stderr = run_config(config, exit_code=1)
    expected = {"t_absent": "failed", "t_a": "failed", "t_b": "ok", "other_*": "failed"}
    assert get_statuses(summary) == expected
    assert stderr.endswith("3 of 4 tables failed\n")
    for name in ("{table}_absent", "{table}_a", "{table}.toml"):
        (job,) = table.run_zipper(f"jobs {name}")
        assert job["status"] == "failed"
        assert f"{table.db.scheme}://127.0.0.1:" in job["error"]
    run_config(config, "--only", f"{table.name}_a", exit_code=2)
    run_config(HEADER + "[tables.{table}_b]")
    assert [job["status"] for job in table.run_zipper("jobs {table}.toml")] == ["ok"]


def test_shards_share_a_table_that_is_published(table, run_config, tmp_path):
    create_tables(table, "a", "b")
    (tmp_path / "password").write_text(PASSWORD + "\r\n")
    config = f"""{HEADER}
        [targets.bi]
        to = "{table.db.make_target_url()}"
        password-file = "password"
        [tables.east]
        table = "{{table}}"
        source-table = "{{table}}_a"
        scope = {{ shard = "east, coast" }}
        [tables.west]
        table = "{{table}}"
        source-table = "{{table}}_b"
        scope = {{ shard = "west" }}
        publish = "bi"
        target-table = "dim_{{table}}"
        """
    assert run_config(config)[0]["t"]["publish"] == "create"
    query = f"SELECT concat(shard, ':', v) FROM dim_{table.name} ORDER BY 1"
    assert table.db.run_sql(query, database="warehouse") == ["east, coast:a", "west:b"]
    (tmp_path / "password").unlink()
    assert run_config(config, exit_code=1)[0]["t"]["publish"] == "failed"
    assert "--password-file" in table.run_zipper("jobs {table}.toml")[0]["error"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("updated_column = 'u'", 'unknown key "updated_column"; write updated-column'),
        ("add-columns = 'yes'", "add-columns: expected true or false, not a string"),
        ("ignore = ['a', 1]", "ignore: expected a string, not an integer"),
        ("strategy = 'all'", "--strategy: expected one of full, updated, append"),
        ("overlap = '5'", "--overlap: expected a duration"),
        ("source = 'crm'", "source must be the NAME of a [sources.NAME] section"),
        ("password-env = 'A'", "password-env belongs in [sources.NAME]"),
        ("prefix = 'a'", "prefix belongs in a section with a pattern"),
        ("[table.b]", 'unknown key "table"; write tables'),
        ("[sources.b]\npassword = 'topsecret'", "does not belong in this file"),
        ("[sources.b]\npassword = topsecret", "invalid TOML"),
        ("[targets.b]\nto = 'mysql://u:topsecret@127.0.0.1/d'", "a password in the URL"),
        ("[tables.b]\n" + "a." * 5000 + "a = 1", "periods"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_is_rejected_by_line_before_any_sync(table, run_config, line, message):
    config = f"{HEADER}[tables.{{table}}]\nsource-table = 'absent'\n{line}"
    summary, stderr = run_config(config, exit_code=2)
    assert not summary
    assert f".toml:{len(config.splitlines())}:" in stderr
    assert message in stderr
    assert "topsecret" not in stderr


def test_init_prints_a_file_that_runs_unchanged(table, engine, run_config):
    database = f"init_{table.name}"
    grant = f"CHARACTER SET utf8mb4; GRANT SELECT ON {database}.* TO etl"
    table.run_sql(f"CREATE DATABASE {database} {grant if engine == 'mariadb' else ''}")
    hostile = 'x"]\n[tables.y] # *.\\ 表'
    quoted = '"' + hostile.replace('"', '""') + '"'
    time_type = table.db.local_time_type
    table.db.run_sql(
        f"""CREATE TABLE {table.name} (id int PRIMARY KEY, "UpdatedAt" {time_type});
        INSERT INTO {table.name} VALUES (1, '2021-01-01 07:00');
        CREATE TABLE {table.name}_nulls (id int PRIMARY KEY, modified {time_type}, place point);
        INSERT INTO {table.name}_nulls (id) VALUES (1);
        CREATE TABLE {quoted} ("a,b" int PRIMARY KEY, start_date date, password_updated_at date);
        INSERT INTO {quoted} VALUES (1, NULL, NULL);
        CREATE TABLE "log\n[tables.z]" (line text)""",
        database=database,
    )
    url = table.url.replace("/shop", f"/{database}")
    environment = os.environ | {"SHOP_PASSWORD": PASSWORD, "ZIPPER_SOURCE_PASSWORD": "wrong"}
    command = ["zipper", "sync", "--init", "--from", url]
    assert 'password-env = "SHOP_PASSWORD"' in run_command(
        *command, "--password-env", "SHOP_PASSWORD", env=environment
    )
    text = run_command(*command)
    assert PASSWORD not in text
    assert re.search(
        r"^# Skipped: the table has no primary key.*\n# \[tables\.\w+_log_", text, re.M
    )
    sections = tomllib.loads(text)["tables"]
    users, nulls = sections.pop(table.name), sections.pop(f"{table.name}_nulls")
    (other,) = sections.values()
    assert users == {
        "key": ["id"],
        "strategy": "updated",
        "updated-column": "UpdatedAt",
        "time-column": "UpdatedAt",
        "detect-deletes": True,
    }
    assert (nulls["updated-column"], nulls["date"]) == ("modified", "now")
    assert other["source-table"].endswith(hostile)
    assert other["strategy"] == "full"
    assert [row["inserted"] for row in run_config(text)[0].values()] == ["1", "1", "1"]
    assert table.export("UpdatedAt,start_date") == [["2021-01-01T07:00:00+08:00", "2021-01-01"]]
