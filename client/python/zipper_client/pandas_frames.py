"""Converts a pandas frame to an Arrow table without changing a value."""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import pyarrow as pa

from zipper_client.errors import BadRowError
from zipper_client.values import check_precision, format_value

_PLAIN_TYPES = {str, bytes, bool, int, float, Decimal, datetime.date}


def convert_pandas_frame(frame: Any, first_row: int, column_types: Mapping[str, str]) -> pa.Table:
    """A named index level is a column. NaN is NULL, except in a column with an ArrowDtype.

    Errors count the rows from `first_row`. `column_types` are those of the table to be loaded.
    """
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    if index_names:
        frame = frame.reset_index(index_names)
    names, arrays = list(map(str, frame.columns)), []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        if series.dtype != object:
            arrays.append(pa.array(series, from_pandas=True))
            continue
        values = series.to_numpy(na_value=None).tolist()
        if (array := _convert_uniform_values(values)) is None:
            array = _format_values(values, name, first_row, column_types.get(name))
        arrays.append(array)
    return pa.Table.from_arrays(arrays, names=names)


def _convert_uniform_values(values: list[Any]) -> Any:
    """Returns an array if `values` have one plain type that Arrow can hold, and otherwise None.

    Arrow's own inference would change values: it truncates a datetime among dates, reads a naive
    one among aware ones as UTC, and gives each dict the members of all others.
    """
    types = set(map(type, values)) - {type(None)}
    if types == {datetime.datetime}:
        is_uniform = len({value.tzinfo is None for value in values if value is not None}) == 1
    else:
        is_uniform = len(types) < 2 and types <= _PLAIN_TYPES
    try:
        return pa.array(values) if is_uniform else None
    except OverflowError, TypeError, ValueError:
        return None  # A number is out of Arrow's range, or a string has a lone surrogate.


def _format_values(values: list[Any], name: str, first_row: int, column_type: str | None) -> Any:
    """Returns `values` as text, or as JSON if they are all dicts and lists."""
    texts: list[bytes | None] = []
    for row_number, value in enumerate(values, first_row):
        try:
            check_precision(value, column_type)
            texts.append(None if value is None else format_value(value).encode())
        except (TypeError, ValueError) as error:
            raise BadRowError(f"row {row_number}: column {name}: {error}") from None
    array = pa.array(texts, pa.large_string())
    is_json = set(map(type, values)) <= {dict, list, type(None)}
    return array.cast(pa.json_(pa.large_string())) if is_json else array
