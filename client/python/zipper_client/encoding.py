"""Converts Arrow arrays to the columns of a block, buffer by buffer.

The server parses and validates the values. This module converts only what the server cannot
receive as it is, and rejects a value that such a conversion would change.
"""

import bisect
from dataclasses import dataclass
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from zipper_client.arrow_types import get_wire_type
from zipper_client.buffers import (
    fill_nulls,
    get_data_bytes,
    get_text_offsets,
    is_text_type,
    is_view_type,
    wrap_bytes,
)
from zipper_client.errors import BadRowError

# The fields of a Column. A parent message copies these once, but would copy a message twice.
type ColumnFields = dict[str, Any]

# By bit width, the magnitude from which a float may be a rounded integer.
_MIN_INEXACT_INTEGER = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}
_MAX_QUOTED_CHARACTERS = 80


def encode_flags(flags: Any) -> bytes:
    """Encodes booleans as one byte each. NULL is false."""
    return get_data_bytes(fill_nulls(flags).cast(pa.uint8()))


def encode_nanos(nanos: Any) -> bytes:
    """Encodes numbers below 1,000 as varints that are all padded to two bytes."""
    low_bytes = pc.bit_wise_or(pc.bit_wise_and(nanos, 0x7F), 0x80)
    high_bytes = pc.shift_left(pc.shift_right(nanos, 7), 8)
    return get_data_bytes(pc.bit_wise_or(low_bytes, high_bytes).cast(pa.uint16()))


def split_nanos(array: Any) -> tuple[Any, Any]:
    """Rounds nanosecond timestamps down to microseconds. Returns other arrays as they are.

    The second result has the nanoseconds that were removed, or is None if they are all 0.
    """
    array = _decode_array(array)
    if not pa.types.is_timestamp(array.type) or array.type.unit != "ns":
        return array, None
    ticks = array.cast(pa.int64())
    nanos = pc.modulo(ticks, 1000)
    # Division rounds toward zero. Subtracting `nanos` first would overflow for the earliest times.
    quotients = pc.divide(ticks, 1000)
    is_rounded_up = pc.greater(pc.multiply(quotients, 1000), ticks)
    micros = pc.subtract(quotients, is_rounded_up.cast(pa.int64()))
    return (
        micros.cast(pa.timestamp("us", array.type.tz)),
        fill_nulls(nanos) if pc.max(nanos).as_py() else None,
    )


@dataclass(frozen=True)
class ColumnEncoder:
    """Encodes one column of a slice from `split_batch`.

    Attributes:
        name: The column's name in errors.
        first_row: The number of the slice's first row in errors, counted from 1.
        time_zone: That of the table, which applies to naive timestamps.
    """

    name: str
    first_row: int
    time_zone: str

    def encode(self, array: Any, target_type: str) -> ColumnFields:
        """`target_type` is a column type, or "order" for the values of an order column."""
        array = _decode_array(array)
        arrow_type, types = array.type, pa.types
        if array.null_count == len(array):
            return _encode_text(pa.nulls(len(array), pa.string()))
        if is_text_type(arrow_type):
            return _encode_text(array)
        if types.is_timestamp(arrow_type):
            return self._encode_timestamps(array, target_type)
        if types.is_date(arrow_type):
            days = self._cast(array, pa.date32(), "is not a date")
            return _encode_numbers(days.cast(pa.int32()), "date")
        if types.is_boolean(arrow_type):
            return _encode_text(array) if target_type == "json" else _encode_numbers(array, "bool")
        if types.is_integer(arrow_type):
            return self._encode_integers(array, target_type)
        if types.is_floating(arrow_type):
            return self._encode_floats(array, target_type)
        if types.is_decimal(arrow_type):
            return self._encode_decimals(array, target_type)
        raise BadRowError(
            f"column {self.name}: Arrow type {arrow_type} is not supported; cast it to a string"
        )

    def encode_surrogate_keys(self, array: Any) -> bytes:
        """NULL becomes 0, which is no version's surrogate key."""
        array = _decode_array(array)
        if pa.types.is_floating(array.type):
            self._check_integers(array)
        return get_data_bytes(fill_nulls(self._cast(array, pa.int64(), "is not a surrogate key")))

    def encode_booleans(self, array: Any, true_values: list[str] | None = None) -> bytes:
        """If `true_values` is set, exactly the cells with one of those texts are true."""
        array = _decode_array(array)
        if true_values is not None:
            return encode_flags(
                pc.is_in(array.cast(pa.string()), pa.array(true_values, pa.string()))
            )
        if not pa.types.is_boolean(array.type):
            array = self._cast(array.cast(pa.string()), pa.bool_(), "is not true or false")
        return encode_flags(array)

    def _encode_integers(self, array: Any, target_type: str) -> ColumnFields:
        if target_type == "double":
            cause = "is beyond 2^53, where a double loses digits"
            return _encode_numbers(self._cast(array, pa.float64(), cause), "double")
        if target_type in ("decimal", "json", "order"):
            return _encode_text(array)
        numbers = self._cast(array, pa.int64(), "is not an int of at most 64 bits")
        return _encode_numbers(numbers, "bool" if target_type == "bool" else "int")

    def _encode_floats(self, array: Any, target_type: str) -> ColumnFields:
        if target_type in ("int", "bool"):
            self._check_integers(array)
            return _encode_numbers(array, target_type)
        if target_type == "decimal":
            self._check_magnitudes(array)
        if target_type in ("decimal", "json"):
            return _encode_text(array)  # The shortest text that parses to the same float.
        return _encode_numbers(array, "double")

    def _encode_decimals(self, array: Any, target_type: str) -> ColumnFields:
        if target_type == "int":
            return _encode_text(self._cast(array, pa.decimal256(76, 0), "is not an integer"))
        if target_type == "double":
            doubles = array.cast(pa.string()).cast(pa.float64())
            wide_type, cause = pa.decimal256(76, array.type.scale), "has more digits than a double"
            restored = self._cast(doubles.cast(pa.string()), wide_type, cause)
            self._reject_if(pc.not_equal(restored, array.cast(wide_type)), array, cause)
            return _encode_numbers(doubles, "double")
        return _encode_text(array, "string" if target_type == "json" else "decimal")

    def _encode_timestamps(self, array: Any, target_type: str) -> ColumnFields:
        if target_type == "order" and array.type.unit == "ns":
            return _encode_text(array)
        micros, nanos = split_nanos(array)
        if nanos is not None:
            cause = "has nanoseconds, but a timestamp has microseconds; round it first"
            self._reject_if(nanos.cast(pa.bool_()), array, cause)
        is_naive = array.type.tz is None
        micros = self._cast(micros, pa.timestamp("us", array.type.tz), "is out of range")
        if is_naive and target_type == "date":
            days = micros.cast(pa.date32())
            has_time = pc.not_equal(days.cast(micros.type, safe=False), micros)
            self._reject_if(has_time, array, "is not a date: it has a time of day")
            return _encode_numbers(days.cast(pa.int32()), "date")
        if is_naive and self.time_zone != "UTC":
            return _encode_text(micros)  # The server resolves local times.
        return _encode_numbers(micros, "timestamp")

    def _check_integers(self, floats: Any) -> None:
        doubles = floats.cast(pa.float64())
        self._reject_if(pc.not_equal(pc.trunc(doubles), doubles), floats, "is not an integer")
        self._check_magnitudes(floats)

    def _check_magnitudes(self, floats: Any) -> None:
        limit = pa.scalar(_MIN_INEXACT_INTEGER[floats.type.bit_width])
        cause = (
            "is a float that may have lost digits; use an integer or decimal type, such as Int64"
        )
        self._reject_if(pc.greater_equal(pc.abs(floats.cast(pa.float64())), limit), floats, cause)

    def _cast(self, array: Any, arrow_type: pa.DataType, cause: str) -> Any:
        """Casts `array` without loss, or rejects its first value that prevents it."""
        if array.type == arrow_type:
            return array

        def try_cast(row_count: int) -> Any:
            try:
                return array.slice(0, row_count).cast(arrow_type)
            except pa.ArrowInvalid, pa.ArrowNotImplementedError:
                return None

        if (result := try_cast(len(array))) is not None:
            return result
        index = bisect.bisect_left(range(len(array)), True, key=lambda i: try_cast(i + 1) is None)
        self._reject(array, index, cause)

    def _reject_if(self, is_invalid: Any, array: Any, cause: str) -> None:
        if is_invalid.true_count:
            self._reject(array, pc.index(is_invalid, True).as_py(), cause)

    def _reject(self, array: Any, index: int, cause: str) -> NoReturn:
        text = array.slice(index, 1).cast(pa.string())[0].as_py()[:_MAX_QUOTED_CHARACTERS]
        raise BadRowError(f"row {self.first_row + index}: column {self.name}: {text!r} {cause}")


def _decode_array(array: Any) -> Any:
    """Replaces a dictionary or a canonical extension type with plain values."""
    if pa.types.is_dictionary(array.type):
        return _decode_array(array.dictionary_decode())
    if isinstance(array.type, pa.JsonType):
        return array.storage
    if isinstance(array.type, pa.Bool8Type):
        return array.storage.cast(pa.bool_())
    if isinstance(array.type, pa.UuidType):
        buffers = [None, pa.py_buffer(get_data_bytes(array.storage).hex().encode())]
        digits = pa.Array.from_buffers(pa.binary(32), len(array), buffers).cast(pa.string())
        texts = pc.replace_substring_regex(digits, "^(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-")
        return pc.if_else(array.is_valid(), texts, None)
    return array


def _encode_nulls(array: Any) -> bytes:
    return encode_flags(array.is_null()) if array.null_count else b""


def _encode_numbers(array: Any, column_type: str) -> ColumnFields:
    field, arrow_type = (
        ("doubles", pa.float64()) if column_type == "double" else ("numbers", pa.int64())
    )
    numbers = array if array.type == arrow_type else array.cast(arrow_type)
    data = get_data_bytes(fill_nulls(numbers))
    return {"type": get_wire_type(column_type), field: data, "nulls": _encode_nulls(array)}


def _encode_text(array: Any, column_type: str = "string") -> ColumnFields:
    texts = array if is_text_type(array.type) else array.cast(pa.string())
    if is_view_type(texts.type):
        texts = texts.cast(pa.binary())
    texts = fill_nulls(texts)
    offsets = get_text_offsets(texts)
    begin, end = offsets[0], offsets[-1]
    if begin == 0 and offsets.itemsize == 4:
        ends = offsets[1:].tobytes()
    else:
        offset_array = wrap_bytes(offsets, pa.int32() if offsets.itemsize == 4 else pa.int64())
        differences: Any = pc.subtract(offset_array.slice(1), offset_array[0])
        ends = get_data_bytes(
            differences if offsets.itemsize == 4 else differences.cast(pa.int32())
        )
    return {
        "type": get_wire_type(column_type),
        "text": texts.buffers()[2].slice(begin, end - begin).to_pybytes(),
        "ends": ends,
        "nulls": _encode_nulls(array),
    }
