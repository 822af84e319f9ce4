"""The target follows each kind of change, and keeps what its users have added."""

import subprocess

from processes import run_command
from published_table import PublishedTable


def test_each_run_writes_only_the_rows_that_differ(users):
    assert users.publish("--dry-run") == ("create", 3, 0, 0)
    assert not users.list_relations()
    assert users.publish() == ("create", 3, 0, 0)
    assert users.publish() == ("none", 0, 0, 0)
    users.apply("2021-01-03", "id,city,tier\nb,sz,1\nc,xa,1\n")
    old_rows = users.dump_target()
    assert users.publish("--dry-run") == ("incremental", 2, 1, 0)
    assert users.dump_target() == old_rows
    assert users.publish() == ("incremental", 2, 1, 0)
    users.check_equals_export()
    users.run_zipper("undo {table} 3")
    assert users.publish() == ("incremental", 0, 1, 2)
    assert users.dump_target() == old_rows
    users.run_zipper("prune {table} --before 2021-01-05 --archive")
    assert users.publish()[0] == "incremental"
    users.check_equals_export()
    users.run_zipper("unarchive {table}")
    users.publish()
    assert users.dump_target() == old_rows
    users.run_zipper("erase {table} b --yes")
    assert users.publish()[1:] == (0, 0, 2)
    users.check_equals_export()


def test_large_delta_keeps_chains_that_span_blocks(table):
    table.run_zipper("create {table} --key id --columns id:int,v")
    for day in (1, 2, 3):
        # The chain of key 1500 spans responses, and follows more rows than a merge batch needs.
        rows = [{"id": i, "v": str(day) * (1_200_000 if i == 1500 else 1)} for i in range(2100)]
        table.apply_json(f"2021-01-0{day}", rows)
        if day == 1:
            table.publish()
    assert table.publish("--dry-run") == ("incremental", 4200, 2100, 0)
    assert table.publish() == ("incremental", 4200, 2100, 0)
    assert table.publish("--resync") == ("resync", 0, 0, 0)


def test_postgres_statistics_lose_an_erased_key(users):
    users.publish()
    query = """SELECT concat(most_common_vals, histogram_bounds) FROM pg_stats
               WHERE tablename = '{table}' AND attname = 'city'"""
    assert users.run_sql(query) == ["{bj,gz,sh}"]
    users.run_zipper("erase {table} a --yes")
    users.publish()
    assert users.run_sql(query) == ["{gz,sh}"]


def test_postgres_policy_cannot_hide_an_erased_key_from_the_merge(users):
    users.publish()
    users.run_sql("""ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY hide_a ON {table} USING (id <> 'a')""")
    users.run_zipper("erase {table} a --yes")
    assert users.expect_publish_error().endswith("connect as a user with BYPASSRLS\n")
    users.run_sql("ALTER TABLE {table} NO FORCE ROW LEVEL SECURITY")
    assert users.publish() == ("resync", 0, 0, 1)


def test_foreign_key_never_changes_a_users_table(users):
    users.publish()
    users.run_sql("""CREATE TABLE {table}_facts (user_key bigint,
            FOREIGN KEY (user_key) REFERENCES {table} (surrogate_key) ON DELETE CASCADE);
        INSERT INTO {table}_facts VALUES (3)""")
    error = f"{users.name}_facts has a foreign key"
    users.run_zipper("undo {table} 2")
    if users.is_postgres:
        assert error in users.expect_publish_error()
    else:
        assert users.publish() == ("incremental", 0, 1, 1)
    users.run_zipper("alter {table} --add note")
    assert error in users.expect_publish_error()
    assert users.run_sql("SELECT * FROM {table}_facts; DROP TABLE {table}_facts") == ["3"]
    assert users.publish() == ("rebuild", 2, 0, 0)


def test_postgres_child_table_is_never_changed(users):
    users.publish()
    users.run_sql("""CREATE TABLE {table}_child () INHERITS ({table});
        INSERT INTO {table}_child VALUES ('c', 'mine', 1, '2021-01-01', '2021-01-01', 9)""")
    assert "_child inherits from" in users.expect_publish_error()
    users.run_zipper("alter {table} --add note")
    assert "_child inherits from" in users.expect_publish_error()
    assert users.run_sql("SELECT city FROM {table}_child") == ["mine"]


def test_alters_keep_grants_indexes_and_views_of_users(users):
    users.publish()
    analyst = f"analyst_{users.name}"
    users.run_sql(f"""CREATE USER {analyst}; CREATE INDEX {{table}}_start ON {{table}} (start_date);
        GRANT SELECT ON {{table}} TO {analyst}; GRANT SELECT (id) ON {{table}}_current TO {analyst};
        CREATE VIEW {{table}}_ids AS SELECT id FROM {{table}}""")
    for flags in (
        "--add note:json --default note=[1]",
        "--rename city=town",
        "--rename town=x --rename tier=town --rename x=tier",
        "--type town:decimal --type note:string",
        "--drop tier --rename end_date=valid_to",
    ):
        users.run_zipper(f"alter {{table}} {flags}")
        assert users.publish() == ("rebuild", 3, 0, 0)
        users.check_equals_export()
    users.apply("2021-01-06", "id,town,note\na,1.5,not JSON\n")
    assert users.publish() == ("incremental", 1, 1, 0)

    queries = "SELECT count(*) FROM {table}; SELECT count(id) FROM {table}_current;"
    if users.is_postgres:
        assert users.run_sql(f"SET ROLE {analyst}; {queries}") == ["4", "2"]
    else:
        login = ["mariadb", "--no-defaults", "-BN", f"-u{analyst}", "-h127.0.0.1"]
        queries = queries.replace("{table}", users.name)
        assert run_command(*login, f"-P{users.db.port}", "warehouse", input=queries) == "4\n2\n"
    assert users.run_sql("SELECT count(*) FROM {table}_ids") == ["4"]
    users.run_sql("DROP INDEX {table}_start" + ("" if users.is_postgres else " ON {table}"))


def test_postgres_dependent_view_blocks_only_a_change_that_breaks_it(users):
    users.publish()
    users.run_sql("CREATE VIEW {table}_report AS SELECT city FROM {table}_current")
    users.run_zipper("alter {table} --add note --rename city=town")
    users.publish()
    assert users.run_sql("SELECT city FROM {table}_report ORDER BY 1") == ["bj", "sh"]
    users.run_zipper("alter {table} --drop town")
    assert f"view public.{users.name}_report depends on" in users.expect_publish_error()
    users.run_sql("DROP VIEW {table}_report")
    users.publish()
    users.check_equals_export()


def test_key_changes_type(table):
    table.run_zipper("create {table} --key id --columns id:int,v")
    table.apply("2021-01-01", "id,v\n9,x\n10,y\n")
    table.publish()
    table.run_zipper("alter {table} --type id:string")
    table.apply("2021-01-01", "id,v\na,x\nA,y\n")
    assert table.publish() == ("rebuild", 4, 0, 0)
    table.check_equals_export()


def test_recreated_table_replaces_the_rows_and_the_key(users):
    users.publish()
    users.run_zipper("drop {table} --yes")
    assert users.name in users.expect_publish_error()
    users.create_users()
    users.apply("2021-01-01", "id,city,tier\nc,xa,1\n")
    assert users.publish() == ("resync", 1, 0, 0)
    users.run_zipper("drop {table} --yes")
    users.run_zipper("create {table} --key tier --columns tier:int,id --grain timestamp")
    users.apply_json("2021-01-01", [{"tier": 1, "id": None}])
    assert users.publish() == ("rebuild", 1, 0, 0)
    users.check_equals_export()


def test_renamed_table_is_followed_under_either_name(users):
    users.publish()
    renamed = PublishedTable(users.db, f"{users.name}_renamed")
    renamed.target_name = users.name
    users.run_zipper(f"rename {{table}} {renamed.name}")
    renamed.apply("2021-01-06", "id,city,tier\nc,xa,1\n")
    assert users.publish() == ("incremental", 1, 0, 0)
    renamed.apply("2021-01-07", "id,city,tier\nd,xa,1\n")
    assert renamed.publish() == ("incremental", 1, 0, 0)
    renamed.check_equals_export()


def test_other_table_needs_resync_to_take_over_a_target(users):
    users.publish()
    other = PublishedTable(users.db, f"{users.name}_other")
    other.target_name = users.name
    other.create_users()
    assert f"is published from table {users.name};" in other.expect_publish_error()
    assert other.publish("--resync") == ("resync", 0, 0, 0)


def test_foreign_table_or_view_is_never_changed(users):
    for kind, name in (("TABLE", "{table}"), ("VIEW", "{table}"), ("VIEW", "{table}_current")):
        users.run_sql(f"CREATE {kind} {name} AS SELECT 7 AS id")
        for flags in ([], ["--resync"], ["--follow"]):
            assert "was not created by zipper publish" in users.expect_publish_error(*flags)
        assert len(users.list_relations()) == 1
        assert users.run_sql(f"SELECT * FROM {name}; DROP {kind} {name}") == ["7"]


def test_table_that_a_user_recreated_is_never_changed(users):
    users.publish()
    like = "(LIKE {table} INCLUDING ALL)" if users.is_postgres else "LIKE {table}"
    users.run_sql(f"""CREATE TABLE {{table}}_copy {like};
        DROP TABLE {{table}} CASCADE; ALTER TABLE {{table}}_copy RENAME TO {{table}};
        INSERT INTO {{table}} VALUES ('a', 'mine', 1, '2021-01-01', '2021-01-01', 1)""")
    users.apply("2021-01-06", "id,city,tier\na,xa,1\n")
    assert "drop " in users.expect_publish_error()
    assert users.run_sql("SELECT city FROM {table}; DROP TABLE {table}") == ["mine"]
    assert users.publish() == ("create", 4, 0, 0)
    users.check_equals_export()


def test_dropped_view_and_edited_rows_are_repaired(users):
    users.publish()
    users.run_sql("DROP VIEW {table}_current; UPDATE {table} SET city = 'BJ' WHERE id = 'a'")
    assert users.publish("--resync") == ("resync", 0, 1, 0)
    users.check_equals_export()
    users.run_sql("TRUNCATE {table}")
    if not users.is_postgres:
        assert "--resync" in users.expect_publish_error()
    assert users.publish(*([] if users.is_postgres else ["--resync"])) == ("resync", 3, 0, 0)


def test_target_table_may_name_a_schema(users):
    grant = "ON SCHEMA {table}_mart" if users.is_postgres else "ON {table}_mart.*"
    users.run_sql(f"CREATE SCHEMA {{table}}_mart; GRANT ALL {grant} TO publisher")
    users.publish("--target-table", f"{users.name}_mart.dim_user")
    assert users.run_sql("""SELECT count(*) FROM {table}_mart.dim_user_current;
        SELECT source_table FROM {table}_mart.zipper_publish_state""") == ["2", users.name]


def test_old_snapshot_never_sees_an_empty_table(users):
    users.publish()
    users.run_zipper("alter {table} --type tier:string")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    begin = """SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
               START TRANSACTION WITH CONSISTENT SNAPSHOT"""
    if users.is_postgres:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ"
    command = users.db.make_client_command("warehouse")
    with subprocess.Popen(command, text=True, **pipes) as reader:
        with users.start_blocked_publisher():
            reader.stdin.write(f"{begin}; SELECT 1;\n")
            reader.stdin.flush()
            assert reader.stdout.readline() == "1\n"
        output, error = reader.communicate(f"SELECT count(city) FROM {users.name};\n")
    assert output == "3\n" if users.is_postgres else "retry transaction" in error
