"""Fixtures for the sync tests: a source database, a Zipper server and a table in both."""

import itertools
import json
import shlex
import subprocess

import pytest
from databases import PASSWORD, TIME_ZONE, start_database
from processes import run_command

TABLE_NUMBERS = itertools.count(1)

pytest_plugins = ["source_fixtures"]


@pytest.fixture(scope="session")
def db(engine):
    with start_database(engine) as database:
        yield database


class SyncedTable:
    """A source table and its Zipper table. In SQL and commands, {table} expands to their name."""

    def __init__(self, db):
        self.db = db
        self.name = self.source_name = f"t{next(TABLE_NUMBERS)}"
        self.url = db.make_url()
        self.flags = ""  # Passed to every sync.

    def run_sql(self, statements):
        return self.db.run_sql(statements.replace("{table}", self.name))

    def open_transaction(self, statements):
        return self.db.open_transaction(statements.replace("{table}", self.name))

    def run_zipper(self, arguments):
        """Runs `zipper` with `arguments` and returns its output rows as dicts."""
        output = run_command(
            "zipper", *shlex.split(arguments.replace("{table}", self.name)), "--output", "json"
        )
        return [json.loads(row, parse_float=str, parse_int=str) for row in output.splitlines()]

    def make_sync_command(self, flags, zone=TIME_ZONE):
        command = ["zipper", "sync", self.name, "--from", self.url]
        command += ["--source-table", self.source_name]
        command += ["--output", "json", *(["--time-zone", zone] if zone else [])]
        return command + shlex.split(f"{self.flags} {flags}")

    def sync(self, flags="", **options):
        """Runs a sync and returns the nonzero counts of its receipt."""
        receipt = json.loads(run_command(*self.make_sync_command(flags, **options)))
        return {name: count for name, count in receipt.items() if count and name != "load"}

    def get_sync_stderr(self, flags="", exit_code=0, **options):
        """Runs a sync that must exit with `exit_code`, and returns its standard error."""
        result = subprocess.run(
            self.make_sync_command(flags, **options), capture_output=True, text=True
        )
        assert result.returncode == exit_code, result.stderr
        assert PASSWORD not in result.stdout + result.stderr
        return result.stderr

    def expect_sync_error(self, flags="", **options):
        """Runs a sync that must fail, and returns its error message."""
        return self.get_sync_stderr(flags, exit_code=2, **options)

    def exists(self):
        return any(self.name in row.values() for row in self.run_zipper("tables"))

    def export(self, columns, flags=""):
        return [
            list(row.values())
            for row in self.run_zipper(f"export {{table}} --columns {columns} {flags}")
        ]

    def format_versions(self, columns="id,v"):
        """Returns each version as a string, without "2021-01-" prefixes and open ends."""
        rows = self.export(f"{columns},start_date,end_date")
        texts = [" ".join(str(cell) for cell in row).removesuffix(" 9999-12-31") for row in rows]
        return [text.replace("2021-01-", "") for text in texts]


@pytest.fixture
def table(db):
    return SyncedTable(db)


@pytest.fixture
def timed_table(table):
    """A source table with creation and update times, synced with --strategy updated."""
    time_type = table.db.local_time_type
    table.run_sql(f"""CREATE TABLE {{table}} (id int PRIMARY KEY, v text,
                      created {time_type}, updated {time_type})""")
    table.flags = "--strategy updated --updated-column updated"
    return table
