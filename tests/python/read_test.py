"""Lookups, scans, joins and the reads that follow a table."""

import asyncio
import os
import pty
import subprocess
import sys
import termios
import threading
from datetime import date

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from processes import run_command, run_zipperd

import zipper_client
from zipper_client import Filter, Lookup, Position, Version

DAY_1, DAY_2, OPEN = date(2021, 1, 1), date(2021, 1, 2), date.max


def read_rows(reader):
    return [tuple(row.values()) for row in reader.read_all().to_pylist()]


def test_lookups(users):
    assert users.get_as_of(1, DAY_1) == Lookup({"id": 1, "city": "gz"}, DAY_1, DAY_1, 1)
    assert users.get_as_of(1, columns="id", previous="city").row == {"id": 1, "city_previous": "gz"}
    assert users.get_as_of(1, as_of_load=1).row["city"] == "gz"
    assert users.get_as_of(4, DAY_1, extend_first=True)
    assert not users.get_as_of(3)
    assert users.get_as_of(3) == Lookup(miss="DELETED")
    assert users.get_history(1, from_time=DAY_2) == [
        Version({"id": 1, "city": "sh"}, DAY_2, OPEN, 4)
    ]
    assert users.get_history(99) == []


def test_lookup_follows_a_type_change_by_another_client(users):
    assert users.get_as_of(1).row["id"] == 1
    run_command("zipper", "alter", users.name, "--type", "id:string")
    assert users.get_as_of("1").row["id"] == "1"


def test_async_lookups_and_pages(client, users, monkeypatch):
    monkeypatch.setattr("zipper_client.lookups._HISTORY_PAGE_SIZE", 1)

    async def look_up():
        table = await client.get_table_async(users.name)
        with pytest.raises(zipper_client.BadRowError):
            await table.get_as_of_async("not an int")
        task = asyncio.create_task(table.get_as_of_async(1))
        await asyncio.sleep(0)
        task.cancel()
        keys = [1, 2, 3, 4] * 50
        lookups = await asyncio.gather(*(table.get_as_of_async(k, as_of_load=1) for k in keys))
        return lookups, await table.get_history_async(1)

    lookups, versions = asyncio.run(look_up())
    assert [lookup.surrogate_key for lookup in lookups] == [1, 2, 3, 0] * 50
    assert [version.row["city"] for version in versions] == ["gz", "sh"]
    assert users.get_history(1) == versions


def test_scan_columns(users):
    assert read_rows(users.scan(key_prefix=1)) == [(1, "gz", DAY_1, DAY_1), (1, "sh", DAY_2, OPEN)]
    reader = users.scan(
        as_of=DAY_2, columns=["end_date", "id"], previous="city", surrogate_key_column="sk", limit=1
    )
    assert isinstance(reader, pa.RecordBatchReader)
    assert reader.read_all().to_pylist() == [
        {"end_date": OPEN, "id": 1, "city_previous": "gz", "sk": 4}
    ]
    assert users.scan(columns=[]).read_all().shape == (5, 0)
    for options in (
        {"columns": "town"},
        {"surrogate_key_column": "id"},
        {"as_of_commit": 0},
        {"as_of": "soon"},
    ):
        with pytest.raises(zipper_client.BadRequestError):
            users.scan(**options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"where": {"city": "sh"}}, [1]),
        ({"where": {"city": None}}, [2]),
        ({"where": {"city": ["sz", None]}}, [2, 4]),
        ({"where": {"city": []}}, []),
        ({"where": {"id": pd.Series([2, 3]), "city": pa.array(["bj", "gz"])}}, [3]),
        ({"where": {"city": Filter(prefixes="s"), "id": Filter(gt=1)}}, [4]),
        ({"where": [("id", Filter(ge=2)), ("id", Filter(lt=4))]}, [2, 3]),
        ({"key_from": 2, "key_to": 4}, [2, 3]),
        ({"as_of_commit": 2}, [1, 2, 3]),
        ({"from_time": DAY_2}, [1, 2, 4]),
        ({"to_time": DAY_1}, [1, 2, 3]),
    ],
)
def test_scan_selection(users, options, expected):
    assert users.scan(**options).read_all()["id"].to_pylist() == expected


def test_empty_results_have_their_schema(users):
    expected = pa.schema(
        {"id": pa.int64(), "city": pa.string(), "start_date": pa.date32(), "end_date": pa.date32()}
    )
    assert users.scan(as_of="2020-01-01").read_all() == expected.empty_table()
    reader = users.scan(as_of="2020-01-01")  # noqa: F841
    assert duckdb.sql("SELECT count(city) FROM reader").fetchall() == [(0,)]
    assert users.count(as_of="2020-01-01") == 0
    joined = users.join(expected.empty_table().select(["id"]), columns="city").read_all()
    assert (joined.num_rows, joined.schema.names) == (0, ["id", "surrogate_key", "miss", "city"])


def test_scans_at_a_position_ignore_later_loads(users):
    position = users.describe().position
    users.apply_rows([{"id": 9, "city": None}], date="2021-01-03")
    assert users.scan(position=position, open_only=True).read_all()["id"].to_pylist() == [1, 2, 4]


def test_counts_and_changes(users):
    assert users.count(where={"city": Filter(prefixes="s")}) == 2
    assert read_rows(users.count_by("city", as_of=DAY_1)) == [("bj", 1), ("gz", 1), (None, 1)]
    assert users.count_by(daily=(DAY_2, DAY_2)).read_all().to_pylist() == [
        {"day": DAY_2, "total": 3, "inserted": 1, "changed": 1, "deleted": 1}
    ]
    assert read_rows(users.count_by(daily=(DAY_1, "2021-02-01"), month_ends=True)) == [
        (date(2021, 1, 31), 3)
    ]
    changes = users.scan_changes(load=2)
    header = run_command("zipper", "changes", users.name, "--load", 2).splitlines()[0]
    assert changes.schema.names == header.split(",")
    assert read_rows(changes) == [
        (1, "changed", DAY_2, OPEN, True, "gz", "sh"),
        (3, "deleted", DAY_2, OPEN, True, "bj", None),
        (4, "inserted", DAY_2, OPEN, True, None, "sz"),
    ]
    assert read_rows(users.scan_changes(from_time=DAY_2, columns=[]))[0] == (
        1,
        "changed",
        DAY_2,
        OPEN,
    )


@pytest.mark.parametrize("make_frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_join(users, make_frame):
    facts = make_frame(
        {
            "user": [1, 1, 3, None, 4],
            "at": ["2021-01-01", "2021-01-02", "2021-01-02", "2021-01-02", None],
        }
    )
    joined = users.join(
        facts, on=["user"], time_column="at", columns=["city", "start_date"], prefix="u_"
    )
    assert joined.schema.names == [
        "user",
        "at",
        "u_surrogate_key",
        "u_miss",
        "u_city",
        "u_start_date",
    ]
    assert [row[2:] for row in read_rows(joined)] == [
        (1, None, "gz", DAY_1),
        (4, None, "sh", DAY_2),
        (0, "DELETED", None, None),
        (0, "NULL_KEY", None, None),
        (0, "NULL_TIME", None, None),
    ]


def test_join_of_many_windows_keeps_order(users, monkeypatch):
    monkeypatch.setattr("zipper_client.join._WINDOW_BYTES", 1 << 20)
    batches = [
        pa.table(
            {
                "id": [1, 2, 3, 4] * 25_000,
                "tag": pa.array([str(index)] * 100_000).dictionary_encode(),
            }
        )
        for index in range(3)
    ]
    joined = users.join(iter(batches), as_of=DAY_1, columns="city").read_all()
    assert joined["city"].to_pylist() == ["gz", None, "bj", None] * 75_000
    assert joined["tag"].to_pylist() == [tag for tag in "012" for _ in range(100_000)]


def test_duckdb_connection_queries_a_join_of_its_own_relation(users, monkeypatch):
    monkeypatch.setattr("zipper_client.join._WINDOW_BYTES", 1 << 20)
    database = duckdb.connect()
    facts = database.sql("SELECT range % 4 + 1 AS id FROM range(1200000)")
    joined = users.join(facts, columns="city")  # noqa: F841
    assert database.sql("SELECT count(*), count(city) FROM joined").fetchall() == [
        (1200000, 600000)
    ]


def test_reader_is_not_queried_twice(users):
    reader = users.scan()
    relation = duckdb.sql("SELECT count(*) FROM reader")
    assert relation.fetchall() == [(5,)]
    for query in (relation.fetchall, lambda: pl.DataFrame(reader)):
        with pytest.raises(Exception, match="only once"):
            query()


def test_join_keeps_nested_facts(users):
    facts = pl.DataFrame({"id": [1, 9], "tags": [["a", None], None], "source": [{"name": "b"}] * 2})
    assert pl.DataFrame(users.join(facts)).drop("surrogate_key", "miss").equals(facts)


def test_interpreter_exits_quietly_with_open_calls(users):
    script = f"""
import zipper_client
table = zipper_client.connect().get_table({users.name!r})
watch, reader = table.watch(), table.scan()
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr
        == b""
    )


def test_forked_process_needs_its_own_client(users):
    script = f"""
import os, zipper_client
table = zipper_client.connect().get_table({users.name!r})
if os.fork():
    os.wait()
else:
    try:
        table.count()
    except zipper_client.BadRequestError:
        print(zipper_client.connect().get_table(table.name).count())
"""
    assert run_command(sys.executable, "-c", script, timeout=60) == "3\n"


def test_join_reports_errors(users, monkeypatch):
    def generate_facts():
        yield pa.table({"id": [1]})
        raise LookupError("mine")

    with pytest.raises(zipper_client.BadRequestError, match="prefix"):
        users.join(pa.table({"id": [1], "city": ["x"]}), columns="city")
    with pytest.raises(zipper_client.ZipperError, match="row 100001"):
        users.join(pa.table({"id": ["1"] * 100_000 + ["x"]})).read_all()
    monkeypatch.setattr("zipper_client.join._WINDOW_BYTES", 1)
    reader = users.join(generate_facts())
    # A second read must not look like the end of the results.
    for _ in range(2):
        with pytest.raises(LookupError, match="mine"):
            reader.read_all()


def test_join_binds_key_columns_by_name(create_table):
    table = create_table({"shop": "string", "id": "string"}, key=["shop", "id"])
    table.apply_rows([{"shop": "a", "id": "b"}], date=DAY_1)
    assert read_rows(table.join(pa.table({"id": ["b"], "store": ["a"]}), on=["id", "store"])) == [
        ("b", "a", 1, None)
    ]


def test_join_by_surrogate_key(users):
    reader = users.join_by_surrogate_key(pa.table({"sk": [4, 99]}), on="sk", columns="city")
    assert reader.read_all().to_pylist() == [
        {"sk": 4, "miss": None, "merged": False, "city": "sh"},
        {"sk": 99, "miss": "UNKNOWN_SURROGATE_KEY", "merged": False, "city": None},
    ]


def test_scan_since_shares_positions_with_the_cli(users, tmp_path):
    run_command(
        "zipper", "export", users.name, "--since-commit", 0, "--position-file", tmp_path / "p"
    )
    position = (tmp_path / "p").read_text()
    assert users.scan_since(0).position == Position.parse(position)
    assert str(users.describe().position) == position.strip()
    users.undo(2)
    assert read_rows(users.scan_since(position, surrogate_key_column="sk")) == [
        (1, "gz", DAY_1, OPEN, 1),
        (3, "bj", DAY_1, OPEN, 3),
        (4, None, None, None, None),
    ]
    users.erase(1)
    with pytest.raises(zipper_client.ResyncRequiredError):
        users.scan_since(position)


def test_watch(users):
    with users.with_timeout(60).watch() as watch:
        users.undo(2)
        event = next(watch)
        assert (event.kind, event.receipt.undone) == ("undo", (2,))
        assert watch.position == users.describe().position
        threading.Timer(0.1, watch.close).start()
        assert list(watch) == []


def test_abandoned_reader_releases_its_call(tmp_path, monkeypatch):
    monkeypatch.setenv("ZIPPERD_MAX_SCANS", "1")
    with run_zipperd(tmp_path) as (address, _):
        data = pa.table({"id": range(400), "text": ["x" * 100_000] * 400})
        table = zipper_client.connect(address).create_table("t", key="id", schema=data)
        table.apply(data, date=DAY_1)
        without_retries = zipper_client.connect(address, retry_timeout=0).get_table("t")
        with table.scan() as reader:
            reader.read_next_batch()
            with pytest.raises(zipper_client.BusyError):
                without_retries.count()
        assert table.count() == 400
        with pytest.raises(zipper_client.CancelledError):
            reader.read_all()
        for open_reader in (table.scan, lambda: table.join(data.select(["id"]), columns="text")):
            open_reader()
            assert table.count() == 400
            open_reader().read_next_batch()
            assert table.count() == 400


def test_progress_bar_appears_only_on_a_terminal(users):
    script = f"""
import zipper_client, zipper_client.progress
zipper_client.progress._DELAY_SECONDS = 0
zipper_client.connect().get_table({users.name!r}).scan().read_all()
"""
    command = [sys.executable, "-c", script]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 200))
    subprocess.run(command, stderr=terminal, check=True)
    os.close(terminal)
    assert f"{users.name}: 0.00 rows".encode() in os.read(controller, 1000)
    os.close(controller)
