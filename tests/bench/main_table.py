"""The sections that use the main table: users, after a first load and 20 daily deltas."""

import contextlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import targets
from commands import measure_other_commands
from context import Context
from data import InputFiles, TableShape, format_day
from dbt_peer import DbtProject
from duckdb_comparison import DuckDbComparison
from measure import check_equal, flush_page_cache, sample_interleaved
from postgres_peer import SMALL_DELTA_ROW_COUNT, Postgres, serve_postgres
from repair import RepairBenchmark
from report import MAIN_TABLE, Measurement
from service import MIN_MEMORY_BYTES, ZipperService, copy_data_directory, serve_zipper
from targets import Operation

DELTA_COUNT = 20
DAY_COUNT = DELTA_COUNT + 1
DBT_DELTA_COUNT = 3
CHECKED_LOOKUP_COUNT = 1000
TABLE_TO_MEMORY_RATIO = 4
CONCURRENT_LOAD_COUNT = 4
CONCURRENT_READ_COUNT = 16
# The `call_bench` workload and PostgreSQL's equivalent.
LOOKUPS = {
    targets.BATCH_AS_OF: ("batch", Postgres.measure_batch_rate),
    targets.GET_AS_OF: ("get", Postgres.measure_get_rate),
}


def read_tsv_rows(file: Path, row_count: int) -> list[list[str]]:
    """Returns the header and the first `row_count` rows."""
    with file.open() as lines:
        return [line.rstrip("\n").split("\t") for line in itertools.islice(lines, row_count + 1)]


def write_tsv_rows(file: Path, rows: list[list[str]]) -> Path:
    file.write_text("".join("\t".join(row) + "\n" for row in rows))
    return file


def generate_input_files(context: Context) -> InputFiles:
    files = InputFiles(context.work_directory, TableShape(), context.key_count, context.seed)
    files.get_first_load()
    for delta_number in range(1, DAY_COUNT + 1):
        files.get_delta(delta_number)
    files.get_facts(DAY_COUNT)
    files.get_snapshot(DELTA_COUNT)
    return files


class MainBenchmark:
    """Loads the table once. Later sections each start a server on a copy of its data at rest."""

    def __init__(self, context: Context) -> None:
        self.context, self.report = context, context.report
        self.files = generate_input_files(context)
        self.duckdb = DuckDbComparison(context, self.files, DELTA_COUNT, MAIN_TABLE)
        self.data_at_rest = context.work_directory / "data-at-rest"
        self.disk_bytes = 0

    def run_sections(self, sections: set[str], postgres_bin_directory: Path) -> None:
        context = self.context
        with contextlib.ExitStack() as stack:
            with serve_zipper(context.work_directory) as service:
                self.duckdb.measure_loads(service)
                self.disk_bytes = service.get_disk_bytes("users")
                copy_data_directory(service.data_directory, self.data_at_rest)
                stack.callback(shutil.rmtree, self.data_at_rest)
                stack.callback(self.duckdb.duckdb_table.path.unlink)
                if "duckdb" in sections:
                    self.duckdb.measure_disk_usage(service)
                    self.duckdb.measure_reads(service)
                if sections & {"postgresql", "low-memory", "sync"}:
                    postgres = stack.enter_context(serve_postgres(postgres_bin_directory))
                    self.measure_postgres_loads(service, postgres)
                if "postgresql" in sections:
                    for operation in LOOKUPS:
                        rates = self.compare_lookup(service, postgres, operation)
                        self.duckdb.report(operation, *rates)
                if "duckdb" in sections:
                    self.duckdb.measure_snapshot(service)
            if "postgresql" in sections:
                self.measure_small_deltas(postgres)
            if "after-delta" in sections:
                self.measure_reads_after_delta()
            if "low-memory" in sections:
                self.measure_reads_with_low_memory(postgres)
            if "concurrency" in sections:
                self.measure_memory_under_concurrency()
            if "sync" in sections:
                self.measure_sync(postgres)
            if "dbt" in sections:
                self.measure_dbt()
            if "repair" in sections:
                RepairBenchmark(self.duckdb, self.serve_copy).run()
            if "commands" in sections:
                with self.serve_copy() as service:
                    measure_other_commands(context, service, DAY_COUNT)

    @contextlib.contextmanager
    def serve_copy(self, memory_bytes: int | None = None) -> Iterator[ZipperService]:
        with serve_zipper(self.context.work_directory, self.data_at_rest, memory_bytes) as service:
            service.wait_until_at_rest()
            yield service

    def report_without_target(
        self, table: str, operation: str, seconds: float, peer: str, peer_seconds: float
    ) -> None:
        self.report.add(Measurement(table, operation, seconds, "seconds", peer, peer_seconds))

    def measure_postgres_loads(self, service: ZipperService, postgres: Postgres) -> None:
        duckdb = self.duckdb
        flush_page_cache()
        load_seconds = postgres.load(*duckdb.first_load).seconds
        delta_seconds = median(postgres.merge(*delta).seconds for delta in duckdb.deltas)
        for operation, seconds, peer_seconds in (
            (targets.FIRST_LOAD, duckdb.first_load_seconds, load_seconds),
            (targets.DAILY_DELTA, duckdb.delta_seconds, delta_seconds),
        ):
            self.report_without_target(
                MAIN_TABLE, operation.name, seconds, "PostgreSQL", peer_seconds
            )
        postgres.finish_background_work()
        postgres.export(self.context.peer_output)
        service.run("export", "users", output_path=self.context.zipper_output)
        self.context.check_outputs_match("all versions in PostgreSQL")

    def measure_call_rate(self, service: ZipperService, kind: str) -> float:
        workload = self.context.key_count, DAY_COUNT, self.context.rate_seconds
        return service.run_call_bench("users", kind, *workload)["rate"]

    def compare_lookup(
        self, service: ZipperService, postgres: Postgres, operation: Operation
    ) -> list[float]:
        """Returns the median rates of Zipper and PostgreSQL, with warm caches."""
        context = self.context
        kind, measure_peer_rate = LOOKUPS[operation]
        samplers = (
            partial(self.measure_call_rate, service, kind),
            partial(
                measure_peer_rate, postgres, context.key_count, DAY_COUNT, context.rate_seconds
            ),
        )
        sample_interleaved(1, *samplers)
        rates = sample_interleaved(context.repeat_count, *samplers)
        self.check_lookups(service, postgres)
        return rates

    def check_lookups(self, service: ZipperService, postgres: Postgres) -> None:
        """Compares the results of fixed lookups, because the timed ones use random keys."""
        context = self.context
        rows = read_tsv_rows(self.files.get_facts(DAY_COUNT), CHECKED_LOOKUP_COUNT)
        facts = write_tsv_rows(context.work_directory / "facts.tsv", rows)
        columns = ",".join(self.files.shape.value_names)
        join = ["join", "users", facts, "--time-column", "ordered_at", "--columns", columns]
        service.run(*join, output_path=context.zipper_output)
        postgres.join(rows[1:], context.peer_output)
        context.check_outputs_match("lookups in PostgreSQL")

    def measure_small_deltas(self, postgres: Postgres) -> None:
        """The engines run one after the other, so that neither's background work overlaps."""
        context = self.context
        workload = context.key_count, DAY_COUNT, context.rate_seconds
        sample_indexes = range(1 + context.repeat_count)
        with self.serve_copy() as service:
            self.check_small_deltas(service, postgres)
            service.wait_until_at_rest()
            peer_rates = [postgres.measure_small_delta_rate(*workload) for _ in sample_indexes]
            postgres.finish_background_work()
            flush_page_cache()
            rates = [self.measure_call_rate(service, "concurrent-delta") for _ in sample_indexes]
        # The first sample fills the caches.
        self.duckdb.report(targets.SMALL_DELTAS, median(rates[1:]), median(peer_rates[1:]))

    def check_small_deltas(self, service: ZipperService, postgres: Postgres) -> None:
        """Changes the same keys twice on one day in both engines, and compares their versions."""
        context, date = self.context, format_day(DAY_COUNT)
        header, *rows = read_tsv_rows(self.files.get_delta(DAY_COUNT), SMALL_DELTA_ROW_COUNT)
        for _ in range(2):
            for row in rows:
                row[header.index("addr")] += "x"
            file = write_tsv_rows(context.work_directory / "small.tsv", [header, *rows])
            service.apply("users", file, date)
            postgres.merge_rows(rows, date)
        keys = [row[0] for row in rows]
        histories = [
            service.run("export", "users", "--key-prefix", key).output.splitlines(keepends=True)
            for key in keys
        ]
        context.zipper_output.write_text(
            histories[0][0] + "".join(line for lines in histories for line in lines[1:])
        )
        postgres.export(context.peer_output, f"userid = ANY (ARRAY{keys})")
        context.check_outputs_match("small deltas in PostgreSQL")

    def measure_reads_after_delta(self) -> None:
        delta = self.duckdb.get_delta(DAY_COUNT)

        def compare_with_rest(
            operation: Operation, measure_read: Callable[[ZipperService], float]
        ) -> None:
            # Each sample has a new server, so that it follows exactly one delta and no earlier
            # compaction postpones the next.
            samples = []
            for _ in range(self.context.repeat_count):
                with self.serve_copy() as service:
                    measure_read(service)  # Fills the caches.
                    flush_page_cache()
                    value_at_rest = measure_read(service)
                    self.context.zipper_output.unlink(missing_ok=True)
                    flush_page_cache()
                    service.apply("users", *delta)
                    samples.append((measure_read(service), value_at_rest))
            value, value_at_rest = map(median, zip(*samples, strict=True))
            self.report.add(
                Measurement(
                    "Reads right after a daily delta",
                    operation.name,
                    value,
                    operation.unit,
                    "at rest",
                    value_at_rest,
                    max_cost=targets.MAX_AFTER_DELTA_COST,
                )
            )

        with self.duckdb.duckdb_table.clone() as duckdb_table:
            duckdb_table.merge(*delta)
            for read in self.duckdb.make_bulk_reads():
                compare_with_rest(read.operation, partial(self.duckdb.time_read, read=read))
                read.run_peer(duckdb_table, self.context.peer_output)
                self.context.check_outputs_match(f"{read.operation.name}, after a delta")
        for operation, (kind, _) in LOOKUPS.items():
            compare_with_rest(operation, partial(self.measure_call_rate, kind=kind))

    def measure_reads_with_low_memory(self, postgres: Postgres) -> None:
        table = "Reads on a table larger than `--memory`"
        memory_bytes = max(MIN_MEMORY_BYTES, self.disk_bytes // TABLE_TO_MEMORY_RATIO)

        def report(operation: Operation, values: list[float]) -> None:
            self.report.add(operation.make_measurement(table, *values, operation.format_1_speedup))

        with self.serve_copy(memory_bytes) as service:
            for read in self.duckdb.make_bulk_reads():
                report(read.operation, self.duckdb.compare_read(service, read))
            for operation in LOOKUPS:
                report(operation, self.compare_lookup(service, postgres, operation))
            self.context.report_peak_memory(table, service, memory_bytes)
        self.report.add(Measurement(table, targets.DISK.name, self.disk_bytes, "bytes"))

    def measure_memory_under_concurrency(self) -> None:
        reads = itertools.cycle(self.duckdb.make_bulk_reads())
        thread_count = CONCURRENT_LOAD_COUNT + CONCURRENT_READ_COUNT
        with self.serve_copy() as service, ThreadPoolExecutor(thread_count) as pool:
            futures = []
            for index in range(CONCURRENT_LOAD_COUNT):
                service.create(f"load{index}", self.files.shape)
                futures.append(pool.submit(service.apply, f"load{index}", *self.duckdb.first_load))
            for read in itertools.islice(reads, CONCURRENT_READ_COUNT):
                futures.append(
                    pool.submit(service.run, *read.command, output_path=Path(os.devnull))
                )
            for future in futures:
                future.result()
            self.context.report_peak_memory(
                f"{CONCURRENT_LOAD_COUNT} first loads and {CONCURRENT_READ_COUNT} reads at once",
                service,
            )

    def measure_sync(self, postgres: Postgres) -> None:
        """Compares `sync` with a dump of the source, which a job without it would need."""
        table, peer_output = "Loading from PostgreSQL", self.context.peer_output
        postgres.make_source(format_day(DELTA_COUNT))
        flush_page_cache()
        dump_seconds = postgres.run_sql(f"\\copy source TO '{peer_output}' CSV HEADER").seconds
        peer_output.unlink()
        sync = ["sync", "synced", "--from", postgres.url, "--source-table", "source"]
        sync += ["--strategy", "updated", "--updated-column", "updated", "--output", "json"]
        with serve_zipper(self.context.work_directory) as service:
            flush_page_cache()
            first = service.run(
                *sync, "--date", format_day(DELTA_COUNT), "--key", "userid", "--time-zone", "UTC"
            )
            self.report_without_target(
                table, "first `sync`", first.seconds, "PostgreSQL's dump", dump_seconds
            )
            inserted_count = int(json.loads(first.output)["inserted"])
            check_equal("first sync", inserted_count, postgres.count_source_rows("true"))
            service.wait_until_at_rest()
            postgres.run_sql(
                f"UPDATE source SET tier = tier + 1, updated = '{format_day(DAY_COUNT)}' "
                f"WHERE updated = '{format_day(DELTA_COUNT)}'"
            )
            daily = service.run(*sync, "--date", format_day(DAY_COUNT))
        self.report.add(Measurement(table, "daily `sync`", daily.seconds))
        check_equal(
            "daily sync",
            int(json.loads(daily.output)["changed"]),
            postgres.count_source_rows(f"updated = '{format_day(DAY_COUNT)}'"),
        )

    def measure_dbt(self) -> None:
        project = DbtProject(self.context.work_directory / "dbt", self.files.shape)
        project.merge(self.files.get_first_load())
        peer_seconds = median(
            project.merge(file).seconds for file, _ in self.duckdb.deltas[:DBT_DELTA_COUNT]
        )
        self.report_without_target(
            "dbt", "daily delta", self.duckdb.delta_seconds, "`dbt snapshot`", peer_seconds
        )
        with self.serve_copy() as service:
            scan = service.run(
                "export", "users", "--to", format_day(DBT_DELTA_COUNT), "--columns", "tier"
            )
        check_equal("version count", scan.output.count("\n") - 1, project.count_versions())
        shutil.rmtree(project.directory)
