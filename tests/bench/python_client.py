"""Compares the Python client on Arrow data with the CLI on text files.

The times include the start of each process, and so Python's imports.
"""

import json
from pathlib import Path

import targets
from context import Context
from data import InputFiles, TableShape, format_day
from measure import check_equal, run_timed, sample_interleaved
from report import Measurement
from service import serve_zipper

TITLE = "Python client"


def measure_python_client(context: Context, python: Path) -> None:
    shape, date = TableShape(), format_day(0)
    text_file = InputFiles(
        context.work_directory, shape, context.key_count, context.seed
    ).get_first_load()
    arrow_file = context.work_directory / "first-load.arrows"
    # The tools are installed without the bytecode that pip normally writes. The first job caches
    # it, so that the timed ones do not compile every module.
    cache = f"PYTHONPYCACHEPREFIX={context.work_directory / 'bytecode'}"
    job = (
        "env",
        "PYTHONDONTWRITEBYTECODE=",
        cache,
        python,
        Path(__file__).with_name("python_job.py"),
    )
    int_columns = [name for name, sql_type in shape.sql_types.items() if sql_type == "BIGINT"]
    run_timed(*job, "convert", text_file, arrow_file, *int_columns)
    peak_bytes = {"load": 0, "scan": 0}

    with serve_zipper(context.work_directory) as service:

        def run_job(operation: str, *arguments: object) -> float:
            run = run_timed(*job, operation, service.address, "users", *arguments)
            check_equal(f"rows of the Python {operation}", int(run.output), context.key_count)
            peak_bytes[operation] = max(peak_bytes[operation], run.peak_bytes)
            return run.seconds

        def reset_table() -> None:
            service.drop("users")
            service.create("users", shape)
            service.wait_until_at_rest()

        def load_arrow() -> float:
            reset_table()
            return run_job("load", arrow_file, date)

        def load_text() -> float:
            reset_table()
            return service.apply("users", text_file, date).seconds

        def export_text() -> float:
            return service.run(
                "export", "users", "--as-of", date, output_path=context.zipper_output
            ).seconds

        def report(operation: str, seconds: float, cli_seconds: float) -> None:
            context.report.add(
                Measurement(TITLE, operation, seconds, "seconds", "the CLI", cli_seconds, 1)
            )

        service.create("users", shape)
        cli_seconds, seconds = sample_interleaved(context.repeat_count, load_text, load_arrow)
        report("first load from Arrow", seconds, cli_seconds)
        # Without a load id, this is a repeat only if both loads have the same rows.
        receipt = json.loads(service.apply("users", text_file, date).output)
        check_equal("the text file's load is a repeat", receipt["load"], 1)
        service.wait_until_at_rest()
        report(
            "scan into Arrow",
            *sample_interleaved(context.repeat_count, lambda: run_job("scan", date), export_text),
        )

    limit = "limit", targets.MAX_CLI_MEMORY_BYTES, None, 1
    for operation, size in peak_bytes.items():
        context.report.add(
            Measurement(TITLE, f"peak memory of the {operation}", size, "bytes", *limit)
        )
    arrow_file.unlink()
    context.zipper_output.unlink()
