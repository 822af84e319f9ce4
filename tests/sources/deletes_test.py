"""Tests of --detect-deletes, and of snapshots whose rows have their own times."""

import datetime
import subprocess
from zoneinfo import ZoneInfo

from databases import TIME_ZONE
from processes import wait_until


def insert_series(table, first, last):
    table.run_sql(f"""INSERT INTO {{table}} (id, v, updated)
                  SELECT n, 'a', '2021-01-01' FROM {table.db.make_series_sql(first, last)};
                  UPDATE {{table}} SET updated = '2021-01-02' WHERE id = {last}""")


def test_deletes_commit_with_the_changed_rows_in_any_number_of_passes(timed_table):
    insert_series(timed_table, 1, 3000)
    timed_table.flags += " --detect-deletes --keys-per-pass 1000"
    timed_table.sync("--date 2021-01-02")
    timed_table.run_sql("""DELETE FROM {table} WHERE id % 20 = 7;
                        UPDATE {table} SET v = 'b', updated = '2021-01-03' WHERE id = 1""")
    expected = {"rows": 152, "changed": 1, "deleted": 150, "unchanged": 1}
    assert timed_table.sync("--date 2021-01-03 --dry-run") == expected
    assert timed_table.sync("--date 2021-01-03 --load-id night") == expected
    assert timed_table.sync("--date 2021-01-03 --load-id night") == expected
    assert "night" in timed_table.expect_sync_error("--date 2021-01-04 --load-id night")
    live_keys = timed_table.export("id", "--as-of 2021-01-03")
    assert live_keys == [[str(key)] for key in range(1, 3001) if key % 20 != 7]
    assert len(timed_table.export("id", "--as-of 2021-01-02")) == 3000
    assert "deleted" not in timed_table.sync("--date 2021-01-04")
    timed_table.run_zipper("verify {table}")


def test_mass_delete_and_empty_source_are_rejected(timed_table):
    insert_series(timed_table, 1, 20)
    timed_table.flags += " --detect-deletes"
    timed_table.sync("--date 2021-01-02")
    timed_table.run_sql("DELETE FROM {table} WHERE id > 3")
    assert "would close 17 of 20 live keys" in timed_table.expect_sync_error("--date 2021-01-03")
    assert timed_table.sync("--date 2021-01-03 --allow-mass-delete")["deleted"] == 17
    timed_table.run_sql("DELETE FROM {table}")
    assert "the source is empty" in timed_table.expect_sync_error("--date 2021-01-04")
    assert len(timed_table.export("id", "--as-of 2021-01-04")) == 3


def test_key_that_is_inserted_again_with_an_earlier_update_time_is_live(timed_table):
    insert_series(timed_table, 1, 2)
    timed_table.flags += " --detect-deletes --time-column updated"
    timed_table.sync()
    timed_table.run_sql("DELETE FROM {table} WHERE id = 1")
    first_day = datetime.datetime.now(ZoneInfo(TIME_ZONE)).date()
    assert timed_table.sync()["deleted"] == 1
    last_day = datetime.datetime.now(ZoneInfo(TIME_ZONE)).date()
    end = datetime.date.fromisoformat(timed_table.export("end_date")[0][0])
    assert first_day <= end + datetime.timedelta(days=1) <= last_day
    timed_table.run_sql("INSERT INTO {table} VALUES (1, 'b', NULL, '2021-01-03')")
    timed_table.sync()
    assert timed_table.export("id,v", f"--as-of {last_day}") == [["1", "b"], ["2", "a"]]


def test_keys_compare_by_value_and_not_by_collation(table, engine):
    binary_type, one_byte = (
        ("varbinary(4)", "x'01'") if engine == "mariadb" else ("bytea", "'\\x01'")
    )
    table.run_sql(f"""CREATE TABLE {{table}} (name varchar(9), price decimal(6, 2),
                  code {binary_type}, at {table.db.local_time_type}, updated date,
                  PRIMARY KEY (name, price, code, at))""")
    for name in ("Zoe", "adam", "émile", "_x"):
        table.run_sql(f"""INSERT INTO {{table}}
                      VALUES ('{name}', 1.50, {one_byte}, '2020-01-01 08:00', '2020-01-01')""")
    table.run_sql("UPDATE {table} SET updated = '2021-01-01' WHERE name = '_x'")
    table.flags = "--strategy updated --updated-column updated --detect-deletes"
    table.sync("--date 2021-01-01")
    table.run_sql("UPDATE {table} SET name = 'ADAM', updated = '2021-01-02' WHERE name = 'adam'")
    table.sync("--date 2021-01-02")
    expected = ["ADAM 02", "Zoe 01", "_x 01", "adam 01 01", "émile 01"]
    assert table.format_versions("name") == expected


def test_deletes_stay_within_the_scope_and_spare_another_source(table):
    table.run_sql("""CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1), (2);
                  CREATE TABLE {table}_b (id int PRIMARY KEY); INSERT INTO {table}_b VALUES (3)""")
    table.flags = "--strategy append --detect-deletes --allow-new-source"

    def select_source(suffix):
        table.source_name = table.name + suffix
        return table

    select_source("").sync("--scope shard=a --date 2021-01-01")
    select_source("_b").sync("--scope shard=b --date 2021-01-01")
    table.run_sql("DELETE FROM {table} WHERE id = 1")
    select_source("").sync("--scope shard=a --date 2021-01-02")
    assert table.format_versions("shard,id") == ["a 1 01 01", "a 2 01", "b 3 01"]

    flags = "--scope shard=a --date 2021-01-03"
    select_source("_b").flags = "--strategy append --allow-new-source"
    table.sync(flags)
    for suffix in ("", "_b"):
        message = select_source(suffix).expect_sync_error(f"{flags} --detect-deletes")
        assert "came from another source" in message
        assert "run once with --strategy full" in message

    table.flags = "--scope shard=a --detect-deletes"
    assert table.sync("--strategy full --date 2021-01-04")["deleted"] == 1
    table.run_sql("DELETE FROM {table}_b; INSERT INTO {table}_b VALUES (4)")
    table.sync("--strategy append --date 2021-01-05")
    expected = ["a 1 01 01", "a 2 01 03", "a 3 03 04", "a 4 05", "b 3 01"]
    assert table.format_versions("shard,id") == expected


def test_row_that_is_deleted_between_the_two_reads_is_loaded_first(timed_table, engine):
    """A view blocks the read of the rows, after its snapshot, until the row has been deleted."""
    lock, wait, is_waiting = {
        "mariadb": (
            "DO GET_LOCK('sync', 60)",
            "GET_LOCK('sync', 60) = 1",
            "SELECT count(*) FROM information_schema.processlist WHERE state = 'User lock'",
        ),
        "postgres": (
            "DO 'BEGIN PERFORM pg_advisory_lock(1); END'",
            "pg_advisory_xact_lock_shared(1)::text = ''",
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted",
        ),
    }[engine]
    insert_series(timed_table, 1, 2)
    timed_table.run_sql(f"CREATE VIEW {{table}}_v AS SELECT * FROM {{table}} WHERE {wait}")
    timed_table.source_name += "_v"
    timed_table.flags += " --detect-deletes --key id"
    timed_table.sync("--date 2021-01-02")
    timed_table.run_sql("UPDATE {table} SET v = 'b' WHERE id = 2")
    with timed_table.db.open_session() as run_statements:
        run_statements(lock)
        sync = subprocess.Popen(timed_table.make_sync_command("--date 2021-01-03"))
        wait_until(lambda: timed_table.run_sql(is_waiting) == ["1"], sync)
        run_statements(f"DELETE FROM {timed_table.name} WHERE id = 2")
    assert sync.wait() == 0
    timed_table.sync("--date 2021-01-04")
    assert timed_table.format_versions() == ["1 a 02", "2 a 02 02", "2 b 03 03"]


def test_snapshot_dates_rows_by_their_time_column(timed_table):
    timed_table.flags = "--strategy full --updated-column updated --time-column updated"
    timed_table.run_sql("""INSERT INTO {table} VALUES (1, 'a', NULL, '2021-01-01'),
                        (2, 'a', NULL, '2021-01-02'), (3, 'a', NULL, NULL)""")
    timed_table.sync("--date 2021-01-03")
    timed_table.run_sql("""UPDATE {table} SET v = 'b', updated = '2021-01-05' WHERE id = 1;
                        DELETE FROM {table} WHERE id = 2;
                        INSERT INTO {table} VALUES (4, 'a', NULL, '2021-01-20')""")
    timed_table.sync("--date 2021-01-10")
    expected = ["1 a 01 04", "1 b 05", "2 a 02 09", "3 a 03", "4 a 10"]
    assert timed_table.format_versions() == expected
    assert timed_table.sync("--date 2021-01-11") == {"rows": 3, "unchanged": 3}
