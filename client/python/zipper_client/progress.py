"""The progress bar of loads and streamed reads."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import pyarrow as pa
lazy from tqdm import tqdm

_DELAY_SECONDS = 1.0


@contextlib.contextmanager
def show_progress(
    is_enabled: bool, table: str, total_rows: int | None = None
) -> Iterator[Callable[[int], object]]:
    """Yields a function that adds rows to the bar, which appears only on a terminal."""
    if not (is_enabled and sys.stderr and sys.stderr.isatty()):
        yield lambda row_count: None
        return
    with tqdm(
        desc=table,
        total=total_rows,
        unit=" rows",
        unit_scale=True,
        leave=False,
        delay=_DELAY_SECONDS,
    ) as bar:
        yield bar.update


def track_batches(
    batches: Iterator[pa.RecordBatch], is_enabled: bool, table: str, total_rows: int | None = None
) -> Iterator[pa.RecordBatch]:
    with show_progress(is_enabled, table, total_rows) as add_rows:
        for batch in batches:
            add_rows(batch.num_rows)
            yield batch
