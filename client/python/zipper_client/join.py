"""Joins a stream of facts with the results of BatchAsOf or BySurrogateKey."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from zipper_client.connection import Connection
from zipper_client.decoding import decode_enum, decode_flags
from zipper_client.encoding import ColumnEncoder, ColumnFields, split_nanos
from zipper_client.errors import BadRequestError, ColumnMismatchError, InternalError
from zipper_client.inputs import BatchSource, Data, spool_duckdb_relation
from zipper_client.layouts import VersionLayout
from zipper_client.progress import track_batches
from zipper_client.reader import Reader
from zipper_client.request_queue import RequestQueue
from zipper_client.results import Schema
from zipper_client.splitting import split_batch
from zipper_client.v1 import block_pb2, read_pb2

# The size of the facts whose keys the server looks up as one batch. Larger batches are faster.
_WINDOW_BYTES = 48 << 20

type Request = read_pb2.BatchAsOfRequest | read_pb2.BySurrogateKeyRequest


@dataclass(frozen=True)
class KeyEncoder:
    """`encode` takes the columns `names` of some facts, and the number of their first row."""

    names: list[str]
    encode: Callable[[pa.RecordBatch, int], Request]


def make_business_key_encoder(schema: Schema, on: list[str], time_column: str | None) -> KeyEncoder:
    if len(on) != len(schema.key):
        raise BadRequestError(f"`on` must name one column for each of {list(schema.key)}")
    # A column with a key column's name binds to it. The others bind to the rest in order.
    other_names = (name for name in on if name not in schema.key)
    names = [key if key in on else next(other_names, key) for key in schema.key]
    types = [schema.get_column(key).type for key in schema.key]

    def encode(facts: pa.RecordBatch, first_row: int) -> Request:
        def encode_column(name: str, array: Any, target_type: str) -> ColumnFields:
            return ColumnEncoder(name, first_row, schema.time_zone).encode(array, target_type)

        keys = [
            encode_column(n, facts[n], key_type) for n, key_type in zip(names, types, strict=True)
        ]
        block = {"rows": facts.num_rows, "keys": keys, "defer": True}
        if time_column:
            times = split_nanos(facts[time_column])[0]
            block["times"] = encode_column(time_column, times, "timestamp")
        return read_pb2.BatchAsOfRequest(keys=block)

    return KeyEncoder(
        list(dict.fromkeys([*names, *([time_column] if time_column else [])])), encode
    )


def make_surrogate_key_encoder(name: str) -> KeyEncoder:
    def encode(facts: pa.RecordBatch, first_row: int) -> Request:
        keys = ColumnEncoder(name, first_row, "UTC").encode_surrogate_keys(facts[name])
        return read_pb2.BySurrogateKeyRequest(surrogate_keys=keys)

    return KeyEncoder([name], encode)


class Join:
    """Reads a window of facts, sends its keys, yields its results, and repeats that on one call.

    The output has the facts' columns, the surrogate key if `layout` starts with it, `miss`, for
    BySurrogateKey `merged`, and the other columns of `layout`.
    """

    def __init__(
        self,
        first_request: Request,
        facts: Data,
        key_encoder: KeyEncoder,
        layout: VersionLayout,
        prefix: str,
    ) -> None:
        self._first_request, self._key_encoder, self._layout = first_request, key_encoder, layout
        self._is_by_surrogate_key = isinstance(first_request, read_pb2.BySurrogateKeyRequest)
        self._source = BatchSource(spool_duckdb_relation(facts))
        self._fact_schema = self._make_fact_schema()
        added_fields = self._insert_status(
            list(layout.schema), pa.field("miss", pa.string()), pa.field("merged", pa.bool_())
        )
        added_fields = [field.with_name(prefix + field.name) for field in added_fields]
        self._schema = pa.schema([*self._fact_schema, *added_fields])
        for field in added_fields:
            if self._schema.names.count(field.name) > 1:
                raise BadRequestError(
                    f"column {field.name!r} would appear twice in the output; set `prefix` to "
                    "rename the added columns"
                )

    def start(self, connection: Connection) -> Reader:
        slices = self._read_slices()
        window = _read_window(slices)
        requests = RequestQueue()

        def make_requests() -> RequestQueue:
            nonlocal requests
            requests = RequestQueue()
            _send_window(window, requests)
            return requests

        stream = connection.open_stream(self._first_request, make_requests)
        batches = self._join_windows(window, slices, requests, stream)
        table, total_rows = self._first_request.table, self._source.total_rows
        batches = track_batches(batches, connection.options.progress, table, total_rows)
        return Reader(self._schema, batches, stream.cancel)

    def _make_fact_schema(self) -> pa.Schema:
        schema = self._source.schema
        if schema is None:
            return pa.schema([(name, pa.null()) for name in self._key_encoder.names])
        for name in self._key_encoder.names:
            if name not in schema.names:
                raise ColumnMismatchError(
                    f"the facts have no column {name!r}; they have {schema.names}"
                )
        return pa.schema(map(_replace_views, schema))

    def _insert_status[T](self, columns: list[T], miss: T, merged: T) -> list[T]:
        if self._is_by_surrogate_key:
            return [miss, merged, *columns]
        return [columns[0], miss, *columns[1:]]

    def _read_slices(self) -> Iterator[_Slice]:
        row_count = 0
        for batch in self._source.read():
            row_bytes, offset = batch.nbytes / batch.num_rows, 0
            for keys in split_batch(batch.select(self._key_encoder.names), row_count + 1):
                facts = batch.slice(offset, keys.num_rows)
                try:
                    facts = (
                        facts
                        if facts.schema == self._fact_schema
                        else facts.cast(self._fact_schema)
                    )
                except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                    raise ColumnMismatchError(
                        f"row {row_count + 1}: the facts' column types change: {error}"
                    ) from None
                request = self._key_encoder.encode(keys, row_count + 1)
                yield _Slice(facts, request, row_bytes * keys.num_rows + request.ByteSize())
                offset += keys.num_rows
                row_count += keys.num_rows

    def _join_windows(
        self,
        window: _Window,
        slices: Iterator[_Slice],
        requests: RequestQueue,
        stream: Iterator[Any],
    ) -> Iterator[pa.RecordBatch]:
        while True:
            while window.slices:
                if (response := next(stream, None)) is None:
                    raise InternalError("the server returned fewer results than the keys sent")
                yield from self._join_block(response.block, window.slices)
            if window.is_last:
                next(stream, None)  # Receives the status.
                return
            # Only a slow source keeps the call alive. An abandoned reader does not.
            requests.heartbeat = type(self._first_request)()
            window = _read_window(slices)
            requests.heartbeat = None
            _send_window(window, requests)

    def _join_block(
        self, block: block_pb2.VersionBlock, slices: deque[_Slice]
    ) -> Iterator[pa.RecordBatch]:
        """Removes the facts that `block` has results for from `slices`."""
        versions = self._layout.decode(block, is_zero_for_miss=True)
        misses = decode_enum(block.misses, block_pb2.Miss.DESCRIPTOR)
        results = self._insert_status(
            versions.columns, misses, decode_flags(block.merged, len(misses))
        )
        offset = 0
        while offset < len(misses):
            facts = slices[0].facts.slice(0, len(misses) - offset)
            slices[0].facts = slices[0].facts.slice(facts.num_rows)
            if not slices[0].facts.num_rows:
                slices.popleft()
            arrays = facts.columns + [array.slice(offset, facts.num_rows) for array in results]
            yield pa.RecordBatch.from_arrays(arrays, schema=self._schema)
            offset += facts.num_rows


@dataclass
class _Slice:
    facts: pa.RecordBatch
    request: Request
    size_bytes: float


@dataclass
class _Window:
    slices: deque[_Slice]
    is_last: bool


def _replace_views(field: pa.Field[Any]) -> pa.Field[Any]:
    """Each slice of a view array, as from Polars, would carry all its text through the reader."""
    if field.type == pa.string_view():
        return field.with_type(pa.large_string())
    if field.type == pa.binary_view():
        return field.with_type(pa.large_binary())
    if pa.types.is_large_list(field.type):
        return field.with_type(pa.large_list(_replace_views(field.type.value_field)))
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct([_replace_views(child) for child in field.type]))
    return field


def _read_window(slices: Iterator[_Slice]) -> _Window:
    window, size_bytes = deque[_Slice](), 0.0
    for item in slices:
        window.append(item)
        size_bytes += item.size_bytes
        if size_bytes >= _WINDOW_BYTES:
            if isinstance(item.request, read_pb2.BatchAsOfRequest):
                item.request.keys.defer = False
            return _Window(window, is_last=False)
    return _Window(window, is_last=True)


def _send_window(window: _Window, requests: RequestQueue) -> None:
    for item in window.slices:
        requests.put(item.request)
    if window.is_last:
        requests.close()
