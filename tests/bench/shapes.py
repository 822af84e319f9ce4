"""Repeats the comparison with DuckDB on other table shapes."""

import targets
from context import Context
from data import InputFiles, TableShape
from duckdb_comparison import DuckDbComparison
from service import serve_zipper

DELTA_COUNT = 5


def measure_shape(context: Context, shape: TableShape) -> None:
    key_count = context.key_count // 2 // shape.key_count_divisor
    files = InputFiles(context.work_directory, shape, key_count, context.seed)
    title = f"Shape: {shape.name.replace('_', ' ')}, {key_count:,} keys"
    comparison = DuckDbComparison(context, files, DELTA_COUNT, title, targets.MAX_OTHER_SHAPE_COST)
    with serve_zipper(context.work_directory) as service:
        comparison.measure_loads(service)
        comparison.measure_disk_usage(service)
        comparison.measure_reads(service)
        comparison.measure_snapshot(service)
    comparison.duckdb_table.path.unlink()
