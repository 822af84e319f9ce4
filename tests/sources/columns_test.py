"""Type conversion, column matching and schema changes, and the errors that name a column."""

import pytest

FULL_SYNC_FLAGS = "--strategy full --date 2021-01-01"
UUID = "123e4567-e89b-12d3-a456-426614174000"

# Each case is (source type, SQL literal, table type, exported value).
COMMON_TYPE_CASES = [
    ("bigint", "-9223372036854775808", "int", "-9223372036854775808"),
    ("decimal(65, 30)", "9" * 35 + "." + "1" * 30, "decimal(65,30)", "9" * 35 + "." + "1" * 30),
    ("double precision", "0.30000000000000004", "double", "0.30000000000000004"),
    ("float4", "0.1", "double", "0.1"),
    ("float4", "16777216", "double", "16777216"),
    ("date", "'0001-01-01'", "date", "0001-01-01"),
    ("text", "'张 😀\\N\t'", "string", "张 😀\\N\t"),
    ("varchar(5)", "''", "string", ""),
    ("json", "'{\"a\": [1]}'", "json", {"a": ["1"]}),
    ("uuid", f"'{UUID}'", "string", UUID),
]
ENGINE_TYPE_CASES = {
    "mariadb": [
        ("bigint unsigned", "18446744073709551615", "decimal", "18446744073709551615"),
        ("int(12) unsigned zerofill", "4294967295", "int", "4294967295"),
        ("boolean", "2", "int", "2"),
        ("bit(1)", "1", "bool", True),
        ("bit(9)", "257", "int", "257"),
        ("bit(64)", "x'ffffffffffffffff'", "decimal", "18446744073709551615"),
        ("year", "2021", "int", "2021"),
        ("enum('unsigned', 'b')", "'b'", "string", "b"),
        ("set('a', 'b')", "'b,a'", "string", "a,b"),
        ("char(5) character set latin1", "'é'", "string", "é"),
        ("text character set gbk", "'张三'", "string", "张三"),
        ("binary(3)", "x'00ff'", "string", "00ff00"),
        ("longblob", "x'00ff'", "string", "00ff"),
        ("time(1)", "'-838:59:58.5'", "string", "-838:59:58.5"),
        ("inet6", "'::1'", "string", "::1"),
        ("datetime(6)", "'2021-01-02 03:04:05.6'", "timestamp", "2021-01-02T03:04:05.6+08:00"),
        ("timestamp null", "'2021-01-02 03:04:05'", "timestamp", "2021-01-02T03:04:05+08:00"),
    ],
    "postgres": [
        ("boolean", "true", "bool", True),
        ("boolean", "false", "bool", False),
        ("money", "1234.5", "decimal", "1234.5"),
        ("float8", "'-Infinity'", "double", "-Infinity"),
        ("float4", "'NaN'", "double", "NaN"),
        ("bytea", "'\\x00ff'", "string", "00ff"),
        ("bit(3)", "'101'", "string", "101"),
        ("jsonb", "'{\"a\":1}'", "json", {"a": "1"}),
        ("int[]", "'{1,NULL}'", "string", "{1,NULL}"),
        ("bytea[]", "ARRAY['\\x61'::bytea]", "string", '{"\\\\x61"}'),
        ("interval", "'26 hours'", "string", "26:00:00"),
        ("inet", "'10.0.0.1'", "string", "10.0.0.1"),
        ("mood", "'glad'", "string", "glad"),
        ("age", "7", "int", "7"),
        ("timestamp", "'2021-01-02 03:04:05.6'", "timestamp", "2021-01-02T03:04:05.6+08:00"),
        ("timestamptz", "'2021-01-02 03:04:05-01'", "timestamp", "2021-01-02T12:04:05+08:00"),
    ],
}


def test_types_convert_exactly(table, engine):
    cases = COMMON_TYPE_CASES + ENGINE_TYPE_CASES[engine]
    if engine == "postgres":
        table.run_sql("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN n int; CREATE DOMAIN age n")
    names = [f"c{index}" for index in range(len(cases))]
    columns = ", ".join(f"{name} {case[0]}" for name, case in zip(names, cases, strict=True))
    table.run_sql(f"""CREATE TABLE {{table}} (id int PRIMARY KEY, {columns});
              INSERT INTO {{table}} VALUES (1, {", ".join(case[1] for case in cases)});
              INSERT INTO {{table}} (id) VALUES (2)""")
    expected = ",".join(f"{name}:{case[2]}" for name, case in zip(names, cases, strict=True))
    assert expected in table.get_sync_stderr(FULL_SYNC_FLAGS)
    assert table.export(",".join(names)) == [[case[3] for case in cases], [None] * len(cases)]


def test_unsupported_value_error_names_column(table, engine):
    cases = {
        "mariadb": [("date", "'2021-00-00'"), ("datetime", "'0000-00-00'")],
        "postgres": [("timestamptz", "'infinity'"), ("date", "'0044-03-15 BC'")],
    }[engine]
    table.run_sql(f"""CREATE TABLE {{table}} (id int PRIMARY KEY, a {cases[0][0]}, b {cases[1][0]});
              INSERT INTO {{table}} VALUES (7, {cases[0][1]}, {cases[1][1]})""")
    assert "key 7: column a: " in table.expect_sync_error(FULL_SYNC_FLAGS)
    assert "key 7: column b: " in table.expect_sync_error(f"{FULL_SYNC_FLAGS} --as-text a")
    assert not table.exists()
    table.sync(f"{FULL_SYNC_FLAGS} --as-text a,b")
    assert table.export("a") == [[cases[0][1].strip("'")]]

    if engine == "mariadb":
        table.run_sql("ALTER TABLE {table} ADD location point")
        assert "column location is point" in table.expect_sync_error(FULL_SYNC_FLAGS)
    else:
        table.run_sql("ALTER TABLE {table} ADD location numeric DEFAULT 'NaN'")
        message = table.expect_sync_error(f"{FULL_SYNC_FLAGS} --add-columns")
        assert "location" in message and "NaN" in message


def test_zero_dates_or_nulls_in_cursor_and_delete_columns(table, engine):
    zero = "'0000-00-00'" if engine == "mariadb" else "NULL"
    table.run_sql(f"""CREATE TABLE {{table}} (id int PRIMARY KEY,
                  at {table.db.instant_type}, deleted {table.db.local_time_type});
              INSERT INTO {{table}} VALUES (1, '2021-01-01', {zero}), (2, '2021-01-01', {zero})""")
    table.flags = "--strategy updated --updated-column at --delete-column deleted --zero-dates null"
    table.sync("--date 2021-01-01")
    table.run_sql(f"""INSERT INTO {{table}} VALUES (3, {zero}, {zero});
              UPDATE {{table}} SET at = '2021-01-02', deleted = '2021-01-02' WHERE id = 1""")
    table.sync("--date 2021-01-02")
    assert table.format_versions("id,deleted") == ["1 None 01 01", "2 None 01", "3 None 02"]


def test_placeholder_dates_load_as_null_and_delete_no_row(table, engine):
    value, never, flag = {
        "mariadb": ("2021-00-00", "9999-12-31", "--zero-dates null"),
        "postgres": ("-infinity", "infinity", "--infinite-dates null"),
    }[engine]
    table.run_sql(f"""CREATE TABLE {{table}} (id int PRIMARY KEY, v date, deleted date);
              INSERT INTO {{table}} VALUES (1, '2021-01-01', '{never}')""")
    table.flags = "--strategy updated --updated-column v --delete-column deleted --ignore deleted"
    table.sync("--date 2021-01-01")
    table.run_sql(f"INSERT INTO {{table}} VALUES (2, '{value}', NULL)")
    assert flag in table.expect_sync_error("--date 2021-01-02")
    table.sync(f"--date 2021-01-02 {flag}")
    assert table.format_versions() == ["1 01 01", "2 None 02"]


@pytest.mark.parametrize("column_type", ["json", "string"])
def test_json_compares_by_value_unless_table_has_string_column(table, column_type):
    table.run_sql("""CREATE TABLE {table} (id int PRIMARY KEY, v json);
             INSERT INTO {table} VALUES (1, '{"a": 1, "b": 2}')""")
    if column_type == "string":
        table.run_zipper("create {table} --key id --columns id:int,v --time-zone Asia/Shanghai")
    table.sync(FULL_SYNC_FLAGS)
    table.run_sql("""UPDATE {table} SET v = '{"b":2,"a":1.0}'""")
    expected = "unchanged" if column_type == "json" else "changed"
    assert table.sync("--strategy full --date 2021-01-02") == {"rows": 1, expected: 1}


def test_flags_that_contradict_existing_table_are_rejected(timed_table):
    timed_table.run_sql("INSERT INTO {table} VALUES (1, 'a', '2021-01-01', '2021-01-01')")
    timed_table.flags += " --date 2021-01-01"
    timed_table.sync("--fixed created")
    for flags, message in [
        ("--overwrite v", "column v is tracked"),
        ("--overwrite all", "column v is tracked"),
        ("--fixed updated", "column updated is overwrite"),
        ("--fixed id", "is in the key"),
        ("--fixed craeted", "no column craeted"),
        ("--as-text created", "column created is timestamp"),
        ("--start-column valid_from", "with --start-column start_date"),
        ("--end-column valid_to", "with --end-column end_date"),
    ]:
        assert message in timed_table.expect_sync_error(flags)
    assert "--id-column has no effect" in timed_table.get_sync_stderr("--id-column id")
    timed_table.sync("--fixed CREATED --overwrite updated --as-text v --end-column end_date")

    timed_table.run_sql("ALTER TABLE {table} ADD tier int DEFAULT 7")
    timed_table.sync("--add-columns --overwrite tier --as-text tier")
    timed_table.sync("--overwrite tier --as-text tier")


def test_text_delete_flag(table):
    table.run_sql("""CREATE TABLE {table} (id int PRIMARY KEY, deleted char(5));
             INSERT INTO {table} VALUES (1, 'N'), (2, 'Y'), (3, NULL), (4, 'true'), (5, '0')""")
    table.sync(f"{FULL_SYNC_FLAGS} --delete-column deleted --ignore deleted")
    assert table.export("id") == [["1"], ["3"], ["5"]]
    table.run_sql("INSERT INTO {table} VALUES (6, 'maybe')")
    assert 'key 6: column deleted: "maybe"' in table.expect_sync_error(
        f"{FULL_SYNC_FLAGS} --delete-column deleted"
    )


def test_local_times_need_source_time_zone_if_zones_differ(timed_table):
    timed_table.run_sql("INSERT INTO {table} VALUES (1, 'a', NULL, '2021-01-02 03:00')")
    flags = "--time-column updated"
    assert "--time-zone" in timed_table.expect_sync_error(flags, zone=None)
    assert "--source-time-zone" in timed_table.expect_sync_error(flags, zone="UTC")
    timed_table.sync(f"{flags} --source-time-zone Asia/Shanghai", zone="UTC")
    assert timed_table.format_versions("updated") == ["01T19:00:00Z 01"]
    assert "already exists, with --time-zone UTC" in timed_table.expect_sync_error(flags)


def test_identifiers_are_quoted_and_values_are_bound(table):
    table.source_name = f'{table.name} `a"; ?'
    quoted = '"' + table.source_name.replace('"', '""') + '"'
    table.run_sql(f"""CREATE TABLE {quoted} ("select" varchar(20), "I`d" int,
                  "a""b ?" {table.db.instant_type}, PRIMARY KEY ("select", "I`d"));
              INSERT INTO {quoted} VALUES ('o''neil \\ 张', 1, '2021-01-01'),
                                          ('b', 2, '2021-01-01')""")
    table.flags = """--strategy updated --updated-column 'a"b ?' --scope "select=o'neil \\ 张" """
    assert table.sync("--date 2021-01-01") == {"rows": 1, "inserted": 1}
    assert table.sync("--date 2021-01-02") == {"rows": 1, "unchanged": 1}
    assert table.export("'select,I`d'") == [["o'neil \\ 张", "1"]]


def test_ids_beyond_double_precision(table, engine):
    table.flags = "--strategy append --date 2021-01-01"
    unsigned = "unsigned" if engine == "mariadb" else ""
    table.run_sql(f"CREATE TABLE {{table}} (id bigint {unsigned} PRIMARY KEY)")
    assert table.sync() == {}
    for key in range(2**62, 2**62 + 3):
        table.run_sql(f"INSERT INTO {{table}} VALUES ({key})")
        assert table.sync() == {"rows": 1, "inserted": 1}


def test_schema_qualified_view_needs_key(table, engine):
    table.run_sql("CREATE VIEW {table} AS SELECT 1 AS id, 'a' AS source")
    table.source_name = ("shop." if engine == "mariadb" else "public.") + table.name
    assert "--key" in table.expect_sync_error(FULL_SYNC_FLAGS)
    assert "outside its primary key" in table.expect_sync_error(
        f"{FULL_SYNC_FLAGS} --key id --scope source=crm"
    )
    table.sync(f"{FULL_SYNC_FLAGS} --key id --scope source=crm --map source=origin")
    assert table.format_versions("source,id,origin") == ["crm 1 a 01"]


def test_renamed_dropped_and_retyped_columns(table):
    table.run_sql("CREATE TABLE {table} (id int PRIMARY KEY, v int, w int)")
    table.run_sql("INSERT INTO {table} VALUES (1, 2, 3)")
    table.sync(FULL_SYNC_FLAGS)
    table.run_sql("ALTER TABLE {table} RENAME COLUMN v TO value; ALTER TABLE {table} DROP w")
    assert "pass --map value=v" in table.expect_sync_error(FULL_SYNC_FLAGS)
    table.flags = "--map value=v --strategy full --date 2021-01-02"
    assert f"zipper alter {table.name} --drop w" in table.expect_sync_error()
    assert table.sync("--missing w --dry-run") == {"rows": 1, "changed": 1}
    table.run_zipper("alter {table} --drop w")
    assert table.sync() == {"rows": 1, "unchanged": 1}
    table.run_sql(
        "ALTER TABLE {table} DROP value; ALTER TABLE {table} ADD value text DEFAULT '008'"
    )
    assert "in the source but int in table" in table.expect_sync_error()


def test_row_size_limit(table, engine):
    text_type = "longtext" if engine == "mariadb" else "text"
    table.run_sql(f"""CREATE TABLE {{table}} (id int PRIMARY KEY, v {text_type});
              INSERT INTO {{table}} VALUES (1, repeat('x', {1 << 20}))""")
    table.sync(FULL_SYNC_FLAGS)
    assert table.export("v") == [["x" * (1 << 20)]]
    table.run_sql(f"INSERT INTO {{table}} VALUES (2, repeat('x', {10 << 20}))")
    assert "key 2: column v: the row exceeds the limit" in table.expect_sync_error(FULL_SYNC_FLAGS)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--strategy full --time-column updated", "has one time"),
        ("--strategy append", "--date or --time-column"),
        ("--strategy updated --date today", "needs --updated-column"),
        ("--strategy updated --date today --updated-column v", "v is text"),
        ("--strategy append --date today --id-column v", "v is text"),
        ("--strategy append --date today --overlap 5", "--overlap"),
        (f"{FULL_SYNC_FLAGS} --ignore pasword", "no column pasword"),
        (f"{FULL_SYNC_FLAGS} --ignore id", "primary key"),
        (f"{FULL_SYNC_FLAGS} --overwrite x", "no column x"),
    ],
)
def test_invalid_flags_create_no_table(timed_table, flags, message):
    timed_table.flags = ""
    assert message in timed_table.expect_sync_error(flags)
    assert not timed_table.exists()
