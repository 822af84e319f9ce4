"""Tests leader and broker failures under load. ZIPPER_CLUSTER_ROUNDS repeats the faults."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from nodes import CommandError, parse_csv, retry_until_success
from processes import TIMEOUT_SECONDS, run_in_background, wait_until
from workload import ROUND_COUNT, TABLES, Workload, format_day, make_random_text


def test_acknowledged_loads_are_durable_atomic_and_applied_once(broker, cluster):
    # These limits make images and trims run during the faults too.
    cluster.flags |= {"--kafka-trim-size": "2MiB", "--kafka-purge-delay": "8s"}
    cluster.flags["--page-versions"] = 16  # And page compactions.
    cluster.start()
    with Workload(cluster) as workload:
        for round_index in range(ROUND_COUNT):
            workload.wait_for_loads()
            killed = cluster.get_nodes_leader_first(round_index % 3)[0]
            killed.kill()
            workload.wait_for_loads()
            killed.start()

            suspended = cluster.get_nodes_leader_first((round_index + 1) % 3)[0]
            suspended.suspend()
            try:
                workload.wait_for_loads()
            finally:
                suspended.resume()
            workload.wait_for_loads()

            broker.kill()
            broker.start()
            workload.wait_for_loads()

            stopped = cluster.get_nodes_leader_first((round_index + 2) % 3)[0]
            stopped.stop()
            workload.wait_for_loads()
            stopped.start().wait_until_ready()
    workload.check_invariants()


def test_resumed_leader_returns_no_stale_result(cluster):
    cluster.start()
    table = TABLES[0]
    old_leader, follower, _ = cluster.get_nodes_leader_first()
    old_leader.create_table(table)
    follower.apply(table, format_day(1), {"k": "A"}, "--load-id", "first")
    old_leader.suspend()
    with ThreadPoolExecutor() as pool:
        try:
            # This call has no timeout. It is forwarded to the suspended leader until failover.
            forwarded = pool.submit(
                follower.apply, table, format_day(1), {"k": "A"}, "--load-id", "first"
            )
            assert not forwarded.exception() or "the table has a new owner" in str(
                forwarded.exception()
            )
            follower.run_cli("undo", table, "1")
            follower.apply(table, format_day(2), {"k": "B"})
            # These queue in the suspended node's socket, and race its discovery of the new leader.
            calls = [
                lambda: old_leader.apply(table, format_day(3), {"k": "B"}, "--dry-run"),
                lambda: old_leader.apply(table, format_day(1), {"k": "A"}, "--load-id", "first"),
                lambda: old_leader.apply(
                    table, format_day(3), {"other": "C"}, "--load-id", "third"
                ),
            ]
            dry_run, repeat, load = (pool.submit(call) for call in calls)
            with pytest.raises(TimeoutError):
                load.result(timeout=0.5)
        finally:
            old_leader.resume()
    assert dry_run.exception() or int(dry_run.result()["unchanged"]) == 1
    assert isinstance(repeat.exception(), CommandError)
    assert int(retry_until_success(calls[2])["load"]) == 3
    versions = parse_csv(cluster.wait_until_converged()[table][0])
    assert [(row["value"], row["sk"]) for row in versions] == [("B", "2"), ("C", "3")]


def test_leader_suspended_during_large_commit_is_fenced(broker, cluster):
    cluster.start(2)
    old_leader, successor = cluster.get_nodes_leader_first()
    table = TABLES[0]
    old_leader.create_table(table)
    log = broker.directory / "log" / f"{cluster.topic}-0" / f"{0:020}.log"
    values = {key: make_random_text(key, 1000) for key in range(30_000)}
    with ThreadPoolExecutor() as pool:
        large_load = pool.submit(
            old_leader.apply, table, format_day(1), values, "--load-id", "large"
        )
        while log.stat().st_size < 4 << 20 and not large_load.done():  # Past the first transaction.
            time.sleep(0.001)
        old_leader.suspend()
        try:
            small_load = retry_until_success(
                lambda: successor.apply(table, format_day(2), {"k": "A"})
            )
        finally:
            old_leader.resume()
    # Under CPU starvation, the suspension can come after the commit.
    was_interrupted = int(small_load["load"]) == 1
    assert large_load.exception() or not was_interrupted
    assert len(parse_csv(cluster.wait_until_converged()[table][0])) == (
        1 if was_interrupted else len(values) + 1
    )
    assert not any((successor.data_directory / "staging").iterdir())


def test_writes_continue_while_stopping_leader_drains_reads(cluster):
    cluster.flags |= {"--stop-timeout": "10m", "--stall-timeout": "10m"}
    cluster.start(2)
    old_leader, successor = cluster.get_nodes_leader_first()
    table = TABLES[0]
    successor.create_table(table)
    successor.apply(table, format_day(1), {key: "A" * 20_000 for key in range(3000)})
    export = ["zipper", "export", table, "--server", old_leader.address]
    with run_in_background(*export, stdout=subprocess.PIPE) as slow_reader:
        assert slow_reader.stdout.readline()
        old_leader.process.terminate()
        wait_until(lambda: not old_leader.is_ready())
        assert int(successor.apply(table, format_day(2), {"k": "B"})["load"]) == 2
        assert old_leader.process.poll() is None
        assert sum(1 for _ in slow_reader.stdout) == 3000
    assert old_leader.process.wait(TIMEOUT_SECONDS) == 0


def test_node_that_cannot_apply_log_releases_its_partitions(cluster):
    healthy_node = cluster.add_node().start()
    limits = {"--max-batch": "1KiB", "--max-staging": "1MiB"}
    limited_node = cluster.add_node().start(cluster.make_flags(limits))
    cluster.wait_until_balanced()
    table = TABLES[min(healthy_node.get_led_partitions())]
    other_table = TABLES[min(limited_node.get_led_partitions())]
    healthy_node.create_table(table)
    healthy_node.apply(
        table, format_day(1), {key: make_random_text(key, 1000) for key in range(3000)}
    )
    wait_until(lambda: not limited_node.is_ready() and len(healthy_node.get_led_partitions()) == 3)
    healthy_node.create_table(other_table)
    limited_node.stop()
    limited_node.start().wait_until_ready()
    assert sorted(cluster.wait_until_converged()) == sorted((table, other_table))


def test_node_without_kafka_is_read_only_and_not_ready(broker, cluster):
    cluster.flags["--kafka-max-lag"] = "4s"
    (node,) = cluster.start(1)
    node.create_table("users")
    node.apply("users", format_day(1), {"k": "A"})
    expected = node.export("users")
    broker.kill()
    try:
        wait_until(lambda: not node.is_ready())
        assert min(node.get_metric("lag_seconds").values()) > 2
        with ThreadPoolExecutor() as pool:
            dry_run = pool.submit(node.apply, "users", format_day(2), {"k": "B"}, "--dry-run")
            with pytest.raises(CommandError, match="try again|may or may not"):
                node.apply("users", format_day(2), {"k": "B"}, "--load-id", "second")
        assert isinstance(dry_run.exception(), CommandError)
        assert node.export("users") == expected
    finally:
        broker.start()
    receipt = retry_until_success(
        lambda: node.apply("users", format_day(2), {"k": "B"}, "--load-id", "second")
    )
    assert int(receipt["load"]) == 2
    node.wait_until_ready()
