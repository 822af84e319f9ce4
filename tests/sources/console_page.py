"""Runs the examples of a page of the manual that needs a database."""

import re
import subprocess
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).resolve().parents[2] / "docs"


def run_console_page(name, directory, environment, run_sql=None, replacements=None):
    """Runs the code blocks of the page `name` in order, in `directory`.

    A `sql` block goes to `run_sql`. A `toml` block whose first line is "# FILE" is written to that
    file. In a `console` block, each "$ " command must succeed and print the lines below it, if
    there are any. `replacements` maps texts of the page to their values in the test.
    """
    page = (DOCS_DIRECTORY / name).read_text()
    for old_text, new_text in (replacements or {}).items():
        page = page.replace(old_text, new_text)
    command_count = 0
    for language, body in re.findall(r"^```(\w+)\n(.*?)^```$", page, re.M | re.S):
        if language == "sql":
            run_sql(body)
        elif language == "toml" and (file_name := re.match(r"# (\S+\.toml)\n", body)):
            (directory / file_name[1]).write_text(body)
        for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", body, re.M):
            result = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", command],
                cwd=directory,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert result.returncode == 0, command + result.stdout
            assert not expected or result.stdout == expected, command + result.stdout
            command_count += 1
    assert command_count == page.count("\n$ ") > 0
