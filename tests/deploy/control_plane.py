"""A real kube-apiserver and etcd on loopback, with no controllers and no nodes."""

import contextlib
import json
import os
import secrets

from processes import find_free_port, run_command, run_in_background, try_command, wait_until


class ControlPlane:
    def __init__(self, directory, kubeconfig):
        # Isolates the tools from the user's own Kubernetes and Helm configuration.
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(directory)}
        self.environment["KUBECONFIG"] = str(kubeconfig)
        # Caching is safe: with no controllers, only this object's calls change resources.
        self.response_cache = {}

    def run_kubectl(self, *arguments, **options):
        return run_command("kubectl", *arguments, env=self.environment, **options)

    def run_helm(self, *arguments, **options):
        self.response_cache.clear()
        return run_command("helm", *arguments, env=self.environment, **options)

    def get_resource(self, namespace, *selector):
        if (key := (namespace, *selector)) not in self.response_cache:
            self.response_cache[key] = self.run_kubectl(
                "get", "-n", namespace, *selector, "-o", "json"
            )
        return json.loads(self.response_cache[key])

    def create_resource(self, namespace, resource, *flags):
        """Returns the resource as the server admitted it, defaults filled in."""
        arguments = ["create", "-n", namespace, "-o", "json", "--validate=strict", *flags]
        return json.loads(self.run_kubectl(*arguments, "-f", "-", input=json.dumps(resource)))

    def dry_run_create(self, namespace, resource):
        """Like `create_resource`, but stores nothing."""
        if (key := (namespace, json.dumps(resource))) not in self.response_cache:
            self.response_cache[key] = json.dumps(
                self.create_resource(namespace, resource, "--dry-run=server")
            )
        return json.loads(self.response_cache[key])

    def create_namespace(self, name):
        """Creates a namespace that enforces the `restricted` Pod Security Standard."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": name, "labels": labels}
        self.create_resource(name, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        self.run_kubectl("create", "-n", name, "serviceaccount", "default")

    def define_monitoring_kind(self, kind):
        """Registers a kind of the Prometheus Operator by name only; its schema is not checked."""
        plural, group = kind.lower() + "s", "monitoring.coreos.com"
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        definition = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
            },
        }
        self.create_resource("default", definition)
        command = ["kubectl", "get", "--raw", f"/apis/{group}/v1/{plural}"]
        wait_until(lambda: try_command(*command, env=self.environment))


def write_kubeconfig(path, port, ca_file, token):
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(ca_file)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    path.touch(0o600)
    path.write_text(json.dumps(config))


@contextlib.contextmanager
def start_control_plane(directory):
    port, token, key_file = find_free_port(), secrets.token_hex(), directory / "accounts.key"
    etcd_url, etcd_peer_url = (f"http://127.0.0.1:{find_free_port()}" for _ in range(2))
    run_command("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key_file)
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    write_kubeconfig(directory / "kubeconfig", port, directory / "apiserver.crt", token)
    control_plane = ControlPlane(directory, directory / "kubeconfig")

    etcd_command = [
        "etcd",
        f"--data-dir={directory / 'etcd'}",
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls={etcd_peer_url}",
    ]
    server_command = [
        "kube-apiserver",
        f"--etcd-servers={etcd_url}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={directory}",
        f"--token-auth-file={directory / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={key_file}",
        f"--service-account-signing-key-file={key_file}",
    ]
    with (
        (directory / "log").open("w") as log,
        run_in_background(*etcd_command, stderr=log, env=control_plane.environment),
        run_in_background(*server_command, stderr=log, env=control_plane.environment) as server,
    ):
        ready_command = ["kubectl", "get", "--raw", "/readyz"]
        wait_until(
            lambda: (
                (directory / "apiserver.crt").exists()
                and try_command(*ready_command, env=control_plane.environment)
            ),
            server,
        )
        for kind in ("ServiceMonitor", "PrometheusRule"):
            control_plane.define_monitoring_kind(kind)
        yield control_plane
