"""Compares `zipper publish` with PostgreSQL's own load and merge of the same files."""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import median

from context import Context
from data import InputFiles, TableShape, format_day
from measure import RunResult, check_equal, flush_page_cache
from postgres_peer import COLUMN_NAMES, Postgres, serve_postgres
from report import Measurement
from service import serve_zipper

REPORT_TABLE = "Publishing to PostgreSQL"
DELTA_COUNT = 5
MAX_FIRST_PUBLISH_COST = 1.5
MIN_DELTA_SPEEDUP = 1


def time_after_checkpoint(postgres: Postgres, run: Callable[[], RunResult]) -> RunResult:
    """As on a daily schedule, the first write to each page then logs the whole page."""
    postgres.run_sql("CHECKPOINT", in_transaction=False)
    flush_page_cache()
    return run()


def measure_publishing(context: Context, postgres_bin_directory: Path) -> None:
    files = InputFiles(context.work_directory, TableShape(), context.key_count, context.seed)
    with (
        serve_postgres(postgres_bin_directory) as postgres,
        serve_zipper(context.work_directory) as service,
    ):

        def time_publish(expected_mode: str) -> float:
            service.wait_until_at_rest()
            command = ["publish", "users", "--to", postgres.url, "--output", "json"]
            result = time_after_checkpoint(postgres, lambda: service.run(*command))
            check_equal("publish mode", json.loads(result.output)["mode"], expected_mode)
            return result.seconds

        def time_peer(run: Callable[[Path, str], RunResult], file: Path, day: int) -> float:
            return time_after_checkpoint(postgres, lambda: run(file, format_day(day))).seconds

        service.create("users", files.shape)
        service.apply("users", files.get_first_load(), format_day(0))
        first_seconds = time_publish("create")
        peer_seconds = time_peer(postgres.load, files.get_first_load(), 0)
        # The published table has this index too, so both sides build and maintain the same two.
        peer_seconds += postgres.run_sql("CREATE UNIQUE INDEX z_key ON z (surrogate_key)").seconds
        postgres.run_sql("VACUUM", in_transaction=False)
        reference = "`COPY` and the indexes", peer_seconds, None, MAX_FIRST_PUBLISH_COST
        context.report.add(
            Measurement(REPORT_TABLE, "first `publish`", first_seconds, "seconds", *reference)
        )

        times, peer_times = [], []
        for day in range(1, DELTA_COUNT + 1):
            service.apply("users", files.get_delta(day), format_day(day))
            times.append(time_publish("incremental"))
            peer_times.append(time_peer(postgres.merge, files.get_delta(day), day))
        context.report.add(
            Measurement(
                REPORT_TABLE,
                "`publish` of a daily delta, median",
                median(times),
                "seconds",
                "PostgreSQL's merge",
                median(peer_times),
                MIN_DELTA_SPEEDUP,
            )
        )
        context.report_peak_memory(REPORT_TABLE, service)

        query = f"SELECT {COLUMN_NAMES}, start_date, end_date FROM users"
        postgres.write_csv(query, context.zipper_output)
        postgres.export(context.peer_output)
        context.check_outputs_match("the published table")
