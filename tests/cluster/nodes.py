"""Runs real zipperd processes that share one log topic."""

import csv
import io
import json
import re
import shutil
import signal
import subprocess
import time
import urllib.request
import uuid

from processes import TIMEOUT_SECONDS, find_free_port, run_command, wait_until

PARTITION_COUNT = 3
# Shared, because building an opener loads the system's CA certificates.
HTTP_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
csv.field_size_limit(2 << 20)


class CommandError(Exception):
    """A `zipper` command failed. The argument is its standard error."""


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


class Node:
    def __init__(self, directory, flags):
        directory.mkdir(parents=True)
        self.data_directory = directory / "data"
        self.backup_directory = directory / "backup"
        self.log_path = directory / "log"
        self.address = f"127.0.0.1:{find_free_port()}"
        self.metrics_address = f"127.0.0.1:{find_free_port()}"
        self.flags = flags
        self.client_flags = []
        self.process = None
        self.is_suspended = False

    def start(self, flags=None):
        command = ["zipperd", "--data-dir", self.data_directory]
        command += ["--backup-dir", self.backup_directory]
        command += ["--listen", self.address, "--metrics-listen", self.metrics_address]
        command += self.flags if flags is None else flags
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [str(argument) for argument in command], stdout=log, stderr=log
            )
        return self

    def start_expecting_failure(self, flags=None):
        """Starts the node, asserts that it exits with an error, and returns its log."""
        self.log_path.write_text("")
        self.start(flags)
        assert self.process.wait(TIMEOUT_SECONDS) > 0
        return self.log_path.read_text()

    def _http_get(self, path):
        try:
            with HTTP_OPENER.open(f"http://{self.metrics_address}{path}", timeout=30) as response:
                return response.read().decode()
        except OSError:
            return None

    def is_ready(self):
        return self._http_get("/readyz") is not None

    def wait_until_ready(self):
        wait_until(self.is_ready, self.process)
        return self

    def get_metric(self, name):
        """Returns a cluster metric's value by partition."""
        pattern = rf'^zipper_cluster_{name}{{partition="(\d+)"}} (\S+)$'
        matches = re.findall(pattern, self._http_get("/metrics") or "", re.MULTILINE)
        return {int(partition): float(value) for partition, value in matches}

    def get_led_partitions(self):
        return {partition for partition, value in self.get_metric("owner").items() if value}

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT_SECONDS) == 0

    def kill(self):
        self.is_suspended = False
        if self.process:
            self.process.kill()
            self.process.wait()

    def suspend(self):
        self.is_suspended = True
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.is_suspended = False

    def wipe_data(self):
        self.kill()
        shutil.rmtree(self.data_directory)

    def has_logged(self, event):
        return f'"{event}"' in self.log_path.read_text()

    def run_cli(self, *arguments, stdin=None):
        command = ["zipper", *arguments, "--server", self.address, *self.client_flags]
        result = subprocess.run(
            [str(argument) for argument in command], input=stdin, capture_output=True, text=True
        )
        if result.returncode != 0:
            raise CommandError(result.stderr)
        return result.stdout

    def create_table(self, table):
        self.run_cli("create", table, "--key", "id", "--columns", "id,value")

    def apply(self, table, date, values, *flags):
        text = "id,value\n" + "".join(f"{key},{value}\n" for key, value in values.items())
        arguments = ["apply", table, "-", "--date", date, "--output", "json", *flags]
        return json.loads(self.run_cli(*arguments, stdin=text))

    def export(self, table, *flags):
        return self.run_cli("export", table, "--surrogate-key-column", "sk", *flags)

    def list_tables(self):
        return [next(iter(row.values())) for row in parse_csv(self.run_cli("tables"))]

    def get_contents(self):
        return {
            table: (self.export(table), self.run_cli("loads", table))
            for table in self.list_tables()
        }

    def restore_from(self, source_node):
        run_command(
            "zipperd",
            "restore",
            "--backup-dir",
            source_node.backup_directory,
            "--data-dir",
            self.data_directory,
        )


def retry_until_success(action):
    """Calls `action` until it raises no CommandError, and returns its result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            return action()
        except CommandError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


class Cluster:
    def __init__(self, broker, directory, partition_count=PARTITION_COUNT):
        self.directory = directory
        self.partition_count = partition_count
        self.topic = f"zipper-{uuid.uuid4().hex[:8]}"
        self.flags = {
            "--kafka": broker.address,
            "--kafka-topic": self.topic,
            "--kafka-partitions": partition_count,
            "--kafka-allow-one-replica": None,
            "--archive-dir": directory / "archive",
        }
        self.nodes = []

    def use_one_partition(self):
        self.partition_count = self.flags["--kafka-partitions"] = 1

    def make_flags(self, overrides=None, without=None):
        flags = {**self.flags, **(overrides or {})}
        flags.pop(without, None)
        return [argument for flag in flags.items() for argument in flag if argument is not None]

    def add_node(self):
        """Returns a new node, which has not been started."""
        self.nodes.append(Node(self.directory / f"node{len(self.nodes)}", self.make_flags()))
        return self.nodes[-1]

    def start(self, node_count=3):
        started = [self.add_node().start() for _ in range(node_count)]
        self.wait_until_balanced()
        return started

    def get_running_nodes(self):
        started = [node for node in self.nodes if node.process and not node.is_suspended]
        return [node for node in started if node.process.poll() is None]

    def wait_until_balanced(self):
        """Waits until the running nodes are ready, and the partitions are evenly assigned."""
        nodes = [node.wait_until_ready() for node in self.get_running_nodes()]

        def is_balanced():
            assignments = [node.get_led_partitions() for node in nodes]
            sizes = [len(assignment) for assignment in assignments]
            assigned = sorted(partition for assignment in assignments for partition in assignment)
            return assigned == list(range(self.partition_count)) and max(sizes) - min(sizes) <= 1

        wait_until(is_balanced)

    def get_nodes_leader_first(self, partition=0):
        """Returns the running nodes, beginning with the leader of `partition`."""
        self.wait_until_balanced()
        return sorted(
            self.get_running_nodes(), key=lambda node: partition not in node.get_led_partitions()
        )

    def wait_until_converged(self):
        """Waits until the running nodes have the same contents, and returns those."""
        snapshots = []

        def is_converged():
            snapshots[:] = [
                retry_until_success(node.get_contents) for node in self.get_running_nodes()
            ]
            return all(contents == snapshots[0] for contents in snapshots)

        wait_until(is_converged)
        return snapshots[0]

    def close(self):
        for node in self.nodes:
            node.kill()
