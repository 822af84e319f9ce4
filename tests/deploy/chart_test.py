"""Tests of the resources in the API server after the chart is installed."""

import json

import pytest
import yaml
from conftest import CHART
from kubelet import matches_selector
from processes import run_command

SYNC = {"table": "users", "schedule": "10 0 * * *", "args": ["--strategy=full"]}
ALL_FEATURES = {
    "archive": {"enabled": True, "storageClass": "cold"},
    "cluster": {"enabled": True, "kafka": {"brokers": "a:9093,b:9094"}},
    "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"a": 1}},
    "sync": {"users": SYNC},
    "tls": {"mutual": True},
}


def test_lint_and_version(control_plane):
    control_plane.run_helm("lint", "--strict", CHART, "--set=image.repository=zipper")
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert run_command("zipperd", "--version").split() == ["zipperd", version]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"bakup": {}}, "bakup"),
        ({"sync": {"users": {"table": "users"}}}, "schedule"),
        ({"sync": {"users": SYNC | {"schedule": "nightly"}}}, "spec.schedule"),
        ({"sync": {"users": SYNC | {"config": "a = 1"}}}, "sync.users"),
        ({"consume": {"feed": {"args": []}}}, "config"),
        ({"consume": {"feed": {"config": "[consume]\nkafka-password = 'a'"}}}, "a password"),
        ({"sync": {"users": SYNC | {"args": ["--from=mysql://u:a@db/shop"]}}}, "a password"),
        ({"publish": {"users": {"table": "users admin", "args": []}}}, "table"),
        ({"cluster": {"enabled": True}}, "cluster.kafka.brokers"),
        ({"cluster": {"enabled": True, "kafka": {"user": "u"}}}, "passwordSecret"),
        ({"tls": {"mutual": True, "existingSecret": "mine"}}, "tls.clientSecret"),
        (ALL_FEATURES | {"backup": {"restoreIfEmpty": True}}, "single node"),
    ],
)
def test_invalid_values_are_rejected(release, values, message):
    with pytest.raises(AssertionError, match=message):
        release.install(**values)


def test_upgrade_keeps_certificates_and_tokens(release):
    release.install()
    tls, tokens = release.node.read_secret("zipper-tls"), release.node.read_secret("zipper-tokens")
    release.install(**ALL_FEATURES)
    assert release.node.read_secret("zipper-tls") == tls
    upgraded_tokens = release.node.read_secret("zipper-tokens")
    added = f"sync-users admin {upgraded_tokens['sync-users']} users"
    assert set(upgraded_tokens["tokens"].splitlines()) == {*tokens["tokens"].splitlines(), added}


def test_jobs_mount_only_ca_and_own_token(release):
    release.install(sync={"users": SYNC})
    pod = release.get_resource("cronjob", "zipper-sync-users")["spec"]["jobTemplate"]["spec"][
        "template"
    ]
    secrets = [volume["secret"] for volume in pod["spec"]["volumes"]]
    assert {item["key"] for secret in secrets for item in secret["items"]} == {
        "ca.crt",
        "sync-users",
    }


def test_job_tokens_have_the_least_rights_and_a_new_config_restarts_the_consumer(release):
    def install(config):
        release.install(
            sync={"shop": {"schedule": "10 0 * * *", "config": config, "tables": ["a", "b"]}},
            consume={"feed": {"config": config, "role": "write", "secrets": ["my.kafka"]}},
            publish={"users": {"table": "users", "args": []}},
        )
        return release.get_resource("deployment", "zipper-consume-feed")["spec"]["template"]

    config = 'a = "{{ .Release.Name }}: \\ <"\r\n'
    assert install("a = 1") != install(config)
    assert release.get_resource("configmap", "zipper-sync-shop")["data"] == {
        "sync-shop.toml": config
    }
    lines = release.node.read_secret("zipper-tokens")["tokens"].splitlines()
    grants = {name: [role, *tables] for name, role, _, *tables in map(str.split, lines)}
    assert grants["sync-shop"] == ["admin", "a,b,sync-shop.toml"]
    assert grants["consume-feed"] == ["write"]
    assert grants["publish-users"] == ["read", "users"]


def test_selectors_match_expected_pods(release):
    release.install(**ALL_FEATURES)
    server = release.get_resource("statefulset", "zipper")["spec"]["template"]["metadata"]["labels"]
    jobs = [
        job["spec"]["jobTemplate"]["spec"]["template"]["metadata"]["labels"]
        for job in release.get_resource("cronjobs")["items"]
    ]
    services = release.get_resource("services")["items"]
    policy = release.get_resource("networkpolicy", "zipper")["spec"]
    for selector in (
        *(service["spec"]["selector"] for service in services),
        policy["podSelector"]["matchLabels"],
        release.get_resource("pdb", "zipper")["spec"]["selector"]["matchLabels"],
    ):
        assert [matches_selector(selector, pod) for pod in (server, *jobs)] == [True, False, False]

    callers = [peer["podSelector"]["matchLabels"] for peer in policy["ingress"][0]["from"]]
    for pod in (server, *jobs, {"zipper-client": "true"}):
        assert any(matches_selector(caller, pod) for caller in callers)
    assert not any(matches_selector(caller, {"app": "other"}) for caller in callers)
    ports = {port["port"] for rule in policy["egress"] for port in rule["ports"]}
    assert ports == {53, 50051, 9093, 9094}

    monitor = release.get_resource("servicemonitor", "zipper")["spec"]
    selector = monitor["selector"]["matchLabels"]
    (scraped,) = (
        service for service in services if matches_selector(selector, service["metadata"]["labels"])
    )
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in scraped["spec"]["ports"]]


def test_alerts_are_limited_to_the_release(release):
    release.install(backup={"enabled": False}, monitoring={"alerts": True})
    rules = release.get_resource("prometheusrule", "zipper")["spec"]
    run_command("promtool", "check", "rules", "/dev/stdin", input=json.dumps(rules))
    alerts = {rule["alert"]: rule["expr"] for rule in rules["groups"][0]["rules"]}
    assert "ZipperDown" in alerts
    assert "ZipperBackupMissing" not in alerts
    release_matcher = f'{{namespace="{release.namespace}",job="zipper-nodes"'
    for expression in alerts.values():
        assert expression.count(release_matcher) == expression.count("zipper_")


def test_dashboard_is_installed_unchanged_and_queries_parse(release):
    release.install(monitoring={"dashboard": True})
    text = release.get_resource("configmap", "zipper")["data"]["zipper.json"]
    assert text == (CHART / "monitoring/dashboard.json").read_text()
    panels = json.loads(text.replace("$__rate_interval", "5m"))["panels"]
    rules = [
        {"record": f"panel{panel['id']}:{target['refId']}", "expr": target["expr"]}
        for panel in panels
        for target in panel.get("targets", [])
    ]
    groups = json.dumps({"groups": [{"name": "dashboard", "rules": rules}]})
    assert f"{len(rules)} rules" in run_command(
        "promtool", "check", "rules", "/dev/stdin", input=groups
    )
