"""Tests rename and clone between partitions, and the other repairs through a follower."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from nodes import CommandError, parse_csv, retry_until_success
from processes import wait_until
from workload import TABLES, format_day, make_random_text


def get_partition_leaders(cluster):
    """Returns the leader of each of TABLES, in a balanced cluster with a node for each."""
    return sorted(cluster.nodes, key=lambda node: min(node.get_led_partitions()))


def test_rename_and_clone_between_owners(cluster):
    cluster.start()
    original, renamed, clone = TABLES
    first, second, third = get_partition_leaders(cluster)
    first.create_table(original)
    first.apply(original, format_day(1), {key: key for key in range(10)})
    for day_offset in (2, 3):
        first.apply(original, format_day(day_offset), {"1": day_offset, "2": day_offset})
    first.run_cli("erase", original, "3", "--yes")
    history = first.export(original)
    first.run_cli("prune", original, "--before", format_day(4), "--archive")

    third.run_cli("rename", original, renamed, "--dry-run")
    third.run_cli("rename", original, renamed)
    assert second.list_tables() == [renamed]
    first.run_cli("clone", renamed, clone)
    first.apply(clone, format_day(5), {"3": "dropped"})
    with pytest.raises(CommandError, match="already exists"):
        first.run_cli("rename", renamed, clone)
    first.run_cli("erase", renamed, "--keys-from", "-", "--yes", stdin="1\n4\n")
    first.run_cli("drop", renamed, "--yes")
    second.run_cli("unarchive", clone)
    second.run_cli("rename", clone, original)
    assert third.export(original) == history
    third.run_cli("verify", original)

    # The owner of the new name cannot link an archive that has become a directory.
    second.run_cli("prune", original, "--before", format_day(4), "--archive")
    for path in cluster.flags["--archive-dir"].glob(f"{original}*"):
        path.unlink(missing_ok=True)
        path.mkdir()
    with pytest.raises(CommandError, match="keeps its name.*rename_failed"):
        third.run_cli("rename", original, renamed)
    assert second.has_logged("rename_failed")
    third.apply(original, format_day(6), {"1": "after the cancellation"})
    assert all(node.list_tables() == [original] for node in cluster.nodes)
    assert not any(node.has_logged("cannot_follow") for node in cluster.nodes)


def test_partition_image_includes_clone_that_is_being_logged(broker, cluster):
    cluster.use_one_partition()
    cluster.flags |= {"--kafka-purge-delay": "3s", "--kafka-session-timeout": "30s"}
    (node,) = cluster.start(1)
    for table in ("original", "dropped"):
        node.create_table(table)
    # An image of three transactions.
    rows = {key: make_random_text(key, 100_000) for key in range(130)}
    node.apply("original", format_day(1), rows)

    def get_log_size():
        size = 0
        for path in broker.directory.glob(f"log/{cluster.topic}-0/*.log"):
            with contextlib.suppress(FileNotFoundError):  # A trim deletes segments.
                size += path.stat().st_size
        return size

    initial_size = get_log_size()
    node.run_cli("drop", "dropped", "--yes")
    image_due_time = time.monotonic() + 3.3
    with ThreadPoolExecutor(1) as pool:
        clone = pool.submit(node.run_cli, "clone", "original", "clone")
        while not clone.done() and get_log_size() < initial_size + 100_000:
            time.sleep(0.002)
        # Pauses the clone in its first transaction, until the drop's purge has begun an image.
        with broker.suspend():
            time.sleep(max(0, image_due_time - time.monotonic()))
        clone.result()
    wait_until(lambda: node.has_logged("trimmed"))
    node.wipe_data()
    node.start().wait_until_ready()
    assert node.list_tables() == ["clone", "original"]
    assert {int(row["id"]): row["value"] for row in parse_csv(node.export("clone"))} == rows


def test_rename_ends_after_both_owners_are_killed(cluster):
    cluster.start()
    original, renamed, _ = TABLES
    old_owner, new_owner, survivor = get_partition_leaders(cluster)
    survivor.create_table(original)
    acknowledged = []

    def is_load_rejected():
        day = format_day(len(acknowledged) + 1)
        try:
            survivor.apply(original, day, {"k": day})
        except CommandError as error:
            assert f"being renamed to {renamed}" in str(error)
            return True
        acknowledged.append(day)
        return False

    assert not is_load_rejected()
    new_owner.suspend()
    with ThreadPoolExecutor(1) as pool:
        rename = pool.submit(old_owner.run_cli, "rename", original, renamed)
        wait_until(is_load_rejected)
        old_owner.kill()
        new_owner.kill()
        rename.exception()
    assert [row["value"] for row in parse_csv(survivor.export(original))] == acknowledged
    wait_until(lambda: survivor.list_tables() == [renamed])
    retry_until_success(lambda: survivor.run_cli("rename", original, renamed))
    old_owner.wipe_data()
    for node in (old_owner, new_owner):
        node.start()
    contents = cluster.wait_until_converged()
    assert list(contents) == [renamed]
    assert [row["value"] for row in parse_csv(contents[renamed][0])] == acknowledged


def test_repairs_and_system_time_work_through_follower(cluster):
    cluster.use_one_partition()
    cluster.start(2)
    leader, follower = cluster.get_nodes_leader_first()
    follower.run_cli("create", "t", "--key", "id", "--columns", "id,city,zip:int")
    follower.run_cli("apply", "t", "-", "--date", "2021-01-01", stdin="id,city,zip\n1,gz,7\n")
    follower.run_cli("apply", "t", "-", "--date", "2021-01-05", "--patch", stdin="id,zip\n1,8\n")
    follower.run_cli(
        "correct", "t", "1", "--set", "city=sh", "--from", "2021-01-03", "--to", "2021-01-06"
    )
    follower.run_cli("alter", "t", "--type", "zip:string", "--type", "id:int")
    follower.run_cli("apply", "t", "-", "--date", "2021-01-09", "--patch", stdin="id,zip\n1,08\n")
    for node in (follower, leader):
        assert node.run_cli("export", "t", "--no-header").splitlines() == [
            "1,gz,7,2021-01-01,2021-01-02",
            "1,sh,7,2021-01-03,2021-01-04",
            "1,sh,8,2021-01-05,2021-01-06",
            "1,gz,8,2021-01-07,2021-01-08",
            "1,gz,08,2021-01-09,9999-12-31",
        ]
        assert node.run_cli("export", "t", "--no-header", "--as-of-load", 2).splitlines() == [
            "1,gz,7,2021-01-01,2021-01-04",
            "1,gz,8,2021-01-05,9999-12-31",
        ]
        node.run_cli("verify", "t")
