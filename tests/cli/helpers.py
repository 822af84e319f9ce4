"""Helpers for the CLI's integration tests."""

import csv
import io
import json
import shlex
import subprocess
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from processes import run_command

ROOT = Path(__file__).resolve().parents[2]
EDGE_CASES_PATH = Path(__file__).with_name("edge_cases.jsonl")
TIME_ZONE = "America/New_York"


def run_zipper(command_line, *arguments, **options):
    return run_command("zipper", *shlex.split(command_line), *arguments, **options)


def export_to_file(path, command_line):
    """Writes the export in binary mode: text mode would convert line endings inside values."""
    with open(path, "wb") as file:
        subprocess.run(["zipper", "export", *shlex.split(command_line)], stdout=file, check=True)


def run_duckdb(sql, *flags):
    return run_command("duckdb", "-bail", *flags, input=sql)


def parse_csv(text):
    return list(csv.reader(io.StringIO(text)))


def load_edge_cases(table, grain):
    """Loads the edge-case rows on 2021-01-01, and deletes them all on 2021-01-03."""
    columns = "k,s,i:int,m:decimal,f:double,b:bool,d:date,t:timestamp"
    run_zipper(
        f"create {table} --key k --columns {columns} --grain {grain} --time-zone {TIME_ZONE}"
    )
    run_zipper(f"apply {table} --date 2021-01-01", EDGE_CASES_PATH)
    run_zipper(
        f"apply {table} - --date 2021-01-03 --snapshot --allow-mass-delete",
        input="k,s,i,m,f,b,d,t\n",
    )


def read_edge_case_rows():
    return [json.loads(line) for line in EDGE_CASES_PATH.read_text().splitlines()]


def normalize_rows(rows):
    """Returns edge-case rows by key, with each value parsed so that its format does not matter."""
    parsers = {
        "s": str,
        "i": int,
        "m": Decimal,
        "f": lambda value: repr(float(value)),
        "b": lambda value: {"true": True, "false": False}[str(value).lower()],
        "d": date.fromisoformat,
        "t": lambda value: datetime.fromisoformat(value).timestamp(),
    }
    by_key = {
        row["k"]: {
            name: None if row[name] is None else parse(row[name]) for name, parse in parsers.items()
        }
        for row in rows
    }
    assert len(by_key) == len(rows)
    return by_key
