"""Follows a table's commits."""

from typing import Self

from zipper_client.connection import Call, Connection, ResponseStream
from zipper_client.errors import BusyError, CancelledError, IdleError, UnavailableError
from zipper_client.results import CommitEvent, Position, convert_message
from zipper_client.v1 import commit_pb2


def make_position_message(position: Position | str | int) -> commit_pb2.TablePosition:
    if not isinstance(position, Position):
        position = Position.parse(str(position))
    return commit_pb2.TablePosition(**vars(position))


class Watch:
    """An endless iterator of commits, which reconnects without missing or repeating one.

    `close`, which another thread may call, ends the iteration.

    Attributes:
        position: The position after the last event, from which another watch can resume.
    """

    position: Position
    _call: Call

    def __init__(
        self,
        connection: Connection,
        table: str,
        since: Position | str | int | None,
        reconnect_timeout: float,
    ) -> None:
        self._table = table
        self._is_closed = False
        self._connection = connection.replace_options(timeout=None)
        self._stream = self._open_stream(since)
        self._connection = connection.replace_options(timeout=None, retry_timeout=reconnect_timeout)

    def close(self) -> None:
        self._is_closed = True
        self._call.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> CommitEvent:
        while not self._is_closed:
            try:
                response = next(self._stream, None)
            except UnavailableError, IdleError, BusyError, CancelledError:
                response = None
            if response is not None:
                self.position = convert_message(response.position, Position)
                return convert_message(response.event, CommitEvent)
            try:
                self._stream = self._open_stream(self.position)
            except CancelledError:
                if not self._is_closed:
                    raise
        raise StopIteration

    def _open_stream(self, since: Position | str | int | None) -> ResponseStream:
        position = None if since is None else make_position_message(since)
        request = commit_pb2.WatchRequest(table=self._table, since=position)

        def run_attempt(timeout: float | None) -> ResponseStream:
            self._call = Call(self._connection, request, timeout)
            if self._is_closed:  # `close` may have cancelled only the previous call.
                self._call.cancel()
                raise CancelledError("the watch is closed")
            return ResponseStream(self._call)

        stream = self._connection.retry(run_attempt)
        self.position = convert_message(next(stream).position, Position)
        return stream
