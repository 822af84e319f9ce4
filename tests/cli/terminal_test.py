"""CLI behavior that requires a terminal."""

import contextlib
import os
import pty
import re
import shlex
import subprocess
import threading
import time

import pytest
from helpers import run_zipper


def run_on_terminal(command_line, user_input="", color=False):
    master_fd, slave_fd = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "" if color else "1"}
    streams = {"stdin": slave_fd, "stdout": slave_fd, "stderr": slave_fd}
    with subprocess.Popen(["zipper", *shlex.split(command_line)], env=environment, **streams):
        os.close(slave_fd)
        os.write(master_fd, user_input.encode())
        output = b""
        with contextlib.suppress(OSError):  # The read fails with EIO once the child exits.
            while chunk := os.read(master_fd, 65536):
                output += chunk
    os.close(master_fd)
    return output.decode().replace("\r\n", "\n")


@pytest.fixture(scope="module", autouse=True)
def users(server):
    run_zipper("create users --key id --columns id,city")
    run_zipper("apply users - --date 2021-01-01", input="id,city\n008,广州\n009,\x1b]0;x\x07\n")
    run_zipper("apply users - --date 2021-01-06", input="id,city\n008,sh\n")
    run_zipper(
        "apply users - --date 2021-01-11 --delete-column gone", input="id,city,gone\n008,,true\n"
    )
    run_zipper("apply users - --date 2021-01-20", input="id,city\n008,sh\n010,sh\n")


def test_history_draws_a_timeline_and_marks_changes():
    assert run_on_terminal("history users 008").splitlines() == [
        "id       city  start_date  end_date    timeline",
        "───────  ────  ──────────  ──────────  ─────────────────────",
        "008      广州  2021-01-01  2021-01-05  ━━━━━",
        "008      *sh   2021-01-06  2021-01-10       ━━━━━",
        "deleted                                          ·········",
        "008      sh    2021-01-20  9999-12-31                     ━▶",
        "* changed. The timeline runs from 2021-01-01 to 2021-01-20.",
    ]
    assert "\x1b[1;33m*sh\x1b[0m" in run_on_terminal("history users 008", color=True)


def test_count_draws_bars_and_escapes_controls():
    assert run_on_terminal("count users --by city --no-header").splitlines() == [
        "\\x1b]0;x\\x07  1  " + "█" * 15,
        "sh            2  " + "█" * 30,
    ]


def test_changes_shows_before_and_after_in_one_cell():
    assert "广州 → sh" in run_on_terminal("changes users --load 2")


def test_apply_shows_its_progress_and_then_clears_it(tmp_path):
    def write_rows_after_delay():
        with pipe.open("w") as rows:
            time.sleep(0.3)
            rows.write("id\n1\n2\n")

    os.mkfifo(pipe := tmp_path / "rows")
    run_zipper("create slow --key id --columns id")
    threading.Thread(target=write_rows_after_delay, daemon=True).start()
    output = run_on_terminal(f"apply slow {pipe} --date 2021-01-01")
    assert re.search(r"rows  2 rows  \d+ s.*committing.*\r\x1b\[Kload ", output)


def test_drop_prompts_for_confirmation():
    run_zipper("create to_drop --key id --columns id")
    assert "nothing was changed" in run_on_terminal("drop to_drop", user_input="\n")
    assert "to_drop" in run_zipper("tables")
    assert "[y/N]" in run_on_terminal("drop to_drop", user_input="y\n")
    assert "to_drop" not in run_zipper("tables")
