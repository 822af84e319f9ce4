"""Streams blocks to Load or LoadPart."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from zipper_client.compatibility import find_new_field, make_old_server_error
from zipper_client.connection import Call, Connection
from zipper_client.errors import ZipperError
from zipper_client.inputs import BatchSource
from zipper_client.progress import show_progress
from zipper_client.request_queue import RequestQueue
from zipper_client.retry import RetryState
from zipper_client.row_encoder import RowEncoder
from zipper_client.v1 import block_pb2, load_pb2

# Lets the conversion of later blocks overlap with the server's work on earlier ones.
_MAX_QUEUED_BLOCKS = 8


@dataclass(frozen=True)
class MultipartLoad:
    """An open load whose parts may come from several processes. It can be pickled."""

    handle: str
    encoder: RowEncoder


@dataclass(frozen=True)
class Upload:
    """One stream: `first_request`, the blocks of `source`, and an end.

    An attempt is repeated only if `source` can be read from its first row again. After the end was
    sent, the upload must also be idempotent.
    """

    connection: Connection
    table: str
    first_request: load_pb2.LoadRequest | load_pb2.LoadPartRequest
    source: BatchSource
    encoder: RowEncoder
    is_idempotent: bool
    row_offset: int = 0

    def run(self) -> Any:
        """Returns the response. An exception from `source` cancels the call, and propagates."""
        options = self.connection.options
        retry = RetryState(options)
        while True:
            requests = RequestQueue(_MAX_QUEUED_BLOCKS)
            call = Call(
                self.connection, self.first_request, retry.get_remaining_seconds(), requests
            )
            try:
                with show_progress(
                    options.progress, self.table, self.source.total_rows
                ) as add_rows:
                    has_sent_end = self._send_requests(call, requests, add_rows)
                    try:
                        return call.get_response()
                    except ZipperError as error:
                        error.may_have_committed &= has_sent_end
                        delay = retry.get_delay(error, self.is_idempotent, self.source.can_read)
            finally:
                call.cancel()
                requests.abort()
            time.sleep(delay)

    def _send_requests(
        self, call: Call, requests: RequestQueue, add_rows: Callable[[int], object]
    ) -> bool:
        """Returns false if the call failed before the end was queued."""
        metadata = call.get_initial_metadata()
        if "zipper-accepted" not in metadata:
            return False
        request_type: Any = type(self.first_request)
        is_old_server = (
            request_type is load_pb2.LoadRequest and "zipper-extended-spec" not in metadata
        )

        def check_support(message: Message) -> None:
            if is_old_server and (field := find_new_field(message)):
                raise make_old_server_error(field)

        check_support(self.first_request)
        requests.heartbeat = request_type(block=block_pb2.RowBlock())
        row_count = 0
        for request in self.encoder.encode(self.source.read(), request_type, self.row_offset):
            check_support(request)
            if not requests.put(request):
                return False
            row_count += request.block.rows
            add_rows(request.block.rows)
        requests.heartbeat = None
        has_sent_end = requests.put(request_type(end=load_pb2.LoadEnd(rows=row_count)))
        requests.close()
        return has_sent_end
