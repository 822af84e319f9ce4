"""Tests rebuilding from an image, log trimming, and purging from the brokers' disks."""

import re
import subprocess

from nodes import parse_csv
from processes import wait_until
from workload import TABLES, format_day, make_random_text


def get_log_start_offset(broker, cluster, partition):
    """Returns the base offset of the oldest segment file that the broker has on disk."""
    directory = broker.directory / "log" / f"{cluster.topic}-{partition}"
    return min(int(path.stem) for path in directory.glob("*.log"))


def is_on_broker_disk(broker, cluster, secret):
    for path in broker.directory.glob(f"log/{cluster.topic}-*/*.log*"):
        try:
            segment = path.read_bytes()
        except FileNotFoundError:
            continue
        for frame in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), segment):
            data = segment[frame.start() :]
            if secret in subprocess.run(["zstd", "-dcq"], input=data, capture_output=True).stdout:
                return True
    return False


def test_wiped_and_lagging_nodes_recover_before_and_after_trim(broker, cluster):
    cluster.flags |= {"--kafka-trim-size": "1MiB", "--kafka-purge-delay": "2s"}
    cluster.flags |= {"--memory": "64MiB", "--page-versions": 256}
    first, wiped, lagging = cluster.start()
    for table in (*TABLES, "dropped", "replaced"):
        first.create_table(table)
        first.apply(table, format_day(1), {key: "A" for key in range(100)})
        first.run_cli("compact", table)
    expected = cluster.wait_until_converged()
    wiped.wipe_data()
    wiped.start().wait_until_ready()
    assert wiped.get_contents() == expected

    cluster.wait_until_balanced()
    lagging.stop()
    cluster.wait_until_balanced()
    first.run_cli("drop", "dropped", "--yes")
    first.run_cli("drop", "replaced", "--yes")
    first.create_table("replaced")
    # Several transactions, and too large for one write batch.
    first.apply(
        TABLES[0], format_day(2), {key: make_random_text(key, 400) for key in range(40_000)}
    )
    for table in TABLES:
        first.run_cli("erase", table, "7", "--yes")
    wait_until(
        lambda: all(get_log_start_offset(broker, cluster, partition) > 0 for partition in range(3))
    )
    wait_until(lambda: sum(sum(n.get_metric("images_total").values()) for n in (first, wiped)) >= 3)
    first.apply(TABLES[1], format_day(3), {"after": "the image"})
    expected = cluster.wait_until_converged()
    assert sorted(expected) == sorted((*TABLES, "replaced"))

    wiped.wipe_data()
    for node in (wiped.start(), lagging.start()):
        assert node.wait_until_ready().get_contents() == expected
        assert "rebuilding" in node.log_path.read_text()
    cluster.wait_until_balanced()
    first.stop()
    cluster.wait_until_balanced()
    for table in TABLES:
        lagging.apply(table, format_day(4), {"7": "reinserted"})
        lagging.run_cli("verify", table)
    surrogate_keys = [row["sk"] for row in parse_csv(cluster.wait_until_converged()[TABLES[0]][0])]
    assert len(set(surrogate_keys)) == len(surrogate_keys)


def test_log_larger_than_its_data_is_trimmed(cluster):
    cluster.flags |= {"--kafka-trim-size": "16KiB", "--kafka-purge-delay": "2s"}
    cluster.flags |= {"--max-batch": "1KiB", "--page-versions": 32}
    (node,) = cluster.start(1)
    node.create_table(TABLES[0])
    node.apply(TABLES[0], format_day(1), {key: make_random_text(key, 200) for key in range(200)})

    def write_and_check_trimmed():
        node.run_cli("undo", TABLES[0], "1")
        node.run_cli("redo", TABLES[0], "1")
        node.run_cli("compact", TABLES[0])
        return '"trimmed"' in node.log_path.read_text()

    wait_until(write_and_check_trimmed)
    expected = node.get_contents()
    node.wipe_data()
    assert node.start().wait_until_ready().get_contents() == expected
    assert "rebuilding" in node.log_path.read_text()


def test_erased_and_dropped_data_are_purged_from_broker_disk(broker, cluster):
    cluster.flags["--kafka-purge-delay"] = "4s"
    (node,) = cluster.start(1)
    secrets = {TABLES[0]: b"an erased secret", TABLES[1]: b"a dropped secret"}
    for table, secret in secrets.items():
        node.create_table(table)
        node.apply(table, format_day(1), {"erased": secret.decode(), "kept": "a kept value"})
        assert is_on_broker_disk(broker, cluster, secret)
    node.run_cli("erase", TABLES[0], "erased", "--yes")
    node.run_cli("drop", TABLES[1], "--yes")
    # A pending purge survives the loss of the node that committed it.
    node.wipe_data()
    node.start()
    wait_until(lambda: not any(is_on_broker_disk(broker, cluster, s) for s in secrets.values()))
    assert is_on_broker_disk(broker, cluster, b"a kept value")
