"""Runs programs and times them."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass
class RunResult:
    seconds: float
    peak_bytes: int
    output: str


def run_timed(
    *command: object, output_path: Path | None = None, cwd: Path | None = None
) -> RunResult:
    """Runs a command that must succeed. Writes its output to `output_path`, or returns it."""
    arguments = [str(argument) for argument in command]
    if output_path and output_path.is_file():
        output_path.unlink()
    with output_path.open("w") if output_path else tempfile.TemporaryFile("w+") as out:
        with tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(arguments, stdout=out, stderr=errors, cwd=cwd)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = status
            errors.seek(0)
            out.seek(0)
            output = "" if output_path else out.read()
            if status != 0:
                raise SystemExit(f"{' '.join(arguments)[:2000]}\n{output}{errors.read()}")
        return RunResult(seconds, usage.ru_maxrss * 1024, output)


def run_duckdb(database: Path | None, sql: str) -> RunResult:
    return run_timed("duckdb", "-bail", "-csv", "-noheader", database or ":memory:", "-c", sql)


def check_equal(description: str, zipper_result: object, peer_result: object) -> None:
    if zipper_result != peer_result or not zipper_result:
        raise SystemExit(
            f"{description}: Zipper returned {zipper_result!r}, the peer {peer_result!r}"
        )


def flush_page_cache() -> None:
    """Flushes dirty pages, so that their writeback does not count against the next program."""
    os.sync()


def sample_interleaved(repeat_count: int, *samplers: Callable[[], float]) -> list[float]:
    """Returns the median of each of `samplers`. Interleaving spreads machine noise evenly."""
    samples: list[list[float]] = [[] for _ in samplers]
    for _ in range(repeat_count):
        for sampler, values in zip(samplers, samples, strict=True):
            flush_page_cache()
            values.append(sampler())
    return [median(values) for values in samples]
