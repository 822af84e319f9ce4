"""Reads the supported kinds of tabular data as Arrow record batches.

It imports neither pandas nor Polars: an object of a library implies that it is already imported.
"""

import itertools
import os
import re
import sys
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping
from types import GeneratorType
from typing import Any, Protocol
lazy import tempfile

import pyarrow as pa

from zipper_client.datasets import make_scanner, read_scanner
from zipper_client.errors import BadRequestError, ColumnMismatchError
from zipper_client.pandas_frames import convert_pandas_frame

# The generators and readers from which rows were taken. A second call, such as a retry or the load
# after a dry run, would mistake their remaining rows for all of them.
# A WeakSet's callback is Python code, in which a KeyboardInterrupt would be discarded.
_CONSUMED_STREAMS = set[weakref.ref[Any]]()


class ArrowStream(Protocol):
    """A pyarrow Table or reader, a pandas or Polars frame, a DuckDB relation, and so on."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class ArrowDataset(Protocol):
    """A Dataset or a Scanner of pyarrow.dataset."""

    def to_batches(self) -> Any: ...


class PolarsLazyFrame(Protocol):
    def collect_batches(self) -> Any: ...


type Data = ArrowStream | ArrowDataset | PolarsLazyFrame | pa.RecordBatch | Iterable[Data]


class BatchSource:
    """The batches of `data`, all with the same column names.

    Attributes:
        schema: That of the first batch. None if `data` is an empty iterable.
        column_names: Those of `schema`, if there is one.
        total_rows: The row count, if `data` is in memory.
    """

    def __init__(self, data: Data, column_types: Mapping[str, str] | None = None) -> None:
        """`column_types` are those of the table that `data` is loaded into, by name."""
        self._data, self._column_types = data, column_types or {}
        is_in_memory = isinstance(data, pa.Table | pa.RecordBatch) or any(
            _is_instance(data, library, "DataFrame") for library in ("pandas", "polars")
        )
        self._is_replayable = is_in_memory or _is_instance(data, "pyarrow.dataset", "Dataset")
        self.total_rows: int | None = len(data) if is_in_memory else None  # type: ignore[arg-type]
        self._batches = self._read_data_columns()
        first_batches = list(itertools.islice(self._batches, 1))
        self.schema = first_batches[0].schema if first_batches else None
        self._unread_batches: Iterator[pa.RecordBatch] | None = itertools.chain(
            first_batches, self._batches
        )
        names = self.column_names = self.schema.names if self.schema is not None else []
        if duplicates := [name for name in set(names) if names.count(name) > 1]:
            raise ColumnMismatchError(f"the data has several columns named {duplicates[0]!r}")

    @property
    def can_read(self) -> bool:
        """Whether `read` would return all rows."""
        return self._is_replayable or self._unread_batches is not None

    def read(self) -> Iterator[pa.RecordBatch]:
        """Yields the batches that have rows. Requires `can_read`."""
        if self._unread_batches is None:
            self._unread_batches = self._batches = self._read_data_columns()
        batches, self._unread_batches = self._unread_batches, None
        names, row_count = self.column_names, 0
        for batch in batches:
            if not batch.num_rows:
                continue
            if sorted(batch.schema.names) != sorted(names):
                raise ColumnMismatchError(
                    f"row {row_count + 1}: the data's columns change from {names} to "
                    f"{batch.schema.names}"
                )
            row_count += batch.num_rows
            yield batch.select(names)

    def close(self) -> None:
        """Releases the data's stream, which would otherwise block a DuckDB connection."""
        self._batches.close()

    def _read_data_columns(self) -> Generator[pa.RecordBatch]:
        row_count = 0
        for item in _read_items(self._data):
            if not isinstance(item, pa.RecordBatch):
                item = convert_pandas_frame(item, row_count + 1, self._column_types)
            for batch in _read_items(item):
                row_count += batch.num_rows
                names = batch.schema.names
                yield batch.select([i for i, n in enumerate(names) if not is_unnamed_index(n)])


def spool_duckdb_relation(data: Data) -> Data:
    """Returns the rows of a DuckDB relation from an unnamed temporary file, and other data as is.

    Its connection is then free to run a query that reads the results of a join with those rows.
    """
    if not _is_instance(data, "duckdb", "DuckDBPyRelation"):
        return data

    def read_file() -> Iterator[pa.RecordBatch]:
        with tempfile.TemporaryFile() as file:
            reader = pa.RecordBatchReader.from_stream(data)  # type: ignore[arg-type]
            with reader, pa.ipc.new_stream(file, reader.schema) as writer:
                for batch in reader:
                    writer.write_batch(batch)
            file.seek(0)
            yield from _read_items(pa.ipc.open_stream(file))

    return read_file()


def is_unnamed_index(column_name: str) -> bool:
    """Whether pandas stored an index without a name under `column_name`, as in a Parquet file."""
    return bool(re.fullmatch(r"__index_level_\d+__", column_name))


def _is_instance(data: object, module_name: str, class_name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module_name), class_name, ()))


def _make_empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    columns = [pa.nulls(0, field.type) for field in schema]  # type: ignore[call-overload]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _consume_stream[T](stream: Iterable[T]) -> Iterator[T]:
    if isinstance(stream, GeneratorType | pa.RecordBatchReader):
        if weakref.ref(stream) in _CONSUMED_STREAMS:
            raise BadRequestError(
                f"the data is a {type(stream).__name__} that an earlier call has read from, so it "
                "lacks rows; create it again"
            )
        _CONSUMED_STREAMS.add(weakref.ref(stream, _CONSUMED_STREAMS.discard))
    return iter(stream)


def _read_items(data: Any) -> Iterator[Any]:
    """Yields record batches and pandas frames.

    The first may be empty, so that data without rows still has a schema.
    """
    if isinstance(data, pa.RecordBatch) or _is_instance(data, "pandas", "DataFrame"):
        yield data
    elif isinstance(data, pa.RecordBatchReader):
        # Not through the C interface, which would lose the type of a Python exception.
        yield _make_empty_batch(data.schema)
        yield from _consume_stream(data)
    elif isinstance(data, pa.Table):
        yield from _read_items(data.to_reader())
    elif _is_instance(data, "polars", "LazyFrame"):
        yield from _read_items([data.clear().collect(), data.collect_batches()])
    elif _is_instance(data, "pyarrow.dataset", "Dataset"):
        yield from _read_items(make_scanner(data))
    elif _is_instance(data, "pyarrow.dataset", "Scanner"):
        yield _make_empty_batch(data.projected_schema)
        yield from read_scanner(data)
    elif hasattr(data, "__arrow_c_stream__"):
        yield from _read_items(pa.RecordBatchReader.from_stream(data))
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes | os.PathLike | Mapping):
        for item in _consume_stream(data):
            yield from _read_items(item)
    else:
        raise TypeError(
            f"expected an Arrow stream, a data frame or an iterable of them, not "
            f"{type(data).__name__}; pass files as pyarrow.dataset.dataset(path), and dicts as "
            "pyarrow.Table.from_pylist(rows)"
        )
