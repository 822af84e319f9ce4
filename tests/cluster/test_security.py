"""Tests Kafka authentication, the authorization of forwarded writes, and certificate rotation."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from broker import PASSWORD, make_certificate
from nodes import CommandError, parse_csv
from processes import wait_until
from workload import TABLES, format_day


def make_mutual_tls_flags(broker):
    return {
        "--kafka": f"127.0.0.1:{broker.tls_port}",
        "--kafka-ca-file": broker.directory / "ca.crt",
        "--kafka-cert-file": broker.directory / "client.crt",
        "--kafka-key-file": broker.directory / "client.key",
    }


def make_sasl_plain_flags(broker, directory, password=PASSWORD):
    (directory / password).write_text(password + "\n")
    return {
        "--kafka": f"127.0.0.1:{broker.sasl_port}",
        "--kafka-ca-file": broker.directory / "ca.crt",
        "--kafka-user": "zipper",
        "--kafka-password-file": directory / password,
    }


def test_nodes_connect_with_mutual_tls_and_sasl_plain(broker, cluster, tmp_path):
    for flags in (make_mutual_tls_flags(broker), make_sasl_plain_flags(broker, tmp_path)):
        cluster.add_node().start(cluster.make_flags(flags))
    cluster.wait_until_balanced()
    for table in TABLES:
        cluster.nodes[0].create_table(table)
        cluster.nodes[1].apply(table, format_day(1), {"k": "A"})
    assert [len(parse_csv(export)) for export, _ in cluster.wait_until_converged().values()] == [
        1,
        1,
        1,
    ]


def test_bad_credentials_untrusted_broker_and_wrong_host_are_rejected(broker, cluster, tmp_path):
    make_certificate(tmp_path, "untrusted")
    cases = [
        make_sasl_plain_flags(broker, tmp_path, password="wrong-secret"),
        {"--kafka": f"127.0.0.1:{broker.tls_port}", "--kafka-ca-file": broker.directory / "ca.crt"},
        make_mutual_tls_flags(broker) | {"--kafka-ca-file": tmp_path / "untrusted.crt"},
        # A trusted certificate, but for another host.
        make_mutual_tls_flags(broker) | {"--kafka": f"127.0.0.1:{broker.wrong_host_port}"},
    ]
    nodes = [cluster.add_node() for _ in cases]
    with ThreadPoolExecutor() as pool:
        logs = list(
            pool.map(
                lambda node, case: node.start_expecting_failure(cluster.make_flags(case)),
                nodes,
                cases,
            )
        )
    assert all("cannot reach a broker" in log for log in logs)
    assert "Invalid username or password" in logs[0]
    assert "wrong-secret" not in logs[0]
    assert all("certificate verify failed" in log for log in logs[2:])


def test_non_loopback_broker_requires_tls(broker, cluster):
    # This address reaches the test's own broker, but does not count as loopback.
    non_loopback_flags = cluster.make_flags({"--kafka": f"0.0.0.0:{broker.port}"})
    assert "--kafka-tls" in cluster.add_node().start_expecting_failure(non_loopback_flags)


def test_forwarded_write_keeps_caller_identity_and_permissions(broker, cluster, tmp_path):
    tokens = {name: f"{name}-0123456789abcdef0123456789" for name in ("root", "etl", "analyst")}
    (tmp_path / "tokens").write_text(
        f"root admin {tokens['root']}\n"
        f"etl write {tokens['etl']} {TABLES[0]}\n"
        f"analyst read {tokens['analyst']}\n"
    )
    cluster.flags |= {
        "--token-file": tmp_path / "tokens",
        "--tls-cert": broker.directory / "broker.crt",
        "--tls-key": broker.directory / "broker.key",
        "--tls-peer-ca": broker.directory / "ca.crt",
    }
    cluster.start(2)
    _, follower = cluster.get_nodes_leader_first()

    def authenticate_as(name):
        (tmp_path / name).write_text(tokens[name])
        follower.client_flags = [
            "--tls-ca",
            broker.directory / "ca.crt",
            "--token-file",
            tmp_path / name,
        ]
        return follower

    for table in TABLES:
        authenticate_as("root").create_table(table)
    authenticate_as("etl").apply(TABLES[0], format_day(1), {"k": "A"})
    for name, table, expected_error in (
        ("analyst", TABLES[0], "role"),
        ("etl", TABLES[1], "has no access to"),
    ):
        with pytest.raises(CommandError, match=expected_error):
            authenticate_as(name).apply(table, format_day(2), {"k": "B"})
    ledger = parse_csv(authenticate_as("root").run_cli("loads", TABLES[0]))
    assert [row["author"] for row in ledger] == ["etl"]


def test_new_connections_succeed_between_certificate_and_key_rotation(cluster, tmp_path):
    for name in ("old", "new"):
        make_certificate(tmp_path, f"{name}_ca")
        make_certificate(tmp_path, name, signer=f"{name}_ca")
    tls_flags = ["--tls-cert", tmp_path / "old.crt", "--tls-key", tmp_path / "old.key"]
    node = cluster.add_node().start(tls_flags).wait_until_ready()
    node.client_flags = ["--tls-ca", tmp_path / "old_ca.crt"]

    (tmp_path / "new.crt").rename(tmp_path / "old.crt")
    wait_until(lambda: node.list_tables() == [] and node.has_logged("certificates_kept"))
    (tmp_path / "new.key").rename(tmp_path / "old.key")
    node.client_flags = ["--tls-ca", tmp_path / "new_ca.crt"]
    assert node.list_tables() == []
