"""China's administrative divisions: 44 yearly snapshots with a published history."""

import random

import pytest
from duckdb_comparison import check_counts, check_join
from helpers import ROOT, run_zipper

DATA_DIRECTORY = ROOT.parent / "shared/data/areacodes"
YEARS = list(range(1981, 2025))
EXPECTED = (DATA_DIRECTORY / "expected.csv").read_text()


def load_years(table, years):
    run_zipper(f"create {table} --key code --like", DATA_DIRECTORY / "1981.csv")
    for year in years:
        run_zipper(
            f"apply {table} --date {year}-01-01 --snapshot --allow-mass-delete",
            DATA_DIRECTORY / f"{year}.csv",
        )
    return table


@pytest.fixture(scope="module")
def codes():
    return load_years("codes", YEARS)


def test_ordered_snapshots_match_published_history(codes):
    assert run_zipper(f"export {codes}") == EXPECTED


@pytest.mark.parametrize("order", ["reversed", "shuffled"])
def test_history_is_independent_of_load_order(order):
    load_years(
        order, YEARS[::-1] if order == "reversed" else random.Random(1).sample(YEARS, len(YEARS))
    )
    assert run_zipper(f"export {order}") == EXPECTED
    run_zipper(f"verify {order}")


@pytest.mark.parametrize("year", YEARS)
def test_undoing_a_year_equals_loading_the_others(codes, year, tmp_path):
    with_surrogate_keys = run_zipper(f"export {codes} --surrogate-key-column sk")
    for other_year in set(YEARS) - {year}:
        (partition := tmp_path / f"dt={other_year}-01-01").mkdir()
        (partition / "part.csv").symlink_to(DATA_DIRECTORY / f"{other_year}.csv")
    load_years("others", [])
    run_zipper("apply others --partition dt --snapshot --allow-mass-delete", tmp_path)
    expected = run_zipper("export others")
    run_zipper("drop others --yes")

    run_zipper(f"undo {codes} {YEARS.index(year) + 1}")
    undone = run_zipper(f"export {codes}")
    run_zipper(f"redo {codes} {YEARS.index(year) + 1}")
    assert undone == expected
    assert run_zipper(f"export {codes}") == EXPECTED
    assert run_zipper(f"export {codes} --surrogate-key-column sk") == with_surrogate_keys


def test_join_and_count_equal_duckdb(codes, tmp_path):
    rng = random.Random(2)
    keys = [line.split(",")[0] for line in EXPECTED.splitlines()[1:]] + ["999999"] * 100
    days = ["01-01", "06-15", "12-31"]
    facts = [
        (rng.choice(keys), f"{rng.randint(1979, 2025)}-{rng.choice(days)}") for _ in range(20_000)
    ]
    check_join(codes, "code", "name", facts, tmp_path)
    check_counts(codes, "code", "parent", "1982-12-30", "1983-01-02", tmp_path)


def test_yearly_partitions_equal_source_snapshots(codes, tmp_path):
    run_zipper(
        f"export {codes} --daily 1981-01-01..2024-01-01 --month-ends --output csv --into", tmp_path
    )
    for year in YEARS[:-1]:
        written = (tmp_path / f"dt={year}-12-31/part-00000.csv").read_text()
        assert sorted(written.splitlines()) == sorted(
            (DATA_DIRECTORY / f"{year}.csv").read_text().splitlines()
        )
