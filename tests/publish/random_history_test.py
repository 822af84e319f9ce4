"""After each of a random series of operations and kills, the published table equals the export."""

import itertools
import json
import os
import random
import subprocess
import time

import pytest

STEP_COUNT = 22
# Keys that the default collations of MySQL confuse, and keys that need escaping.
KEYS = ["a", "A", "a ", "á", "", "it's", "\\N", "x\ty", "😀", "😁", *map(str, range(10))]
# The values of each type. Those of `int` convert to every other type here.
VALUES = {
    "int": [1, 2, 3, None],
    "decimal(12,2)": ["1", "2.5", "-0.25", None],
    "string": ["x", "X", "x ", "", "\\", None],
}
WIDER_TYPES = {"int": ["decimal(12,2)", "string"], "decimal(12,2)": ["string"]}
# Set ZIPPER_PUBLISH_SEEDS to a number of seeds for a longer run.
SEEDS = range(int(os.environ.get("ZIPPER_PUBLISH_SEEDS", "1")))


class RandomOperations:
    """Runs valid operations on a table whose key is (id, region)."""

    def __init__(self, table, rng):
        self.table, self.rng = table, rng
        self.columns = {"u": "int", "v": "string"}
        self.column_numbers = itertools.count()
        self.first_day = 1  # The prune cutoff.
        self.active_loads, self.undone_loads = set(), set()
        table.run_zipper("create {table} --key id,region --columns region:int,u:int,id,v")

    def draw_day(self):
        return self.rng.randint(self.first_day + 1, 28)

    def draw_key(self):
        return self.rng.choice(KEYS), self.rng.randint(1, 2)

    def run_load(self, arguments, *raw_arguments, **options):
        output = self.table.run_zipper(f"{arguments} --output json", *raw_arguments, **options)
        self.active_loads.add(json.loads(output)["load"])

    def load(self):
        rng, is_snapshot = self.rng, self.rng.random() < 0.3
        rows = [
            {"id": key, "region": region}
            | {name: rng.choice(VALUES[type_name]) for name, type_name in self.columns.items()}
            for key, region in sorted({self.draw_key() for _ in range(40 if is_snapshot else 12)})
        ]
        flags = "--snapshot --allow-mass-delete" if is_snapshot else ""
        self.run_load(
            f"apply {{table}} - --format json --date 2021-01-{self.draw_day():02} {flags}",
            input="".join(json.dumps(row) + "\n" for row in rows),
        )

    def undo_or_redo(self):
        is_redo = bool(self.undone_loads) and self.rng.random() < 0.4
        source, destination = self.active_loads, self.undone_loads
        if is_redo:
            source, destination = destination, source
        if not source:
            return self.load()
        load = self.rng.choice(sorted(source))
        self.table.run_zipper(f"{'redo' if is_redo else 'undo'} {{table}} {load}")
        source.remove(load)
        destination.add(load)

    def draw_existing_key(self):
        rows = self.table.run_zipper("export {table} --columns id,region --output json")
        keys = [[str(cell) for cell in json.loads(row).values()] for row in rows.splitlines()]
        return self.rng.choice(keys) if keys else None

    def correct(self):
        if not (key := self.draw_existing_key()):
            return self.load()
        first_day, last_day = sorted([self.draw_day(), 28 - self.rng.randrange(4)])
        assignment = f"{self.rng.choice(sorted(self.columns))}={self.rng.randint(4, 9)}"
        span = f"--from 2021-01-{first_day:02} --to 2021-01-{last_day:02}"
        self.run_load(f"correct {{table}} --set {assignment} {span}", *key)

    def erase(self):
        if key := self.draw_existing_key():
            self.table.run_zipper("erase {table} --yes", *key)

    def prune(self):
        self.first_day += self.rng.randint(1, 5)
        self.table.run_zipper(f"prune {{table}} --before 2021-01-{self.first_day:02} --archive")
        # A prune may make any earlier load impossible to undo or redo.
        self.active_loads, self.undone_loads = set(), set()

    def alter(self):
        rng, name = self.rng, self.rng.choice(sorted(self.columns))
        new_name = f"c{next(self.column_numbers)}"
        action = rng.choice(["add", "drop", "rename", "type"])
        if action == "drop" and len(self.columns) > 1:
            del self.columns[name]
            flags = f"--drop {name}"
        elif action == "rename":
            self.columns[new_name] = self.columns.pop(name)
            flags = f"--rename {name}={new_name}"
        elif action == "type" and self.columns[name] in WIDER_TYPES:
            self.columns[name] = rng.choice(WIDER_TYPES[self.columns[name]])
            flags = f"--type '{name}:{self.columns[name]}'"
        else:
            self.columns[new_name] = "int"
            flags = f"--add {new_name}:int " + rng.choice(["", f"--default {new_name}=1"])
        self.table.run_zipper(f"alter {{table}} {flags}")

    def make_schedule(self):
        """Returns STEP_COUNT operations in random order, with each kind among them."""
        operations = [self.undo_or_redo, self.correct, self.alter] * 4 + [self.erase, self.prune]
        operations += [self.erase] + [self.load] * (STEP_COUNT - len(operations) - 1)
        self.rng.shuffle(operations)
        return operations


@pytest.mark.parametrize("seed", SEEDS)
def test_published_table_equals_export_after_each_operation(table, engine, seed):
    rng = random.Random(f"{engine} {seed}")
    operations = RandomOperations(table, rng)
    operations.load()
    table.publish()
    old_rows, run_seconds, modes = table.dump_target(), 0.05, set()
    for operation in operations.make_schedule():
        operation()
        rows_after_kill = old_rows
        if rng.random() < 0.6:
            with table.start_publisher(stdout=subprocess.DEVNULL) as publisher:
                time.sleep(rng.uniform(0.3, 1.1) * run_seconds)
                publisher.kill()
            rows_after_kill = table.dump_target()
        start_time = time.monotonic()
        mode = table.publish()[0]
        if mode != "none":
            run_seconds = time.monotonic() - start_time
        modes.add(mode)

        new_rows = table.dump_target()
        assert rows_after_kill in (old_rows, new_rows)
        old_rows = new_rows
        types = table.check_equals_export()
        day = f"2021-01-{operations.draw_day():02}"
        condition = f"start_date <= '{day}' AND end_date >= '{day}'"
        expected_rows = table.read_exported_rows(types, f"--as-of {day}")
        assert table.read_published_rows(types, condition=condition) == expected_rows
    assert "incremental" in modes
    assert table.list_relations("zipper%") == ["zipper_publish_state"]
