"""Passes the requests of a client stream from the caller's thread to gRPC's."""

import queue
from collections.abc import Iterator

from google.protobuf.message import Message

from zipper_client.errors import TooLargeError

MAX_REQUEST_BYTES = 16 << 20
_HEARTBEAT_SECONDS = 1.0


def serialize_request(request: Message) -> bytes:
    data = request.SerializeToString()
    if len(data) > MAX_REQUEST_BYTES:
        raise TooLargeError(
            f"a request of {len(data)} bytes exceeds the limit of {MAX_REQUEST_BYTES}"
        )
    return data


class RequestQueue:
    """The caller's data is thus read in its own thread, where its exceptions and Ctrl-C belong.

    Attributes:
        heartbeat: If set, it is sent whenever the queue stays empty, so that a slow source does not
            exceed the server's idle timeout.
    """

    def __init__(self, max_size: int = 0) -> None:
        self.heartbeat: Message | None = None
        self._queue = queue.Queue[bytes](max_size)

    def put(self, request: Message) -> bool:
        """Waits while the queue is full. Returns false if the call has ended."""
        try:
            self._queue.put(serialize_request(request))
        except queue.ShutDown:
            return False
        return True

    def close(self) -> None:
        """Ends the stream after the queued requests."""
        self._queue.shutdown()

    def abort(self) -> None:
        self._queue.shutdown(immediate=True)

    def __iter__(self) -> Iterator[bytes]:
        while True:
            try:
                yield self._queue.get(timeout=_HEARTBEAT_SECONDS)
            except queue.Empty:
                if (heartbeat := self.heartbeat) is not None:
                    yield heartbeat.SerializeToString()
            except queue.ShutDown:
                return
