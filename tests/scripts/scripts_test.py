"""Tests that the layer check and the toolchain check fail when they should."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


@pytest.mark.parametrize(
    ("includes", "expected_error"),
    [
        ({"storage/read/a.cc": "storage/engine/b.h", "server/rpc/c.cc": "storage/store.h"}, ""),
        ({"storage/engine/a.h": "storage/read/b.h"}, "storage/engine/a.h:1: includes"),
        ({"storage/read/a.cc": "storage/write/b.h"}, "storage/read/a.cc:1: includes"),
        ({"server/rpc/a.cc": "storage/util/b.h"}, "server/rpc/a.cc:1: includes"),
        ({"model/a.h": "proto/b.h"}, "model/a.h:1: includes"),
        ({"storage/other/a.h": "model/b.h"}, "storage/other/a.h: is in no layer"),
        ({"model/a.cc": "model/b.h", "model/b.h": "model/a.h"}, "include cycle"),
    ],
)
def test_layer_check_reports_violations(tmp_path, includes, expected_error):
    for path, included in includes.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f'#include "{included}"\n')
    command = [sys.executable, SCRIPTS / "check-layers", *includes]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == bool(expected_error)
    assert result.stderr.startswith(expected_error)


@pytest.mark.parametrize("script", ["bench", "lint", "package", "run", "test"])
def test_old_compiler_gets_one_message(tmp_path, script):
    compiler = tmp_path / "g++"
    compiler.write_text("#!/bin/sh\necho 12.2.0\n")
    compiler.chmod(0o755)
    environment = os.environ | {"CXX": str(compiler)}
    result = subprocess.run([SCRIPTS / script], env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    (message,) = result.stderr.splitlines()
    assert "needs GCC 16 and CMake 4.4, but found GCC 12.2.0" in message
