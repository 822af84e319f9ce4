"""Tests the archive directory that a cluster's nodes share."""

from nodes import parse_csv
from processes import wait_until
from workload import TABLES, format_day


def test_nodes_delete_only_unreferenced_archives(cluster):
    cluster.flags["--kafka-purge-delay"] = "2s"
    cluster.start(2)
    leader, follower = cluster.get_nodes_leader_first()
    table = TABLES[0]
    leader.create_table(table)
    for day_offset in (1, 2, 3):
        leader.apply(table, format_day(day_offset), {"erased": day_offset, "kept": day_offset})
    leader.run_cli("prune", table, "--before", format_day(4), "--archive")
    (original,) = cluster.flags["--archive-dir"].iterdir()

    follower.stop()
    leader.run_cli("erase", table, "erased", "--yes")
    wait_until(lambda: not original.exists(), leader.process)
    # The follower restarts from a state that refers to the deleted file, and not to its copy.
    follower.start().wait_until_ready()
    follower.run_cli("verify", table)
    leader.stop()
    follower.run_cli("unarchive", table)
    assert len(parse_csv(follower.export(table))) == 3
