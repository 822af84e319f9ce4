"""Runs a real Kafka broker on loopback, from the jars that scripts/fetch-kafka installs."""

import base64
import contextlib
import os
import signal
import socket
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

from processes import find_free_port, run_command, wait_until

ROOT = Path(__file__).resolve().parents[2]
JAR_DIRECTORY = Path(os.environ.get("ZIPPER_TOOLS") or ROOT / ".tools") / "kafka"
PASSWORD = "plain-secret"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(
    directory: Path, name: str, signer: str | None = None, host: str = "127.0.0.1"
) -> None:
    """Writes `name`.crt and `name`.key for localhost, self-signed unless `signer` is given."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
    if signer:
        command += ["-CA", f"{signer}.crt", "-CAkey", f"{signer}.key"]
        command += ["-addext", f"subjectAltName=DNS:localhost,IP:{host}"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    run_command(*command, cwd=directory)


class Broker:
    """One KRaft node that has four listeners: plaintext, mutual TLS, SASL PLAIN over TLS, and TLS
    with a certificate for another host.

    If `peers` is given, it is one of three brokers, of which the first is the controller. `config`
    holds additional broker settings.
    """

    def __init__(
        self,
        directory: Path,
        tls_host: str = "127.0.0.1",
        peers: list[Broker] | None = None,
        config: dict[str, object] | None = None,
    ) -> None:
        if not JAR_DIRECTORY.is_dir():
            raise FileNotFoundError(f"{JAR_DIRECTORY} is missing; run scripts/fetch-kafka")
        directory.mkdir(parents=True)
        self.directory, self.tls_host = directory, tls_host
        self.port, self.tls_port, self.sasl_port = (
            find_free_port(),
            find_free_port(),
            find_free_port(),
        )
        self.wrong_host_port = find_free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        self.java_command = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-cp", f"{JAR_DIRECTORY}/*"]
        self.java_command += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        self.java_command += ["-XX:TieredStopAtLevel=1"]
        make_certificate(directory, "ca")
        for name in ("broker", "client"):
            make_certificate(directory, name, signer="ca", host=tls_host)
        make_certificate(directory, "wrong_host", signer="ca", host="127.0.0.2")
        for name in ("broker", "wrong_host"):
            parts = [(directory / f"{name}.{suffix}").read_text() for suffix in ("key", "crt")]
            (directory / f"{name}.pem").write_text("".join(parts))
        self.config_path = directory / "server.properties"
        new_cluster_id = "z" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]
        self.cluster_id: str = peers[0].cluster_id if peers else new_cluster_id
        self.controller: str = peers[0].controller if peers else f"127.0.0.1:{find_free_port()}"
        replica_count = 1 if peers is None else 3
        self.config_path.write_text(
            self._format_config(len(peers or ()) + 1, replica_count)
            + "".join(f"{name}={value}\n" for name, value in (config or {}).items())
        )
        tool = ["kafka.tools.StorageTool", "format", "-t", self.cluster_id]
        run_command(*self.java_command, *tool, "-c", self.config_path)

    def _format_config(self, node_id: int, replica_count: int) -> str:
        listeners = (
            f"PLAINTEXT://{self.address},SSL://{self.tls_host}:{self.tls_port},"
            f"SASL_SSL://{self.tls_host}:{self.sasl_port},"
            f"WRONG_HOST://127.0.0.1:{self.wrong_host_port}"
        )
        return f"""
process.roles=broker{",controller" if node_id == 1 else ""}
node.id={node_id}
controller.quorum.voters=1@{self.controller}
controller.listener.names=CONTROLLER
listeners={listeners}{f",CONTROLLER://{self.controller}" if node_id == 1 else ""}
advertised.listeners={listeners}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,\
SASL_SSL:SASL_SSL,WRONG_HOST:SSL
log.dirs={self.directory}/log
auto.create.topics.enable=false
offsets.topic.replication.factor={replica_count}
offsets.topic.num.partitions={replica_count}
transaction.state.log.replication.factor={replica_count}
transaction.state.log.min.isr={min(replica_count, 2)}
transaction.state.log.num.partitions={replica_count}
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=2000000
log.retention.check.interval.ms=500
log.initial.task.delay.ms=500
log.segment.delete.delay.ms=0
num.network.threads=1
num.io.threads=2
ssl.keystore.type=PEM
ssl.keystore.location={self.directory}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={self.directory}/ca.crt
listener.name.ssl.ssl.client.auth=required
listener.name.wrong_host.ssl.keystore.location={self.directory}/wrong_host.pem
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_zipper="{PASSWORD}";
"""

    def start(self) -> None:
        with (self.directory / "broker.log").open("ab") as log:
            process = subprocess.Popen(
                [*self.java_command, "kafka.Kafka", str(self.config_path)], stdout=log, stderr=log
            )
        self.process = process
        wait_until(lambda: is_listening(self.port), process)

    def run_tool(self, class_name: str, *arguments: str) -> str:
        """Runs one of Kafka's command line tools against this broker, and returns its output."""
        tool = [f"org.apache.kafka.tools.{class_name}", "--bootstrap-server", self.address]
        return run_command(*self.java_command, *tool, *arguments)

    def run_topics_tool(self, *arguments: str) -> str:
        return self.run_tool("TopicCommand", *arguments)

    @contextlib.contextmanager
    def suspend(self) -> Iterator[None]:
        """Suspends the broker for the duration of a `with` block. Its connections stay open."""
        assert self.process
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
