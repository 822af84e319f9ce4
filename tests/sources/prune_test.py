"""Syncs into a table whose history has been pruned."""

import pytest
from watermark_test import TIME_COLUMN_FLAG, make_insert, make_update


@pytest.fixture(params=["day", "timestamp"])
def pruned_table(timed_table, request):
    """A table whose keys 1 and 2 were last updated before its prune cutoff, January 5."""
    timed_table.flags += f" {TIME_COLUMN_FLAG} --grain {request.param}"
    timed_table.run_sql(make_insert(1, "a", "01 00:00") + make_insert(2, "b", "02 00:00"))
    timed_table.sync()
    timed_table.run_sql(make_insert(3, "c", "07 00:00"))
    timed_table.sync()
    timed_table.run_zipper("prune {table} --before 2021-01-05 --archive")
    return timed_table


def get_start_days(table, columns):
    """Returns each version's `columns` and the day of the month on which it starts."""
    rows = table.export(f"{columns},start_date")
    return [" ".join([*map(str, row[:-1]), row[-1][8:10]]) for row in rows]


def test_reread_of_unchanged_rows_changes_nothing(pruned_table):
    assert pruned_table.sync("--overlap 9999h") == {"rows": 3, "unchanged": 3}
    assert get_start_days(pruned_table, "id,v") == ["1 a 01", "2 b 02", "3 c 07"]


def test_changes_in_pruned_time_take_effect_at_cutoff(pruned_table):
    pruned_table.run_sql(make_update(1, "x", "03 00:00") + make_insert(4, "d", "04 00:00"))
    assert "moved 3 rows from pruned time" in pruned_table.get_sync_stderr("--overlap 9999h")
    assert get_start_days(pruned_table, "id,v") == [
        "1 a 01", "1 x 05", "2 b 02", "3 c 07", "4 d 05",
    ]  # fmt: skip


def test_added_columns_are_filled_before_and_after_unarchive(pruned_table):
    pruned_table.run_sql("ALTER TABLE {table} ADD tier int; UPDATE {table} SET tier = 7")
    assert pruned_table.sync("--add-columns") == {"rows": 3, "changed": 3}
    assert pruned_table.sync() == {"rows": 1, "unchanged": 1}
    pruned_table.run_zipper("unarchive {table}")
    pruned_table.run_sql("ALTER TABLE {table} ADD score int; UPDATE {table} SET score = 8")
    pruned_table.sync("--add-columns")
    assert pruned_table.export("tier,score", "--current") == [["7", "8"]] * 3
