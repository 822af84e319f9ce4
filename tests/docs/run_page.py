"""Runs the ```sh blocks of a Markdown page in one bash process and its ```python blocks in one
interpreter, in the page's order. Compares their output with the ```text blocks that follow them.
docs/development.md has the rules.

    run_page.py PAGE
"""

import contextlib
import dataclasses
import difflib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from processes import find_free_port, run_in_background, run_zipperd, wait_until

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
CHECKOUT_SCRIPT = re.compile(r"^(?:\w+=\S+ )*((?:scripts|\.ci)/[\w-]+)(?:.*\\\n)*.*", re.M)
# Exit on any failure, including within a pipeline, except for SIGPIPE (141), as caused by `head`.
PRELUDE = "set -Euo pipefail; trap 's=$?; ((s == 141)) || exit $s' ERR\n"
START_PYTHON = (
    f"coproc PYTHON {{ exec '{sys.executable}' '{ROOT}/tests/docs/python_session.py'; }}\n"
)
RUN_PYTHON = (
    'echo {path} >&"${{PYTHON[1]}}"; read -r -u "${{PYTHON[0]}}" status; test "$status" = 0'
)


@dataclasses.dataclass
class Block:
    line: int
    language: str
    commands: str
    expected: str | None = None


def read_blocks(page):
    blocks, end_of_commands = [], None
    for fence in FENCE.finditer(page):
        language, body = fence[2], textwrap.dedent(fence[3])
        if language in ("sh", "python"):
            blocks.append(Block(page.count("\n", 0, fence.start()) + 1, language, body))
            end_of_commands = fence.end()
        elif language == "text" and blocks and not page[end_of_commands : fence.start()].strip():
            blocks[-1].expected = re.sub(f"(?m)^{fence[1]}", "", fence[3])
    return blocks


@contextlib.contextmanager
def serve_quick_start(directory):
    """Runs scripts/run, which loads the example. Yields the API and metrics addresses."""
    api_address, metrics_address = (f"127.0.0.1:{find_free_port()}" for _ in range(2))
    command = [ROOT / "scripts/run", "--metrics-listen", metrics_address]
    options = {"cwd": directory, "env": os.environ | {"ZIPPER_LISTEN": api_address}}
    log = directory / "run.log"
    with log.open("w") as out, run_in_background(*command, stdout=out, **options) as server:
        wait_until(lambda: "Ctrl-C" in log.read_text(), server)
        yield api_address, metrics_address


def make_script(blocks, api_address, metrics_address, output_directory):
    """Returns the page's bash script. Writes each Python block to a file in `output_directory`."""
    script = PRELUDE
    for block in blocks:
        commands = re.sub(r"(localhost|127\.0\.0\.1):50051", api_address, block.commands)
        commands = re.sub(r"(localhost|127\.0\.0\.1):9464", metrics_address, commands)
        if block.language == "sh":
            commands = CHECKOUT_SCRIPT.sub(rf"test -x '{ROOT}/\1'", commands)
        else:
            path = output_directory / f"{block.line}.py"
            path.write_text(commands)
            commands = RUN_PYTHON.format(path=shlex.quote(str(path)))
            script += "" if START_PYTHON in script else START_PYTHON
        script += f"exec >'{output_directory}/{block.line}'\n{commands}\n"
    return script + f"touch '{output_directory}/end'\n"


def normalize_lines(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


def run_page(path, directory):
    """Runs the page at `path` in `directory`, and returns a message for each failure."""
    blocks = read_blocks(path.read_text())
    work_directory, server, output_directory = (
        directory / name for name in ("work", "server", "outputs")
    )
    for subdirectory in (work_directory, server, output_directory):
        subdirectory.mkdir()
    (work_directory / "examples").symlink_to(ROOT / "examples")
    scripts = [name for block in blocks for name in CHECKOUT_SCRIPT.findall(block.commands)]

    with (serve_quick_start if "scripts/run" in scripts else run_zipperd)(server) as (
        api_address,
        metrics_address,
    ):
        (directory / "page.sh").write_text(
            make_script(blocks, api_address, metrics_address, output_directory)
        )
        options = {"cwd": work_directory, "env": os.environ | {"ZIPPER_SERVER": api_address}}
        with run_in_background(
            "bash", directory / "page.sh", stdin=subprocess.DEVNULL, **options
        ) as shell:
            status = shell.wait(500)

    failures = []
    started_blocks = [block for block in blocks if (output_directory / str(block.line)).exists()]
    for block in started_blocks:
        actual = (output_directory / str(block.line)).read_text(errors="replace")
        if block is started_blocks[-1] and not (output_directory / "end").exists():
            failures.append(f"{path}:{block.line}: exit status {status}\n{block.commands}{actual}")
        elif block.expected is not None and normalize_lines(actual) != normalize_lines(
            block.expected
        ):
            difference = difflib.unified_diff(
                normalize_lines(block.expected),
                normalize_lines(actual),
                "expected",
                "actual",
                lineterm="",
            )
            failures.append("\n".join([f"{path}:{block.line}: unexpected output", *difference]))
    return failures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        # Pages start database servers, which run as other users.
        os.chmod(temp_directory, 0o755)
        sys.exit("\n".join(run_page(Path(sys.argv[1]), Path(temp_directory))) or None)
