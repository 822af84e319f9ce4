"""Syncs after an erase, while the source still has the key's row."""

import pytest
from watermark_test import make_insert, make_update

FUTURE_FLAGS = "--date 2200-01-02 --allow-future --created-column created"


@pytest.fixture
def erased_table(timed_table):
    """A table whose key 1 is erased, and whose key 2 is live."""
    timed_table.run_sql(make_insert(1, "a", "01 00:00") + make_insert(2, "b", "01 00:00"))
    timed_table.sync("--date 2021-01-01")
    timed_table.run_zipper("erase {table} 1 --yes")
    timed_table.flags = FUTURE_FLAGS
    return timed_table


@pytest.mark.parametrize(
    "flags",
    [
        "--strategy updated --updated-column updated",
        "--strategy full --updated-column updated",
        "--strategy full",
        "--strategy append --id-column id",
    ],
)
def test_row_last_updated_before_erase_is_dropped(erased_table, flags):
    assert "Dropped 1 row of erased keys" in erased_table.get_sync_stderr(flags)
    assert erased_table.format_versions() == ["2 b 01"]


def test_overwrite_column_is_not_taken_for_update_time(table):
    table.run_sql("""CREATE TABLE {table} (id int PRIMARY KEY, birth_date date);
             INSERT INTO {table} VALUES (1, '1990-05-01'), (2, '1990-05-01')""")
    table.sync("--strategy full --date 2021-01-01 --overwrite birth_date")
    table.run_zipper("erase {table} 1 --yes")
    stderr = table.get_sync_stderr("--strategy full --date 2200-01-02 --allow-future")
    assert "Added 1 erased key again" in stderr


def test_update_column_is_remembered_among_other_overwrite_columns(timed_table):
    timed_table.run_sql(make_insert(1, "a", "01 00:00") + make_insert(2, "b", "01 00:00"))
    timed_table.sync("--date 2021-01-01 --overwrite created")
    timed_table.run_zipper("erase {table} 1 --yes")
    timed_table.flags = "--strategy full --allow-future"
    for date in ("2200-01-02", "2200-01-03"):
        assert "Dropped 1 row of erased keys" in timed_table.get_sync_stderr(f"--date {date}")


def test_row_without_update_time_is_dropped_by_creation_time(erased_table):
    erased_table.run_sql("UPDATE {table} SET updated = NULL WHERE id = 1")
    erased_table.sync("--strategy updated --updated-column updated")
    assert erased_table.format_versions() == ["2 b 01"]


def test_row_updated_after_erase_adds_key_without_backdating(erased_table):
    erased_table.run_sql(make_update(1, "x", "02 00:00").replace("2021", "2200"))
    stderr = erased_table.get_sync_stderr("--strategy updated --updated-column updated")
    assert "Added 1 erased key again" in stderr
    assert erased_table.format_versions() == ["1 x 2200-01-02", "2 b 01"]
