"""Tests which topics and data directories a node accepts at startup."""

import shutil

import pytest
from nodes import CommandError, parse_csv, retry_until_success
from processes import wait_until
from workload import TABLES, format_day


def make_single_node(cluster, tables):
    node = cluster.add_node().start(flags=[]).wait_until_ready()
    for table in tables:
        node.create_table(table)
        node.apply(table, format_day(1), {"k": f"{table} on a single node"})
    contents = node.get_contents()
    node.stop()
    return node, contents


def test_single_replica_requires_flag(cluster):
    node = cluster.add_node()
    strict_flags = cluster.make_flags(without="--kafka-allow-one-replica")
    assert "--kafka-allow-one-replica" in node.start_expecting_failure(strict_flags)
    node.start().wait_until_ready().stop()
    assert "min.insync.replicas is 1" in node.start_expecting_failure(strict_flags)


def test_error_lists_every_unsafe_topic_setting(broker, cluster):
    settings = {
        "cleanup.policy": "compact",
        "retention.ms": "1000000",
        "retention.bytes": "1000000",
        "unclean.leader.election.enable": "true",
        "max.message.bytes": "100000",
        "segment.ms": "604800000",
    }
    configs = [argument for item in settings.items() for argument in ("--config", "=".join(item))]
    broker.run_topics_tool("--create", "--topic", cluster.topic, *configs)
    message = cluster.add_node().start_expecting_failure()
    for name, value in settings.items():
        assert f"{name} is {value}" in message


def test_member_directory_is_rejected_outside_its_cluster(broker, cluster):
    (node,) = cluster.start(1)
    node.create_table("users")
    node.apply("users", format_day(1), {"k": "A"})
    contents = node.get_contents()
    node.stop()
    assert "start it with --kafka" in node.start_expecting_failure(flags=[])
    other_topic_flags = cluster.make_flags({"--kafka-topic": f"{cluster.topic}-other"})
    assert "has no topic" in node.start_expecting_failure(other_topic_flags)
    cluster.add_node().start(other_topic_flags).wait_until_ready().stop()
    assert "another cluster" in node.start_expecting_failure(other_topic_flags)
    assert node.start().wait_until_ready().get_contents() == contents
    node.stop()

    broker.run_topics_tool("--alter", "--topic", cluster.topic, "--partitions", "4")
    assert "had 3 partitions" in node.start_expecting_failure()
    assert "must never change" in cluster.add_node().start_expecting_failure()

    # Recreate the topic, with a log that is longer than the old one.
    broker.run_topics_tool("--delete", "--topic", cluster.topic)
    (successor,) = cluster.start(1)
    for table in TABLES:
        successor.create_table(table)
        for day_offset in range(1, 9):
            successor.apply(table, format_day(day_offset), {"k": day_offset})
    assert "another cluster" in node.start_expecting_failure()

    shutil.rmtree(node.data_directory / "cluster")
    assert node.start(flags=[]).wait_until_ready().get_contents() == contents


def test_single_node_tables_join_running_cluster(cluster):
    members = cluster.start(2)
    members[0].create_table("existing")
    # The log holds a dropped table of the same name.
    members[0].create_table(TABLES[0])
    members[0].run_cli("drop", TABLES[0], "--yes")
    joining_node, contents = make_single_node(cluster, TABLES)
    joining_node.start()
    cluster.wait_until_balanced()
    joined = cluster.wait_until_converged()
    assert joined.pop("existing")
    assert joined == contents
    for table in TABLES:
        assert int(members[1].apply(table, format_day(2), {"k": "joined"})["load"]) == 2
    cluster.wait_until_converged()


def test_table_name_conflict_rejects_join_without_changes(cluster):
    (member,) = cluster.start(1)
    member.create_table(TABLES[2])
    member.apply(TABLES[2], format_day(1), {"k": "in the cluster"})
    cluster_contents = member.get_contents()
    joining_node, local_contents = make_single_node(cluster, TABLES)
    assert f"have a table {TABLES[2]}" in joining_node.start_expecting_failure()
    assert member.get_contents() == cluster_contents
    assert joining_node.start(flags=[]).wait_until_ready().get_contents() == local_contents


def test_restored_backup_joins_only_after_its_tables_are_dropped(cluster):
    member, stopped_node = cluster.start(2)
    member.create_table("users")
    member.apply("users", format_day(1), {"k": "A"})
    cluster.wait_until_converged()
    member.run_cli("backup")
    member.apply("users", format_day(2), {"k": "B"})
    cluster.wait_until_converged()
    stopped_node.stop()
    restored = cluster.add_node()
    restored.restore_from(member)
    assert "have a table users" in restored.start_expecting_failure()

    retry_until_success(lambda: member.run_cli("drop", "users", "--yes"))
    with pytest.raises(CommandError, match="users"):
        member.export("users")
    restored.start()
    stopped_node.start()
    cluster.wait_until_balanced()
    stopped_node.apply("users", format_day(3), {"k": "C"})
    versions = parse_csv(cluster.wait_until_converged()["users"][0])
    assert [row["value"] for row in versions] == ["A", "C"]
    assert int(versions[1]["sk"]) > 2  # B had surrogate key 2.


def test_missing_or_outdated_table_is_recovered_from_log(cluster, tmp_path):
    (node,) = cluster.start(1)
    node.create_table("users")
    node.stop()
    table_directory = node.data_directory / "tables" / "users"
    outdated_copy = shutil.copytree(table_directory, tmp_path / "outdated")
    node.start().wait_until_ready().apply("users", format_day(1), {"k": "A"})
    expected = node.get_contents()
    for is_missing in (False, True):
        node.stop()
        shutil.rmtree(table_directory)
        if not is_missing:
            shutil.copytree(outdated_copy, table_directory)
        assert node.start().wait_until_ready().get_contents() == expected


def test_node_with_table_that_log_lacks_is_not_ready(cluster):
    single_node, _ = make_single_node(cluster, ["users"])
    (node,) = cluster.start(1)
    node.stop()
    shutil.copytree(
        single_node.data_directory / "tables", node.data_directory / "tables", dirs_exist_ok=True
    )
    node.start()
    wait_until(lambda: "table users does not match the log" in node.log_path.read_text())
    assert not node.is_ready()
