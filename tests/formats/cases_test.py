"""Loads the inputs of cases.toml, and compares the table with the expected rows."""

import re
import tomllib
from pathlib import Path

import pytest

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_case_yields_expected_rows(case, create_table):
    table = create_table(case.get("create", "--key id --columns id:int,city"))
    apply_command = f"apply - {case.get('flags', '')}"
    if "error" in case:
        message = table.get_rejection(apply_command, case["inputs"][0].encode())
        assert re.search(case["error"], message), message
        assert table.run_zipper("export --no-header") == b""
        apply_command = f"apply - {case['corrected_flags']}"
    for text in case["inputs"]:
        table.run_zipper(apply_command, text.encode())
    read_command = case.get("read", "export --current --columns id,city")
    output = table.run_zipper(f"{read_command} --output tsv --no-header").decode()
    assert output.replace("\t", ",").splitlines() == case["expected"]
    table.run_zipper("verify")
