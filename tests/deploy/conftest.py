import itertools
import json
from pathlib import Path

import pytest
from control_plane import start_control_plane
from kubelet import Node, create_bridge

CHART = Path(__file__).resolve().parents[2] / "deploy/chart"
NAMESPACE_NUMBERS = itertools.count(1)


class Release:
    """The release `zipper`, in its own namespace."""

    def __init__(self, control_plane, directory):
        self.control_plane, self.namespace = control_plane, f"test{next(NAMESPACE_NUMBERS)}"
        control_plane.create_namespace(self.namespace)
        self.node = Node(control_plane, self.namespace, directory)

    def install(self, **values):
        arguments = ["--install", "-n", self.namespace, "--set=image.repository=zipper", "-f", "-"]
        self.control_plane.run_helm(
            "upgrade", "zipper", CHART, *arguments, input=json.dumps(values)
        )

    def start(self, **values):
        """Installs or upgrades, and replaces the pods."""
        self.install(**values)
        self.node.stop()
        self.node.start_stateful_set("zipper")

    def get_resource(self, *selector):
        return self.control_plane.get_resource(self.namespace, *selector)

    def add_secret(self, name, data):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        self.control_plane.create_resource(self.namespace, secret | {"stringData": data})

    def run_job(self, name, command=None, stdin=""):
        result = self.node.run_cron_job(f"zipper-{name}", command, stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def run_zipper(self, arguments, stdin=""):
        """Runs the `zipper` CLI with the backup job's server address and credentials."""
        return self.run_job("backup", ["zipper", *arguments.split()], stdin)


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    create_bridge()
    with start_control_plane(tmp_path_factory.mktemp("control_plane")) as running:
        yield running


@pytest.fixture
def release(control_plane, tmp_path):
    installed = Release(control_plane, tmp_path)
    yield installed
    installed.node.stop()
