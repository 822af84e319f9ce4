"""Converts Spark's options, which are all strings, to the client's keyword arguments."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

from zipper_client.errors import BadRequestError
from zipper_client.options import Filter

# By option name. A parser raises ValueError or TypeError for invalid text.
type Parsers = Mapping[str, Callable[[str], object]]


def _parse_bool(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("expected true or false")
    return text.lower() == "true"


def _parse_time(text: str) -> str:
    if not text:
        raise ValueError("expected a time, not an empty string")
    return text


def _parse_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _make_json_object(members: list[tuple[str, object]]) -> dict[str, object]:
    if len(json_object := dict(members)) < len(members):
        raise ValueError("a JSON object has several members with one name")
    return json_object


def _parse_json[T](text: str, expected_type: type[T]) -> T:
    """Numbers stay text, so that they keep every digit."""
    value = json.loads(
        text,
        parse_int=str,
        parse_float=str,
        parse_constant=str,
        object_pairs_hook=_make_json_object,
    )
    if not isinstance(value, expected_type):
        raise ValueError(f"expected a JSON {'array' if expected_type is list else 'object'}")
    return value


def _parse_where(text: str) -> dict[str, object]:
    return {
        column: Filter(**condition) if isinstance(condition, dict) else condition
        for column, condition in _parse_json(text, dict).items()
    }


def _parse_decimal_type(text: str) -> pa.DataType:
    match text.lower().replace(" ", "").removesuffix(")").replace("(", ",").split(","):
        case ["string"]:
            return pa.string()
        case ["decimal", precision, scale]:
            return pa.decimal128(int(precision), int(scale))
    raise ValueError("expected string or decimal(P,S)")


def _assign_parser(parser: Callable[[str], object], names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), parser)


CONNECTION_PARSERS: Parsers = {
    **_assign_parser(str, "server tls_ca tls_cert tls_key token token_file"),
    **_assign_parser(float, "timeout retry_timeout"),
    "tls": _parse_bool,
}
OUTPUT_PARSERS: Parsers = {
    **_assign_parser(_parse_list, "columns previous"),
    "null_if_pruned": _parse_bool,
    "surrogate_key_column": str,
    "decimal_type": _parse_decimal_type,
}
SELECTION_PARSERS: Parsers = {
    **_assign_parser(lambda text: _parse_json(text, list), "key_prefix key_from key_to"),
    "where": _parse_where,
}
TIME_PARSERS: Parsers = {
    **_assign_parser(_parse_time, "as_of from_time to_time known_at"),
    **_assign_parser(int, "as_of_load as_of_commit"),
    "open_only": _parse_bool,
}
PARTITION_PARSERS: Parsers = {"partitions": int}
LOAD_PARSERS: Parsers = {
    **_assign_parser(
        str,
        "load_id comment ends time_column surrogate_key_column log_column snapshot_row_column "
        "delete_column created_column updated_column",
    ),
    **_assign_parser(
        _parse_bool,
        "snapshot patch correct replace dry_run allow_mass_delete allow_future allow_close "
        "file_order skip_nulls",
    ),
    **_assign_parser(_parse_list, "missing ignore order_columns delete_values"),
    "date": _parse_time,
    "replace_loads": lambda text: list(map(int, _parse_list(text))),
    "scope": lambda text: _parse_json(text, dict),
}


def parse_options(options: Mapping[str, str], parsers: Parsers) -> dict[str, Any]:
    """Returns the values of those `options` that `parsers` names."""
    values = {}
    for name in parsers.keys() & options.keys():
        try:
            values[name] = parsers[name](options[name])
        except (ValueError, TypeError) as error:
            raise BadRequestError(f"option `{name}`: {error}") from None
    return values


def check_option_names(options: Mapping[str, str], operation: str, *groups: Parsers) -> None:
    """Rejects an option that is in none of `groups`. A misspelled one would change the result."""
    known_names = {"table"}.union(CONNECTION_PARSERS, *groups)
    if unknown_names := options.keys() - known_names:
        raise BadRequestError(
            f"a {operation} has no option {min(unknown_names)!r}; its options are "
            + ", ".join(sorted(known_names))
        )
