"""Splits a record batch of any size into slices that each fill one block."""

import bisect
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from zipper_client.buffers import (
    fill_nulls,
    get_data_bytes,
    get_text_offsets,
    is_text_type,
    is_view_type,
)
from zipper_client.errors import BadRowError
from zipper_client.values import format_json

BLOCK_BYTES = 512 << 10
# Bounds the temporary arrays.
_CHUNK_ROWS = 1 << 16
# The size of a cell, apart from the text of a string.
_CELL_BYTES = 8


def split_batch(batch: pa.RecordBatch, first_row: int) -> Iterator[pa.RecordBatch]:
    """Yields slices of at most BLOCK_BYTES when decoded, or of one row.

    In them, run-end encoded columns are decoded and nested columns are JSON text. Errors count the
    rows from `first_row`.
    """
    names = batch.schema.names
    for offset in range(0, batch.num_rows, _CHUNK_ROWS):
        chunk, text_offsets = batch.slice(offset, _CHUNK_ROWS), []
        for index, original in enumerate(chunk.columns):
            column = _simplify_array(original, names[index], first_row + offset)
            if column is not original:
                chunk = chunk.set_column(index, names[index], column)
            if (offsets := _compute_text_offsets(column)) is not None:
                text_offsets.append(offsets)
        yield from _split_chunk(chunk, text_offsets)


def _split_chunk(chunk: pa.RecordBatch, text_offsets: list[memoryview]) -> Iterator[pa.RecordBatch]:
    cell_bytes = _CELL_BYTES * max(chunk.num_columns, 1)

    def get_row_offset(row_index: int) -> int:
        return row_index * cell_bytes + sum([offsets[row_index] for offsets in text_offsets])

    row_indexes, begin = range(chunk.num_rows + 1), 0
    while begin < chunk.num_rows:
        limit = get_row_offset(begin) + BLOCK_BYTES
        end = bisect.bisect_right(row_indexes, limit, begin + 2, key=get_row_offset) - 1
        yield chunk.slice(begin, end - begin)
        begin = end


def _simplify_array(array: Any, name: str, first_row: int) -> Any:
    if pa.types.is_run_end_encoded(array.type):
        return _simplify_array(pc.run_end_decode(array), name, first_row)
    if pa.types.is_dictionary(array.type) and is_view_type(array.type.value_type):
        # Arrow cannot take values from a view array.
        values = array.dictionary.cast(pa.large_binary())
        return pa.DictionaryArray.from_arrays(array.indices, values)
    if pa.types.is_nested(array.type):
        return _format_nested_values(array, name, first_row)
    return array


def _format_nested_values(array: Any, name: str, first_row: int) -> Any:
    texts: list[str | None] = []
    for row_number, cell in enumerate(array, first_row):
        try:
            value = cell.as_py(maps_as_pydicts="strict")
            texts.append(None if value is None else format_json(value))
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            raise BadRowError(f"row {row_number}: column {name}: {error}") from None
    return pa.array(texts, pa.large_string())


def _compute_text_offsets(array: Any) -> memoryview | None:
    """Returns offsets whose differences are the decoded strings' sizes, or None if it has none."""
    if is_text_type(array.type) and not is_view_type(array.type):
        return get_text_offsets(array)
    if (lengths := _get_text_lengths(array)) is None:
        return None
    ends = pc.cumulative_sum(fill_nulls(lengths).cast(pa.int64()))
    return memoryview(bytes(8) + get_data_bytes(ends)).cast("q")


def _get_text_lengths(array: Any) -> Any:
    """Returns the length of each string in bytes, or None if `array` has no strings."""
    if isinstance(array, pa.ExtensionArray):
        return _get_text_lengths(array.storage)
    if pa.types.is_dictionary(array.type):
        lengths = _get_text_lengths(array.dictionary)
        return None if lengths is None else lengths.take(array.indices)
    if is_view_type(array.type):
        # Arrow has no kernel for this. A view is four 32-bit words, and starts with its length.
        words = memoryview(array.buffers()[1].slice(16 * array.offset, 16 * len(array))).cast("i")
        buffers = [array.is_valid().buffers()[1], pa.py_buffer(words[::4].tobytes())]
        return pa.Array.from_buffers(pa.int32(), len(array), buffers)
    if is_text_type(array.type) or pa.types.is_fixed_size_binary(array.type):
        return pc.binary_length(array)
    return None
