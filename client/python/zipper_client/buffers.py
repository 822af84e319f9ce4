"""Accesses the buffers of Arrow arrays."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_LARGE_TYPE_IDS = {pa.large_string().id, pa.large_binary().id}
_VIEW_TYPE_IDS = {pa.string_view().id, pa.binary_view().id}
_TEXT_TYPE_IDS = {pa.string().id, pa.binary().id, *_LARGE_TYPE_IDS, *_VIEW_TYPE_IDS}
_ZEROS = pa.py_buffer(bytes(16))


def is_view_type(arrow_type: pa.DataType) -> bool:
    return arrow_type.id in _VIEW_TYPE_IDS


def is_text_type(arrow_type: pa.DataType) -> bool:
    """Binary values count as text: the server checks that they are UTF-8."""
    return arrow_type.id in _TEXT_TYPE_IDS


def wrap_bytes(data: Any, arrow_type: pa.DataType) -> Any:
    """Returns an array of fixed-width values that shares the memory of the buffer `data`."""
    buffer = pa.py_buffer(data)
    return pa.Array.from_buffers(arrow_type, buffer.size // arrow_type.byte_width, [None, buffer])


def get_data_bytes(array: Any) -> bytes:
    """Returns the data buffer of a fixed-width `array`, without the parts outside its slice."""
    width = array.type.byte_width
    return array.buffers()[1].slice(array.offset * width, len(array) * width).to_pybytes()  # type: ignore[no-any-return]


def get_text_offsets(array: Any) -> memoryview:
    """Returns the `len(array)` + 1 offsets of a text array that is not a view array."""
    width = 8 if array.type.id in _LARGE_TYPE_IDS else 4
    data = memoryview(array.buffers()[1].slice(array.offset * width, (len(array) + 1) * width))
    return data.cast("q") if width == 8 else data.cast("i")


def fill_nulls(array: Any) -> Any:
    """Replaces each NULL with 0, false or an empty string. `array` must not be a view array."""
    if not array.null_count:
        return array
    # Converting a Python value to a scalar would import pandas, which takes a third of a second.
    buffers = [None, *[_ZEROS] * (array.type.num_buffers - 1)]
    return pc.coalesce(array, pa.Array.from_buffers(array.type, 1, buffers)[0])
