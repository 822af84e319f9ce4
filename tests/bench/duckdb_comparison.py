"""Compares Zipper with DuckDB on a table of any shape: loads, disk usage and bulk reads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import targets
from context import Context
from data import InputFiles
from duckdb_peer import DuckDbTable
from measure import RunResult, flush_page_cache, sample_interleaved
from report import Measurement
from service import ZipperService
from targets import Operation


@dataclass
class BulkRead:
    """A read whose result Zipper and DuckDB each write to a CSV file."""

    operation: Operation
    command: list[object]
    run_peer: Callable[[DuckDbTable, Path], RunResult]


class DuckDbComparison:
    """Reports to `report_table`, with each target divided by `tolerance`."""

    def __init__(
        self,
        context: Context,
        files: InputFiles,
        delta_count: int,
        report_table: str,
        tolerance: float = 1,
    ) -> None:
        self.context, self.files, self.shape = context, files, files.shape
        self.report_table, self.tolerance = report_table, tolerance
        self.table = self.shape.name
        self.duckdb_table = DuckDbTable(context.work_directory / "peer.duckdb", self.shape)
        self.first_load = files.get_first_load(), self.shape.format_time(0)
        self.day_count = delta_count + 1
        self.deltas = [self.get_delta(n) for n in range(1, self.day_count)]
        self.as_of_time = self.shape.format_time(delta_count // 2)
        self.first_load_seconds = self.delta_seconds = 0.0

    def get_delta(self, delta_number: int) -> tuple[Path, str]:
        return self.files.get_delta(delta_number), self.shape.format_time(delta_number)

    def report(self, operation: Operation, value: float, peer_value: float) -> None:
        min_speedup = operation.min_speedup / self.tolerance
        self.context.report.add(
            operation.make_measurement(self.report_table, value, peer_value, min_speedup)
        )

    def measure_loads(self, service: ZipperService) -> None:
        """Loads both tables, and leaves `service` at rest."""
        service.create(self.table, self.shape)
        flush_page_cache()
        self.first_load_seconds = service.apply(self.table, *self.first_load).seconds
        self.first_load_seconds += service.wait_until_at_rest()

        # DuckDB runs here, during the server's pause after any compaction of the first load.
        flush_page_cache()
        peer_seconds = self.duckdb_table.load(*self.first_load).seconds
        self.report(targets.FIRST_LOAD, self.first_load_seconds, peer_seconds)
        flush_page_cache()
        peer_times = [self.duckdb_table.merge(*delta).seconds for delta in self.deltas]

        flush_page_cache()
        times = [service.apply(self.table, *delta).seconds for delta in self.deltas]
        background_seconds = service.wait_until_at_rest()
        self.delta_seconds = median(times)
        self.report(targets.DAILY_DELTA, self.delta_seconds, median(peer_times))
        self.report(targets.ALL_DELTAS, sum(times) + background_seconds, sum(peer_times))
        self.check_versions(service, self.duckdb_table)

    def check_versions(self, service: ZipperService, duckdb_table: DuckDbTable) -> None:
        service.run("export", self.table, output_path=self.context.zipper_output)
        duckdb_table.export(None, self.context.peer_output)
        self.context.check_outputs_match(f"all versions of {self.table}")

    def measure_disk_usage(self, service: ZipperService) -> None:
        disk_bytes = service.get_disk_bytes(self.table)
        self.report(targets.DISK, disk_bytes, self.duckdb_table.get_compacted_bytes())

    def make_bulk_reads(self) -> list[BulkRead]:
        facts, as_of_time = self.files.get_facts(self.day_count), self.as_of_time
        join = ["join", self.table, facts, "--time-column", "ordered_at"]
        columns = self.shape.value_names
        return [
            BulkRead(
                targets.EXPORT,
                ["export", self.table, "--as-of", as_of_time],
                lambda peer, path: peer.export(as_of_time, path),
            ),
            BulkRead(
                targets.JOIN_ALL_COLUMNS,
                [*join, "--columns", ",".join(columns)],
                lambda peer, path: peer.join(facts, columns, path),
            ),
            BulkRead(
                targets.JOIN_SURROGATE_KEY, join, lambda peer, path: peer.join(facts, [], path)
            ),
            BulkRead(
                targets.COUNT,
                ["count", self.table, "--as-of", as_of_time, "--by", "gender"],
                lambda peer, path: peer.count(as_of_time, "gender", path),
            ),
        ]

    def time_read(self, service: ZipperService, read: BulkRead) -> float:
        return service.run(*read.command, output_path=self.context.zipper_output).seconds

    def compare_read(self, service: ZipperService, read: BulkRead) -> list[float]:
        """Returns the median times of Zipper and DuckDB, and checks that their results match."""
        times = sample_interleaved(
            self.context.repeat_count,
            lambda: self.time_read(service, read),
            lambda: read.run_peer(self.duckdb_table, self.context.peer_output).seconds,
        )
        self.context.check_outputs_match(read.operation.name)
        return times

    def measure_reads(self, service: ZipperService) -> None:
        for read in self.make_bulk_reads():
            self.report(read.operation, *self.compare_read(service, read))

    def measure_snapshot(self, service: ZipperService) -> None:
        """Applies a snapshot to `service` and to a copy of DuckDB's table."""
        snapshot = self.files.get_snapshot(len(self.deltas)), self.shape.format_time(self.day_count)
        with self.duckdb_table.clone() as duckdb_table:
            # DuckDB runs first, so that Zipper's background work does not overlap it.
            peer_result = duckdb_table.merge(*snapshot, snapshot=True)
            flush_page_cache()
            seconds = service.apply(self.table, *snapshot, "--snapshot").seconds
            self.report(targets.SNAPSHOT, seconds, peer_result.seconds)
            self.check_versions(service, duckdb_table)
        self.context.report_peak_memory(self.report_table, service)
        peak_bytes = service.get_peak_memory_bytes(), "bytes", "DuckDB", peer_result.peak_bytes
        self.context.report.add(Measurement(self.report_table, "peak memory", *peak_bytes))
