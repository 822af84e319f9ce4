"""Tests a leader's background work, on a broker that has ACLs and expires transactional ids."""

import pytest
from nodes import Cluster
from processes import wait_until
from workload import format_day


@pytest.fixture(scope="module")
def broker_config():
    return {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "transactional.id.expiration.ms": 6000,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 500,
    }


@pytest.fixture
def cluster(cluster):
    cluster.use_one_partition()
    cluster.flags["--kafka-max-idle"] = "500ms"
    return cluster


def test_idle_marker_keeps_transactional_id_from_expiring(broker, cluster, tmp_path):
    (node,) = cluster.start(1)
    node.create_table("users")
    # This cluster writes no marker during the test, and its last write is the later one.
    control = Cluster(broker, tmp_path / "control", partition_count=1)
    try:
        control.start(1)
        wait_until(lambda: control.topic not in broker.run_tool("TransactionsCommand", "list"))
    finally:
        control.close()
    assert cluster.topic in broker.run_tool("TransactionsCommand", "list")
    assert int(node.apply("users", format_day(1), {"k": "A"})["load"]) == 1
    assert node.get_metric("takeovers_total") == {0: 1}


def test_purge_is_overdue_while_kafka_rejects_trims(broker, cluster):
    def run_acl_tool(*arguments):
        broker.run_tool("AclCommand", "--topic", cluster.topic, "--force", *arguments)

    def get_overdue_seconds():
        return node.get_metric("purge_overdue_seconds")[0]

    cluster.flags["--kafka-purge-delay"] = "1s"
    run_acl_tool("--add", "--allow-principal", "User:*", "--operation", "All")
    deny_delete = ["--deny-principal", "User:*", "--operation", "Delete"]
    run_acl_tool("--add", *deny_delete)
    (node,) = cluster.start(1)
    node.create_table("users")
    node.run_cli("drop", "users", "--yes")
    # The image has been written, so only the rejected trim can make the metric grow.
    wait_until(lambda: node.has_logged("image_written") and node.has_logged("trim_failed"))
    wait_until(lambda: get_overdue_seconds() > 2)
    assert not node.has_logged("trimmed")

    run_acl_tool("--remove", *deny_delete)
    wait_until(lambda: node.has_logged("trimmed") and get_overdue_seconds() == 0)
