"""Makes the RPCs, with their metadata, deadlines, retries and errors.

Each RPC has its own request type, so a request identifies its method.
"""

import contextlib
import copy
import dataclasses
import itertools
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, Self
lazy import asyncio

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from zipper_client import errors
from zipper_client.commit_tokens import CommitTokens
from zipper_client.compatibility import find_new_field, make_old_server_error
from zipper_client.connection_options import ConnectionOptions
from zipper_client.request_queue import MAX_REQUEST_BYTES, RequestQueue, serialize_request
from zipper_client.results import convert_message
from zipper_client.retry import RetryState
from zipper_client.v1 import job_pb2, service_pb2

METHODS_BY_REQUEST = {
    method.input_type.name: method
    for method in service_pb2.DESCRIPTOR.services_by_name["ZipperService"].methods
}
# The methods that change no table, and are therefore safe to repeat.
_READ_METHOD = re.compile(
    "List.*|Scan.*|DescribeTable|GetAsOf|History|BatchAsOf|BySurrogateKey|Count|Changes|Watch"
    "|SplitKeys|Verify|Compact|ReportJob"
)
# The writes that commit nothing.
_STAGING_METHODS = {"BeginMultipartLoad", "LoadPart", "AbortMultipartLoad"}
_UNKNOWN_OUTCOME_CODES = {"UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "INTERNAL", "UNKNOWN"}
_COMMIT_KEY = "zipper-commit"
_DETAIL_KEY_PREFIX = "zipper-detail-"


class Call:
    """One attempt of an RPC. Destroying it cancels the RPC."""

    def __init__(
        self,
        connection: Connection,
        request: Message,
        timeout: float | None,
        requests: RequestQueue | None = None,
    ) -> None:
        """Starts the RPC. A client stream sends `request`, and then what is put in `requests`."""
        if connection.process_id != os.getpid():
            # The call would hang if another call was running at the time of the fork.
            raise errors.BadRequestError("the client is from before a fork; call `connect` again")
        self._connection = connection
        self._method = method = METHODS_BY_REQUEST[request.DESCRIPTOR.name]
        self._is_read = bool(_READ_METHOD.fullmatch(method.name))
        is_dry_run = getattr(getattr(request, "spec", request), "dry_run", False)
        self._can_commit = not (self._is_read or is_dry_run or method.name in _STAGING_METHODS)
        kinds = (
            "stream" if x else "unary" for x in (method.client_streaming, method.server_streaming)
        )
        make_stub = getattr(connection.channel, "_".join(kinds))
        metadata = []
        if token := connection.options.token:
            metadata.append(("authorization", f"Bearer {token}"))
        if self._is_read or method.name == "Backup":
            tokens = connection.commit_tokens.get_tokens(getattr(request, "table", ""))
            metadata += [(_COMMIT_KEY, token) for token in tokens]
        data = serialize_request(request)
        argument = data if requests is None else itertools.chain([data], requests)
        try:
            stub = make_stub(
                f"/zipper.v1.ZipperService/{method.name}",
                response_deserializer=GetMessageClass(method.output_type).FromString,
            )
            start = stub if method.server_streaming else stub.future
            self._rpc = start(argument, timeout=timeout, metadata=metadata)
        except ValueError as error:
            if "closed" not in str(error):
                raise
            raise errors.CancelledError("the client is closed") from None
        if requests is not None and not self._rpc.add_callback(requests.abort):
            requests.abort()

    def cancel(self) -> None:
        self._rpc.cancel()

    def get_initial_metadata(self) -> dict[str, str]:
        return dict(self._rpc.initial_metadata() or ())

    def get_response(self) -> Any:
        """Waits for the response of an RPC that has only one."""
        with self._finish():
            return self._rpc.result()

    async def get_response_async(self) -> Any:
        loop, is_done = asyncio.get_running_loop(), asyncio.Event()

        def notify_loop() -> None:
            with contextlib.suppress(RuntimeError):  # The loop was closed after a cancellation.
                loop.call_soon_threadsafe(is_done.set)

        with self._finish():
            if self._rpc.add_callback(notify_loop):
                await is_done.wait()
            return self._rpc.result()

    def read_responses(self) -> Iterator[Any]:
        with self._finish():
            yield from self._rpc

    @contextlib.contextmanager
    def _finish(self) -> Iterator[None]:
        """Ends the RPC when the body does, and raises gRPC's errors as ZipperError."""
        try:
            yield
        except grpc.RpcError, grpc.FutureCancelledError:
            self._record_commit_tokens()
            raise self._make_error() from None
        finally:
            self.cancel()
        self._record_commit_tokens()

    def _record_commit_tokens(self) -> None:
        for key, value in self._rpc.trailing_metadata() or ():
            if key == _COMMIT_KEY:
                # A read returns a token only if the requested commit no longer exists.
                self._connection.commit_tokens.record_token(value, allow_older=self._is_read)

    def _make_error(self) -> errors.ZipperError:
        code, text = self._rpc.code().name, self._rpc.details() or ""
        server = self._connection.options.server
        # A call that the server cancels has no trailers, so the reason is parsed from the message.
        if match := re.fullmatch(r"\[([A-Z_]+)\] (.*)", text, re.DOTALL):
            details = {
                key.removeprefix(_DETAIL_KEY_PREFIX): value
                for key, value in self._rpc.trailing_metadata() or ()
                if key.startswith(_DETAIL_KEY_PREFIX)
            }
            error = errors.make_error(match[1], match[2], details)
        elif code == "UNAVAILABLE" and re.search("failed to connect|resol(ving|ution)", text):
            return errors.UnavailableError(
                f"cannot reach a Zipper server at {server}; check that zipperd runs there, and "
                f"that both sides agree on TLS ({text})"
            )
        elif code == "UNIMPLEMENTED":
            error = make_old_server_error(self._method.name)
        elif code == "DEADLINE_EXCEEDED":
            error = errors.DeadlineExceededError(f"{server} did not finish before the timeout")
        else:
            error = errors.make_error(code, f"the call to {server} failed: {text}")
        error.may_have_committed = self._can_commit and code in _UNKNOWN_OUTCOME_CODES
        return error


class ResponseStream:
    """The responses of a call whose first response has arrived, or which ended without one."""

    def __init__(self, call: Call) -> None:
        self.cancel = call.cancel
        responses = call.read_responses()
        self._responses = itertools.chain(list(itertools.islice(responses, 1)), responses)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._responses)


class Connection:
    """A channel to one server address. Thread-safe."""

    def __init__(self, options: ConnectionOptions) -> None:
        # Freeing one large block raises glibc's mmap and trim thresholds (see mallopt(3)). It would
        # otherwise unmap each message's buffers, and page faults would take a quarter of a scan.
        bytes(MAX_REQUEST_BYTES)
        self.options = options
        self.process_id = os.getpid()
        self.channel = options.open_channel()
        self.commit_tokens = CommitTokens()
        self._is_server_current = False

    def replace_options(self, **changes: Any) -> Self:
        """Returns a connection with other timeouts, on the same channel and commit tokens."""
        connection = copy.copy(self)
        connection.options = dataclasses.replace(self.options, **changes)
        return connection

    def call(self, request: Message, is_idempotent: bool = False) -> Any:
        """Returns the response of a unary RPC.

        A write whose outcome is unknown is retried only if `is_idempotent`.
        """
        self._check_support(request)
        return self.retry(
            lambda timeout: Call(self, request, timeout).get_response(), is_idempotent
        )

    async def call_async(self, request: Any) -> Any:
        if not self._is_server_current and find_new_field(request):
            await asyncio.to_thread(self._check_support, request)
        retry = RetryState(self.options)
        while True:
            try:
                return await Call(self, request, retry.get_remaining_seconds()).get_response_async()
            except errors.ZipperError as error:
                await asyncio.sleep(retry.get_delay(error))

    def read_pages(self, request: Any) -> Iterator[Any]:
        while True:
            yield (response := self.call(request))
            request.page_token = response.next_page_token
            if not request.page_token:
                return

    def list_items[T](self, request: Message, field: str, record_type: type[T]) -> list[T]:
        """Returns the items in `field` of all pages."""
        pages = self.read_pages(request)
        return [
            convert_message(item, record_type) for page in pages for item in getattr(page, field)
        ]

    def open_stream(
        self, request: Message, make_requests: Callable[[], RequestQueue] | None = None
    ) -> ResponseStream:
        """Starts a streamed read, which is retried until its first response.

        For a bidirectional stream, `make_requests` returns each attempt's further requests.
        """
        self._check_support(request)
        return self.retry(
            lambda timeout: ResponseStream(
                Call(self, request, timeout, make_requests() if make_requests else None)
            )
        )

    def retry[T](self, run_attempt: Callable[[float | None], T], is_idempotent: bool = False) -> T:
        """Calls `run_attempt` with the remaining timeout until it succeeds or retries end."""
        retry = RetryState(self.options)
        while True:
            try:
                return run_attempt(retry.get_remaining_seconds())
            except errors.ZipperError as error:
                time.sleep(retry.get_delay(error, is_idempotent))

    def _check_support(self, request: Any) -> None:
        """Raises UnsupportedError if the server would ignore a field of `request`."""
        # Release 0.1.0 ignores no field of a request without a `table`.
        if self._is_server_current or not hasattr(request, "table"):
            return
        if not (field := find_new_field(request)):
            return
        try:
            # Release 0.1.0 lacks this method, which succeeds even if the table does not exist.
            self.call(job_pb2.ListJobsRequest(table=request.table))
        except errors.UnsupportedError:
            raise make_old_server_error(field) from None
        self._is_server_current = True
