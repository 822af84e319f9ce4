"""Reads a Dataset or a Scanner of pyarrow.dataset."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from zipper_client.errors import BadRowError


def make_scanner(dataset: Any) -> Any:
    """The default scanner would read far ahead of a slower consumer."""
    return dataset.scanner(batch_readahead=1, fragment_readahead=1, use_threads=False)


def read_scanner(scanner: Any) -> Iterator[pa.RecordBatch]:
    """Yields the batches, with Parquet's INT96 timestamps in UTC, as the CLI reads them.

    Arrow reads those as naive, and by default as nanoseconds, which wrap around outside the years
    1677 to 2262. A whole number of microseconds then has nanoseconds, so those are rejected.
    """
    row_count = 0
    for batch, fragment in scanner.scan_batches():
        for index in _find_int96_columns(batch.schema, fragment):
            field, array = batch.field(index), batch.column(index)
            if field.type.unit == "ns":
                has_nanos = pc.modulo(array.cast(pa.int64()), 1000).cast(pa.bool_())
                if has_nanos.true_count:
                    raise BadRowError(
                        f"row {row_count + pc.index(has_nanos, True).as_py() + 1}: column "
                        f"{field.name}: an INT96 timestamp has nanoseconds, or is outside the "
                        "years 1677 to 2262; to read it in microseconds, open the dataset with "
                        'format=ParquetFileFormat(coerce_int96_timestamp_unit="us")'
                    )
            utc_type = pa.timestamp(field.type.unit, "UTC")
            batch = batch.set_column(index, field.name, array.cast(utc_type))
        row_count += batch.num_rows
        yield batch


def _find_int96_columns(schema: pa.Schema, fragment: Any) -> list[int]:
    """Returns the indexes of the naive timestamps in `schema` that `fragment` stores as INT96."""
    indexes = [
        index
        for index, field in enumerate(schema)
        if pa.types.is_timestamp(field.type) and field.type.tz is None
    ]
    # Only a Parquet fragment has `metadata`.
    if not indexes or not hasattr(fragment, "metadata"):
        return []
    names = {column.path for column in fragment.metadata.schema if column.physical_type == "INT96"}
    return [index for index in indexes if schema.field(index).name in names]
