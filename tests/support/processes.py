"""Starts and stops child processes for the Python tests."""

import contextlib
import os
import signal
import socket
import subprocess
import time

TIMEOUT_SECONDS = 120


def find_free_port():
    """Returns a loopback port that is currently free. It is not reserved."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        return bound_socket.getsockname()[1]


def run_command(*command, **options):
    """Returns the standard output of `command`, which must exit with code 0."""
    argv = [str(argument) for argument in command]
    result = subprocess.run(argv, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{' '.join(argv)}\n{result.stdout}{result.stderr}"
    return result.stdout


def try_command(*command, **options):
    """Returns whether `command` exits with code 0."""
    return subprocess.run(command, capture_output=True, **options).returncode == 0


def wait_until(condition, process=None, timeout_seconds=TIMEOUT_SECONDS):
    """Polls until `condition` is true. Fails on a timeout, or if `process` exits first."""
    deadline, delay_seconds = time.monotonic() + timeout_seconds, 0.01
    while not condition():
        assert process is None or process.poll() is None, (
            f"{process.args} exited with code {process.returncode}"
        )
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(delay_seconds := min(2 * delay_seconds, 0.2))


@contextlib.contextmanager
def run_in_background(*command, **options):
    """Runs `command` for the duration of a `with` block, then kills its process group."""
    argv = [str(argument) for argument in command]
    process = subprocess.Popen(argv, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(30)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def run_zipperd(directory, program="zipperd"):
    """Runs a new server under `directory`, and yields its API and metrics addresses."""
    api_address, metrics_address = (f"127.0.0.1:{find_free_port()}" for _ in range(2))
    arguments = ["--listen", api_address, "--metrics-listen", metrics_address]
    for name in ("data", "backup", "archive"):
        (directory / name).mkdir()
        arguments += [f"--{name}-dir", directory / name]
    with run_in_background(program, *arguments) as server:
        wait_until(lambda: try_command("zipper", "tables", "--server", api_address), server)
        yield api_address, metrics_address
