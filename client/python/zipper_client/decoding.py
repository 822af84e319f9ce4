"""Converts the columns of a block to Arrow arrays, buffer by buffer."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor import EnumDescriptor

from zipper_client.arrow_types import get_wire_type, make_field
from zipper_client.buffers import wrap_bytes
from zipper_client.errors import BadRowError, ConcurrentChangeError
from zipper_client.results import Column
from zipper_client.v1 import block_pb2


def decode_flags(data: bytes, row_count: int) -> Any:
    """Decodes one byte for each row as a boolean. Missing bytes are false."""
    return wrap_bytes(data.ljust(row_count, b"\0"), pa.uint8()).cast(pa.bool_())


def decode_enum(data: bytes, enum: EnumDescriptor) -> Any:
    """Decodes one byte for each row as the name of its value. 0 is NULL."""
    names = [None, *(enum.values_by_number[number].name for number in range(1, len(enum.values)))]
    return pa.array(names, pa.string()).take(wrap_bytes(data, pa.uint8()))


class ColumnDecoder:
    """Decodes one column of a stream's blocks, in order.

    Attributes:
        field: The name and the type of the arrays.
    """

    def __init__(
        self, column: Column, time_zone: str, decimal_type: pa.DataType | None = None
    ) -> None:
        self.field = make_field(column, time_zone, decimal_type)
        self._column = column
        self._wire_type = get_wire_type(column.type)
        self._is_narrowed = column.type == "decimal" and self.field.type == decimal_type
        self._row_count = 0

    def decode(self, message: block_pb2.Column, row_count: int, nulls: bytes = b"") -> Any:
        """`nulls`, if not empty, replaces those of `message`. Any byte but 0 marks a NULL."""
        if message.type != self._wire_type or message.name not in ("", self._column.name):
            raise _make_schema_change_error()
        nulls = nulls or message.nulls
        validity = pc.invert(decode_flags(nulls, row_count)).buffers()[1] if nulls else None
        storage_type: pa.DataType
        if self._column.type in ("string", "decimal", "json"):
            storage_type, data = pa.string(), [bytes(4) + message.ends, message.text]
        elif self._column.type == "double":
            storage_type, data = pa.float64(), [message.doubles]
        else:
            storage_type, data = pa.int64(), [message.numbers]
        buffers = [validity, *map(pa.py_buffer, data)]
        array: Any = pa.Array.from_buffers(storage_type, row_count, buffers)
        if self._column.type == "date":
            return array.cast(pa.int32()).view(pa.date32())
        if array.type == self.field.type:
            return array
        if self._is_narrowed and pa.types.is_decimal(self.field.type):
            self._check_digits(array)
        self._row_count += row_count
        try:
            return array.cast(self.field.type)
        except pa.ArrowInvalid:
            raise _make_schema_change_error() from None

    def _check_digits(self, texts: Any) -> None:
        """Arrow's cast would let a number of too many digits wrap around."""
        precision, scale = self.field.type.precision, self.field.type.scale
        pattern = rf"^-?0?\d{{0,{precision - scale}}}(\.\d{{0,{scale}}})?$"
        is_invalid = pc.invert(pc.match_substring_regex(texts, pattern))
        if is_invalid.true_count:
            index = pc.index(is_invalid, True).as_py()
            raise BadRowError(
                f"row {self._row_count + index + 1}: column {self._column.name}: {texts[index]} "
                f"does not fit in {self.field.type}; set another `decimal_type`"
            )


def decode_columns(
    decoders: Sequence[ColumnDecoder], messages: Sequence[block_pb2.Column], row_count: int
) -> list[Any]:
    if len(decoders) != len(messages):
        raise _make_schema_change_error()
    pairs = zip(decoders, messages, strict=True)
    return [decoder.decode(message, row_count) for decoder, message in pairs]


def _make_schema_change_error() -> ConcurrentChangeError:
    return ConcurrentChangeError("the table's columns changed during the call; retry it")
