"""Random daily changes: the export as of each day must equal that day's dump of the source."""

import random
from decimal import Decimal

import pytest

COLUMNS = "id,name,balance,created"
TEXT_LITERALS = ["NULL", "''", "'ann'", "'Ann'", "'张三 😀'", "'a,\"b\"\n\tc'", "'\\N'", "'it''s'"]
UPDATED_SYNC_FLAGS = "--strategy updated --updated-column updated --delete-column is_deleted"
FLAG_TEMPLATES = {
    "full": "--strategy full --date {day}",
    "full without flagged rows": "--strategy full --date {day} --delete-column is_deleted",
    "updated by date": UPDATED_SYNC_FLAGS + " --date {day}",
    "updated by time": UPDATED_SYNC_FLAGS + " --time-column updated --created-column created",
    "updated at timestamp grain": UPDATED_SYNC_FLAGS + " --time-column updated --grain timestamp",
    "append by id": "--strategy append --date {day}",
    "append by creation": "--strategy append --created-column created --time-column created",
}


def normalize_rows(rows):
    return [
        [key, name, balance and Decimal(balance), created[:19].replace("T", " ")]
        for key, name, balance, created in rows
    ]


def generate_changes(rng, day, last_id, flags_template):
    """Yields random SQL statements for `day`, of the kinds that `flags_template` detects."""
    for hour in sorted(rng.choices(range(24), k=25)):
        now = f"'{day} {hour:02}:30:00'"
        values = rng.choice(TEXT_LITERALS), rng.choice(["NULL", "0", "1.50", "-99999999.99"])
        where_clause = f"WHERE id = {rng.choice(range(last_id[0] + 1))}"
        kind = (
            "insert" if "append" in flags_template else rng.choice(["insert", "update", "delete"])
        )
        if kind == "insert":
            last_id[0] += rng.choice([1, 1, 3])
            row = f"{last_id[0]}, {', '.join(values)}, {now}, {now}, 0"
            yield f"INSERT INTO {{table}} VALUES ({row})"
        elif kind == "update":
            columns = f"name = {values[0]}, balance = {values[1]}, is_deleted = 0"
            yield f"UPDATE {{table}} SET {columns}, updated = {now} {where_clause}"
        elif "--delete-column" in flags_template:
            yield f"UPDATE {{table}} SET is_deleted = 1, updated = {now} {where_clause}"
        else:
            yield f"DELETE FROM {{table}} {where_clause}"


@pytest.mark.parametrize("name", FLAG_TEMPLATES)
def test_export_as_of_each_day_equals_source_dump(table, name):
    flags_template, rng, last_id, dumps = FLAG_TEMPLATES[name], random.Random(name), [0], {}
    table.run_sql(f"""CREATE TABLE {{table}} (id int PRIMARY KEY, name varchar(20),
                      balance decimal(10, 2), created {table.db.local_time_type},
                      updated {table.db.instant_type}, is_deleted smallint)""")
    for day in (f"2021-01-0{index}" for index in range(1, 7)):
        table.run_sql(";".join(generate_changes(rng, day, last_id, flags_template)))
        dumps[day] = normalize_rows(
            table.db.dump_rows(COLUMNS, f"{table.name} WHERE is_deleted = 0 ORDER BY id")
        )
        flags = flags_template.format(day=day) + " --allow-mass-delete"
        receipt = table.sync(flags)
        assert receipt["inserted"] > 0

        history = table.run_zipper("export {table} --surrogate-key-column surrogate_key")
        rerun_receipt = table.sync(flags)
        # A rerun that reads exactly the same rows is a repeat, and returns the first receipt.
        assert rerun_receipt == receipt or set(rerun_receipt) <= {"rows", "unchanged"}
        assert table.run_zipper("export {table} --surrogate-key-column surrogate_key") == history

    for day, dump in dumps.items():
        assert normalize_rows(table.export(COLUMNS, f"--as-of {day}T23:59:59")) == dump, day
    table.run_zipper("verify {table}")
