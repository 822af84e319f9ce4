"""The exceptions: one class for each reason, such as BadRowError for BAD_ROW."""

import re
from collections.abc import Mapping
from typing import override


class ZipperError(Exception):
    """The base class of all errors from the server, the connection or a conversion.

    Attributes:
        reason: The stable name of the cause, such as "BAD_ROW". Empty if there is none.
        details: The machine-readable details, such as {"field": "allow_mass_delete"}.
        may_have_committed: The call was a write whose outcome is unknown.
    """

    reason: str = ""

    def __init__(self, message: str, details: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.details = dict(details or {})
        self.may_have_committed = False

    @override
    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.reason = "_".join(re.findall("[A-Z][a-z]*", cls.__name__)[:-1]).upper()

    @override
    def __str__(self) -> str:
        suffix = "; the write may have been committed" if self.may_have_committed else ""
        return super().__str__() + suffix


def make_error(reason: str, message: str, details: Mapping[str, str] | None = None) -> ZipperError:
    """Returns the error of the class for `reason`. An unknown reason has the base class."""
    classes = (cls for cls in ZipperError.__subclasses__() if cls.reason == reason)
    error = next(classes, ZipperError)(message, details)
    error.reason = reason
    return error


class BadRequestError(ZipperError):
    """A malformed request, key or time."""


class BadSchemaError(ZipperError):
    """An invalid schema or alteration."""


class BadRowError(ZipperError):
    """A value is invalid for its column, or would lose precision."""


class ColumnMismatchError(ZipperError):
    """A column is missing or unknown."""


class ConflictingRowsError(ZipperError):
    """Different rows have the same key and time, and no rank orders them."""


class FutureTimeError(ZipperError):
    """A time is more than two days in the future, without `allow_future`."""


class RowCountMismatchError(ZipperError):
    """The server received another number of rows than was sent."""


class TooLargeError(ZipperError):
    """A size limit is exceeded."""


class UnknownTableError(ZipperError):
    """The table does not exist."""


class UnknownLoadError(ZipperError):
    """The load does not exist."""


class UnknownCommitError(ZipperError):
    """A system time names no commit, or one that cannot be reconstructed."""


class TableExistsError(ZipperError):
    """A table already has that name."""


class LoadIdReusedError(ZipperError):
    """The load id was already used with different rows."""


class LoadUndoneError(ZipperError):
    """The same load id and rows were loaded and then undone."""


class FixedColumnChangedError(ZipperError):
    """A key's rows would differ in a fixed column."""


class MassDeleteError(ZipperError):
    """A snapshot would close too many keys, without `allow_mass_delete`."""


class UnterminatedInputError(ZipperError):
    """A snapshot whose input may be truncated would close 10 or more keys."""


class AmbiguousReplaceError(ZipperError):
    """Several loads match the replacement."""


class PrunedError(ZipperError):
    """That part of history has been pruned."""


class ClosesKeyError(ZipperError):
    """A closed range would delete its key, without `correct` or `allow_close`."""


class NotConvertibleError(ZipperError):
    """A value does not convert to a column's new type without loss."""


class ResyncRequiredError(ZipperError):
    """A copy at that position cannot be updated key by key, and must be replaced."""


class NotConfiguredError(ZipperError):
    """The server has no backup or archive directory."""


class NewerFormatError(ZipperError):
    """The files were written by a newer Zipper."""


class ConcurrentChangeError(ZipperError):
    """The schema, the name or the checkpoint changed during the call."""


class BusyError(ZipperError):
    """The server has too many concurrent calls."""


class NoSpaceError(ZipperError):
    """The disk or the staging space is full."""


class UnavailableError(ZipperError):
    """The server is unreachable, starting, stopping or lagging."""


class NotOwnerError(ZipperError):
    """The table is being transferred to another node."""


class StorageFailureError(ZipperError):
    """A disk read or write failed."""


class DamagedError(ZipperError):
    """Stored data fails its checksum, or the table is quarantined."""


class UnauthenticatedError(ZipperError):
    """The token is missing or unknown."""


class ForbiddenError(ZipperError):
    """The token's role or tables do not permit the call."""


class IdleError(ZipperError):
    """The server timed out waiting for the client."""


class CancelledError(ZipperError):
    """The call was cancelled."""


class InternalError(ZipperError):
    """A bug in the server."""


class DeadlineExceededError(ZipperError):
    """The call did not finish within the client's `timeout`. Not a reason of the server."""


class UnsupportedError(ZipperError):
    """The server is too old for the request. Not a reason of the server."""
