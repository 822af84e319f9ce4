"""Loads the events of concurrent writers, and compares the open versions with the source."""

import collections
import concurrent.futures
import contextlib
import itertools
import json
import random
import subprocess
import threading
import time

import pytest
from capture import start_capture
from processes import run_command, run_in_background, wait_until

ROW_COUNT = 5000
HOT_IDS = range(1, 6)
LOCK_WAIT_IDS = range(101, 500)
# Each of these rows is changed at most once, so no later event can repair a wrong order.
SINGLE_CHANGE_IDS = range(501, ROW_COUNT + 1)


@contextlib.contextmanager
def open_session(db):
    """Yields a function that runs statements on one connection, and waits for them."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with run_in_background(*db.make_client_command("shop"), **pipes) as client:

        def run_sql(statements):
            print(statements, "SELECT 1;", file=client.stdin, flush=True)
            assert client.stdout.readline() == "1\n", statements

        yield run_sql


def make_update(row_id, state):
    return f"UPDATE accounts SET state = '{state}', changes = changes + 1 WHERE id = {row_id};"


def make_two_updates(row_id):
    return make_update(row_id, "first") + make_update(row_id, "second")


def make_delete_and_insert(row_id):
    return f"""DELETE FROM accounts WHERE id = {row_id};
        INSERT INTO accounts VALUES ({row_id}, 'recreated', 0);"""


def write_hot_rows(db, stop, make_statements):
    """Changes a few rows many times a second, and twice in each transaction."""
    with open_session(db) as run_sql:
        while not stop.wait(0.02):
            run_sql(f"BEGIN; {make_statements(random.choice(HOT_IDS))} COMMIT;")


def write_with_lock_waits(db, stop):
    """Makes a statement wait for a row lock, whose holder changes the row over a second later."""
    with (
        open_session(db) as run_holder_sql,
        open_session(db) as run_waiter_sql,
        concurrent.futures.ThreadPoolExecutor() as executor,
    ):
        for row_id in itertools.takewhile(lambda _: not stop.is_set(), LOCK_WAIT_IDS):
            run_holder_sql(f"BEGIN; {make_update(row_id, 'locked')}")
            waiter = executor.submit(run_waiter_sql, make_update(row_id, "waited"))
            time.sleep(1.2)
            run_holder_sql(f"{make_update(row_id, 'held')} COMMIT;")
            waiter.result()


def write_single_changes(db, stop, row_ids, transaction_seconds):
    """Updates, deletes or renumbers each of `row_ids` in a transaction that commits late."""
    with open_session(db) as run_sql:
        for row_id in itertools.takewhile(lambda _: not stop.is_set(), row_ids):
            statements = [
                make_update(row_id, "changed"),
                f"DELETE FROM accounts WHERE id = {row_id};",
                f"UPDATE accounts SET id = -id WHERE id = {row_id};",
            ]
            run_sql(f"BEGIN; {random.choice(statements)}")
            time.sleep(transaction_seconds)
            run_sql("COMMIT;")


@contextlib.contextmanager
def run_writers(db):
    stop = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(max_workers=8) as executor:
        writers = [
            executor.submit(write_hot_rows, db, stop, make_two_updates),
            executor.submit(write_hot_rows, db, stop, make_delete_and_insert),
            executor.submit(write_with_lock_waits, db, stop),
        ]
        for index, seconds in enumerate([0.03, 0.03, 0.4, 1.3, 2.3]):
            row_ids = SINGLE_CHANGE_IDS[index::5]
            writers.append(executor.submit(write_single_changes, db, stop, row_ids, seconds))
        try:
            yield
        finally:
            stop.set()
        for writer in writers:
            writer.result()


@pytest.fixture(scope="module")
def lines(db, engine, tmp_path_factory):
    """The feed of an initial snapshot, changes and an incremental snapshot, in Debezium's order."""
    db.run_sql(f"""CREATE TABLE accounts (id int PRIMARY KEY, state varchar(20), changes int);
        INSERT INTO accounts SELECT n, 'new', 0 FROM {db.make_series_sql(1, ROW_COUNT)};
        CREATE TABLE signals (id varchar(64) PRIMARY KEY, type varchar(32), data varchar(2048))""")
    prefix = "shop" if engine == "mariadb" else "public"
    properties = {
        "converter.schemas.enable": "false",
        "table.include.list": f"{prefix}.accounts,{prefix}.signals",
        "signal.data.collection": f"{prefix}.signals",
    }
    # Only a part of the table, so that the snapshot does not repair every other row.
    condition = {"data-collection": f"{prefix}.accounts", "filter": "id % 3 = 0"}
    signal = {"data-collections": [f"{prefix}.accounts"], "additional-conditions": [condition]}
    with contextlib.ExitStack() as stack:
        with run_writers(db):
            directory = tmp_path_factory.mktemp("order")
            capture = stack.enter_context(start_capture(db, directory, "ordering", properties))
            capture.wait_for_text('"op":"u"')
            db.run_sql(
                f"INSERT INTO signals VALUES ('1', 'execute-snapshot', '{json.dumps(signal)}')"
            )
            capture.wait_for_text('"snapshot":"incremental"')
            time.sleep(5)
        db.run_sql("INSERT INTO accounts VALUES (0, 'last change', 0)")
        capture.wait_for_text("last change")
        return capture.read_lines()


def count_time_inversions(lines):
    """Counts the changes that are older than their key's preceding event, by that event's kind."""
    counts, previous_events = collections.Counter(), {}
    for event in map(json.loads, lines):
        if not event or "op" not in event or event["source"]["table"] != "accounts":
            continue
        row_id = (event["after"] or event["before"])["id"]
        previous, previous_events[row_id] = previous_events.get(row_id), event
        if previous and event["source"]["ts_us"] < previous["source"]["ts_us"]:
            is_incremental = previous["source"]["snapshot"] == "incremental"
            snapshot_kind = "incremental snapshot" if is_incremental else "initial snapshot"
            counts[snapshot_kind if previous["op"] == "r" else "change"] += 1
    return counts


def test_event_times_run_against_the_log(lines, engine):
    counts = count_time_inversions(lines)
    print(f"{len(lines)} events; time inversions by preceding event: {dict(counts)}")
    assert counts["initial snapshot"] > 0
    # PostgreSQL's events have commit times, which follow the log.
    assert engine == "postgres" or counts["change"] > 0


def split_into_loads(lines, load_count=7):
    return list(itertools.batched(lines, len(lines) // load_count + 1, strict=False))


def make_deliveries(lines):
    """Returns several ways to deliver `lines`, each as a list of loads."""
    loads = split_into_loads(lines)
    return {
        "whole": [lines],
        "split": loads,
        "reversed": loads[::-1],
        "replayed": loads + loads[:4],
        "shuffled": split_into_loads(random.Random(1).sample(lines * 2, 2 * len(lines))),
    }


def check_loads(db, table, grain, loads):
    """Applies `loads` to a new table, compares it with the source, and returns its history."""
    columns = "--columns=id:int,state,changes:int"
    run_command("zipper", "create", table, "--key=id", columns, "--grain", grain)
    for load in loads:
        flags = ["--format=debezium", "--source-table=accounts"]
        run_command("zipper", "apply", table, "-", *flags, input="".join(load))
    export = ["zipper", "export", table, "--no-header"]
    open_rows = run_command(*export, "--current", "--columns=id,state,changes").splitlines()
    source_rows = {",".join(row) for row in db.dump_rows("id, state, changes", "accounts")}
    wrong_rows = sorted(source_rows ^ set(open_rows))
    assert not wrong_rows, f"{len(wrong_rows)} rows are in only one of {table} and the source"
    run_command("zipper", "verify", table)
    return run_command(*export)


@pytest.mark.parametrize("grain", ["day", "timestamp"])
def test_open_versions_equal_the_source(db, lines, grain):
    histories = {
        name: check_loads(db, f"{grain}_{name}", grain, loads)
        for name, loads in make_deliveries(lines).items()
    }
    assert [name for name, history in histories.items() if history != histories["whole"]] == []


def test_mariadb_failover_to_lower_positions_loses_nothing(db, lines, tmp_path):
    # The binlog of a promoted replica has the same file names, but its own positions and server_id.
    db.run_sql("SET GLOBAL server_id = 2; RESET MASTER")
    properties = {"converter.schemas.enable": "false", "snapshot.mode": "no_data"}
    with start_capture(db, tmp_path, "ordering", properties) as capture:

        def is_streaming():
            db.run_sql(make_update(0, "probe"))
            return "probe" in "".join(capture.read_lines())

        wait_until(is_streaming, capture.process)
        db.run_sql("UPDATE accounts SET state = 'promoted' WHERE id < 1000")
        db.run_sql(make_update(0, "last change"))
        capture.wait_for_text("last change")
        loads = [lines, capture.read_lines()]
    check_loads(db, "failover", "timestamp", loads)
    check_loads(db, "failover_reversed", "timestamp", loads[::-1])
