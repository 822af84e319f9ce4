"""The keyword arguments that several methods share, and their conversion to request fields."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import pyarrow as pa

from zipper_client.errors import BadRequestError
from zipper_client.results import Checkpoint
from zipper_client.v1 import load_pb2, read_pb2, table_pb2
from zipper_client.values import Key, Names, Time, format_key, format_time, format_value, list_names


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Matches a value that is in `values`, starts with one of `prefixes`, or lies in the range.

    The range has at most one of `gt` and `ge`, and one of `lt` and `le`.
    """

    values: Collection[object] = ()
    prefixes: str | Collection[str] = ()
    gt: object = None
    ge: object = None
    lt: object = None
    le: object = None
    matches_null: bool = False


class SystemTimeOptions(TypedDict, total=False):
    """Reads the table as it was at a past commit. At most one may be set."""

    as_of_load: int | None
    as_of_commit: int | None
    known_at: Time | None  # A wall-clock time.


class SelectionOptions(TypedDict, total=False):
    # Conditions by column, which must all match. Each is a value, None, an iterable of those, or
    # a Filter. As a sequence of pairs, it may name a column more than once.
    where: Mapping[str, object] | Iterable[tuple[str, object]] | None
    key_prefix: Key  # Values of leading key columns.
    key_from: Key  # Inclusive.
    key_to: Key  # Exclusive.


class LookupOptions(SystemTimeOptions, total=False):
    columns: Names | None  # In output order.
    previous: Names  # Adds NAME_previous, the column's value before its last change.
    null_if_pruned: bool  # A pruned previous value is NULL instead of an error.


class OutputOptions(LookupOptions, total=False):
    surrogate_key_column: str | None  # Adds the surrogate key under this name.
    # The Arrow type of decimals that do not fit in a decimal128: a decimal type, or a string.
    decimal_type: pa.DataType | None


class ScanOptions(OutputOptions, SelectionOptions, total=False):
    pass


class CountOptions(SystemTimeOptions, SelectionOptions, total=False):
    pass


class WriteOptions(TypedDict, total=False):
    """The options of every load. Those without a comment are documented in load.proto."""

    date: Time | None
    load_id: str | None
    snapshot: bool
    scope: Mapping[str, object]
    patch: bool
    correct: bool
    replace: bool
    replace_loads: Sequence[int]
    dry_run: bool
    comment: str
    allow_mass_delete: bool
    allow_future: bool
    allow_close: bool
    ends: Literal["inclusive", "exclusive"] | None
    missing: Names  # Table columns that the data lacks, which become NULL.
    ignore: Names  # Columns of the data to skip.
    order_columns: Names  # Each NAME or NAME:TYPE, most significant first.
    # These name a column of the data, which the table need not have.
    time_column: str | None
    surrogate_key_column: str | None
    log_column: str | None
    snapshot_row_column: str | None


class LoadOptions(WriteOptions, total=False):
    """The options of a streamed load."""

    file_order: bool  # Of rows with the same key, time and order values, the later one wins.
    checkpoint: Checkpoint | None
    delete_column: str | None  # True for a delete, unless `delete_values` is set.
    delete_values: Sequence[object] | None  # The values of `delete_column` that mark a delete.
    created_column: str | None  # A new key's first row is backdated to this time.
    updated_column: str | None  # Compared with the cutoff of an erased key.
    skip_nulls: bool  # A NULL is not sent, so its row is a patch of the other columns.


def check_options(options: Mapping[str, object], option_type: Any) -> None:
    """Raises TypeError for a misspelled keyword argument, as an explicit signature would."""
    if unknown_names := options.keys() - option_type.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown_names)!r}")


def check_positive(name: str, number: int | None) -> int | None:
    """The server would treat 0 as unset."""
    if number is not None and number < 1:
        raise BadRequestError(f"`{name}` must be at least 1, not {number}")
    return number


def make_system_time(options: SystemTimeOptions) -> table_pb2.SystemTime | None:
    system_time = table_pb2.SystemTime(
        load=check_positive("as_of_load", options.get("as_of_load")),
        commit=check_positive("as_of_commit", options.get("as_of_commit")),
        known_at=format_time(options.get("known_at")),
    )
    return system_time if system_time.ListFields() else None


def make_selection(options: SelectionOptions) -> read_pb2.Selection:
    def format_option(key: Key) -> list[str]:
        return [] if key is None else format_key(key)

    selection = read_pb2.Selection(
        key_prefix=format_option(options.get("key_prefix")),
        key_from=format_option(options.get("key_from")),
        key_to=format_option(options.get("key_to")),
    )
    where = options.get("where") or {}
    for column, condition in where.items() if isinstance(where, Mapping) else where:
        if isinstance(condition, pa.Array | pa.ChunkedArray):
            condition = condition.to_pylist()
        if isinstance(condition, Iterable) and not isinstance(condition, str | bytes | Mapping):
            condition = Filter(values=list(condition))
        if isinstance(condition, Filter):
            selection.filters.append(_make_column_filter(column, condition))
        else:
            text = None if condition is None else format_value(condition)
            selection.equals.add(column=column, value=text)
    return selection


def _make_column_filter(column: str, condition: Filter) -> read_pb2.ColumnFilter:
    def make_bound(exclusive: object, inclusive: object) -> read_pb2.Bound | None:
        if exclusive is None:
            return (
                None
                if inclusive is None
                else read_pb2.Bound(value=format_value(inclusive), inclusive=True)
            )
        if inclusive is not None:
            raise BadRequestError(f"the filter on {column} has two bounds on one side")
        return read_pb2.Bound(value=format_value(exclusive))

    values = [condition.values] if isinstance(condition.values, str) else condition.values
    prefixes = [condition.prefixes] if isinstance(condition.prefixes, str) else condition.prefixes
    return read_pb2.ColumnFilter(
        column=column,
        values=[format_value(value) for value in values if value is not None],
        prefixes=prefixes,
        lower=make_bound(condition.gt, condition.ge),
        upper=make_bound(condition.lt, condition.le),
        matches_null=condition.matches_null or any(value is None for value in values),
    )


def make_write_fields(options: WriteOptions) -> dict[str, Any]:
    """Returns the fields that LoadSpec and ApplyDeltaRequest have in common."""
    ends = {None: None, "inclusive": load_pb2.ENDS_INCLUSIVE, "exclusive": load_pb2.ENDS_EXCLUSIVE}
    if options.get("ends") not in ends:
        raise BadRequestError(f"`ends` must be inclusive or exclusive, not {options['ends']!r}")
    copied_names = (
        "load_id", "snapshot", "patch", "correct", "replace", "replace_loads", "dry_run", "comment",
        "allow_mass_delete", "allow_future", "allow_close",
    )  # fmt: skip
    return {name: options.get(name) for name in copied_names} | {
        "date": format_time(options.get("date")),
        "ends": ends[options.get("ends")],
        "missing": list_names(options.get("missing")),
        "order_columns": list_names(options.get("order_columns")),
    }


def is_load_idempotent(options: WriteOptions) -> bool:
    """Without an id, a repeated load could override a load that was committed in between."""
    return bool(options.get("load_id")) and not (
        options.get("replace") or options.get("replace_loads")
    )
