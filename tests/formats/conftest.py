"""Fixtures for the tests that load files with the CLI."""

import itertools
import shlex
import subprocess

import pytest
from processes import run_zipperd

TABLE_NUMBERS = itertools.count(1)


class Table:
    """A table with a unique name on the server at `address`."""

    def __init__(self, address):
        self.address = address
        self.name = f"t{next(TABLE_NUMBERS)}"

    def call_zipper(self, command, stdin=b""):
        """Runs `command`, a subcommand and its arguments without the table name."""
        subcommand, *arguments = shlex.split(command)
        argv = ["zipper", subcommand, self.name, "--server", self.address, *arguments]
        return subprocess.run(argv, input=stdin, capture_output=True)

    def run_zipper(self, command, stdin=b""):
        """Returns the standard output of `command`, which must succeed."""
        result = self.call_zipper(command, stdin)
        assert result.returncode == 0, result.stderr.decode(errors="replace")
        return result.stdout

    def get_rejection(self, command, stdin=b""):
        """Returns the error message of `command`, which must be rejected."""
        result = self.call_zipper(command, stdin)
        message = result.stderr.decode(errors="replace")
        assert result.returncode == 2, message
        return message


@pytest.fixture(scope="session")
def server_address(tmp_path_factory):
    with run_zipperd(tmp_path_factory.mktemp("zipperd")) as (address, _):
        yield address


@pytest.fixture
def create_table(server_address):
    """Returns a function that creates a table with the given flags of `zipper create`."""

    def create_with_flags(flags):
        table = Table(server_address)
        table.run_zipper(f"create {flags}")
        return table

    return create_with_flags
