"""Tab completion, by typing into interactive shells that have loaded `zipper completion`."""

import os
import pty
import select
import subprocess

import pytest
from helpers import run_zipper

TIMEOUT_SECONDS = 30

# Each shell's command, and a script that makes Ctrl-T print the line being edited and clear it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        r"""bind -x '"\C-t": printf "\x02%s\x03" "$READLINE_LINE"; READLINE_LINE='""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        r"""autoload -U compinit; compinit -D -u; bindkey -e; bindkey '^T' print_line
            print_line() { printf '\x02%s\x03' "$BUFFER"; BUFFER=; }; zle -N print_line""",
    ),
}


@pytest.fixture(scope="module", autouse=True)
def tables(server):
    for name in ("users", "orders"):
        run_zipper(f"create {name} --key id --columns id")


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, tmp_path_factory):
    """Yields a function that types a line and Tab, and returns the completed line."""

    def read_until(marker):
        output = b""
        while marker not in output:
            assert select.select([master_fd], [], [], TIMEOUT_SECONDS)[0], output
            output += os.read(master_fd, 65536)
        return output[: output.index(marker)]

    def complete_line(line):
        os.write(master_fd, f"{line}\t\x14".encode())
        return read_until(b"\x03").split(b"\x02")[-1].decode()

    shell = request.param
    command, setup = SHELLS[shell]
    directory = tmp_path_factory.mktemp(shell)
    (directory / "changes.csv").touch()
    (directory / "setup").write_text(
        f"{setup}\nsource <(zipper completion {shell})\nPS1='ready> '\n"
    )
    master_fd, slave_fd = pty.openpty()
    streams = {"stdin": slave_fd, "stdout": slave_fd, "stderr": slave_fd}
    environment = os.environ | {"TERM": "xterm", "HOME": str(directory)}
    with subprocess.Popen(
        command, cwd=directory, env=environment, start_new_session=True, **streams
    ) as process:
        try:
            os.write(master_fd, b"source ./setup\n")
            read_until(b"ready> ")
            yield complete_line
        finally:
            process.kill()
            os.close(master_fd)
            os.close(slave_fd)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("zipper hist", "zipper history "),
        ("zipper __", "zipper __"),
        ("zipper help unar", "zipper help unarchive "),
        ("zipper completion z", "zipper completion zsh "),
        ("zipper get us", "zipper get users "),
        ("zipper --output csv get --as-of 2021 or", "zipper --output csv get --as-of 2021 orders "),
        ("zipper get users 8 --ext", "zipper get users 8 --extend-first "),
        ("zipper get users 8 --no-h", "zipper get users 8 --no-header "),
        ("zipper get users -- --as", "zipper get users -- --as"),
        ("zipper tables --output j", "zipper tables --output json "),
        ("zipper tables --output=j", "zipper tables --output=json "),
        ("zipper apply users chan", "zipper apply users changes.csv "),
    ],
)
def test_tab_completes_the_line(complete, line, expected):
    assert complete(line) == expected


def test_table_names_come_from_the_server_on_the_line(server, tmp_path):
    environment = os.environ | {"ZIPPER_SERVER": f"unix:{tmp_path}/absent"}
    assert run_zipper("__complete -- get ''", env=environment) == ""
    for option in (f"--server {server}", f"--server={server}"):
        assert run_zipper(f"__complete -- get {option} ''", env=environment) == "orders\nusers\n"
