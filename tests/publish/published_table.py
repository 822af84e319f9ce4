"""A Zipper table and its published copy, whose rows it reads into comparable values."""

import contextlib
import json
import re
import shlex
import subprocess
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

from databases import PASSWORD
from processes import run_command, run_in_background, wait_until


def parse_json(text):
    return json.loads(text, parse_float=Decimal)


def parse_timestamp(text):
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def make_hashable(json_value):
    if isinstance(json_value, dict):
        return frozenset((name, make_hashable(member)) for name, member in json_value.items())
    return tuple(map(make_hashable, json_value)) if isinstance(json_value, list) else json_value


PARSERS = {
    "string": str,
    "int": int,
    "decimal": Decimal,
    "double": lambda value: repr(float(value)),
    "bool": lambda value: {"true": True, "1": True, "false": False, "0": False}[str(value).lower()],
    "date": date.fromisoformat,
    "timestamp": parse_timestamp,
    "json": make_hashable,
}


def parse_row(types, cells):
    return tuple(
        None if cell is None else PARSERS[type_name](cell)
        for type_name, cell in zip(types.values(), cells, strict=True)
    )


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


class PublishedTable:
    """In SQL and commands, {table} expands to the table's name."""

    def __init__(self, db, name):
        self.db = db
        self.is_postgres = db.scheme == "postgresql"
        self.name = self.target_name = name
        self.url = db.make_target_url()

    def run_zipper(self, arguments, *raw_arguments, **options):
        words = shlex.split(arguments.replace("{table}", self.name))
        return run_command("zipper", *words, *raw_arguments, **options)

    def create_users(self):
        self.run_zipper("create {table} --key id --columns id,city,tier:int")
        self.apply("2021-01-01", "id,city,tier\na,bj,1\nb,gz,1\n")
        self.apply("2021-01-05", "id,city,tier\nb,sh,2\n")

    def apply(self, time, rows, flags=""):
        self.run_zipper(f"apply {{table}} - --date {time} {flags}", input=rows)

    def apply_json(self, time, rows, flags=""):
        self.apply(time, "".join(json.dumps(row) + "\n" for row in rows), f"--format json {flags}")

    def run_sql(self, statements):
        # The test server of MariaDB reads uncommitted rows by default.
        setup = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;"
        setup = "SET TimeZone = UTC;" if self.is_postgres else setup
        return self.db.run_sql(setup + statements.replace("{table}", self.name), "warehouse")

    def make_publish_command(self, *flags):
        command = ["zipper", "publish", self.name, "--to", self.url, *flags]
        if self.target_name != self.name:
            command += ["--target-table", self.target_name]
        return command

    def publish(self, *flags):
        """Returns the mode, and the numbers of inserted, updated and deleted rows."""
        result = json.loads(run_command(*self.make_publish_command("--output", "json", *flags)))
        return tuple(result[name] for name in ("mode", "inserted", "updated", "deleted"))

    def expect_publish_error(self, *flags, **options):
        command = self.make_publish_command(*flags)
        result = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
        assert result.returncode == 2, result.stdout + result.stderr
        assert PASSWORD not in result.stderr
        return result.stderr

    def start_publisher(self, *flags, **options):
        return run_in_background(*self.make_publish_command(*flags), **options)

    @contextlib.contextmanager
    def start_blocked_publisher(self, *flags, **options):
        """Yields a publisher that has written its rows, and waits to store its position."""
        lock = "LOCK TABLES zipper_publish_state READ"
        waiters = """SELECT count(*) FROM information_schema.processlist
                     WHERE info LIKE 'DELETE FROM %zipper_publish_state%'"""
        if self.is_postgres:
            lock = "BEGIN; LOCK zipper_publish_state IN SHARE MODE"
            waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'relation'"
        with contextlib.ExitStack() as stack:
            with self.db.open_session("warehouse") as run_statements:
                run_statements(lock)
                publisher = stack.enter_context(self.start_publisher(*flags, **options))
                wait_until(lambda: self.run_sql(waiters) == ["1"], publisher)
                yield publisher
            publisher.wait(60)

    def read_column_types(self):
        """Returns the type of each published column, without any precision."""
        table = json.loads(self.run_zipper("describe {table} --output json"))
        columns = re.sub(r"\(\d+,\d+\)", "", table["columns"]).split(",")
        types = {name: type_ or "string" for name, _, type_ in (c.partition(":") for c in columns)}
        time_type = "date" if table["grain"] == "day" else "timestamp"
        generated = {table["start_column"]: time_type, table["end_column"]: time_type}
        return types | generated | {"surrogate_key": "int"}

    def read_exported_rows(self, types, flags=""):
        export = "export {table} --output json --surrogate-key-column surrogate_key " + flags
        rows = map(parse_json, self.run_zipper(export).split("\n")[:-1])
        return Counter(parse_row(types, [row[name] for name in types]) for row in rows)

    def read_published_rows(self, types, suffix="", condition="true"):
        """Reads the relation whose name is the target's plus `suffix`."""
        cast = "{}::text" if self.is_postgres else "CONCAT('', CAST({} AS CHAR))"
        cells = ", ".join(cast.format(quote_name(name)) for name in types)
        relation = quote_name(self.target_name + suffix)
        query = f"SELECT {self.db.json_array_function}({cells}) FROM {relation} WHERE {condition}"
        rows = Counter()
        for line in self.run_sql(query):
            row = [
                parse_json(cell) if type_name == "json" and cell is not None else cell
                for type_name, cell in zip(types.values(), json.loads(line), strict=True)
            ]
            rows[parse_row(types, row)] += 1
        return rows

    def check_equals_export(self):
        """Checks the table and its view, and returns the column types."""
        types = self.read_column_types()
        for suffix, flags in (("", ""), ("_current", "--current")):
            rows = self.read_published_rows(types, suffix)
            expected_rows = self.read_exported_rows(types, flags)
            assert rows == expected_rows, (rows - expected_rows, expected_rows - rows)
        return types

    def dump_target(self):
        """Returns the text of the published rows, whichever columns they have."""
        return self.run_sql(f"SELECT * FROM {quote_name(self.target_name)} ORDER BY surrogate_key")

    def list_relations(self, pattern="{table}%"):
        query = f"""SELECT table_name FROM information_schema.tables
                    WHERE table_schema IN ('public', 'warehouse') AND table_name LIKE '{pattern}'"""
        return sorted(self.run_sql(query))
