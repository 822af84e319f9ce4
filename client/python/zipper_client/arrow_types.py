"""Maps column types to Arrow types, and back."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, Protocol

import pyarrow as pa

from zipper_client.buffers import is_text_type
from zipper_client.errors import BadRequestError, BadSchemaError
from zipper_client.inputs import BatchSource, Data, is_unnamed_index
from zipper_client.results import Column
from zipper_client.v1 import block_pb2, table_pb2


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> Any: ...


# An Arrow or Polars schema, data that has one, or a mapping from names to Arrow types or to column
# types such as "int" and "decimal(12,2)".
type Columns = ArrowSchema | Mapping[str, str | pa.DataType] | Data

# Field metadata that gives the column type of a decimal that is returned as a string.
_TYPE_KEY = b"zipper.type"
_MAX_DECIMAL128_PRECISION = 38
_MAX_DECIMAL256_PRECISION = 76
_ARROW_TYPES = {
    "string": pa.string(),
    "int": pa.int64(),
    "double": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "json": pa.json_(),
}
_POLICIES = {
    "tracked": table_pb2.POLICY_TRACKED,
    "overwrite": table_pb2.POLICY_OVERWRITE,
    "fixed": table_pb2.POLICY_FIXED,
}


def get_wire_type(column_type: str) -> block_pb2.Type:
    return getattr(block_pb2, f"TYPE_{column_type.upper()}")  # type: ignore[no-any-return]


def make_policy(policy: str) -> table_pb2.Policy:
    if policy not in _POLICIES:
        raise BadSchemaError(f"a policy is tracked, overwrite or fixed, not {policy!r}")
    return _POLICIES[policy]


def make_field(column: Column, time_zone: str, decimal_type: pa.DataType | None) -> pa.Field[Any]:
    """`decimal_type`, if set, is the type of a decimal that does not fit in a decimal128."""
    if column.type == "timestamp":
        return pa.field(column.name, pa.timestamp("us", time_zone))
    if column.type != "decimal":
        return pa.field(column.name, _ARROW_TYPES[column.type])
    if 0 < column.precision <= _MAX_DECIMAL128_PRECISION:
        return pa.field(column.name, pa.decimal128(column.precision, column.scale))
    if decimal_type is None and 0 < column.precision <= _MAX_DECIMAL256_PRECISION:
        return pa.field(column.name, pa.decimal256(column.precision, column.scale))
    if decimal_type is None or decimal_type == pa.string():
        arguments = f"({column.precision},{column.scale})" if column.precision else ""
        return pa.field(column.name, pa.string(), metadata={_TYPE_KEY: f"decimal{arguments}"})
    if not pa.types.is_decimal(decimal_type) or not (
        0 <= decimal_type.scale <= decimal_type.precision
    ):
        raise BadRequestError(f"`decimal_type` must be a decimal or string, not {decimal_type}")
    return pa.field(column.name, decimal_type)


def make_column_defs(columns: Columns) -> list[table_pb2.ColumnDef]:
    if hasattr(columns, "__arrow_c_schema__"):
        schema = pa.schema(columns)  # type: ignore[arg-type]
    elif isinstance(columns, Mapping):
        return [_make_column_def(name, column_type) for name, column_type in columns.items()]
    elif isinstance(columns, Iterator) and not isinstance(columns, pa.RecordBatchReader):
        raise TypeError("a schema cannot be read from an iterator, which would lose its first rows")
    else:
        with closing(BatchSource(columns)) as source:
            schema = source.schema or pa.schema([])
    return [
        _make_column_def(
            field.name, (field.metadata or {}).get(_TYPE_KEY, b"").decode() or field.type
        )
        for field in schema
        if not is_unnamed_index(field.name)
    ]


def _make_column_def(name: str, column_type: str | pa.DataType) -> table_pb2.ColumnDef:
    text = column_type if isinstance(column_type, str) else _find_column_type(column_type)
    match = re.fullmatch(r"(\w+)(?:\(([1-9]\d{0,3})(?:,(\d{1,4}))?\))?", text.replace(" ", ""))
    if not match or match[1].lower() not in (*_ARROW_TYPES, "decimal", "timestamp"):
        raise BadSchemaError(
            f"column {name}: type {column_type} is not supported; use string, int, decimal, "
            "decimal(P,S), double, bool, date, timestamp or json"
        )
    precision, scale = int(match[2] or 0), int(match[3] or 0)
    return table_pb2.ColumnDef(
        name=name, type=get_wire_type(match[1]), precision=precision, scale=scale
    )


def _find_column_type(arrow_type: Any) -> str:
    """Returns the column type for `arrow_type`, or an empty string if there is none."""
    types = pa.types
    if types.is_dictionary(arrow_type) or types.is_run_end_encoded(arrow_type):
        return _find_column_type(arrow_type.value_type)
    if types.is_decimal(arrow_type):
        precision, scale = arrow_type.precision, arrow_type.scale
        return f"decimal({precision},{scale})" if 0 <= scale <= precision else "decimal"
    if is_text_type(arrow_type) or arrow_type in (pa.uuid(), pa.null()):
        return "string"
    if arrow_type in (pa.bool_(), pa.bool8()):
        return "bool"
    if isinstance(arrow_type, pa.JsonType) or types.is_nested(arrow_type):
        return "json"
    for has_type, column_type in (
        (types.is_integer, "int"),
        (types.is_floating, "double"),
        (types.is_date, "date"),
        (types.is_timestamp, "timestamp"),
    ):
        if has_type(arrow_type):
            return column_type
    return ""
