"""Runs scripts/run and the Dockerfile's instructions in clean Debian 12 roots from debootstrap.

It replaces a Docker engine, and needs root. The two builds share a root, to compile only once.
"""

import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from processes import find_free_port, run_command, run_in_background, wait_until

ROOT = Path(__file__).resolve().parents[2]
UNPRIVILEGED_USER = "1000:1000"


class BuildStage:
    """The file system and settings of one stage of a Dockerfile."""

    def __init__(self, base_root, stage_root):
        run_command("cp", "-a", base_root, stage_root)
        self.root, self.user, self.workdir, self.entrypoint = stage_root, "0:0", Path("/"), None
        self.environment = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

    def get_host_path(self, stage_path):
        return self.root / (self.workdir / stage_path).relative_to("/")

    def make_command(self, script, user=None, network=True):
        """Returns a command that runs `script` in the stage's own mount and PID namespaces."""
        uid, gid = (user or self.user).split(":")
        command = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        if not network:
            enable_loopback = 'ip link set lo up && exec "$@"'
            command = ["unshare", "--net", "sh", "-c", enable_loopback, "-", *command]
        command += [f"--root={self.root}", f"--wd={self.workdir}", "-S", uid, "-G", gid]
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return [*command, "env", "-i", *variables, "sh", "-c", script]

    def run_script(self, script, **options):
        subprocess.run(self.make_command(script, **options), stdin=subprocess.DEVNULL, check=True)

    def copy_files(self, source_root, pattern, target):
        (source,) = [source_root] if pattern == "." else source_root.glob(pattern.lstrip("/"))
        if source.is_dir():
            shutil.copytree(source, self.get_host_path(target), symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy2(source, self.get_host_path(target))

    def copy_micromamba(self, target):
        shutil.copy(shutil.which("micromamba"), self.get_host_path(target))


def make_base_root(directory):
    run_command("debootstrap", "--variant=minbase", "bookworm", directory)
    # The root reaches package archives with this host's proxy settings and certificates.
    shutil.copy("/etc/hosts", directory / "etc/hosts")
    keys = r"^Acquire::(?:https?::Proxy|Check-Date|Check-Valid-Until).*\n"
    settings = re.findall(keys, run_command("apt-config", "dump"), re.M)
    (directory / "etc/apt/apt.conf.d/network").write_text("".join(settings))
    certificates = "usr/local/share/ca-certificates"
    shutil.copytree(Path("/", certificates), directory / certificates)


def make_build_context(directory):
    patterns = (ROOT / ".dockerignore").read_text().split()
    ignored = {path for pattern in patterns for path in ROOT.glob(pattern.lstrip("/"))}

    def select_ignored(parent, names):
        return [name for name in names if Path(parent, name) in ignored]

    shutil.copytree(ROOT, directory, ignore=select_ignored)


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def check_quick_start(stage, context):
    """Follows the README as a user with sudo, in the directory where the Dockerfile builds."""
    stage.copy_files(context, ".", "/src")
    stage.copy_micromamba("/usr/local/bin")
    stage.run_script(
        "apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates sudo"
        " && useradd --uid 1000 --user-group --create-home developer && chown -R developer /src"
        " && echo 'developer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/developer"
    )
    stage.run_script(
        "cd /src && scripts/run 2>&1 | grep 'needs GCC 16'"
        " && HOME=/home/developer scripts/install-tools gcc cmake",
        user=UNPRIVILEGED_USER,
    )
    start_time, start_cpu_seconds = time.monotonic(), get_child_cpu_seconds()
    address = f"127.0.0.1:{find_free_port()}"
    script = f"cd /src && ZIPPER_LISTEN={address} scripts/run --metrics-listen off 2>&1"
    command = stage.make_command(script, UNPRIVILEGED_USER)
    log_path = stage.root.parent / "run.log"
    with log_path.open("w") as log, run_in_background(*command, stdout=log) as process:
        try:
            wait_until(lambda: "Ctrl-C" in log_path.read_text(), process, timeout_seconds=5400)
        finally:
            print(log_path.read_text()[-4000:])
        seconds = time.monotonic() - start_time
    assert re.search(r"008\b.*\bsh\b.*2021-01-02.*9999-12-31", log_path.read_text())
    assert not re.search(r"CMake Warning|(\d|cc1plus|ld): warning:", log_path.read_text())
    cpu_seconds = get_child_cpu_seconds() - start_cpu_seconds
    print(f"scripts/run served after {seconds:.0f} s, using {cpu_seconds:.0f} s of CPU")


def build_image(base_root, context, first_stage):
    stages, stage = {}, None
    dockerfile = re.sub(r"(?m)^#.*\n|\\\n", "", (context / "Dockerfile").read_text())
    for line in filter(None, dockerfile.splitlines()):
        print(line, flush=True)
        instruction, arguments = line.split(maxsplit=1)
        match instruction, arguments.split():
            case "FROM", ["debian:12-slim", *name]:
                stage_root = base_root.parent / f"stage{len(stages)}"
                stage = BuildStage(base_root, stage_root) if stage else first_stage
                stages[name[-1] if name else ""] = stage
            case "WORKDIR", [directory]:
                stage.workdir = Path(directory)
                stage.get_host_path(".").mkdir(parents=True, exist_ok=True)
            case "COPY", [source, target]:
                stage.copy_files(context, source, target)
            case "COPY", [_, "/bin/micromamba", target]:
                stage.copy_micromamba(target)
            case "COPY", [origin, source, target]:
                stage.copy_files(stages[origin.removeprefix("--from=")].root, source, target)
            case "RUN", _:
                stage.run_script(arguments)
            case "ENV", assignments:
                stage.environment |= dict(assignment.split("=") for assignment in assignments)
            case "USER", [user]:
                stage.user = user
            case "ENTRYPOINT", _:
                stage.entrypoint = shlex.join(json.loads(arguments))
            case _:
                assert instruction in ("EXPOSE", "VOLUME"), f"unsupported instruction: {line}"
    return stage


def check_programs(image, prefix):
    """Serves and loads a table with the programs in `prefix`/bin."""
    image.run_script(
        f"""set -ex
        test "$(id -u)" != 0
        test ! -e /usr/bin/g++
        PATH={prefix}/bin:$PATH
        test "$(command -v zipperd)" = {prefix}/bin/zipperd
        timeout 60 {image.entrypoint} 2>&1 | grep -e --insecure
        {image.entrypoint} --insecure &
        timeout 60 sh -c 'until zipper tables; do sleep 1; done'
        zipper create users --key id --columns id,name --time-zone Asia/Shanghai
        printf 'id,name\\n1,\\325\\305\\n' | zipper apply users - --date 2021-01-01 --encoding gbk
        zipper get users 1 | grep -x 1,张,2021-01-01,9999-12-31
        zipper export users --output parquet | zipper join users - | grep -x '1,张,.*,1,'
        kill $!
        wait $!
        rm -r "$ZIPPERD_DATA_DIR" """,
        network=False,
    )


def check_cmake_install(build_stage, image):
    """Runs the output of `cmake --install` on the image, with the package's own files removed."""
    build_stage.run_script(".tools/bin/cmake --install build --prefix /opt/zipper")
    image.copy_files(build_stage.root, "/opt/zipper", "/opt/zipper")
    image.run_script("dpkg --remove zipper", user="0:0")
    check_programs(image, "/opt/zipper")


def main():
    assert os.geteuid() == 0, "debootstrap needs root"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as temporary_directory:
        base_root, context = Path(temporary_directory, "base"), Path(temporary_directory, "context")
        make_base_root(base_root)
        make_build_context(context)
        build_stage = BuildStage(base_root, Path(temporary_directory, "stage0"))
        check_quick_start(build_stage, context)
        image = build_image(base_root, context, build_stage)
        check_programs(image, "/usr")
        check_cmake_install(build_stage, image)


if __name__ == "__main__":
    main()
