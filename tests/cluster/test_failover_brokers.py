"""Tests a log that is replicated on three brokers, which fail one at a time."""

import pytest
from broker import Broker
from processes import wait_until
from workload import ROUND_COUNT, Workload


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    started = []
    try:
        for _ in range(3):
            started.append(Broker(tmp_path_factory.mktemp("kafka") / "broker", peers=started))
            started[-1].start()
        yield started
    finally:
        for server in started:
            server.kill()


@pytest.fixture
def broker(brokers):
    return brokers[0]


def test_loads_survive_broker_failure_on_auto_created_topic(brokers, cluster):
    del cluster.flags["--kafka-allow-one-replica"]
    cluster.flags["--kafka"] = ",".join(server.address for server in brokers)
    cluster.flags |= {"--kafka-trim-size": "2MiB", "--kafka-purge-delay": "8s"}
    cluster.start()
    controller = brokers[0]
    description = controller.run_topics_tool("--describe", "--topic", cluster.topic)
    assert "ReplicationFactor: 3" in description
    assert "min.insync.replicas=2" in description
    with Workload(cluster) as workload:
        for round_index in range(max(2, ROUND_COUNT // 2)):
            workload.wait_for_loads()
            failed_broker = brokers[1 + round_index % 2]  # The first is the only controller.
            failed_broker.kill()
            workload.wait_for_loads()
            cluster.get_nodes_leader_first(round_index % 3)[0].kill()
            workload.wait_for_loads()
            failed_broker.start()
            for node in set(cluster.nodes) - set(cluster.get_running_nodes()):
                node.start()
            wait_until(
                lambda: (
                    not controller.run_topics_tool("--describe", "--under-replicated-partitions")
                )
            )
    workload.check_invariants()

    for server in brokers:
        server.kill()
    for node in cluster.nodes:
        node.stop()
