"""Simulates a kubelet for the pods of one namespace, using Linux namespaces instead of an image.

A pod gets its own IP address, and its containers get their command, environment, mounts, user
and read-only root exactly as the API server admitted them. Resources and network policies are not
enforced. The caller must run in a private network namespace, where this module creates a bridge.
"""

import base64
import contextlib
import itertools
import os
import re
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from processes import run_command, run_in_background, wait_until

NODE_ADDRESS = "10.1.0.1"


def create_bridge():
    assert run_command("ip", "-brief", "link", "show", "up") == "", (
        "requires a private network namespace"
    )
    run_command("ip", "link", "set", "lo", "up")
    run_command("ip", "link", "add", "pods", "up", "type", "bridge")
    run_command("ip", "address", "add", f"{NODE_ADDRESS}/24", "dev", "pods")


def http_get(address, port, path):
    """Returns the body, or None unless the status is 200."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(f"http://{address}:{port}{path}", timeout=30).read().decode()
    except urllib.error.URLError, ConnectionError:
        return None


def matches_selector(selector, labels):
    return selector.items() <= labels.items()


class Pod:
    host_numbers = itertools.count(2)

    def __init__(self, node, template, name, claims):
        self.node, self.name = node, name
        manifest = {"apiVersion": "v1", "kind": "Pod"} | template
        manifest["metadata"] = template["metadata"] | {"name": name}
        volumes = [
            {"name": volume_name, "persistentVolumeClaim": {"claimName": claim_name}}
            for volume_name, claim_name in claims.items()
        ]
        manifest["spec"] = template["spec"] | {
            "volumes": template["spec"].get("volumes", []) + volumes
        }
        admitted = node.control_plane.dry_run_create(node.namespace, manifest)
        self.metadata, self.spec = admitted["metadata"], admitted["spec"]
        self.container = self.spec["containers"][0]
        self.volumes = {
            volume["name"]: self.prepare_volume(volume) for volume in self.spec["volumes"]
        }
        self.processes = contextlib.ExitStack()
        self.set_up_network(next(self.host_numbers))

    def set_up_network(self, host_number):
        self.address = f"10.1.0.{host_number}"
        pause_process = self.processes.enter_context(
            run_in_background("unshare", "--net", "sleep", "infinity")
        )
        network = f"/proc/{pause_process.pid}/ns/net"
        wait_until(lambda: os.readlink(network) != os.readlink("/proc/self/ns/net"), pause_process)
        self.nsenter_prefix = ["nsenter", f"--net={network}"]
        peer = ["peer", "name", "eth0", "netns", pause_process.pid]
        run_command(
            "ip", "link", "add", f"pod{host_number}", "up", "master", "pods", "type", "veth", *peer
        )
        setup = f"link set lo up\nlink set eth0 up\naddress add {self.address}/24 dev eth0\n"
        run_command(*self.nsenter_prefix, "ip", "-batch", "-", input=setup)

    def prepare_volume(self, volume):
        if claim := volume.get("persistentVolumeClaim"):
            directory = self.node.get_claim_directory(claim["claimName"])
            (directory / "lost+found").mkdir(parents=True, exist_ok=True)
            return directory
        directory = self.node.directory / self.name / volume["name"]
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        if secret := volume.get("secret"):
            data = self.node.read_secret(secret["secretName"])
            for item in secret.get("items") or [{"key": key, "path": key} for key in data]:
                (directory / item["path"]).write_text(data[item["key"]])
                (directory / item["path"]).chmod(secret["defaultMode"])
        elif config_map := volume.get("configMap"):
            resource = self.node.control_plane.get_resource(
                self.node.namespace, "configmap", config_map["name"]
            )
            for key, text in resource["data"].items():
                (directory / key).write_text(text)
        else:
            assert "emptyDir" in volume
        return directory

    def resolve_environment(self, container):
        values = {}
        for variable in container.get("env", []):
            source = variable.get("valueFrom", {})
            if field := source.get("fieldRef"):
                value = self.metadata[field["fieldPath"].removeprefix("metadata.")]
            elif key := source.get("secretKeyRef"):
                value = self.node.read_secret(key["name"])[key["key"]]
            else:
                value = variable["value"]
            values[variable["name"]] = value
        return values

    def build_command(self, container):
        """Returns the command line that runs `container`."""
        security = self.spec["securityContext"]
        arguments = [
            *self.nsenter_prefix,
            "bwrap",
            "--unshare-user",
            "--clearenv",
            "--die-with-parent",
        ]
        arguments += ["--uid", security["runAsUser"], "--gid", security["runAsGroup"]]
        arguments += ["--proc", "/proc", "--dev", "/dev"]
        for directory in ("/usr", "/lib", "/lib64", "/bin"):
            arguments += ["--ro-bind-try", directory, directory]
        prefix = Path(shutil.which("zipperd")).parents[1]
        for directory in ("bin", "lib"):
            arguments += ["--ro-bind", prefix / directory, f"/opt/{directory}"]
        arguments += ["--ro-bind", self.node.hosts_file, "/etc/hosts"]
        for mount in container["volumeMounts"]:
            bind = "--ro-bind" if mount.get("readOnly") else "--bind"
            arguments += [bind, self.volumes[mount["name"]], mount["mountPath"]]
        if container["securityContext"]["readOnlyRootFilesystem"]:
            arguments += ["--remount-ro", "/"]
        environment = self.resolve_environment(container)
        for name, value in ({"PATH": "/opt/bin:/usr/bin"} | environment).items():
            arguments += ["--setenv", name, value]
        for argument in container["command"] + container.get("args", []):
            arguments.append(re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], argument))
        return [str(argument) for argument in arguments]

    def start(self):
        for container in self.spec.get("initContainers", []):
            run_command(*self.build_command(container))
        self.process = self.processes.enter_context(
            run_in_background(*self.build_command(self.container))
        )

    def get_port(self, name):
        return next(
            port["containerPort"] for port in self.container["ports"] if port["name"] == name
        )

    def http_get(self, port_name, path):
        return http_get(self.address, self.get_port(port_name), path)

    def wait_until_ready(self):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            action = self.container[probe]["httpGet"]
            wait_until(
                lambda action=action: self.http_get(action["port"], action["path"]) is not None,
                self.process,
            )


class Node:
    def __init__(self, control_plane, namespace, directory):
        self.control_plane, self.namespace, self.directory = control_plane, namespace, directory
        self.hosts_file = directory / "hosts"
        self.hosts_file.touch()
        self.pods = []

    def get_claim_directory(self, name):
        return self.directory / "claims" / name

    def read_secret(self, name):
        data = self.control_plane.get_resource(self.namespace, "secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def start_stateful_set(self, name):
        spec = self.control_plane.get_resource(self.namespace, "statefulset", name)["spec"]
        claims = [claim["metadata"]["name"] for claim in spec["volumeClaimTemplates"]]
        for pod in (f"{name}-{ordinal}" for ordinal in range(spec["replicas"])):
            self.pods.append(Pod(self, spec["template"], pod, {c: f"{c}-{pod}" for c in claims}))
        self.write_hosts_file(spec["serviceName"])
        for pod in self.pods:
            pod.start()
        for pod in self.pods:
            pod.wait_until_ready()

    def write_hosts_file(self, headless_service):
        """Writes the pods' DNS names. A Service's name resolves to its last pod."""
        names = {}
        for service in self.control_plane.get_resource(self.namespace, "services")["items"]:
            domain = f"{service['metadata']['name']}.{self.namespace}.svc"
            for pod in self.pods:
                if matches_selector(service["spec"]["selector"], pod.metadata["labels"]):
                    for port in service["spec"]["ports"]:
                        assert port["port"] == pod.get_port(port["targetPort"])
                    names[domain] = pod.address
                    if service["metadata"]["name"] == headless_service:
                        names[f"{pod.name}.{domain}"] = pod.address
        self.hosts_file.write_text(
            "".join(f"{address} {name}\n" for name, address in names.items())
        )

    def run_cron_job(self, name, command=None, stdin=""):
        """Runs a CronJob's pod once; `command`, if given, replaces the container's command."""
        job = self.control_plane.get_resource(self.namespace, "cronjob", name)["spec"][
            "jobTemplate"
        ]
        pod = Pod(self, job["spec"]["template"], name, {})
        container = pod.container | ({"command": command, "args": []} if command else {})
        with pod.processes:
            return subprocess.run(
                pod.build_command(container),
                input=stdin,
                capture_output=True,
                text=True,
                timeout=120,
            )

    @contextlib.contextmanager
    def run_deployment(self, name):
        """Runs a Deployment's pod for the duration of a `with` block, and yields its process."""
        deployment = self.control_plane.get_resource(self.namespace, "deployment", name)
        pod = Pod(self, deployment["spec"]["template"], name, {})
        with pod.processes:
            pod.start()
            yield pod.process

    def stop(self):
        while self.pods:
            self.pods.pop().processes.close()
