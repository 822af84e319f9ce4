"""Tests that the `zipper alter` command that a sync advises works, and keeps the history."""

import pytest
from processes import run_command

SECOND_DAY = "--strategy full --date 2021-01-02"


def run_advised_command(table):
    """Runs the command that a failed sync advises, in a shell, and returns its flags."""
    command = table.expect_sync_error(SECOND_DAY).rpartition("run: ")[2].strip()
    run_command("bash", "-c", command)
    return command.removeprefix(f"zipper alter {table.name} ")


def change_type(table, engine, column, column_type):
    clause = f"MODIFY {column}" if engine == "mariadb" else f"ALTER {column} TYPE"
    table.run_sql(f"ALTER TABLE {{table}} {clause} {column_type}")


@pytest.fixture
def synced_table(table):
    table.run_sql("""CREATE TABLE {table} (id int PRIMARY KEY, zip int, price decimal(6, 2),
                  addr varchar(9)); INSERT INTO {table} VALUES (1, 100, 1.5, 'bj')""")
    assert "price:decimal(6,2)" in table.get_sync_stderr("--strategy full --date 2021-01-01")
    return table


def test_renames_and_a_type_change_open_no_version(synced_table, engine):
    change_type(synced_table, engine, "zip", "varchar(9)")
    synced_table.run_sql("""ALTER TABLE {table} RENAME COLUMN addr TO "it's $city";
                         ALTER TABLE {table} RENAME COLUMN id TO user_id""")
    flags = run_advised_command(synced_table)
    assert flags == "--rename 'id=user_id,addr=it'\\''s $city' --type zip:string"
    assert synced_table.sync(SECOND_DAY) == {"rows": 1, "unchanged": 1}
    assert synced_table.format_versions("""user_id,"it's $city",zip""") == ["1 bj 100 01"]


def test_values_distinguish_a_rename_from_a_drop_and_an_add(synced_table):
    """By position and type, `tier` would be `zip` renamed, and `email` would be `addr`."""
    synced_table.run_sql("""ALTER TABLE {table} RENAME COLUMN price TO cost;
        ALTER TABLE {table} DROP zip, DROP addr, ADD tier int, ADD email varchar(9);
        UPDATE {table} SET email = 'a@b'; INSERT INTO {table} VALUES (2, 9, 9, 'bj')""")
    flags = run_advised_command(synced_table)
    assert flags == "--drop zip,addr --rename price=cost --add tier:int,email:string"
    synced_table.sync(SECOND_DAY)
    expected = ["1 1.5 None 01 01", "1 1.5 a@b 02", "2 9 bj 02"]
    assert synced_table.format_versions("id,cost,email") == expected


@pytest.mark.parametrize("method", ["alter", "flag"])
def test_new_columns_take_their_constant_defaults(synced_table, engine, method):
    flag_type = "bit(1) DEFAULT b'1'" if engine == "mariadb" else "boolean DEFAULT true"
    synced_table.run_sql(f"""ALTER TABLE {{table}} ADD a varchar(30) DEFAULT 'it''s, $(id)\n😀',
        ADD b decimal(5, 1) DEFAULT -2.5, ADD c int DEFAULT 7, ADD d {flag_type},
        ADD e {synced_table.db.local_time_type} DEFAULT '2020-01-01 08:00', ADD f text DEFAULT '',
        ADD g int""")
    if method == "alter":
        run_advised_command(synced_table)
    stderr = synced_table.get_sync_stderr(f"{SECOND_DAY} --add-columns")
    assert ('inferred: c had the source\'s default, "7"' in stderr) == (method == "flag")
    assert synced_table.format_versions("id") == ["1 01"]
    expected = ["it's, $(id)\n😀", "-2.5", "7", True, "2020-01-01T08:00:00+08:00", "", None]
    assert synced_table.export("a,b,c,d,e,f,g", "--as-of 2021-01-01") == [expected]


def test_default_that_earlier_rows_may_have_lacked_is_not_backdated(synced_table):
    synced_table.run_sql("ALTER TABLE {table} ADD ignored int DEFAULT 7")
    synced_table.sync(f"{SECOND_DAY} --ignore IGNORED")
    synced_table.run_sql("""ALTER TABLE {table} ADD computed date DEFAULT CURRENT_DATE,
        ADD set_later int, ADD changed int DEFAULT 1;
        ALTER TABLE {table} ALTER set_later SET DEFAULT 7, ALTER changed SET DEFAULT 7""")
    expected = "--add ignored:int,computed:date,set_later:int,changed:int"
    assert run_advised_command(synced_table) == expected


@pytest.mark.parametrize(
    ("column", "source_type", "value", "expected_flags"),
    [
        ("price", "decimal(7, 4)", "1.2345", "--type 'price:decimal(8,4)'"),
        ("zip", "decimal(7, 4)", "1.2345", "--type 'zip:decimal(7,4)'"),
        ("price", "int", "123456", "--type price:decimal"),
    ],
)
def test_value_that_needs_a_wider_decimal(
    synced_table, engine, column, source_type, value, expected_flags
):
    change_type(synced_table, engine, column, source_type)
    synced_table.run_sql(f"UPDATE {{table}} SET {column} = {value}")
    assert run_advised_command(synced_table) == expected_flags
    assert synced_table.sync(SECOND_DAY) == {"rows": 1, "changed": 1}


def test_table_with_plain_decimal_keeps_syncing(table):
    table.run_sql("""CREATE TABLE {table} (id int PRIMARY KEY, price decimal(6, 2));
                  INSERT INTO {table} VALUES (1, 1.25)""")
    table.run_zipper("create {table} --key id --columns id:int,price:decimal")
    assert table.sync(SECOND_DAY, zone=None) == {"rows": 1, "inserted": 1}


def test_every_failure_is_reported_without_row_data(synced_table):
    def list_jobs():
        return [(job["status"], job["error"]) for job in synced_table.run_zipper("jobs {table}")]

    assert list_jobs() == [("ok", None)]
    synced_table.run_sql("ALTER TABLE {table} ADD tier int")
    synced_table.expect_sync_error(f"{SECOND_DAY} --dry-run")
    assert list_jobs() == [("ok", None)]
    synced_table.expect_sync_error(SECOND_DAY)
    (description,) = synced_table.run_zipper("describe {table}")
    assert description["job_1"].startswith(f"sync full {synced_table.db.scheme}://127.0.0.1:")
    assert ": failed at " in description["job_1"]
    assert description["job_1"].endswith("--add tier:int")

    flags = f"{SECOND_DAY} --ignore tier"
    assert '"bj"' in synced_table.expect_sync_error(f"{flags} --delete-column addr")
    assert list_jobs() == [("failed", "BAD_ROW: see the job's output")]
    synced_table.expect_sync_error(f"{flags} --password-env UNSET_VARIABLE")
    assert "--password-env" in list_jobs()[0][1]
    synced_table.sync(flags)
    assert list_jobs() == [("ok", None)]
    synced_table.run_zipper("jobs {table} --retire sync")
    assert list_jobs() == []
