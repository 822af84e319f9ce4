"""The SCD type 2 table as plain SQL in PostgreSQL, on a temporary server."""

import contextlib
import os
import re
import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from data import format_day
from measure import RunResult, run_timed

COLUMN_DEFINITIONS = "userid text, phone text, nick text, gender bigint, addr text, tier bigint"
COLUMN_NAMES = "userid, phone, nick, gender, addr, tier"

SMALL_DELTA_ROW_COUNT = 10


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def make_as_of_join_sql(keys_sql: str, select_list: str) -> str:
    """Returns SQL for the version of each (userid, ordered_at) row of `keys_sql`."""
    return f"""SELECT {select_list} FROM ({keys_sql}) q (userid, ordered_at)
        LEFT JOIN z ON z.userid = q.userid AND ordered_at BETWEEN start_date AND end_date"""


def make_small_delta_sql(rows_sql: str, date: str) -> str:
    """Returns a statement that merges `rows_sql`, overwriting versions that start on `date`."""
    return f"""WITH changed AS (
          SELECT d.*, z.ctid AS row_id FROM ({rows_sql}) d ({COLUMN_NAMES})
          LEFT JOIN z ON z.userid = d.userid AND z.end_date = '9999-12-31'
          WHERE (z.phone, z.nick, z.gender, z.addr, z.tier)
            IS DISTINCT FROM (d.phone, d.nick, d.gender, d.addr, d.tier)),
        closed AS (
          UPDATE z SET end_date = date '{date}' - 1
          WHERE ctid = ANY (ARRAY(SELECT row_id FROM changed)) AND start_date < '{date}')
        INSERT INTO z ({COLUMN_NAMES}, start_date) SELECT {COLUMN_NAMES}, '{date}' FROM changed
        ON CONFLICT (userid, start_date) DO UPDATE SET (phone, nick, gender, addr, tier) =
          (excluded.phone, excluded.nick, excluded.gender, excluded.addr, excluded.tier)"""


class Postgres:
    def __init__(self, bin_directory: Path, directory: Path, port: int) -> None:
        self.bin_directory, self.directory = bin_directory, directory
        self.address = ["-h", "127.0.0.1", "-p", str(port), "-U", "bench"]
        self.url = f"postgresql://bench@127.0.0.1:{port}/postgres"

    def run_sql(self, *statements: str, in_transaction: bool = True) -> RunResult:
        flags = [argument for statement in statements for argument in ("-c", statement)]
        psql = [
            self.bin_directory / "psql",
            "-qAt1" if in_transaction else "-qAt",
            "-vON_ERROR_STOP=1",
            *self.address,
            "postgres",
        ]
        return run_timed(*psql, *flags)

    def load(self, file: Path, date: str) -> RunResult:
        return self.run_sql(
            f"""CREATE TABLE z ({COLUMN_DEFINITIONS}, start_date date DEFAULT '{date}',
                end_date date DEFAULT '9999-12-31',
                surrogate_key bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000))""",
            f"\\copy z ({COLUMN_NAMES}) FROM '{file}' (HEADER, FREEZE)",
            "ALTER TABLE z ADD PRIMARY KEY (userid, start_date)",
            "ANALYZE z",
        )

    def merge(self, file: Path, date: str) -> RunResult:
        open_version = "z.userid = d.userid AND z.end_date = '9999-12-31'"
        return self.run_sql(
            f"CREATE TEMP TABLE d ({COLUMN_DEFINITIONS})",
            f"\\copy d FROM '{file}' (HEADER)",
            "ANALYZE d",
            f"""UPDATE z SET end_date = date '{date}' - 1 FROM d WHERE {open_version}
                AND (z.phone, z.nick, z.gender, z.addr, z.tier)
                IS DISTINCT FROM (d.phone, d.nick, d.gender, d.addr, d.tier)""",
            f"""INSERT INTO z ({COLUMN_NAMES}, start_date) SELECT *, '{date}' FROM d
                WHERE NOT EXISTS (SELECT FROM z WHERE {open_version})""",
        )

    def merge_rows(self, rows: list[list[str]], date: str) -> None:
        """Merges `rows` with the statement that `measure_small_delta_rate` times."""
        values = ", ".join("('{}', '{}', '{}', {}, '{}', {})".format(*row) for row in rows)
        self.run_sql(make_small_delta_sql(f"VALUES {values}", date))

    def finish_background_work(self) -> None:
        """Vacuums and checkpoints, so that neither overlaps a later measurement."""
        self.run_sql("VACUUM ANALYZE z", "CHECKPOINT", in_transaction=False)

    def write_csv(self, query: str, output_path: Path) -> None:
        self.run_sql(f"\\copy ({' '.join(query.split())}) TO '{output_path}' CSV HEADER")

    def export(self, output_path: Path, condition: str = "true") -> None:
        query = f"SELECT {COLUMN_NAMES}, start_date, end_date FROM z WHERE {condition}"
        self.write_csv(query, output_path)

    def join(self, facts: list[list[str]], output_path: Path) -> None:
        """Looks up `facts` with the query that `measure_batch_rate` times."""
        values = ", ".join(f"('{key}', date '{date}')" for key, date in facts)
        select_list = "q.*, surrogate_key, phone, nick, gender, addr, tier"
        self.write_csv(make_as_of_join_sql(f"VALUES {values}", select_list), output_path)

    def make_source(self, date: str) -> None:
        """Creates the table `source` with the rows of `date`, as an application would keep it."""
        self.run_sql(
            f"""CREATE TABLE source AS SELECT {COLUMN_NAMES}, start_date::timestamp AS updated
                FROM z WHERE '{date}' BETWEEN start_date AND end_date""",
            "CREATE INDEX ON source (updated)",
            "ANALYZE source",
        )

    def count_source_rows(self, condition: str) -> int:
        return int(self.run_sql(f"SELECT count(*) FROM source WHERE {condition}").output)

    def run_pgbench(self, script: str, clients: int, seconds: float) -> float:
        file = self.directory / "script.sql"
        file.write_text(script)
        flags = ["-n", "-M", "prepared", "-c", clients, "-j", 2, "-T", int(seconds), "-f", file]
        flags += ["--max-tries", 10]  # Retries a transaction after a deadlock.
        run = run_timed(self.bin_directory / "pgbench", *self.address, *flags, "postgres")
        return float(re.findall(r"tps = ([\d.]+)", run.output)[0])

    def measure_get_rate(self, key_count: int, day_count: int, seconds: float) -> float:
        date_sql = f"date '{format_day(0)}' + :d::int"
        script = f"""\\set k random(0, {key_count - 1})
            \\set d random(0, {day_count - 1})
            SELECT * FROM z WHERE userid = 'u' || lpad(:k::text, 9, '0')
              AND start_date <= {date_sql} AND end_date >= {date_sql};"""
        return self.run_pgbench(script, 16, seconds)

    def measure_batch_rate(self, key_count: int, day_count: int, seconds: float) -> float:
        keys_sql = f"""SELECT 'u' || lpad(random(0, {key_count - 1})::text, 9, '0'),
            date '{format_day(0)}' + random(0, {day_count - 1}) FROM generate_series(1, 1000)"""
        return 1000 * self.run_pgbench(make_as_of_join_sql(keys_sql, "z.*"), 2, seconds)

    def measure_small_delta_rate(self, key_count: int, day_count: int, seconds: float) -> float:
        """Returns synced commits per second, for the rows of call_bench's concurrent-delta."""
        range_size = key_count // SMALL_DELTA_ROW_COUNT
        rows_sql = f"""SELECT
            'u' || lpad((i * {range_size} + random(0, {range_size - 1}))::text, 9, '0'),
            '13000000000', 'anbao1', 1, 'Room ' || random(0, 999999999) || ', Beijing', 1
            FROM generate_series(0, {SMALL_DELTA_ROW_COUNT - 1}) i"""
        return self.run_pgbench(make_small_delta_sql(rows_sql, format_day(day_count)), 16, seconds)


@contextlib.contextmanager
def serve_postgres(bin_directory: Path) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as name:
        directory, port = Path(name), find_free_port()
        # PostgreSQL does not run as root.
        user = ["runuser", "-u", "nobody", "--"] if os.geteuid() == 0 else []
        if user:
            shutil.chown(directory, "nobody")
        data = ["-D", directory / "data"]
        run_timed(
            *user,
            bin_directory / "initdb",
            *data,
            "-U",
            "bench",
            "--locale=C",
            "-E",
            "UTF8",
            cwd=directory,
        )
        settings = (
            f"-p {port} -k {directory} -c listen_addresses=127.0.0.1 -c shared_buffers=4GB "
            "-c work_mem=1GB -c maintenance_work_mem=2GB -c max_wal_size=8GB -c wal_level=minimal "
            "-c max_wal_senders=0 -c random_page_cost=1.1 -c jit=off"
        )
        control = [*user, bin_directory / "pg_ctl", *data, "-l", directory / "log"]
        run_timed(*control, "-o", settings, "start", cwd=directory)
        try:
            yield Postgres(bin_directory, directory, port)
        finally:
            run_timed(*control, "-m", "immediate", "stop", cwd=directory)
