"""Installs the package as a user does, and runs the quick start of docs/python.md."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from processes import run_command, run_zipperd

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository with the working tree's sources, and no generated code."""
    directory = tmp_path_factory.mktemp("repository")
    list_files = "git", "ls-files", "--cached", "--others", "--exclude-standard"
    for name in run_command(*list_files, "client/python", "proto/zipper", cwd=ROOT).splitlines():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--message", "Test"]):
        run_command("git", *arguments, cwd=directory)
    return directory


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_quick_start_runs_in_a_new_environment(repository, tmp_path, source):
    run_command(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    # PATH has git, but no protoc or compiler.
    (python.parent / "git").symlink_to(shutil.which("git"))
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": str(python.parent), "PYTHONPATH": ""}}
    pip = sys.executable, "-m", "pip", "--python", python

    if source == "wheel":
        build = (
            sys.executable,
            "-m",
            "hatchling",
            "build",
            "--target",
            "sdist",
            "--directory",
            tmp_path,
        )
        run_command(*build, cwd=repository / "client/python")
        run_command(*pip, "wheel", "--no-deps", *tmp_path.glob("*.tar.gz"), **options)
        [requirement] = tmp_path.glob("*-py3-none-any.whl")
    else:
        requirement = f"git+{repository.as_uri()}#subdirectory=client/python"
    run_command(
        *pip,
        "install",
        "--no-compile",
        "--only-binary",
        "grpcio,grpcio-tools,pyarrow",
        requirement,
        **options,
    )
    assert list(tmp_path.glob("venv/lib/*/site-packages/zipper_client/py.typed"))

    page = (ROOT / "docs/python.md").read_text()
    code, expected = re.search(r"```python\n(.*?)```\n```text\n(.*?)```", page, re.S).groups()
    with run_zipperd(tmp_path) as (address, _):
        assert (
            run_command(python, "-c", code.replace("127.0.0.1:50051", address), **options)
            == expected
        )
