"""Tests that a cluster behaves like a single node."""

import base64
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nodes import parse_csv
from processes import run_command
from workload import TABLES, format_day, make_random_text


def run_grpcurl(node, method, request, *flags):
    command = ["grpcurl", "-plaintext", "-v", *flags, "-d", json.dumps(request), node.address]
    return subprocess.run(
        [*command, f"zipper.v1.ZipperService/{method}"], capture_output=True, text=True
    )


def get_commit_header(response):
    assert response.returncode == 0, response.stderr
    return re.search(r"^zipper-commit: .*$", response.stdout, re.MULTILINE)[0]


def test_api_suite_passes_on_three_nodes(cluster):
    servers = ",".join(node.address for node in cluster.start())
    suite = Path(os.environ["ZIPPER_BUILD_DIR"]) / "tests" / "bin" / "api_test"
    assert "[  PASSED  ]" in run_command(suite, env={**os.environ, "ZIPPER_TEST_SERVERS": servers})
    for node in cluster.nodes:
        assert "cannot_follow" not in node.log_path.read_text()


def test_multipart_load_commits_through_any_node_and_fails_at_failover(cluster):
    cluster.use_one_partition()
    cluster.start(2)
    leader, follower = cluster.get_nodes_leader_first()
    leader.create_table("t")

    def call(node, method, *requests):
        response = subprocess.run(
            ["grpcurl", "-plaintext", "-d", "@", node.address, f"zipper.v1.ZipperService/{method}"],
            input="".join(map(json.dumps, requests)),
            capture_output=True,
            text=True,
        )
        return json.loads(response.stdout) if response.returncode == 0 else response.stderr

    def begin_load(date):
        spec = {"table": "t", "columns": ["id", "value"], "date": date}
        return {"table": "t", **call(follower, "BeginMultipartLoad", {"spec": spec})}

    def send_part(node, load, key):
        column = {"text": base64.b64encode(key.encode()).decode(), "ends": [len(key)]}
        block = {"rows": 1, "values": [column, column]}
        messages = [{"header": load}, {"block": block}, {"end": {"rows": 1}}]
        return call(node, "LoadPart", *messages)["part"]

    load = begin_load("2021-01-01")
    send_part(follower, load, "unlisted")
    commit = {**load, "parts": [send_part(leader, load, "a"), send_part(follower, load, "b")]}
    assert call(follower, "CommitMultipartLoad", commit)["receipt"]["inserted"] == "2"
    assert call(leader, "CommitMultipartLoad", commit)["receipt"]["repeated"]
    table = call(leader, "DescribeTable", {"table": "t"})["table"]
    position = {"commit": table["commit"], "table_id": table["tableId"]}
    scan = call(follower, "Scan", {"table": "t", "position": position})
    assert base64.b64decode(scan["block"]["values"][0]["text"]) == b"ab"

    load = begin_load("2021-01-02")
    commit = {**load, "parts": [send_part(follower, load, "c")]}
    leader.stop()
    cluster.wait_until_balanced()
    assert "[UNKNOWN_LOAD]" in call(follower, "CommitMultipartLoad", commit)
    assert call(follower, "AbortMultipartLoad", load) == {}
    assert [row["id"] for row in parse_csv(follower.export("t"))] == ["a", "b"]
    assert not any((leader.data_directory / "staging").iterdir())


def test_read_on_lagging_node_waits_for_requested_commit(cluster):
    cluster.flags["--kafka-session-timeout"] = "60s"
    cluster.start(2)
    leader, reader = cluster.get_nodes_leader_first()
    table = TABLES[0]
    leader.create_table(table)
    for day_offset in range(1, 11):
        row = {"id": "k", "value": f"value {day_offset}"}
        delta = {"table": table, "date": format_day(day_offset), "upserts": [row]}
        reader.suspend()
        commit = get_commit_header(run_grpcurl(leader, "ApplyDelta", delta))
        reader.resume()
        response = run_grpcurl(reader, "GetAsOf", {"table": table, "key": ["k"]}, "-H", commit)
        assert f'"value {day_offset}"' in response.stdout, response.stderr

    future_commit = re.sub(r"\d+$", "999", commit)
    assert (
        "Unavailable"
        in run_grpcurl(reader, "DescribeTable", {"table": table}, "-H", future_commit).stderr
    )
    drop_commit = get_commit_header(run_grpcurl(leader, "DropTable", {"table": table}))
    for header in (drop_commit, commit):
        assert (
            "NotFound"
            in run_grpcurl(reader, "DescribeTable", {"table": table}, "-H", header).stderr
        )


def test_command_reads_writes_made_through_another_node(cluster):
    cluster.flags["--kafka-session-timeout"] = "60s"
    cluster.start(2)
    leader, reader = cluster.get_nodes_leader_first()
    table = TABLES[0]
    reader.suspend()
    leader.create_table(table)
    # Enough data that the reader still lags when it serves the next request.
    for day_offset in range(1, 21):
        leader.apply(
            table,
            format_day(day_offset),
            {key: make_random_text((key, day_offset), 400) for key in range(500)},
        )
    reader.resume()
    assert len(parse_csv(reader.run_cli("loads", table))) == 20


def test_follower_serves_watch_incremental_export_and_system_time(cluster, tmp_path):
    cluster.start(2)
    leader, follower = cluster.get_nodes_leader_first()
    table = TABLES[0]
    leader.create_table(table)
    leader.apply(table, format_day(1), {"a": "old", "b": "old"})
    position_file = tmp_path / "position"
    first_export = leader.export(table, "--since-commit", 0, "--position-file", position_file)
    since = ["--since-commit", position_file.read_text().strip()]
    with ThreadPoolExecutor() as pool:
        watch = pool.submit(follower.run_cli, "watch", table, *since, "--limit", 3, "--timeout", 60)
        leader.apply(table, format_day(2), {"a": "new"})
        leader.run_cli("undo", table, 2)
        leader.apply(table, format_day(3), {"b": "new"})
        events = [(row["commit"], row["kind"]) for row in parse_csv(watch.result())]
    assert events == [("3", "load"), ("4", "undo"), ("5", "load")]
    changed_rows = parse_csv(follower.export(table, *since))
    assert [(row["id"], row["value"]) for row in changed_rows] == [("b", "old"), ("b", "new")]
    assert follower.export(table, "--as-of-load", 1) == first_export


def test_type_change_is_replicated(cluster):
    cluster.start(2)
    leader, follower = cluster.get_nodes_leader_first()
    table = TABLES[0]
    leader.create_table(table)
    leader.apply(table, format_day(1), {10: "1.5", 9: "2"})
    leader.apply(table, format_day(2), {10: "1.50"})
    counts = follower.run_cli("alter", table, "--type", "id:int,value:decimal", "--no-header")
    assert counts == "3,2\n"
    rows = parse_csv(cluster.wait_until_converged()[table][0])
    assert [(row["id"], row["value"]) for row in rows] == [("9", "2"), ("10", "1.5")]
    follower.run_cli("verify", table)


def test_next_leader_unarchives_previous_leaders_archive(cluster):
    cluster.start(2)
    leader, successor = cluster.get_nodes_leader_first()
    table = TABLES[0]
    successor.create_table(table)
    for day_offset in (1, 2, 3):
        successor.apply(table, format_day(day_offset), {"k": day_offset})
    full_export = leader.export(table)
    successor.run_cli("prune", table, "--before", format_day(4), "--archive")
    assert len(parse_csv(cluster.wait_until_converged()[table][0])) == 1
    leader.stop()
    successor.run_cli("unarchive", table)
    assert successor.export(table) == full_export
