"""Runs the programs with exactly the commands, environment and mounts that the chart specifies."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import CHART
from kubelet import NODE_ADDRESS
from processes import run_command, run_in_background, try_command, wait_until

sys.path.append(str(Path(__file__).resolve().parents[1] / "cluster"))
from broker import PASSWORD, Broker, make_certificate  # noqa: E402

EXPECTED_USERS_CSV = "id,addr,start_date,end_date\n1,bj,2021-01-01,9999-12-31\n"
PSQL_COMMAND = ["psql", "-XAt", "host=@shop port=5432 user=etl dbname=postgres", "-c"]


def load_users(release, table="users"):
    release.run_zipper(f"create {table} --key id --columns id,addr")
    release.run_zipper(f"apply {table} - --date 2021-01-01", "id,addr\n1,bj\n")


def read_files(directory, **names):
    return {key.replace("_", "."): (directory / name).read_text() for key, name in names.items()}


@pytest.fixture
def postgres_secret(control_plane, tmp_path):
    """Runs PostgreSQL with TLS on the node. Yields the Secret data that a sync job needs for it."""
    directory = tmp_path / "shop"
    directory.mkdir()
    make_certificate(directory, "ca")
    make_certificate(directory, "server", "ca", NODE_ADDRESS)
    (directory / "password").write_text("shop secret")
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"))
    non_root_prefix = ["unshare", "--map-user=1", "--map-group=1"]
    options = "-U etl -N -E UTF8 --locale=C --auth-local=trust --pwfile=password data"
    run_command(
        *non_root_prefix,
        bin_directory / "initdb",
        "--auth-host=scram-sha-256",
        *options.split(),
        cwd=directory,
    )
    with (directory / "data/pg_hba.conf").open("a") as rules:
        rules.write("hostssl all all samenet scram-sha-256\n")
    tls = ["-l", "--ssl_cert_file=../server.crt", "--ssl_key_file=../server.key"]
    server = [bin_directory / "postgres", "-D", "data", "-h", NODE_ADDRESS, "-k", "@shop", *tls]
    with run_in_background(*non_root_prefix, *server, "-p", "5432", cwd=directory) as process:
        wait_until(lambda: try_command(*PSQL_COMMAND, "SELECT 1"), process)
        run_command(*PSQL_COMMAND, "CREATE TABLE tb_user (id int PRIMARY KEY, addr text)")
        run_command(*PSQL_COMMAND, "INSERT INTO tb_user VALUES (1, 'bj')")
        yield read_files(directory, password="password", ca_crt="ca.crt")


@pytest.fixture
def kafka(control_plane, tmp_path):
    broker = Broker(tmp_path / "kafka", tls_host=NODE_ADDRESS)
    try:
        broker.start()
        yield broker
    finally:
        broker.kill()


def test_backup_job_then_restore_onto_an_empty_volume(release):
    release.start()
    load_users(release)
    for unset in ("ZIPPER_TOKEN_FILE", "ZIPPER_TLS_CA"):
        command = ["env", "-u", unset, "zipper", "tables"]
        assert release.node.run_cron_job("zipper-backup", command).returncode == 2
    release.run_job("backup")

    release.node.stop()
    shutil.rmtree(release.node.get_claim_directory("data-zipper-0"))
    release.start(backup={"restoreIfEmpty": True})
    assert release.run_zipper("export users") == EXPECTED_USERS_CSV

    load_users(release, "later")
    release.start(backup={"restoreIfEmpty": True})
    assert release.run_zipper("export later") == EXPECTED_USERS_CSV


def test_restore_tables_replaces_only_a_corrupt_table(release):
    release.start()
    load_users(release)
    release.run_job("backup")
    load_users(release, "later")

    release.node.stop()
    data_directory = release.node.get_claim_directory("data-zipper-0") / "data"
    (data_directory / "tables/users/COMMITTED").write_text("corrupt")
    release.start(backup={"restoreTables": ["later", "missing", "users"]})
    for table in ("users", "later"):
        assert release.run_zipper(f"export {table}") == EXPECTED_USERS_CSV


def test_sync_job_and_archive_with_mutual_tls(release, postgres_secret):
    release.add_secret("shop", postgres_secret)
    source = f"postgresql://etl@{NODE_ADDRESS}/postgres?sslrootcert=/etc/zipper/source/ca.crt"
    arguments = "--source-table=tb_user --strategy=full --date=2021-01-01 --time-zone=Asia/Shanghai"
    sync = {"table": "users", "schedule": "10 0 * * *", "secret": "shop"}
    sync["args"] = [f"--from={source}", *arguments.split()]
    release.start(tls={"mutual": True}, sync={"users": sync}, archive={"enabled": True})
    release.run_job("sync-users")
    assert release.run_zipper("export users") == EXPECTED_USERS_CSV
    assert release.node.run_cron_job("zipper-sync-users", ["zipper", "backup"]).returncode == 2

    release.run_zipper("apply users - --date 2021-01-02", "id,addr\n1,sh\n")
    release.run_zipper("prune users --before 2021-01-05 --archive")
    assert any(
        path.is_file() for path in release.node.get_claim_directory("archive-zipper").rglob("*")
    )


def test_config_sync_job_and_publisher(release, postgres_secret):
    release.add_secret("shop", postgres_secret)
    url = f"postgresql://etl@{NODE_ADDRESS}/postgres?sslrootcert=/etc/zipper"
    config = f"""
        [sources.shop]
        from = "{url}/secrets/shop/ca.crt"
        password-file = "/etc/zipper/secrets/shop/password"
        [tables.users]
        source-table = "tb_user"
        strategy = "full"
        date = 2021-01-01
        time-zone = "UTC"
    """
    sync = {"schedule": "10 0 * * *", "config": config, "secrets": ["shop"], "tables": ["users"]}
    publish = {"table": "users", "secret": "shop", "args": [f"--to={url}/target/ca.crt"]}
    release.start(sync={"shop": sync}, publish={"users": publish})
    release.run_job("sync-shop")
    assert "sync,config,ok," in release.run_zipper("jobs sync-shop.toml")
    with release.node.run_deployment("zipper-publish-users") as publisher:
        wait_until(lambda: ",running," in release.run_zipper("jobs users"), publisher)
        assert run_command(*PSQL_COMMAND, "SELECT id, addr FROM users") == "1|bj\n"


def test_existing_secrets(release):
    release.install()
    release.add_secret("tls", release.node.read_secret("zipper-tls"))
    release.add_secret("client", release.node.read_secret("zipper-client-tls"))
    token = "0123456789abcdef"
    release.add_secret("tokens", {"tokens": f"nightly admin {token}\n", "backup": token + "\n"})
    tls = {"existingSecret": "tls", "mutual": True, "clientSecret": "client"}
    release.start(tls=tls, tokens={"existingSecret": "tokens"}, memory="256Mi")
    release.run_job("backup")


def check_metrics(pods):
    """Asserts that every metric and label that the alerts and the dashboard use is exported."""
    pages = [pod.http_get("metrics", "/metrics") for pod in pods]
    for page in pages:
        run_command("promtool", "check", "metrics", input=page)
    exported = "".join(pages)
    monitoring_config = "".join(path.read_text() for path in (CHART / "monitoring").iterdir())
    used_metrics = set(re.findall(r"\b(?:zipper|process)_\w+", monitoring_config))
    assert len(used_metrics) > 20
    assert not used_metrics - set(re.findall(r"^\w+", exported, re.M))
    labels = {
        label
        for group in re.findall(r"(?:by|without) \((.*?)\)", monitoring_config)
        for label in group.split(", ")
    }
    assert not labels - {"namespace", "job", "instance", *re.findall(r'(\w+)="', exported)}
    assert 'outcome="refused"' in exported


def test_single_node_upgrades_to_cluster(release, kafka):
    release.start()
    load_users(release)

    files = read_files(kafka.directory, ca_crt="ca.crt", tls_crt="client.crt", tls_key="client.key")
    release.add_secret("kafka", files | {"password": PASSWORD})
    mutual = {"brokers": f"{NODE_ADDRESS}:{kafka.tls_port}", "clientSecret": "kafka"}
    plain = {"brokers": f"{NODE_ADDRESS}:{kafka.sasl_port}", "user": "zipper"}
    plain["passwordSecret"] = "kafka"
    kafka.run_topics_tool("--create", "--topic", "users")
    consumer_config = f"""
        [consume]
        brokers = "{plain["brokers"]}"
        kafka-ca-file = "/etc/zipper/secrets/kafka/ca.crt"
        kafka-user = "zipper"
        kafka-password-file = "/etc/zipper/secrets/kafka/password"
        format = "json"
        [consume.tables.users]
        topic = "users"
    """

    def start_cluster(login, mutual_tls):
        release.start(
            cluster={"enabled": True, "kafka": login | {"caSecret": "kafka"}},
            tls={"mutual": mutual_tls},
            archive={"enabled": True},
            consume={"feed": {"config": consumer_config, "secrets": ["kafka"]}},
            extraArgs=["--kafka-allow-one-replica"],
        )

    def run_on_node(ordinal, arguments):
        node = f"zipper-{ordinal}.zipper-nodes.{release.namespace}.svc:50051"
        command = ["zipper", *arguments.split(), "--server", node]
        return release.node.run_cron_job("zipper-backup", command, "id,addr\n1,bj\n")

    def write_through_every_node():
        """One node leads the table, so the other two forward."""
        for ordinal in range(3):
            wait_until(
                lambda n=ordinal: run_on_node(n, "export users").stdout == EXPECTED_USERS_CSV
            )
            result = run_on_node(ordinal, "apply users - --date 2021-01-02")
            assert result.returncode == 0, result.stderr

    start_cluster(mutual, mutual_tls=True)
    write_through_every_node()
    start_cluster(plain, mutual_tls=False)
    write_through_every_node()

    release.run_job("backup")
    assert run_on_node(0, "apply users - --date 2999-01-01").returncode == 2
    with release.node.run_deployment("zipper-consume-feed") as consumer:
        for ordinal in range(3):
            wait_until(
                lambda n=ordinal: "consume,users,running," in run_on_node(n, "jobs users").stdout,
                consumer,
            )
        check_metrics(release.node.pods)
