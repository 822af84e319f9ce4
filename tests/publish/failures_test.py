"""Kills, concurrent publishers, restarts and restores lose and repeat nothing."""

import contextlib
import json
import os
import re
import subprocess
import urllib.request

import pytest
from databases import PASSWORD
from processes import find_free_port, run_command, run_in_background, try_command, wait_until


def wait_for_row_count(table, follower, row_count):
    wait_until(table.list_relations, follower)
    wait_until(lambda: len(table.dump_target()) == row_count, follower)


@contextlib.contextmanager
def serve_directory(directory, data_name):
    """Runs a server at $ZIPPER_SERVER, and kills it after the block."""
    flags = ["--listen", os.environ["ZIPPER_SERVER"], "--metrics-listen", "off"]
    flags += ["--data-dir", directory / data_name, "--backup-dir", directory / "backups"]
    with run_in_background("zipperd", *flags) as server:
        wait_until(lambda: try_command("zipper", "tables"), server)
        yield
        server.kill()


@pytest.mark.parametrize("change", ["undo {table} 2", "alter {table} --drop tier"])
def test_killed_run_changes_nothing(users, change):
    users.publish()
    old_rows = users.dump_target()
    users.run_zipper(change)
    with users.start_blocked_publisher() as publisher:
        # PostgreSQL's readers wait for a rebuild.
        if not (users.is_postgres and "alter" in change):
            assert users.dump_target() == old_rows
        publisher.kill()
    assert users.dump_target() == old_rows
    assert users.publish()[0] != "none"
    users.check_equals_export()
    assert users.list_relations("zipper%") == ["zipper_publish_state"]


def test_concurrent_publishers_apply_each_change_once(users):
    for change, expected_mode in (
        ("describe {table}", "create"),
        ("undo {table} 2", "incremental"),
        ("alter {table} --add note", "rebuild"),
    ):
        users.run_zipper(change)
        command = users.make_publish_command("--output", "json")
        publishers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
        modes = [json.loads(publisher.communicate()[0])["mode"] for publisher in publishers]
        assert sorted(modes) == sorted([expected_mode, "none", "none"])
        users.check_equals_export()


def test_follower_exits_on_sigterm_while_blocked(users):
    users.publish()
    old_rows = users.dump_target()
    users.run_zipper("undo {table} 2")
    with users.start_blocked_publisher("--follow") as follower:
        follower.terminate()
        assert follower.wait(30) == 0
    assert users.dump_target() == old_rows


def test_follower_survives_restarts_and_a_restore(table, tmp_path, monkeypatch):
    monkeypatch.setenv("ZIPPER_SERVER", f"127.0.0.1:{find_free_port()}")
    log_path = tmp_path / "log"
    with contextlib.ExitStack() as stack:
        with serve_directory(tmp_path, "data"):
            table.create_users()
            table.run_zipper("backup")
            log = stack.enter_context(log_path.open("w"))
            follower = stack.enter_context(table.start_publisher("--follow", stderr=log))
            wait_for_row_count(table, follower, 3)
        with serve_directory(tmp_path, "data"):
            table.apply("2021-01-06", "id,city,tier\nc,xa,1\n")
            wait_for_row_count(table, follower, 4)
            with table.db.pause_server():
                table.apply("2021-01-07", "id,city,tier\nd,xa,1\n")
                error = f"will retry: {table.url.replace('publisher@', '')}"
                wait_until(lambda: error in log_path.read_text(), follower)
            wait_for_row_count(table, follower, 5)
        directories = ["--backup-dir", tmp_path / "backups", "--data-dir", tmp_path / "restored"]
        run_command("zipperd", "restore", *directories)
        with serve_directory(tmp_path, "restored"):
            # These loads reuse the numbers of published commits.
            for key in "efg":
                table.apply("2021-01-06", f"id,city,tier\n{key},xa,1\n")
            wait_for_row_count(table, follower, 6)
            table.check_equals_export()
            follower.terminate()
            assert follower.wait(30) == 0


def test_follower_reports_a_failure_and_recovers(users, server):
    def get_failure_metric():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{server}/metrics") as response:
            pattern = rf'^zipper_job_failed\{{.*table="{users.name}".*\}} (\d)'
            return re.findall(pattern, response.read().decode(), re.M)

    with users.start_publisher("--follow") as follower:
        wait_until(lambda: get_failure_metric() == ["0"], follower)
        users.apply("2021-01-06", f"id,city,tier\n{'x' * 4000},xa,1\n")
        wait_until(lambda: get_failure_metric() == ["1"], follower)
        users.run_zipper("undo {table} 3")
        wait_until(lambda: get_failure_metric() == ["0"], follower)


def test_follower_waits_for_a_free_connection(users, tmp_path):
    set_limit = "ALTER USER publisher " + (
        "CONNECTION LIMIT {}" if users.is_postgres else "WITH MAX_USER_CONNECTIONS {}"
    )
    no_connections, no_limit = (0, -1) if users.is_postgres else (-1, 0)
    log_path = tmp_path / "log"
    users.run_sql(set_limit.format(no_connections))
    with log_path.open("w") as log, users.start_publisher("--follow", stderr=log) as follower:
        try:
            wait_until(lambda: "will retry" in log_path.read_text(), follower)
        finally:
            users.run_sql(set_limit.format(no_limit))
        wait_for_row_count(users, follower, 3)


def test_bad_connection_settings_end_a_follower(users):
    environment = os.environ | {"ZIPPER_TARGET_PASSWORD": "wrong"}
    assert "password" in users.expect_publish_error("--follow", env=environment)
    users.url = users.url.replace("publisher@", f"publisher:{PASSWORD}@")
    assert "--to: a password in the URL" in users.expect_publish_error()
