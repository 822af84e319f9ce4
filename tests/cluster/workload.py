"""Runs loads and reads during a test's fault injection, and checks the invariants afterwards."""

import datetime
import hashlib
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from nodes import CommandError, parse_csv, retry_until_success
from processes import wait_until

ROUND_COUNT = int(os.environ.get("ZIPPER_CLUSTER_ROUNDS", "1"))
KEY_COUNT = 20
# One table for each partition, in order.
TABLES = ("orders", "shops", "users")


def format_day(day_offset):
    return (datetime.date(2000, 1, 1) + datetime.timedelta(day_offset)).isoformat()


def make_random_text(seed, size):
    """Returns `size` pseudorandom hex digits, which compress poorly."""
    return hashlib.shake_128(str(seed).encode()).hexdigest(size // 2)


class Workload:
    """Load N gives every key of a table the value N, so a read detects a partial load."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.acknowledged = {table: [] for table in TABLES}
        self.version_by_surrogate_key = {}  # The (id, start_date) observed for each surrogate key.
        self.stopping = threading.Event()
        self.pool = ThreadPoolExecutor(len(TABLES) + 1)
        self.tasks = []

    def __enter__(self):
        for table in TABLES:
            self.cluster.nodes[0].create_table(table)
        self.tasks = [self.pool.submit(self._run_writer, table) for table in TABLES]
        self.tasks.append(self.pool.submit(self._run_reader))
        return self

    def __exit__(self, exception_type, *_):
        self.stopping.set()
        self.pool.shutdown()
        for task in self.tasks if exception_type is None else ():
            task.result()

    def _run_writer(self, table):
        rng = random.Random(table)
        while not self.stopping.wait(0.02):
            load_number = len(self.acknowledged[table]) + 1
            values = dict.fromkeys(range(KEY_COUNT), load_number)
            if load_number % 25 == 0:
                values["wide"] = make_random_text(load_number, 1_200_000)  # Spans several chunks.

            def send_load(load_number=load_number, values=values):
                flags = ["--load-id", f"load-{load_number}", "--timeout", "5"]
                node = rng.choice(self.cluster.get_running_nodes())
                return node.apply(table, format_day(load_number), values, *flags)

            self.acknowledged[table].append(int(retry_until_success(send_load)["load"]))

    def _run_reader(self):
        rng = random.Random(0)
        while not self.stopping.wait(0.05):
            table = rng.choice(TABLES)
            node = rng.choice(self.cluster.get_running_nodes())
            try:
                text = node.export(table, "--current", "--timeout", "2")
            except CommandError:
                continue
            versions = [
                row for row in self._record_surrogate_keys(table, text) if row["id"] != "wide"
            ]
            assert len(versions) in (0, KEY_COUNT)
            assert len({row["value"] for row in versions}) <= 1

    def _record_surrogate_keys(self, table, export):
        versions = parse_csv(export)
        for row in versions:
            version_id = (row["id"], row["start_date"])
            assert (
                self.version_by_surrogate_key.setdefault((table, row["sk"]), version_id)
                == version_id
            )
        return versions

    def wait_for_loads(self, load_count=3):
        """Waits until every table has acknowledged `load_count` more loads."""
        target_counts = {
            table: len(loads) + load_count for table, loads in self.acknowledged.items()
        }

        def is_target_reached():
            for task in self.tasks:
                assert not task.done(), task.result()
            return all(
                len(self.acknowledged[table]) >= target for table, target in target_counts.items()
            )

        wait_until(is_target_reached)

    def check_invariants(self):
        contents = self.cluster.wait_until_converged()
        for table, acknowledged in self.acknowledged.items():
            export, ledger = contents[table]
            loads = range(1, len(acknowledged) + 1)
            assert acknowledged == list(loads)
            assert [row["load_id"] for row in parse_csv(ledger)] == [f"load-{n}" for n in loads]
            actual = {
                (r["id"], r["start_date"], r["value"])
                for r in self._record_surrogate_keys(table, export)
            }
            expected = {
                (str(key), format_day(n), str(n)) for key in range(KEY_COUNT) for n in loads
            }
            expected |= {
                ("wide", format_day(n), make_random_text(n, 1_200_000))
                for n in loads
                if n % 25 == 0
            }
            assert actual == expected
            for node in self.cluster.get_running_nodes():
                node.run_cli("verify", table)
