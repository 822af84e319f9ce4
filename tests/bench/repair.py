"""Times patches, corrections, system-time reads, erases, a clone and an alter on the main table."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median

import targets
from duckdb_comparison import DuckDbComparison
from measure import check_equal, flush_page_cache, sample_interleaved
from report import Measurement
from service import ZipperService

ERASED_KEY_COUNT = 5000
TABLE_TITLE = "Repairs and system time"

type ServeCopy = Callable[[], AbstractContextManager[ZipperService]]


class RepairBenchmark:
    """Each sample of a write runs on a new server, with a copy of the table at rest."""

    def __init__(self, comparison: DuckDbComparison, serve_copy: ServeCopy) -> None:
        self.comparison, self.context, self.serve_copy = comparison, comparison.context, serve_copy
        self.delta, self.date = comparison.get_delta(comparison.day_count)
        self.delta_rows = [line.split("\t") for line in self.delta.read_text().splitlines()[1:]]

    def run(self) -> None:
        self.measure_loads()
        self.measure_past_reads()
        self.measure_erases()
        with self.serve_copy() as service:
            for command in ("clone", "users", "copy"), ("alter", "users", "--type", "tier:string"):
                label = f"`{' '.join(command)}`"
                self.context.report.add(
                    Measurement(TABLE_TITLE, label, service.run(*command).seconds)
                )

    def report(self, operation: str, seconds: float, *reference: object, max_cost: float) -> None:
        self.context.report.add(
            Measurement(TABLE_TITLE, operation, seconds, "seconds", *reference, max_cost=max_cost)
        )

    def write_file(self, name: str, lines: list[str]) -> Path:
        path = self.context.work_directory / name
        path.write_text("\n".join(lines) + "\n")
        return path

    def time_load(self, file: Path, *flags: str) -> float:
        with self.serve_copy() as service:
            service.run("export", "users", output_path=Path("/dev/null"))  # Fills the cache.
            flush_page_cache()
            result = service.run("apply", "users", file, *flags, "--output", "json")
        if not json.loads(result.output)["changed"]:
            raise SystemExit(f"{file} changed no row: {result.output}")
        return result.seconds

    def measure_loads(self) -> None:
        """The patch and the correction set `addr` of the keys of a daily delta."""
        format_time = self.comparison.shape.format_time
        cells = [f"{row[0]}\t{row[4]}" for row in self.delta_rows]
        span = f"\t{format_time(5)}\t{format_time(9)}"
        patch = self.write_file("patch.tsv", ["userid\taddr", *cells])
        correction = self.write_file(
            "correction.tsv", ["userid\taddr\tstart_date\tend_date", *(c + span for c in cells)]
        )
        delta_seconds, *times = sample_interleaved(
            self.context.repeat_count,
            lambda: self.time_load(self.delta, "--date", self.date),
            lambda: self.time_load(patch, "--patch", "--date", self.date),
            lambda: self.time_load(correction, "--correct"),
        )
        for operation, seconds in zip(("patch", "correction"), times, strict=True):
            label = f"{operation} of {len(cells):,} rows"
            self.report(label, seconds, "delta", delta_seconds, max_cost=targets.MAX_REPAIR_COST)

    def measure_past_reads(self) -> None:
        """The first read as of a load folds the later keys again, and later reads reuse that."""
        context = self.context
        with self.serve_copy() as service:
            previous_load = json.loads(service.apply("users", self.delta, self.date).output)["load"]
            past_flags = "--as-of-load", int(previous_load) - 1
            for index, read in enumerate(self.comparison.make_bulk_reads(), start=1):
                # A commit makes the next past read a first one again.
                service.run("alter", "users", "--mass-delete-share", index / 10)
                service.wait_until_at_rest()
                self.comparison.time_read(service, read)
                times = [
                    [
                        service.run(
                            *read.command, *flags, output_path=context.zipper_output
                        ).seconds
                        for flags in ((), past_flags)
                    ]
                    for _ in range(1 + context.repeat_count)
                ]
                reference = "current", median(current for current, _ in times)
                for label, seconds in (
                    ("first", times[0][1]),
                    ("repeated", median(past for _, past in times[1:])),
                ):
                    operation = f"{read.operation.name}, as of the previous load, {label}"
                    self.report(operation, seconds, *reference, max_cost=targets.MAX_REPAIR_COST)
            past_count = service.run("count", "users", *past_flags).output
        with self.serve_copy() as service:
            check_equal("the past count", past_count, service.run("count", "users").output)

    def measure_erases(self) -> None:
        def time_erase(key_count: int) -> float:
            keys = ["userid", *(row[0] for row in self.delta_rows[:key_count])]
            file = self.write_file("keys.tsv", keys)
            with self.serve_copy() as service:
                flags = ["--keys-from", file, "--allow-missing", "--yes"]
                return service.run("erase", "users", *flags).seconds

        one, many = time_erase(1), time_erase(ERASED_KEY_COUNT)
        label = f"`erase` of {ERASED_KEY_COUNT:,} keys"
        self.report(label, many, "one key", one, max_cost=targets.MAX_MANY_KEY_ERASE_COST)
