"""Files far above the input limits are rejected in bounded memory, naming the limit."""

import gzip
import os
import subprocess

import pytest
from processes import run_command, run_zipperd

MEBIBYTE = 1 << 20
MAX_RSS_BYTES = 200 * MEBIBYTE


def make_compressed_file(prefix, filler, compress):
    """Returns bytes that decompress to `prefix` followed by 2 GiB of `filler`."""
    return compress(prefix) + compress(filler * (4 * MEBIBYTE // len(filler))) * 512


def compress_zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


# Case name: (prefix, filler, expected error text).
CASES = {
    "oversized row": (b"id,name\n1,", b"a", "16 MiB"),
    "unclosed quote": (b'id,name\n1,"', b"a,b\n", "16 MiB"),
    "too many fields": (b"id,name\n1", b",", "4096 fields"),
    "deeply nested JSON": (b'{"id":1,"name":', b"[", "deeper than 64"),
    "oversized JSON string": (b'[{"id":1,"name":"', b"a", "16 MiB"),
    "empty rows": (b"id,name\n1,a\n", b" " * 65535 + b"\n", "500 times"),
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    with run_zipperd(tmp_path_factory.mktemp("server")) as (address, _):
        run_command(
            "zipper", "create", "t", "--key", "id", "--columns", "id,name", "--server", address
        )
        # AddressSanitizer's quarantine would count freed memory in the RSS.
        yield os.environ | {"ZIPPER_SERVER": address, "ASAN_OPTIONS": "quarantine_size_mb=0"}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("command", "compress"),
    [("apply t --date 2021-01-01", gzip.compress), ("join t", compress_zstd)],
)
def test_rejection_stays_within_memory_limit(environment, tmp_path, name, command, compress):
    prefix, filler, expected_error = CASES[name]
    (tmp_path / "file").write_bytes(make_compressed_file(prefix, filler, compress))
    argv = ["zipper", *command.split(), tmp_path / "file"]
    with subprocess.Popen(argv, env=environment, stderr=subprocess.PIPE, text=True) as zipper:
        stderr = zipper.stderr.read()
        _, status, usage = os.wait4(zipper.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 2
    assert expected_error in stderr
    assert usage.ru_maxrss * 1024 < MAX_RSS_BYTES
