"""Incremental syncs: which rows a run reads, and the effective times that it assigns."""

import datetime
import zoneinfo

import pytest
from databases import TIME_ZONE

TIME_COLUMN_FLAG = "--time-column updated"


def make_insert(key, value, updated, created="2020-12-01 00:00"):
    """Returns an INSERT statement. A time without a month is in January 2021."""
    times = [
        "NULL" if time is None else f"'{time if '-' in time else '2021-01-' + time}'"
        for time in (created, updated)
    ]
    return f"INSERT INTO {{table}} VALUES ({key}, '{value}', {', '.join(times)});"


def make_update(key, value, updated):
    return f"UPDATE {{table}} SET v = '{value}', updated = '2021-01-{updated}' WHERE id = {key};"


def test_reads_from_watermark_minus_overlap(timed_table):
    timed_table.run_sql(
        make_insert(1, "a", "01 08:59")
        + make_insert(2, "b", "01 09:00")
        + make_insert(3, "c", "01 10:00")
    )
    assert timed_table.sync("--date 2021-01-01") == {"rows": 3, "inserted": 3}
    assert timed_table.sync("--date 2021-01-02") == {"rows": 2, "unchanged": 2}
    assert timed_table.sync("--date 2021-01-03 --overlap 0") == {"rows": 1, "unchanged": 1}
    timed_table.run_sql(make_update(1, "a", "04 10:00"))
    timed_table.sync("--date 2021-01-04")
    assert timed_table.format_versions() == ["1 a 01", "2 b 01", "3 c 01"]


@pytest.mark.parametrize(
    "flags",
    [
        "--strategy updated --updated-column updated",
        "--strategy append --created-column created",
        "--strategy append --id-column id",
    ],
)
@pytest.mark.parametrize("late_id", [1, 3])
def test_late_commit_is_not_lost(timed_table, flags, late_id):
    timed_table.flags = f"{flags} --time-column created"
    with timed_table.open_transaction(make_insert(late_id, "late", "01 23:50", "01 23:50")[:-1]):
        timed_table.run_sql(
            make_insert(2, "b", "01 10:00", "01 10:00")
            + make_insert(4, "d", "02 00:10", "02 00:10")
        )
        assert timed_table.sync() == {"rows": 2, "inserted": 2}
        assert "inserted" not in timed_table.sync()
    assert timed_table.sync()["inserted"] == 1
    assert timed_table.format_versions() == sorted([f"{late_id} late 01", "2 b 01", "4 d 02"])


def test_append_queries_id_gap_only_within_overlap(timed_table):
    timed_table.flags = "--strategy append --date 2021-01-01"
    timed_table.run_sql(make_insert(1, "a", None) + make_insert(3, "c", None))
    timed_table.sync()
    assert timed_table.sync("--overlap 0") == {}
    timed_table.run_sql(make_insert(2, "too late", None) + make_insert(4, "d", None))
    assert timed_table.sync() == {"rows": 1, "inserted": 1}


@pytest.mark.parametrize("grain", ["day", "timestamp"])
@pytest.mark.parametrize("scope", ["", "--scope shop=east"])
def test_commit_order_wins_over_update_time(timed_table, grain, scope):
    timed_table.flags += f" {TIME_COLUMN_FLAG} --grain {grain} {scope}"
    timed_table.run_sql(make_insert(1, "started second", "02 00:01"))
    timed_table.sync()
    timed_table.run_sql(make_update(1, "committed second", "01 23:59"))
    timed_table.sync()
    assert timed_table.export("v", "--as-of 2021-01-03") == [["committed second"]]


def test_snapshot_does_not_supersede_late_commit(timed_table):
    timed_table.run_sql(make_insert(1, "a", "01 10:00") + make_insert(2, "b", "01 23:59"))
    timed_table.sync(TIME_COLUMN_FLAG)
    flags, timed_table.flags = timed_table.flags, ""
    timed_table.sync("--strategy full --date 2021-01-02")
    timed_table.run_sql(make_update(1, "late", "01 23:58"))
    assert timed_table.sync(f"{flags} {TIME_COLUMN_FLAG}") == {
        "rows": 2,
        "changed": 1,
        "unchanged": 1,
    }
    assert timed_table.format_versions() == ["1 a 01 01", "1 late 02", "2 b 01"]


def test_full_sync_detects_deletes_and_keeps_watermark(timed_table):
    timed_table.run_sql(
        make_insert(1, "a", "01 01:00")
        + make_insert(2, "b", "01 05:00")
        + make_insert(3, "c", "01 10:00")
    )
    timed_table.sync("--date 2021-01-01")
    timed_table.run_sql("DELETE FROM {table} WHERE id = 2")
    assert "deleted" not in timed_table.sync("--date 2021-01-02")
    flags, timed_table.flags = timed_table.flags, ""
    assert timed_table.sync("--strategy full --date 2021-01-03")["deleted"] == 1
    assert timed_table.sync(f"{flags} --date 2021-01-04") == {"rows": 1, "unchanged": 1}


def test_future_row_does_not_advance_watermark(timed_table):
    timed_table.run_sql(make_insert(1, "a", "01 10:00") + make_insert(2, "b", "2999-01-01 00:00"))
    assert "--allow-future" in timed_table.expect_sync_error(TIME_COLUMN_FLAG)
    timed_table.sync("--date 2021-01-01")
    timed_table.run_sql(make_update(1, "new", "02 10:00"))
    assert timed_table.sync("--date 2021-01-02")["changed"] == 1


def test_rows_without_update_time_are_always_read(timed_table):
    timed_table.run_sql(make_insert(1, "a", "05 10:00", "01 10:00"))
    assert timed_table.sync(f"{TIME_COLUMN_FLAG} --created-column created") == {
        "rows": 1,
        "inserted": 1,
    }
    timed_table.run_sql(make_insert(2, "b", None, "02 10:00"))
    assert "key 2: column updated: the row has no time" in timed_table.expect_sync_error(
        TIME_COLUMN_FLAG
    )
    timed_table.sync(f"{TIME_COLUMN_FLAG} --created-column created")
    assert timed_table.format_versions() == ["1 a 01", "2 b 02"]


@pytest.mark.parametrize(
    "strategy", ["full", "updated --updated-column updated", "append", "append --id-column id"]
)
def test_created_until_defers_later_rows(timed_table, strategy):
    timed_table.flags = f"--strategy {strategy} --created-column created --overlap 0"
    timed_table.run_sql(
        make_insert(1, "b", "03 00:00", "03 00:00") + make_insert(2, "a", "03 09:00", "01 10:00")
    )
    for _ in range(2):
        timed_table.sync("--date 2021-01-02 --created-until 2021-01-02")
    assert timed_table.format_versions() == ["2 a 01"]
    timed_table.sync("--date 2021-01-03 --created-until 2021-01-03")
    assert timed_table.format_versions() == ["1 b 03", "2 a 01"]


def test_undo_restores_watermark(timed_table):
    timed_table.run_sql(
        make_insert(1, "a", "01 10:00")
        + make_insert(2, "b", "01 10:00")
        + make_insert(3, "c", "01 10:00")
    )
    timed_table.sync("--date 2021-01-01")
    timed_table.run_sql(make_update(1, "x", "02 01:00") + make_update(2, "y", "02 10:00"))
    timed_table.sync("--date 2021-01-02")
    timed_table.run_sql(make_update(3, "z", "03 10:00"))
    timed_table.sync("--date 2021-01-03")
    timed_table.run_zipper("undo {table} 2")
    # Load 3 supersedes this change in the rerun of day 2, so day 4 must read it again.
    timed_table.run_sql(make_update(3, "zz", "04 01:00") + make_insert(4, "d", "04 10:00"))
    timed_table.sync("--date 2021-01-02")
    timed_table.sync("--date 2021-01-04")
    assert timed_table.export("v", "--as-of 2021-01-04") == [["x"], ["y"], ["zz"], ["d"]]


def test_dry_run_writes_nothing(timed_table):
    timed_table.run_sql(make_insert(1, "a", "01 10:00"))
    assert timed_table.sync("--date 2021-01-01 --dry-run") == {"rows": 1, "inserted": 1}
    assert not timed_table.exists()
    timed_table.sync("--date 2021-01-01")
    timed_table.run_sql(make_update(1, "b", "02 01:00") + make_insert(2, "c", "02 10:00"))
    receipt = {"rows": 2, "inserted": 1, "changed": 1}
    assert timed_table.sync("--date 2021-01-02 --dry-run") == receipt
    assert timed_table.sync("--date 2021-01-02") == receipt


def test_retry_with_load_id_returns_first_receipt(timed_table):
    flags = "--date 2021-01-01 --load-id first"
    timed_table.run_sql(make_insert(1, "a", "01 01:00") + make_insert(2, "b", "01 10:00"))
    assert timed_table.sync(flags) == timed_table.sync(flags) == {"rows": 2, "inserted": 2}
    timed_table.run_sql(make_update(1, "c", "01 11:00"))
    assert "first" in timed_table.expect_sync_error(flags)
    assert timed_table.sync("--date 2021-01-02 --load-id second")["changed"] == 1


def test_each_scope_has_its_own_watermark(timed_table):
    timed_table.flags += " --date 2021-01-01"
    timed_table.run_sql(make_insert(1, "a", "01 01:00") + make_insert(2, "b", "01 10:00"))
    for source in ("finance", "risk"):
        assert timed_table.sync(f"--scope source={source}") == {"rows": 2, "inserted": 2}
    assert "pass --scope source=VALUE" in timed_table.expect_sync_error()
    timed_table.run_sql("DELETE FROM {table} WHERE id = 1")
    timed_table.flags = ""
    timed_table.sync("--strategy full --date 2021-01-02 --scope source=risk")
    assert timed_table.format_versions("source,id") == [
        "finance 1 01", "finance 2 01", "risk 1 01 01", "risk 2 01",
    ]  # fmt: skip


def test_missed_night_is_dated_by_time_column_or_reported(timed_table):
    timed_table.run_sql(make_insert(1, "a", "01 10:00"))
    assert "inferred" in timed_table.get_sync_stderr("--date 2021-01-01 --created-column created")
    timed_table.run_sql(make_update(1, "b", "02 10:00") + make_insert(2, "c", "03 10:00"))
    stderr = timed_table.get_sync_stderr("--date 2021-01-03")
    assert "1 row; " in stderr and TIME_COLUMN_FLAG in stderr
    timed_table.run_zipper("undo {table} 2")
    timed_table.sync(TIME_COLUMN_FLAG)
    assert timed_table.format_versions() == ["1 a 2020-12-01 01", "1 b 02", "2 c 03"]


def test_yesterday_uses_table_time_zone(timed_table):
    def get_yesterday():
        return str(datetime.datetime.now(zone).date() - datetime.timedelta(days=1))

    zone = zoneinfo.ZoneInfo("Pacific/Kiritimati")
    timed_table.run_sql(make_insert(1, "a", "01 10:00"))
    before = get_yesterday()
    timed_table.sync(f"--date yesterday --source-time-zone {TIME_ZONE}", zone=zone.key)
    assert timed_table.export("start_date")[0][0] in (before, get_yesterday())


def test_repeated_hour_at_end_of_dst_is_read(timed_table):
    timed_table.flags += " --source-time-zone America/New_York --overlap 1m --date 2021-11-07"
    timed_table.run_sql(make_insert(1, "summer time", "2021-11-07 01:50"))
    timed_table.sync()
    timed_table.run_sql(make_insert(2, "winter time", "2021-11-07 01:10"))
    assert timed_table.sync()["inserted"] == 1


def test_date_column_as_cursor(table):
    table.flags = f"--strategy updated --updated-column updated {TIME_COLUMN_FLAG}"
    table.run_sql("CREATE TABLE {table} (id int PRIMARY KEY, v text, updated date)")
    table.run_sql("INSERT INTO {table} VALUES (1, 'a', '2021-01-01'), (2, 'b', '2021-01-03')")
    table.sync()
    table.run_sql("INSERT INTO {table} VALUES (3, 'late', '2021-01-02')")
    assert table.sync() == {"rows": 2, "inserted": 1, "unchanged": 1}
    assert table.format_versions() == ["1 a 01", "2 b 03", "3 late 02"]


@pytest.mark.parametrize("time_flag", ["--date 2021-01-03", TIME_COLUMN_FLAG])
@pytest.mark.parametrize("add_method", ["alter", "flag"])
def test_first_sync_after_added_column_reads_all_rows(timed_table, time_flag, add_method):
    timed_table.run_sql(make_insert(1, "a", "01 01:00") + make_insert(2, "b", "01 10:00"))
    timed_table.sync(TIME_COLUMN_FLAG)
    timed_table.sync("--date 2021-01-01")
    timed_table.run_sql("ALTER TABLE {table} ADD tier int DEFAULT 7")
    assert f"zipper alter {timed_table.name} --add tier:int" in timed_table.expect_sync_error(
        time_flag
    )
    assert timed_table.sync(f"{time_flag} --ignore tier")["rows"] == 1
    if add_method == "alter":
        timed_table.run_zipper("alter {table} --add tier:int")
    receipt = timed_table.sync(time_flag + (" --add-columns" if add_method == "flag" else ""))
    assert receipt == {"rows": 2, "changed": 2}
    assert timed_table.export("tier", "--as-of 2021-01-03") == [["7"], ["7"]]
    assert timed_table.sync(time_flag)["rows"] == 1
