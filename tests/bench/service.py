"""Zipper's side of the benchmark: a temporary server, and the command line."""

import contextlib
import ctypes
import json
import os
import re
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from data import TableShape
from measure import RunResult, run_timed

DEFAULT_MEMORY_BYTES = 1 << 30
MIN_MEMORY_BYTES = 64 << 20
PENDING_RECORDS_GAUGE = "zipper_table_pending_page_records"
CPU_SAMPLE_SECONDS = 0.05
# The server is busy during a sample in which it uses more than this fraction of a core.
BUSY_CPU_FRACTION = 0.05
# Exceeds the one idle second after which the server starts a compaction.
MIN_IDLE_SECONDS = 1.6
REST_TIMEOUT_SECONDS = 1800


def get_cpu_clock_id(pid: int) -> int:
    """Returns the clock that counts the CPU time of all threads of `pid`, in nanoseconds."""
    clock_id = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock_id)):
        raise OSError(error, os.strerror(error))
    return clock_id.value


def copy_data_directory(source: Path, destination: Path) -> None:
    """Copies the data of a server at rest. SST files are immutable, so it links them."""

    def copy_file(source_file: str, destination_file: str) -> None:
        (os.link if source_file.endswith(".sst") else shutil.copy)(source_file, destination_file)

    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination, copy_function=copy_file)


class ZipperService:
    def __init__(self, address: str, metrics_address: str, pid: int, data_directory: Path) -> None:
        self.address, self.metrics_address = address, metrics_address
        self.pid, self.data_directory = pid, data_directory
        self.cpu_clock_id = get_cpu_clock_id(pid)
        self.cli_peak_bytes = 0

    def run(self, *arguments: object, output_path: Path | None = None) -> RunResult:
        run = run_timed("zipper", *arguments, "--server", self.address, output_path=output_path)
        self.cli_peak_bytes = max(self.cli_peak_bytes, run.peak_bytes)
        return run

    def create(self, table: str, shape: TableShape) -> None:
        key, columns = ",".join(shape.key_names), ",".join(shape.key | shape.value_columns)
        self.run("create", table, "--key", key, "--columns", columns, "--grain", shape.grain)

    def apply(self, table: str, file: Path, date: str, *flags: str) -> RunResult:
        return self.run("apply", table, file, "--date", date, "--output", "json", *flags)

    def drop(self, table: str) -> None:
        self.run("drop", table, "--yes")

    def run_call_bench(
        self, table: str, kind: str, key_count: int, day_count: int, seconds: float
    ) -> dict[str, float]:
        run = run_timed("call_bench", self.address, table, kind, key_count, day_count, seconds)
        return dict(json.loads(run.output))

    def get_disk_bytes(self, table: str) -> int:
        paths = (self.data_directory / "tables" / table).rglob("*")
        return sum(path.stat().st_size for path in paths if path.is_file())

    def get_peak_memory_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    def get_cpu_seconds(self) -> float:
        return time.clock_gettime(self.cpu_clock_id)

    def count_pending_page_records(self) -> int:
        """Returns the number of overlay records that page compaction is due to merge."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics_address}/metrics", timeout=60) as response:
            metrics = response.read().decode()
        values = re.findall(rf"^{PENDING_RECORDS_GAUGE}\{{.*\}} (\S+)", metrics, re.MULTILINE)
        return int(sum(map(float, values)))

    def wait_until_at_rest(self) -> float:
        """Waits until the server uses no CPU and has no pending page compaction.

        Returns the wall time for which the server was busy. That excludes the delays before
        background work starts, in which the machine is free.
        """
        deadline = time.monotonic() + REST_TIMEOUT_SECONDS
        busy_seconds = 0.0
        while time.monotonic() < deadline:
            busy_seconds += self.wait_until_cpu_idle(deadline)
            if not self.count_pending_page_records():
                return busy_seconds
        raise SystemExit(f"{PENDING_RECORDS_GAUGE} is above 0 after {REST_TIMEOUT_SECONDS} s")

    def wait_until_cpu_idle(self, deadline: float) -> float:
        """Waits for MIN_IDLE_SECONDS without CPU use, and returns the busy wall time."""
        busy_seconds = idle_seconds = 0.0
        while idle_seconds < MIN_IDLE_SECONDS:
            start, start_cpu_seconds = time.monotonic(), self.get_cpu_seconds()
            if start > deadline:
                raise SystemExit(f"zipperd still uses CPU after {REST_TIMEOUT_SECONDS} s")
            time.sleep(CPU_SAMPLE_SECONDS)
            seconds = time.monotonic() - start
            if self.get_cpu_seconds() - start_cpu_seconds > BUSY_CPU_FRACTION * CPU_SAMPLE_SECONDS:
                busy_seconds, idle_seconds = busy_seconds + seconds, 0.0
            else:
                idle_seconds += seconds
        return busy_seconds


@contextlib.contextmanager
def serve_zipper(
    work_directory: Path, initial_data: Path | None = None, memory_bytes: int | None = None
) -> Iterator[ZipperService]:
    """Runs a server on a copy of `initial_data`, or on no data. Other settings are the defaults."""
    directory = work_directory / "zipper"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    if initial_data:
        copy_data_directory(initial_data, directory / "data")
    address_file, log_file = directory / "addresses", directory / "log"
    command = ["zipperd", "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
    command += ["--address-file", str(address_file)]
    command += ["--memory", str(memory_bytes)] if memory_bytes else []
    for name in ("data", "backup", "archive"):
        command += [f"--{name}-dir", str(directory / name)]
    with log_file.open("w") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            while not address_file.exists() or address_file.read_text().count("\n") < 2:
                if server.poll() is not None:
                    raise SystemExit(f"zipperd did not start:\n{log_file.read_text()}")
                time.sleep(0.02)
            address, metrics_address = address_file.read_text().split()
            yield ZipperService(address, metrics_address, server.pid, directory / "data")
        finally:
            server.terminate()
    shutil.rmtree(directory)
