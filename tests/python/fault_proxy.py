"""A gRPC proxy in front of a real server, which records calls and injects faults."""

import contextlib
import dataclasses
import itertools
from concurrent.futures import ThreadPoolExecutor

import grpc


@dataclasses.dataclass
class Fault:
    """Fails one call: before it is forwarded, after `request_count` requests, or after the server
    has answered and `response_count` responses were relayed."""

    message: str = "connection reset"
    code: grpc.StatusCode = grpc.StatusCode.UNAVAILABLE
    request_count: int | None = None
    response_count: int | None = None


class Proxy(grpc.GenericRpcHandler):
    def __init__(self, channel):
        self.channel = channel
        self.address = ""
        self.calls = []  # The method and the metadata of each call.
        self.faults = {}  # By method, the faults of its next calls.
        self.hidden_metadata = set()
        self.rewriters = {}  # By method, a function of a serialized response.

    def count_calls(self, method):
        return [name for name, _ in self.calls].count(method)

    def service(self, details):
        def handle(requests, context):
            return self.relay(details.method, requests, context)

        return grpc.stream_stream_rpc_method_handler(handle)

    def relay(self, path, requests, context):
        method = path.rpartition("/")[2]
        metadata = [item for item in context.invocation_metadata() if item[0] != "user-agent"]
        self.calls.append((method, dict(metadata)))
        fault = self.faults[method].pop(0) if self.faults.get(method) else None
        if fault and fault.request_count is None and fault.response_count is None:
            context.abort(fault.code, fault.message)
        requests = itertools.islice(requests, fault and fault.request_count)
        call = self.channel.stream_stream(path)(requests, metadata=metadata)
        context.add_callback(call.cancel)
        context.send_initial_metadata(
            [item for item in call.initial_metadata() if item[0] not in self.hidden_metadata]
        )
        with contextlib.suppress(grpc.RpcError):
            for index, response in enumerate(call):
                if fault and index == fault.response_count:
                    break
                yield self.rewriters.get(method, bytes)(response)
        if fault:
            context.abort(fault.code, fault.message)
        context.set_trailing_metadata(call.trailing_metadata())
        context.set_code(call.code())
        context.set_details(call.details())


@contextlib.contextmanager
def run_proxy(server_address):
    with grpc.insecure_channel(server_address, [("grpc.enable_http_proxy", 0)]) as channel:
        proxy = Proxy(channel)
        server = grpc.server(ThreadPoolExecutor(8), [proxy])
        proxy.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        try:
            yield proxy
        finally:
            server.stop(0).wait()
