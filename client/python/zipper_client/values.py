"""Converts single Python values to and from the text and the JSON of the API."""

import datetime
import json
import numbers
import uuid
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from google.protobuf import struct_pb2

# A date, a datetime or ISO 8601 text. A time without an offset is in the table's time zone.
type Time = str | datetime.date
# One value, or a tuple with a value for each key column.
type Key = object
# One column name, or several.
type Names = str | Sequence[str]

# The server rejects larger JSON numbers for some column types, because they may have lost digits.
_MAX_JSON_INTEGER = 10**15 - 1


def list_names(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def list_key_values(key: Key) -> list[object]:
    return list(key) if isinstance(key, tuple | list) else [key]


def format_value(value: object) -> str:
    """Returns the text that the server parses to `value`. Raises TypeError if there is none."""
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case numbers.Integral() | Decimal() | uuid.UUID():
            return str(value)
        case numbers.Real():
            number = float(value)
            is_exact_integer = number.is_integer() and abs(number) <= _MAX_JSON_INTEGER
            return str(int(number)) if is_exact_integer else repr(number)
        case datetime.date():
            return value.isoformat()
        case Mapping() | list() | tuple():
            return format_json(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent to Zipper")


def format_json(value: object) -> str:
    """Returns `value` as JSON text. Unlike json.dumps, it writes a Decimal as an exact number."""
    match value:
        case None:
            return "null"
        case Mapping():
            members = (f"{json.dumps(format_value(k))}:{format_json(v)}" for k, v in value.items())
            return "{" + ",".join(members) + "}"
        case list() | tuple():
            return "[" + ",".join(map(format_json, value)) + "]"
        case numbers.Number():
            return format_value(value)
    return json.dumps(format_value(value))


def format_time(time: Time | None) -> str:
    return "" if time is None else format_value(time)


def format_key(key: Key) -> list[str]:
    return [format_value(value) for value in list_key_values(key)]


def parse_time(text: str) -> datetime.date:
    """Parses a time of a response: a date at day grain, otherwise a datetime with an offset."""
    return (datetime.datetime if "T" in text else datetime.date).fromisoformat(text)


def encode_json_value(value: object) -> struct_pb2.Value:
    """Encodes a cell of a JSON row or key. A value that a double cannot hold becomes text."""
    match value:
        case None:
            return struct_pb2.Value(null_value=struct_pb2.NULL_VALUE)
        case bool():
            return struct_pb2.Value(bool_value=value)
        case numbers.Real() if isinstance(value, float) or abs(float(value)) <= _MAX_JSON_INTEGER:
            return struct_pb2.Value(number_value=float(value))
    return struct_pb2.Value(string_value=format_value(value))


def find_lossy_type(value: object) -> str | None:
    """Returns the column type for which the server would round the text of `value`, if any."""
    if isinstance(value, Decimal):
        return "double" if value.is_finite() and Decimal(repr(float(value))) != value else None
    if isinstance(value, numbers.Integral):
        return "double" if abs(int(value)) > 2**53 else None
    return "timestamp" if getattr(value, "nanosecond", 0) > 0 else None  # A pandas Timestamp.


def check_precision(value: object, column_type: str | None) -> None:
    """Raises ValueError if a column of `column_type` would round `value`."""
    if column_type in ("double", "timestamp") and find_lossy_type(value) == column_type:
        raise ValueError(f"{value} has more digits than a {column_type}")


def encode_json_row(row: Mapping[str, object]) -> struct_pb2.Struct:
    return struct_pb2.Struct(fields={name: encode_json_value(cell) for name, cell in row.items()})


_PARSERS: dict[str, Callable[[Any], object]] = {
    "int": int,
    "decimal": Decimal,
    "double": float,
    "date": parse_time,
    "timestamp": parse_time,
}


def decode_json_value(value: struct_pb2.Value, column_type: str) -> object:
    kind = value.WhichOneof("kind")
    if kind is None or kind == "null_value":
        return None
    cell = getattr(value, kind)
    return _PARSERS[column_type](cell) if column_type in _PARSERS else cell
