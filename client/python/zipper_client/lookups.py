"""Builds the requests of GetAsOf and History, and converts their JSON rows to Python values."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf import struct_pb2

from zipper_client.layouts import get_projected_columns
from zipper_client.options import LookupOptions, check_options, make_system_time
from zipper_client.results import Column, Schema, convert_message
from zipper_client.v1 import block_pb2, read_pb2
from zipper_client.values import (
    Key,
    Time,
    decode_json_value,
    encode_json_value,
    format_time,
    list_key_values,
    list_names,
    parse_time,
)

_HISTORY_PAGE_SIZE = 10_000


@dataclass(frozen=True)
class Version:
    """`end` is inclusive at day grain, otherwise exclusive. An open end is 9999-12-31."""

    row: dict[str, Any]
    start: datetime.date
    end: datetime.date
    surrogate_key: int


@dataclass(frozen=True)
class Lookup:
    """A version, or else the reason for a miss, such as "DELETED". It is false for a miss."""

    row: dict[str, Any] | None = None
    start: datetime.date | None = None
    end: datetime.date | None = None
    surrogate_key: int = 0
    miss: str | None = None

    def __bool__(self) -> bool:
        return self.miss is None


def make_lookup_fields(table: str, key: Key, options: LookupOptions) -> dict[str, Any]:
    """Returns the fields that GetAsOfRequest and HistoryRequest have in common."""
    check_options(options, LookupOptions)
    return {
        "table": table,
        "key": struct_pb2.ListValue(values=map(encode_json_value, list_key_values(key))),
        "columns": list_names(options.get("columns")),
        "previous": list_names(options.get("previous")),
        "null_if_pruned": options.get("null_if_pruned"),
        "system_time": make_system_time(options),
        "describe_columns": True,
    }


def make_as_of_request(
    table: str, key: Key, as_of: Time | None, extend_first: bool, options: LookupOptions
) -> read_pb2.GetAsOfRequest:
    fields = make_lookup_fields(table, key, options)
    return read_pb2.GetAsOfRequest(as_of=format_time(as_of), extend_first=extend_first, **fields)


def make_history_request(
    table: str, key: Key, from_time: Time | None, to_time: Time | None, options: LookupOptions
) -> read_pb2.HistoryRequest:
    return read_pb2.HistoryRequest(
        from_time=format_time(from_time),
        to_time=format_time(to_time),
        page_size=_HISTORY_PAGE_SIZE,
        **make_lookup_fields(table, key, options),
    )


def needs_schema(response: read_pb2.GetAsOfResponse | read_pb2.HistoryResponse) -> bool:
    """Whether `response` has rows without their types, because the server is of release 0.1.0."""
    return not response.columns and bool(_get_versions(response))


def decode_versions(request: Any, response: Any, schema: Schema | None) -> list[Version]:
    """`schema` is set if `needs_schema`."""
    if schema is None:
        columns = [convert_message(column, Column) for column in response.columns]
    else:
        names = request.columns or [column.name for column in schema.live_columns]
        columns = get_projected_columns(schema, names, request.previous)
    return [
        Version(
            {c.name: decode_json_value(version.row.fields[c.name], c.type) for c in columns},
            parse_time(version.start),
            parse_time(version.end),
            version.surrogate_key,
        )
        for version in _get_versions(response)
    ]


def decode_lookup(request: Any, response: Any, schema: Schema | None) -> Lookup:
    if versions := decode_versions(request, response, schema):
        return Lookup(**vars(versions[0]))
    return Lookup(miss=block_pb2.Miss.Name(response.miss))


def _get_versions(response: Any) -> Sequence[read_pb2.Version]:
    if isinstance(response, read_pb2.HistoryResponse):
        return response.versions
    return [response.version] if response.HasField("version") else []
