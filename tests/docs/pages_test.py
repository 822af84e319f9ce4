"""Tests that links between pages resolve, and that the page runner detects failures."""

import re

import pytest
from run_page import FENCE, ROOT, run_page

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])


def read_prose(page):
    return FENCE.sub("", page.read_text())


def find_links(page):
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", read_prose(page)))


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = []
    for link in find_links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in find_anchors(target)):
            broken.append(link)
    assert not broken


def test_readme_links_every_page():
    linked = {link.partition("#")[0] for link in find_links(ROOT / "README.md")}
    assert not {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - linked


@pytest.mark.parametrize(
    ("page", "expected_failure"),
    [
        ("```sh\na=1\n```\n```sh\necho $a; yes | head -1\n```\n\n```text\n1\ny\n```\n", None),
        ("```sh\necho 1\n```\n\n```text\n2\n```\n", ":1: unexpected output"),
        (
            "```sh\ntrue\n```\n```sh\nzipper describe nothing | cat\ntrue\n```\n",
            ":4: exit status 2",
        ),
        ("```sh\nscripts/nothing\n```\n", ":1: exit status 1"),
        (
            "```python\na = 1\n```\n```sh\necho 2 > b\n```\n"
            "```python\nprint(a, open('b').read())\n```\n```text\n1 2\n```\n",
            None,
        ),
        ("```python\nprint(1)\n```\n```text\n2\n```\n", ":1: unexpected output"),
        ("```python\npass\n```\n```python\n1 / 0\n```\n", ":4: exit status 1"),
    ],
)
def test_runner_reports_failures(tmp_path, page, expected_failure):
    (tmp_path / "page.md").write_text(page)
    failures = run_page(tmp_path / "page.md", tmp_path)
    assert [expected_failure in failure for failure in failures] == (
        [True] if expected_failure else []
    )


def test_guarantees_cite_existing_tests():
    sources = "".join(file.read_text() for file in ROOT.glob("tests/**/*.cc"))
    tests = {".".join(name) for name in re.findall(r"^TEST\w*\((\w+),\s+(\w+)\)", sources, re.M)}
    page = read_prose(ROOT / "docs/guarantees.md")
    cited_tests = set(re.findall(r"`([A-Z]\w+\.\w+)`", page))
    assert cited_tests
    assert not cited_tests - tests
