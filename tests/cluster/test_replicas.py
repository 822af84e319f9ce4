"""Tests a node's own replica: its freshness, the repair of a corrupt table, and erasure."""

import concurrent.futures
import itertools
import time

import pytest
from nodes import CommandError, parse_csv, retry_until_success
from processes import wait_until
from workload import format_day, make_random_text

# A node with these flags cannot stage the commit of `make_large_values()`.
SMALL_STAGING_FLAGS = {"--max-batch": "1KiB", "--max-staging": "1MiB"}


@pytest.fixture
def cluster(cluster):
    cluster.use_one_partition()
    return cluster


def make_large_values():
    return {key: make_random_text(key, 1000) for key in range(3000)}


def start_leader_and_follower(cluster):
    cluster.start(2)
    return cluster.get_nodes_leader_first()


def corrupt_table(node, table):
    for path in (node.data_directory / "tables" / table).glob("MANIFEST-*"):
        path.write_bytes(b"\xff" * path.stat().st_size)


def get_values(node, table):
    return [row["value"] for row in parse_csv(node.export(table))]


def is_in_files(directory, text):
    for path in directory.rglob("*"):
        try:
            if text.encode() in path.read_bytes():
                return True
        except FileNotFoundError, IsADirectoryError:
            continue
    return False


def test_reads_are_served_within_client_timeout_while_kafka_is_down(broker, cluster):
    nodes = start_leader_and_follower(cluster)
    nodes[0].create_table("users")
    nodes[0].apply("users", format_day(1), {"k": "A"})
    cluster.wait_until_converged()
    with broker.suspend():
        for node in reversed(nodes):
            # Shorter than the two failed polls, of 3 s each, that also show an outage.
            assert "users" in node.run_cli("tables", "--timeout", "4")
            assert get_values(node, "users") == ["A"]


def test_resumed_leader_reads_its_successors_commits(cluster):
    old_leader, successor = start_leader_and_follower(cluster)
    old_leader.create_table("users")
    old_leader.suspend()
    wait_until(successor.get_led_partitions)
    successor.apply("users", format_day(1), make_large_values())
    with concurrent.futures.ThreadPoolExecutor() as pool:
        # The call queues in the suspended node's socket, and races its discovery of the successor.
        ledger = pool.submit(old_leader.run_cli, "loads", "users")
        concurrent.futures.wait([ledger], timeout=0.5)
        old_leader.resume()
    assert len(parse_csv(ledger.result())) == 1


def test_node_that_cannot_catch_up_fails_read_of_new_client(cluster):
    (leader,) = cluster.start(1)
    leader.create_table("users")
    lagging = cluster.add_node().start(cluster.make_flags(SMALL_STAGING_FLAGS)).wait_until_ready()
    retry_until_success(
        lambda: leader.apply("users", format_day(1), make_large_values(), "--load-id", "large")
    )
    wait_until(lambda: lagging.has_logged("cannot_follow"))
    with pytest.raises(CommandError, match="cannot replicate the log"):
        lagging.export("users")


def test_node_stops_cleanly_before_its_first_assignment(cluster):
    """Covers the workaround in ConsumerGroup::Run for an abort in librdkafka 2.0."""
    cluster.flags["--kafka-session-timeout"] = "60s"
    cluster.partition_count = cluster.flags["--kafka-partitions"] = 2
    (group_leader,) = cluster.start(1)
    (member,) = cluster.start(1)
    # Each sleep spans several heartbeats. A step that takes longer only makes the test weaker.
    member.suspend()
    node = cluster.add_node().start().wait_until_ready()
    time.sleep(2)  # The other two send JoinGroup, and the rebalance waits for `member`.
    group_leader.suspend()
    member.resume()
    time.sleep(2)  # All three have joined, and the assignment waits for `group_leader`.
    node.stop()


@pytest.mark.parametrize("is_log_trimmed", [False, True])
def test_corrupt_table_is_repaired_from_log(cluster, is_log_trimmed):
    if is_log_trimmed:
        cluster.flags["--kafka-purge-delay"] = "1s"
    leader, follower = start_leader_and_follower(cluster)
    for table in ("users", "orders"):
        leader.create_table(table)
        leader.apply(table, format_day(1), {"k": "A", "erased": "A"})
    leader.run_cli("erase", "users", "erased", "--yes")
    if is_log_trimmed:
        wait_until(lambda: leader.has_logged("trimmed"))
    cluster.wait_until_converged()
    follower.stop()
    corrupt_table(follower, "users")
    follower.start()
    day_offsets = itertools.count(2)

    def write_and_check_repaired():
        day_offset = next(day_offsets)
        leader.apply("users", format_day(day_offset), {"k": day_offset})
        return follower.has_logged("repaired")

    wait_until(write_and_check_repaired, follower.process)
    write_and_check_repaired()
    assert follower.get_contents() == leader.get_contents()
    follower.run_cli("verify", "users")
    assert not follower.has_logged("cannot_follow")
    assert not follower.has_logged("rebuilding")
    assert not any((follower.data_directory / "cluster").glob("repair-*"))

    # A leader repairs its table too, with no other node running.
    expected = leader.get_contents()
    for node in (follower, leader):
        node.stop()
    corrupt_table(leader, "users")
    leader.start()
    wait_until(lambda: leader.has_logged("repaired"), leader.process)
    assert leader.get_contents() == expected
    leader.apply("users", format_day(next(day_offsets)), {"k": "after the repair"})


def test_unrepaired_table_stalls_no_other_table_and_can_be_dropped(cluster):
    leader, node = start_leader_and_follower(cluster)
    for table in ("users", "orders"):
        leader.create_table(table)
    leader.apply("users", format_day(1), make_large_values())
    cluster.wait_until_converged()
    node.stop()
    corrupt_table(node, "users")
    node.start(cluster.make_flags(SMALL_STAGING_FLAGS)).wait_until_ready()
    wait_until(lambda: node.has_logged("repair_failed"))
    for table in ("users", "orders"):
        leader.apply(table, format_day(2), {"k": "B"})
    assert get_values(node, "orders") == ["B"]
    with pytest.raises(CommandError, match="quarantined"):
        node.export("users")

    leader.stop()
    wait_until(node.get_led_partitions)
    node.apply("orders", format_day(3), {"k": "C"})
    node.run_cli("drop", "users", "--yes")
    leader.start().wait_until_ready()
    assert list(cluster.wait_until_converged()) == ["orders"]


def test_erase_reaches_followers_table_files_and_backups(cluster):
    # Each key then starts a page, so a segment's descriptor stores it unencoded.
    cluster.flags["--page-versions"] = 1
    leader, follower = start_leader_and_follower(cluster)
    secret = make_random_text("secret", 32)
    erased_key = make_random_text("key", 32)
    values = {erased_key: secret, "kept": "A"}
    leader.create_table("users")
    leader.apply("users", format_day(1), values)
    wait_until(lambda: is_in_files(follower.data_directory, secret))
    follower.run_cli("compact", "users")
    assert is_in_files(follower.data_directory, erased_key)
    follower.run_cli("backup")
    leader.run_cli("erase", "users", erased_key, "--yes")
    assert get_values(follower, "users") == ["A"]
    for text in (secret, erased_key):
        wait_until(lambda text=text: not is_in_files(follower.data_directory, text))

    # As the next leader, the follower drops the key from a replayed feed.
    leader.stop()
    follower.apply("users", format_day(1), values)
    assert get_values(follower, "users") == ["A"]

    follower.stop()
    restored = cluster.add_node()
    restored.restore_from(follower)
    assert get_values(restored.start(flags=[]).wait_until_ready(), "users") == ["A"]
