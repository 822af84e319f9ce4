"""Finds the request fields that a server of release 0.1.0 would silently ignore."""

from typing import Any

from google.protobuf.message import Message

from zipper_client.errors import UnsupportedError

_LOAD_FIELDS = {"order_columns", "ends", "patch", "correct"}
# By message name. `system_time` and `null_if_pruned` are new in every message that has them.
_NEW_FIELDS = {
    "ColumnDef": {"precision"},
    "AlterTableRequest": {"types", "policies", "defaults", "dry_run"},
    "EraseRequest": {"permanent", "keys", "dry_run"},
    "ApplyDeltaRequest": _LOAD_FIELDS | {"log_column", "snapshot_row_column"},
    "LoadSpec": _LOAD_FIELDS | {"file_order"},
    "RowBlock": {"updated", "time_nanos", "logs", "unsent"},
    "ListLoadsRequest": {"first_load"},
    "ScanRequest": {"position"},
    "Selection": {"filters"},
    "CountRequest": {"month_ends"},
    "ChangesRequest": {"restamp_only"},
}
_PARENT_FIELDS = {"schema", "columns", "add", "spec", "block", "selection", "projection"}


def find_new_field(message: Message) -> str | None:
    """Returns the name of a field that is set in `message` and that release 0.1.0 lacks."""
    new_fields = {"system_time", "null_if_pruned", *_NEW_FIELDS.get(message.DESCRIPTOR.name, ())}
    for field, value in message.ListFields():
        if field.name in new_fields:
            return field.name
        if field.message_type and field.name in _PARENT_FIELDS:
            for child in value if field.is_repeated else [value]:
                if name := find_new_field(child):
                    return name
    return None


def make_old_server_error(feature: str) -> UnsupportedError:
    return UnsupportedError(f"the server is too old to support `{feature}`; upgrade zipperd")


def check_filter_support(request: Any, response: Any) -> None:
    """During a rolling upgrade, a read may reach an older node than the one that was probed."""
    if not getattr(response, "supports_filters", True) and (field := find_new_field(request)):
        raise make_old_server_error(field)
