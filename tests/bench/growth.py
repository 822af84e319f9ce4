"""Measures the server's CPU time for one call, before and after the history grows tenfold.

Each case builds a table of the given size, then yields the commands to measure,
each with a string that the command's output must contain.
"""

import datetime
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import targets
from context import Context
from report import Measurement
from service import ZipperService, serve_zipper

type Calls = Iterator[tuple[list[object], str]]

TABLE = "growth"
WRITE_SAMPLE_COUNT = 5
READ_SAMPLE_COUNT = 21
FEED_KEY_COUNT = 1000
START_SECONDS = 1_609_459_200  # 2021-01-01T00:00:00Z.
CHURN_KEY_COUNT = 10_000
CHURN_KEYS_PER_DAY = CHURN_KEY_COUNT * 9 // 100
SCOPE_ROW_COUNT = 5
SCOPE_DAY_COUNT = 60


def format_date(day_index: int) -> str:
    """Starts early enough for 2,000 days to lie in the past."""
    return str(datetime.date(2010, 1, 1) + datetime.timedelta(days=day_index))


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def run_until_size(service: ZipperService, calls: Calls, size: int) -> Calls:
    """Runs the first of `calls`, and yields those whose median index is `size`."""
    first_sample_index = size - WRITE_SAMPLE_COUNT // 2
    for _ in range(first_sample_index):
        service.run(*next(calls)[0])
    for _ in range(WRITE_SAMPLE_COUNT):
        yield next(calls)


def make_change_feed_calls(service: ZipperService, directory: Path, batch_count: int) -> Calls:
    """Each batch changes every key, on the same day."""
    service.run("create", TABLE, "--key", "id", "--columns", "id:int,city")

    def make_event(batch_index: int, key: int) -> str:
        position = batch_index * FEED_KEY_COUNT + key
        source = {"table": TABLE, "ts_ms": START_SECONDS * 1000 + position, "lsn": position + 1}
        row = {"id": key, "city": f"city{batch_index}"}
        return json.dumps({"op": "u", "before": None, "after": row, "source": source})

    def generate_batches() -> Calls:
        for index in range(batch_count + WRITE_SAMPLE_COUNT):
            events = (make_event(index, key) for key in range(FEED_KEY_COUNT))
            file = write_lines(directory / "events.json", events)
            yield ["apply", TABLE, file, "--format", "debezium"], f",{FEED_KEY_COUNT},"

    return run_until_size(service, generate_batches(), batch_count)


def make_churn_calls(service: ZipperService, directory: Path, day_count: int) -> Calls:
    """Each snapshot replaces 9% of the keys. Deleted keys lie between live ones in key order."""
    service.run("create", TABLE, "--key", "id", "--columns", "id,city")
    total_day_count = day_count + WRITE_SAMPLE_COUNT
    rows = [
        f"{hashlib.sha256(str(index).encode()).hexdigest()[:12]},city{index % 100}"
        for index in range(CHURN_KEY_COUNT + total_day_count * CHURN_KEYS_PER_DAY)
    ]

    def generate_snapshots() -> Calls:
        for day_index in range(total_day_count):
            begin = day_index * CHURN_KEYS_PER_DAY
            lines = ["id,city", *rows[begin : begin + CHURN_KEY_COUNT]]
            file = write_lines(directory / "snapshot.csv", lines)
            command = ["apply", TABLE, file, "--snapshot", "--date", format_date(day_index)]
            yield command, f",{CHURN_KEYS_PER_DAY},0,{CHURN_KEYS_PER_DAY},"

    return run_until_size(service, generate_snapshots(), day_count)


def write_partitions(
    directory: Path, day_count: int, make_lines: Callable[[int], list[str]]
) -> Path:
    """Writes a partition for each day, so that one command applies `day_count` loads."""
    for day_index in range(day_count):
        write_lines(directory / f"days/dt={format_date(day_index)}/part.csv", make_lines(day_index))
    return directory / "days"


def make_scoped_snapshot_calls(service: ZipperService, directory: Path, load_count: int) -> Calls:
    """Each scope has a snapshot on each of SCOPE_DAY_COUNT days, which changes all its rows."""
    service.run("create", TABLE, "--key", "shop,item", "--columns", "shop:int,item:int,price:int")

    def make_lines(price: int) -> list[str]:
        return ["item,price", *(f"{item},{price}" for item in range(SCOPE_ROW_COUNT))]

    days = write_partitions(directory, SCOPE_DAY_COUNT, make_lines)
    for shop in range(load_count // SCOPE_DAY_COUNT):
        service.run("apply", TABLE, days, "--snapshot", "--partition", "dt", f"--scope=shop={shop}")
    service.wait_until_at_rest()
    for day_index in range(SCOPE_DAY_COUNT, SCOPE_DAY_COUNT + WRITE_SAMPLE_COUNT):
        file = write_lines(directory / "scope.csv", make_lines(day_index))
        flags = ["--snapshot", "--scope", "shop=0", "--date", format_date(day_index)]
        yield ["apply", TABLE, file, *flags], f",0,{SCOPE_ROW_COUNT},0,"


def load_long_chain(service: ZipperService, directory: Path, version_count: int) -> None:
    """Loads one key whose version N has the surrogate key N and the city `cityN`."""
    service.run("create", TABLE, "--key", "id", "--columns", "id,city", "--grain", "timestamp")
    rows = (f"a,city{n},{START_SECONDS + n},{n}" for n in range(1, version_count + 1))
    file = write_lines(directory / "chain.csv", ["id,city,at,number", *rows])
    flags = ["--time-column", "at", "--epoch-unit", "s", "--surrogate-key-column", "number"]
    service.run("apply", TABLE, file, *flags)
    service.wait_until_at_rest()


def make_surrogate_key_calls(service: ZipperService, directory: Path, version_count: int) -> Calls:
    load_long_chain(service, directory, version_count)
    for number in range(1, version_count, version_count // READ_SAMPLE_COUNT):
        yield ["get", TABLE, "--surrogate-key", number], f"city{number},"


def make_previous_calls(service: ZipperService, directory: Path, version_count: int) -> Calls:
    load_long_chain(service, directory, version_count)
    for _ in range(READ_SAMPLE_COUNT):
        yield ["get", TABLE, "a", "--previous", "city"], f"city{version_count - 1}"


def make_ledger_calls(service: ZipperService, directory: Path, load_count: int) -> Calls:
    service.run("create", TABLE, "--key", "id", "--columns", "id:int,city")
    days = write_partitions(directory, load_count, lambda key: ["id,city", f"{key},Lyon"])
    service.run("apply", TABLE, days, "--partition", "dt")
    service.wait_until_at_rest()
    for _ in range(READ_SAMPLE_COUNT):
        yield ["loads", TABLE, "--last", 5], format_date(load_count - 1)


# The call, what grows, its larger size, and the function that makes the calls. The sizes are large
# enough for linear growth to exceed the fixed CPU time of a new connection.
CASES = [
    ("next batch of a change feed", "batches that day", 100, make_change_feed_calls),
    ("snapshot", "days of 9% churn", 200, make_churn_calls),
    ("5-row snapshot", "scoped snapshots", 6000, make_scoped_snapshot_calls),
    ("lookup by surrogate key", "versions of the key", 200_000, make_surrogate_key_calls),
    ("`get --previous`", "versions of the key", 200_000, make_previous_calls),
    ("`loads --last 5`", "loads", 2000, make_ledger_calls),
]


def measure_cpu_seconds(
    context: Context, make_calls: Callable[[ZipperService, Path, int], Calls], size: int
) -> float:
    """Returns the median CPU time that a new server spends on one of the calls."""
    directory, samples = context.work_directory / "growth", []
    shutil.rmtree(directory, ignore_errors=True)
    with serve_zipper(context.work_directory) as service:
        for command, expected in make_calls(service, directory, size):
            start = service.get_cpu_seconds()
            output = service.run(*command).output
            samples.append(service.get_cpu_seconds() - start)
            if expected not in output:
                raise SystemExit(f"{command}: expected {expected!r} in the output {output!r}")
    shutil.rmtree(directory)
    return median(samples)


def measure_growth(context: Context) -> None:
    for call, quantity, size, make_calls in CASES:
        measure = partial(measure_cpu_seconds, context, make_calls)
        context.report.add(
            Measurement(
                "Growth, by the server's CPU time",
                f"{call}, after {size:,} {quantity}",
                measure(size),
                reference_name=f"after {size // 10:,}:",
                reference_value=measure(size // 10),
                max_cost=targets.MAX_GROWTH_COST,
            )
        )
