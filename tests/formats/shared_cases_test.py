"""Runs the acceptance cases in the shared data beside the checkout."""

import os
import sys
from pathlib import Path

from processes import run_command

RUNNER = Path(__file__).resolve().parents[3] / "shared/cases/run"


def test_every_shared_case_passes(server_address):
    environment = os.environ | {"ZIPPER_SERVER": server_address}
    summary = run_command(sys.executable, RUNNER, env=environment).splitlines()[-1]
    assert summary.endswith(" passed, 0 failed")
    assert not summary.startswith("0 ")
