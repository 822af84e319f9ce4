"""Measures how wall time depends on table size, history depth and concurrent loads."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

import targets
from context import Context
from data import InputFiles, TableShape, format_day
from measure import flush_page_cache
from report import Measurement
from service import ZipperService, serve_zipper

SMALL_ROW_COUNT = 1000


def measure_scaling(context: Context, service: ZipperService) -> None:
    shape, key_count = TableShape(), context.key_count

    def report(operation: str, seconds: float) -> None:
        context.report.add(Measurement("Scaling", operation, seconds))

    def time_deltas(table: str, files: InputFiles, row_count: int, days: range) -> float:
        loads = [(files.get_changes(row_count, 2000 + n), format_day(n)) for n in days]
        service.wait_until_at_rest()
        flush_page_cache()
        return median(service.apply(table, *load).seconds for load in loads)

    for size in (key_count // 100, key_count):
        files = InputFiles(context.work_directory, shape, size, context.seed)
        table = f"of{size}"
        service.create(table, shape)
        service.apply(table, files.get_first_load(), format_day(0))
        seconds = time_deltas(table, files, SMALL_ROW_COUNT, range(10, 19))
        report(f"1,000-row delta, {size:,} keys", seconds)
    report("10-row delta", time_deltas(table, files, 10, range(20, 29)))
    row_count = key_count // 100
    for name, days in (("in order", range(30, 35)), ("all late", range(1, 6))):
        report(f"{row_count:,}-row delta, {name}", time_deltas(table, files, row_count, days))

    get_workload = table, "get", key_count, 1, context.rate_seconds
    service.wait_until_at_rest()
    report("`GetAsOf` p99, 16 in flight", service.run_call_bench(*get_workload)["p99"] / 1000)
    service.create("busy", shape)
    with ThreadPoolExecutor() as pool:
        load = pool.submit(service.apply, "busy", files.get_first_load(), format_day(0))
        report("the same during a first load", service.run_call_bench(*get_workload)["p99"] / 1000)
        load.result()
    service.drop("busy")
    service.drop(table)

    files = InputFiles(context.work_directory, shape, SMALL_ROW_COUNT, context.seed)
    for table, depth in (("shallow", 1), ("deep", 1000)):
        service.create(table, shape)
        for n in range(depth):
            file = files.get_changes(SMALL_ROW_COUNT, n % 2)
            service.apply(table, file, format_day(n), "--snapshot")
        seconds = time_deltas(table, files, SMALL_ROW_COUNT, range(1000, 1009))
        report(f"1,000-row delta, snapshots that changed every key: {depth:,}", seconds)
    report("the same, 500 days late", time_deltas(table, files, SMALL_ROW_COUNT, range(500, 503)))


def measure_tenfold_load(context: Context) -> None:
    table, times = "Ten times the keys", []
    for key_count in (context.key_count, context.key_count * 10):
        files = InputFiles(context.work_directory, TableShape(), key_count, context.seed)
        first_load = files.get_first_load()
        with serve_zipper(context.work_directory) as service:
            service.create("users", files.shape)
            flush_page_cache()
            seconds = service.apply("users", first_load, format_day(0)).seconds
            times.append(seconds + service.wait_until_at_rest())
            context.report_peak_memory(f"First load of {key_count:,} keys", service)
    context.report.add(
        Measurement(
            table,
            f"first load of {key_count:,} keys, until at rest",
            times[1],
            reference_name=f"{context.key_count:,} keys:",
            reference_value=times[0],
            max_cost=targets.MAX_TENFOLD_LOAD_COST,
        )
    )
