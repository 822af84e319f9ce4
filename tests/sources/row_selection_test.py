"""A sync reads exactly the rows of its source table and scope, or fails."""

import pytest
from processes import wait_until

FULL_SYNC_FLAGS = "--strategy full --date 2021-01-01"


def test_scope_is_compared_exactly_under_any_collation(table, engine):
    collation = "utf8mb4_general_ci"
    if engine == "postgres":
        collation = "loose"
        table.run_sql("""CREATE COLLATION loose
            (provider = icu, locale = 'und-u-ks-level1-ka-shifted', deterministic = false)""")
    table.run_sql(f"""CREATE TABLE {{table}} (region varchar(9) COLLATE {collation}, id int,
                                              PRIMARY KEY (region, id));
        INSERT INTO {{table}} VALUES ('east', 1), ('EAST', 2), ('east ', 3), ('éast', 4), ('w', 5)
        """)
    assert "skipped 3 rows" in table.get_sync_stderr(f"{FULL_SYNC_FLAGS} --scope region=east")
    assert table.export("region,id") == [["east", "1"]]
    table.sync("--strategy append --id-column id --date 2021-01-01 --scope region=EAST")
    assert table.export("region,id") == [["EAST", "2"], ["east", "1"]]


def test_other_source_table_needs_flag_or_other_scope(table, db):
    for name, key in (("{table}", 1), ("{table}_other", 2)):
        table.run_sql(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} SELECT {key}")
    table.flags = "--strategy append --date 2021-01-01"
    table.sync("--scope shop=a")
    table.url = db.make_url("localhost")
    assert "was synced from" in table.get_sync_stderr("--scope shop=a")

    table.source_name += "_other"
    table.sync("--scope shop=b")
    assert "--allow-new-source" in table.expect_sync_error("--scope shop=a")
    assert table.export("shop,id") == [["a", "1"], ["b", "2"]]
    table.sync("--scope shop=a --allow-new-source")
    assert "was synced from" not in table.get_sync_stderr("--scope shop=a")
    assert table.export("shop,id") == [["a", "1"], ["a", "2"], ["b", "2"]]


def test_row_level_security_fails_unless_enabled(table, engine):
    table.run_sql("CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1), (2)")
    table.sync(FULL_SYNC_FLAGS)
    table.flags = "--strategy full --date 2021-01-02 --allow-mass-delete"
    if engine == "mariadb":
        assert "only to PostgreSQL" in table.expect_sync_error("--enable-row-security")
        return
    table.run_sql("""ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
                     CREATE POLICY visible ON {table} USING (id = 1)""")
    message = table.expect_sync_error()
    assert "row-level security" in message and "--enable-row-security" in message
    assert table.format_versions("id") == ["1 01", "2 01"]
    assert table.sync("--enable-row-security") == {"rows": 1, "deleted": 1, "unchanged": 1}


@pytest.mark.parametrize("sees_sessions", [False, True])
@pytest.mark.parametrize("source", ["identity", "default", "view"])
def test_append_reads_ids_that_idle_session_cached(table, engine, source, sees_sessions):
    base = "{table}_base" if source == "view" else "{table}"
    next_id = "nextval('{table}_ids')" if engine == "postgres" else "nextval({table}_ids)"
    default = f"DEFAULT {next_id}"
    if engine == "postgres" and source == "identity":
        default = "GENERATED ALWAYS AS IDENTITY (CACHE 20)"
    table.run_sql(f"""CREATE SEQUENCE {{table}}_ids CACHE 20;
                      CREATE TABLE {base} (id int {default} PRIMARY KEY, v text)""")
    if source == "view":
        table.run_sql(f"CREATE VIEW {{table}} AS SELECT * FROM {base}")
    if engine == "postgres":
        table.run_sql(
            "GRANT pg_read_all_stats TO etl"
            if sees_sessions
            else "REVOKE pg_read_all_stats FROM etl"
        )
    table.flags = "--strategy append --id-column id --key id --overlap 0 --date 2021-01-01"
    insert = f"INSERT INTO {base} (v) VALUES".replace("{table}", table.name)
    with table.db.open_session() as run_in_session:
        run_in_session(f"{insert} ('a')")
        table.run_sql(f"{insert} ('b')")
        table.sync()
        stderr = table.get_sync_stderr()
        assert ("CACHE 20" in stderr) == (engine == "postgres" and not sees_sessions)
        run_in_session(f"{insert} ('c')")
    table.sync()
    assert sorted(table.export("v")) == [["a"], ["b"], ["c"]]
    wait_until(lambda: "gap" not in table.get_sync_stderr())
    table.run_sql(f"DROP TABLE {base} CASCADE; DROP SEQUENCE {{table}}_ids")
