"""The settings of a connection, and the gRPC channel that they describe."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
lazy import ssl

import grpc

from zipper_client.errors import BadRequestError

type FilePath = str | os.PathLike[str]

# The same as in proto/channel.cc. The flow-control window (lookahead) is the bounded queue between
# the server and the conversion of its responses.
_CHANNEL_ARGUMENTS = {
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_retries": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.min_reconnect_backoff_ms": 10_000,
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 30_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 4 << 20,
    "grpc.http2.max_frame_size": 2 << 20,
}


@dataclass(frozen=True)
class ConnectionOptions:
    """The arguments of `connect`, after the environment's defaults are applied."""

    server: str
    tls: bool
    tls_ca: FilePath | None
    tls_cert: FilePath | None
    tls_key: FilePath | None
    token: str = field(repr=False)
    timeout: float | None
    retry_timeout: float
    progress: bool

    def __post_init__(self) -> None:
        # The text is not quoted, because a URL may contain a password.
        if not self.server or re.match("https?://", self.server):
            raise BadRequestError("`server` must be HOST:PORT, not a URL or an empty string")
        if not re.fullmatch("[!-~]*", self.token):
            raise BadRequestError("a token must be printable ASCII without spaces")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise BadRequestError("`tls_cert` and `tls_key` must be given together")
        if self.token and not self.uses_tls and not is_loopback(self.server):
            raise BadRequestError(
                f"the token would be sent to {self.server} in plaintext; set `tls` or `tls_ca`"
            )
        if self.timeout is not None and not self.timeout > 0:
            raise BadRequestError(f"`timeout` must be greater than 0, not {self.timeout}")

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.tls_ca or self.tls_cert)

    def open_channel(self) -> grpc.Channel:
        arguments = list(_CHANNEL_ARGUMENTS.items())
        if is_loopback(self.server):
            arguments.append(("grpc.enable_http_proxy", 0))
        if not self.uses_tls:
            return grpc.insecure_channel(self.server, arguments)
        # Without `tls_ca`, gRPC would trust its own bundle of roots, not the system's.
        roots = self.tls_ca or _find_system_roots()
        credentials = grpc.ssl_channel_credentials(
            *(_read_pem(path) if path else None for path in (roots, self.tls_key, self.tls_cert))
        )
        return grpc.secure_channel(self.server, credentials, arguments)


def is_loopback(address: str) -> bool:
    host = re.sub(r":\d*$", "", address).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or address.startswith("unix:")


def resolve_token(token: str | None, token_file: FilePath | None) -> str:
    """Returns the first that is set of the arguments, ZIPPER_TOKEN_FILE and ZIPPER_TOKEN."""
    if token is not None:
        return token.strip()
    path = token_file or os.environ.get("ZIPPER_TOKEN_FILE")
    if not path:
        return os.environ.get("ZIPPER_TOKEN", "").strip()
    if first_line := _read_file(path).partition(b"\n")[0].strip():
        return first_line.decode(errors="replace")
    raise BadRequestError(f"there is no token on the first line of {path}")


def get_tls_variable() -> bool:
    value = os.environ.get("ZIPPER_TLS", "").lower()
    if value in ("true", "yes", "on", "1"):
        return True
    if value in ("false", "no", "off", "0", ""):
        return False
    raise BadRequestError(f"ZIPPER_TLS must be true or false, not {value!r}")


def _find_system_roots() -> str | None:
    return (
        os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH") or ssl.get_default_verify_paths().cafile
    )


def _read_file(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise BadRequestError(f"cannot read {path}: {error.strerror}") from None


def _read_pem(path: FilePath) -> bytes:
    if b"-----BEGIN" not in (pem := _read_file(path)):
        raise BadRequestError(f"{path} is not a PEM file")
    return pem
