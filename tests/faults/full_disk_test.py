"""Tests zipperd on a small tmpfs that fills up. Requires its own mount namespace."""

import contextlib
import errno
import os
import subprocess

import pytest
from processes import find_free_port, run_command, run_in_background, try_command, wait_until


def make_csv(day):
    return "id,value\n" + "".join(f"{key},{day}-{key * 7919:x}\n" for key in range(3000))


def fill_disk(path):
    with path.open("wb", buffering=0) as file, pytest.raises(OSError) as raised:
        while True:
            file.write(bytes(4096))
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.parametrize("flags", [[], ["--max-batch", "1"]], ids=["batched", "ingested"])
def test_full_disk_rejects_loads_serves_reads_and_recovers(tmp_path, flags):
    run_command("mount", "-t", "tmpfs", "-o", "size=8m", "small", tmp_path)
    address = f"127.0.0.1:{find_free_port()}"
    env = os.environ | {"ZIPPER_SERVER": address}

    @contextlib.contextmanager
    def start_server():
        arguments = [
            "--data-dir",
            tmp_path / "data",
            "--listen",
            address,
            "--metrics-listen",
            "off",
        ]
        with run_in_background("zipperd", *arguments, *flags) as process:
            wait_until(lambda: try_command("zipper", "tables", env=env), process)
            yield

    def load_day(day):
        command = ["zipper", "apply", "t", "-", "--date", f"2021-01-0{day}"]
        return subprocess.run(command, input=make_csv(day), capture_output=True, text=True, env=env)

    def assert_read_only():
        for _ in range(2):
            assert "No space left" in load_day(2).stderr
        assert run_command("zipper", "export", "t", env=env) == expected_export

    with start_server():
        run_command("zipper", "create", "t", "--key", "id", "--columns", "id,value", env=env)
        assert load_day(1).returncode == 0
        expected_export = run_command("zipper", "export", "t", env=env)
        fill_disk(tmp_path / "filler")
        assert_read_only()
    fill_disk(tmp_path / "second_filler")
    with start_server():
        assert_read_only()
        (tmp_path / "filler").unlink()
        assert load_day(2).returncode == 0
        run_command("zipper", "verify", "t", env=env)
        assert run_command("zipper", "export", "t", env=env).count("\n") == 1 + 2 * 3000
