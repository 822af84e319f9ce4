"""The Arrow reader that streamed reads return."""

import io
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self, override

import pyarrow as pa

from zipper_client.errors import BadRequestError, CancelledError
from zipper_client.results import Position


class Reader(pa.ipc.RecordBatchStreamReader):
    """A pyarrow.RecordBatchReader of a call's results, which can be read once.

    Closing or destroying it cancels the call, which releases the server's view of the table.
    `RecordBatchReader.from_batches` cannot do the former, and cannot be subclassed. So the batches
    pass through an IPC stream in memory.
    """

    def __init__(
        self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], cancel: Callable[[], None]
    ) -> None:
        self._source = _IpcSource(_serialize_stream(schema, batches), cancel)
        self._export_claim = threading.Lock()
        super().__init__(self._source)

    @override
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        batches = _ExclusiveBatches(self, self._export_claim)
        reader: Any = pa.RecordBatchReader.from_batches(self.schema, batches)
        return reader.__arrow_c_stream__(requested_schema)

    @override
    def close(self) -> None:
        self._source.cancel()

    @override
    def read_pandas(self, **options: Any) -> Any:
        """Defaults to ArrowDtype columns: NumPy's would turn ints with NULLs into floats."""
        import pandas

        return self.read_all().to_pandas(**{"types_mapper": pandas.ArrowDtype} | options)


class IncrementalReader(Reader):
    """The results of `Table.scan_since`.

    Attributes:
        position: The position to pass to the next call, once all results are processed.
    """

    position: Position


class _ExclusiveBatches:
    """One export of `reader`. Only the first export that reads acquires `claim`, and the rows.

    A second query would otherwise mistake the remaining rows for all of them.
    """

    def __init__(self, reader: Reader, claim: threading.Lock) -> None:
        self._reader, self._claim = reader, claim
        self._has_claim = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        self._has_claim = self._has_claim or self._claim.acquire(blocking=False)
        if not self._has_claim:
            raise BadRequestError(
                "the reader can be read only once; to use its rows again, keep `read_all()`"
            )
        return self._reader.read_next_batch()


def _serialize_stream(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    """Yields the parts of an IPC stream, each of which has whole messages."""
    yield schema.serialize().to_pybytes()
    # A writer starts with the schema message, which is not needed again.
    sink = io.BytesIO()
    skipped_bytes = schema.serialize().size
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            yield sink.getvalue()[skipped_bytes:]
            skipped_bytes = sink.truncate(sink.seek(0))


class _IpcSource(io.RawIOBase):
    """A file of `parts`. After an error, each read raises it again instead of reporting the end."""

    def __init__(self, parts: Iterator[bytes], cancel_call: Callable[[], None]) -> None:
        self._parts = parts
        self._cancel_call = cancel_call
        self._buffer = memoryview(b"")
        self._error: BaseException | None = None

    def cancel(self) -> None:
        self._error = self._error or CancelledError("the reader is closed")
        self._cancel_call()
        self._parts = iter(())

    @override
    def readable(self) -> bool:
        return True

    @override
    def read(self, size: int = -1) -> Any:
        if self._error:
            raise self._error
        if size and not self._buffer:
            try:
                self._buffer = memoryview(next(self._parts, b""))
            except BaseException as error:
                self._error = error
                self.cancel()
                raise
        data, self._buffer = self._buffer[:size], self._buffer[size:]
        return data
