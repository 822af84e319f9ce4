import pytest
from broker import Broker
from nodes import Cluster


@pytest.fixture(scope="module")
def broker_config():
    """Additional broker settings. A test module may override this fixture."""
    return {}


@pytest.fixture(scope="module")
def broker(tmp_path_factory, broker_config):
    kafka = Broker(tmp_path_factory.mktemp("kafka") / "broker", config=broker_config)
    try:
        kafka.start()
        yield kafka
    finally:
        kafka.kill()


@pytest.fixture
def cluster(broker, tmp_path):
    nodes = Cluster(broker, tmp_path)
    yield nodes
    nodes.close()
    for node in nodes.nodes:
        if node.log_path.exists():
            lines = node.log_path.read_text().splitlines()
            events = [line for line in lines if '"outcome":"committed"' not in line]
            print(f"--- {node.address}", *events[-15:], sep="\n")
