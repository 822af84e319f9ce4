"""The results of calls, as immutable records.

A record has the fields of the API's message, which the proto files document. An enum is its
lower-case name, a time is a date or a datetime, and an unset time or message is None.
"""

import dataclasses
import datetime
import re
from dataclasses import dataclass
from typing import Any, Literal, Self, override

from google.protobuf.message import Message

from zipper_client.errors import BadRequestError
from zipper_client.values import parse_time

type Policy = Literal["tracked", "overwrite", "fixed"]
type Grain = Literal["day", "timestamp"]


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # string, int, decimal, double, bool, date, timestamp or json.
    policy: Policy = "tracked"
    dropped_from: int = 0
    precision: int = 0
    scale: int = 0


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    grain: Grain
    time_zone: str
    start_column: str
    end_column: str
    mass_delete_share: float

    @property
    def live_columns(self) -> list[Column]:
        return [column for column in self.columns if not column.dropped_from]

    @property
    def column_types(self) -> dict[str, str]:
        """The types of the live columns, by name."""
        return {column.name: column.type for column in self.live_columns}

    @property
    def time_type(self) -> str:
        """The column type of starts and ends."""
        return "date" if self.grain == "day" else "timestamp"

    def get_column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        names = ", ".join(column.name for column in self.live_columns)
        raise BadRequestError(f"there is no column {name!r}; the table has {names}")


@dataclass(frozen=True)
class Position:
    """A reader's position in a table. Its text form is that of `zipper export --since-commit`."""

    commit: int
    table_id: int = 0
    restore_id: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]{1,19})(?::([0-9a-f]{16}):([0-9a-f]{1,16}))?", text.strip())
        if not match:
            raise BadRequestError(f"{text!r} is not COMMIT or COMMIT:TABLE_ID:RESTORE_ID")
        return cls(int(match[1]), int(match[2] or "0", 16), int(match[3] or "0", 16))

    @override
    def __str__(self) -> str:
        ids = f":{self.table_id:016x}:{self.restore_id:x}" if self.table_id else ""
        return f"{self.commit}{ids}"


@dataclass(frozen=True)
class Checkpoint:
    source: str
    value: bytes
    load: int = 0


@dataclass(frozen=True)
class TableInfo:
    """Only `name` and `quarantine_error` are meaningful if the latter is not empty."""

    name: str
    schema: Schema
    commit: int
    loads: int
    undone_loads: int
    versions: int
    live_keys: int
    disk_bytes: int
    first_time: datetime.date | None
    last_time: datetime.date | None
    pruned_before: datetime.date | None
    month_ends_from: datetime.date | None
    archives: int
    created_at: datetime.datetime | None
    last_load_at: datetime.datetime | None
    checkpoints: tuple[Checkpoint, ...]
    quarantine_error: str
    table_id: int
    restore_id: int

    @property
    def position(self) -> Position:
        return Position(self.commit, self.table_id, self.restore_id)


@dataclass(frozen=True)
class PastCommit:
    commit: int
    schema_changed: bool


@dataclass(frozen=True, repr=False)
class Receipt:
    load: int
    rows: int
    inserted: int
    changed: int
    deleted: int
    unchanged: int
    withdrawn: int
    undone: tuple[int, ...]
    redone: tuple[int, ...]
    repeated: bool
    dry_run: bool
    copy_of: int
    dropped: int
    readded: int
    zero_length: int
    unknown_members: int
    gaps: int
    gap_example: str

    @override
    def __repr__(self) -> str:
        """Omits the fields that are zero, false or empty."""
        fields = (f"{name}={value!r}" for name, value in vars(self).items() if value)
        return f"Receipt({', '.join(fields)})"


@dataclass(frozen=True)
class Repair:
    undo: bool
    author: str
    at: datetime.datetime | None
    commit: int


@dataclass(frozen=True)
class LedgerEntry:
    receipt: Receipt
    snapshot: bool
    load_id: str
    scope: dict[str, str]
    date: datetime.date | None
    first_time: datetime.date | None
    last_time: datetime.date | None
    comment: str
    author: str
    committed_at: datetime.datetime | None
    repairs: tuple[Repair, ...]
    undone: bool
    scope_erased: bool
    commit: int
    patch: bool
    correction: bool


@dataclass(frozen=True)
class Erasure:
    kind: str
    keys: int
    author: str
    at: datetime.datetime | None
    after_load: int


@dataclass(frozen=True)
class CommitEvent:
    commit: int
    kind: str
    author: str
    at: datetime.datetime | None
    receipt: Receipt | None
    description: str


@dataclass(frozen=True)
class JobReport:
    kind: str
    name: str
    error: str
    lag: int | None
    at: datetime.datetime | None
    running: bool
    retired: bool
    last_success_at: datetime.datetime | None


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str


@dataclass(frozen=True)
class VerifyReport:
    keys: int
    versions: int
    fault_count: int
    faults: tuple[Fault, ...]


@dataclass(frozen=True)
class RetentionResult:
    keys: int
    versions: int
    statements: int
    clones: tuple[str, ...]


@dataclass(frozen=True)
class BackupFailure:
    table: str
    message: str


@dataclass(frozen=True)
class MissingTable:
    table: str
    backup: int


@dataclass(frozen=True)
class BackupResult:
    backup: int
    tables: int
    bytes: int
    kept: int
    failures: tuple[BackupFailure, ...]
    missing_tables: tuple[MissingTable, ...]


# The record types of nested messages, by message name.
_NESTED_TYPES: dict[str, type[Any]] = {"ColumnDef": Column} | {
    record_type.__name__: record_type
    for record_type in (Schema, Checkpoint, Receipt, Repair, Fault, BackupFailure, MissingTable)
}
_BUSINESS_TIME_FIELDS = {"date", "first_time", "last_time", "pruned_before", "month_ends_from"}


def convert_message[T](message: Message, record_type: type[T]) -> T:
    """Returns the record of `record_type` that has the field values of `message`."""
    fields = dataclasses.fields(record_type)  # type: ignore[arg-type]
    return record_type(**{field.name: _convert_field(message, field.name) for field in fields})


def _convert_field(message: Message, name: str) -> object:
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    if field.has_presence and not message.HasField(name):
        return None
    if field.enum_type:
        enum_value = field.enum_type.values_by_number.get(value)
        return enum_value.name.partition("_")[2].lower() if enum_value else str(value)
    if name in _BUSINESS_TIME_FIELDS:
        return parse_time(value) if value else None
    match field.message_type and field.message_type.name:
        case "Timestamp":
            return value.ToDatetime(datetime.UTC)
        case "NamedValue":
            return {item.column: item.value for item in value}
        case str(type_name) if field.is_repeated:
            return tuple(convert_message(item, _NESTED_TYPES[type_name]) for item in value)
        case str(type_name):
            return convert_message(value, _NESTED_TYPES[type_name])
    return tuple(value) if field.is_repeated else value
