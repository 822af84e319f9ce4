"""The SCD type 2 table as plain SQL in DuckDB."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from data import TableShape
from measure import RunResult, flush_page_cache, run_duckdb

OPEN_END = "'9999-12-31'"
TIME_COLUMNS = {"start_date", "end_date", "ordered_at"}
UNORDERED_OUTPUT_SQL = "SET preserve_insertion_order = false;"


def make_read_tsv_sql(file: Path, types: dict[str, str]) -> str:
    return (
        f"read_csv('{file}', delim = '\t', header = true, auto_detect = false, columns = {types})"
    )


def compute_file_digest(file: Path) -> str:
    """Returns the row count of a CSV file, and a hash of its rows that ignores their order.

    It normalizes what differs between engines: the format of times, the open end, and the
    numbering of surrogate keys. It ignores the `miss` column that only Zipper's join writes.
    """

    def make_normalized_sql(name: str) -> str:
        if name in TIME_COLUMNS:
            return f"least({name}::TIMESTAMP, {OPEN_END}) AS {name}"
        return f"coalesce({name}, '0') <> '0' AS {name}" if name == "surrogate_key" else name

    with file.open() as lines:
        names = lines.readline().strip().split(",")
    select_list = ", ".join(make_normalized_sql(name) for name in sorted(names) if name != "miss")
    types = dict.fromkeys(names, "VARCHAR")
    source = f"read_csv('{file}', header = true, auto_detect = false, columns = {types})"
    sql = f"SELECT count(*), sum(hash(t)) FROM (SELECT {select_list} FROM {source}) t"
    digest = run_duckdb(None, sql).output
    if digest.startswith("0,"):
        raise SystemExit(f"{file} has no rows")
    return digest


class DuckDbTable:
    def __init__(self, path: Path, shape: TableShape) -> None:
        self.path, self.shape = path, shape
        self.is_day_grain = shape.grain == "day"
        self.time_type = shape.time_type
        self.end_operator = ">=" if self.is_day_grain else ">"
        self.columns = ", ".join(shape.sql_types)
        self.same_key_sql = " AND ".join(f"z.{name} = d.{name}" for name in shape.key_names)
        self.differs_sql = " OR ".join(f"z.{n} IS DISTINCT FROM d.{n}" for n in shape.value_names)

    def run_sql(self, sql: str) -> RunResult:
        return run_duckdb(self.path, sql)

    def make_read_sql(self, file: Path) -> str:
        return make_read_tsv_sql(file, self.shape.sql_types)

    def make_open_version_sql(self, date: str, last_surrogate_key: str) -> str:
        return (
            f"{self.columns}, {self.time_type} '{date}' AS start_date, "
            f"{self.time_type} {OPEN_END} AS end_date, "
            f"{last_surrogate_key} + row_number() OVER () AS surrogate_key"
        )

    def load(self, file: Path, date: str) -> RunResult:
        self.path.unlink(missing_ok=True)
        select_list = self.make_open_version_sql(date, "0")
        source = self.make_read_sql(file)
        return self.run_sql(f"CREATE TABLE z AS SELECT {select_list} FROM {source}")

    def merge(self, file: Path, date: str, snapshot: bool = False) -> RunResult:
        """Finds the changed rows with one join, then closes and inserts only those."""
        first_key = self.shape.key_names[0]
        join = "FULL JOIN" if snapshot else "LEFT JOIN"
        end = f"{self.time_type} '{date}'" + (" - 1" if self.is_day_grain else "")
        return self.run_sql(f"""
            BEGIN;
            CREATE TEMP TABLE c AS SELECT d.*, z.row_id FROM {self.make_read_sql(file)} d
              {join} (SELECT *, rowid AS row_id FROM z WHERE end_date = {OPEN_END}) z
              ON {self.same_key_sql}
              WHERE z.{first_key} IS NULL OR d.{first_key} IS NULL OR {self.differs_sql};
            UPDATE z SET end_date = {end} WHERE rowid IN (SELECT row_id FROM c);
            INSERT INTO z SELECT {self.make_open_version_sql(date, "(SELECT count(*) FROM z)")}
              FROM c WHERE {first_key} IS NOT NULL;
            COMMIT""")

    @contextlib.contextmanager
    def clone(self) -> Iterator[DuckDbTable]:
        """Yields a temporary copy of the table."""
        path = shutil.copyfile(self.path, self.path.with_suffix(".clone"))
        flush_page_cache()
        try:
            yield DuckDbTable(path, self.shape)
        finally:
            path.unlink()

    def make_as_of_sql(self, date: str) -> str:
        return f"z WHERE start_date <= '{date}' AND end_date {self.end_operator} '{date}'"

    def write_csv(self, query: str, output_path: Path) -> RunResult:
        output_path.unlink(missing_ok=True)
        return self.run_sql(f"{UNORDERED_OUTPUT_SQL} COPY ({query}) TO '{output_path}'")

    def export(self, date: str | None, output_path: Path) -> RunResult:
        """Writes the versions that are live on `date`, or all versions if it is None."""
        source = self.make_as_of_sql(date) if date else "z"
        query = f"SELECT {self.columns}, start_date, end_date FROM {source}"
        return self.write_csv(query, output_path)

    def count(self, date: str, column: str, output_path: Path) -> RunResult:
        source = self.make_as_of_sql(date)
        return self.write_csv(
            f"SELECT {column}, count(*) AS total FROM {source} GROUP BY 1", output_path
        )

    def join(self, facts: Path, columns: list[str], output_path: Path) -> RunResult:
        types = {name: self.shape.sql_types[name] for name in self.shape.key_names}
        source = make_read_tsv_sql(facts, types | {"ordered_at": self.time_type})
        select_list = ", ".join(f"z.{name}" for name in ["surrogate_key", *columns])
        return self.write_csv(
            f"""SELECT d.*, {select_list} FROM {source} d LEFT JOIN z ON {self.same_key_sql}
                AND start_date <= ordered_at AND end_date {self.end_operator} ordered_at""",
            output_path,
        )

    def get_compacted_bytes(self) -> int:
        copy = self.path.with_suffix(".copy")
        copy.unlink(missing_ok=True)
        self.run_sql(f"ATTACH '{copy}' AS fresh; CREATE TABLE fresh.z AS FROM z")
        size = min(copy.stat().st_size, self.path.stat().st_size)
        copy.unlink()
        return size
