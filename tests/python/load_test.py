"""The options of loads, and what happens when their data fails."""

import pickle
import signal
import sqlite3
import threading
import time
from datetime import date

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from processes import run_command, run_zipperd

import zipper_client
from zipper_client import Checkpoint
from zipper_client.splitting import BLOCK_BYTES, split_batch

OPEN = date.max


def get_chain(table, key):
    """Returns each version's non-key values, and its first and last day in January."""
    return [
        (*list(version.row.values())[1:], version.start.day, version.end.day)
        for version in table.get_history(key)
    ]


def test_receipt_and_repeat(users):
    data = pa.table({"city": ["cd", None, "hz"], "id": [1, 2, 5]})
    assert users.apply(data, date=date(2021, 1, 3), dry_run=True).dry_run
    receipt = users.apply(data, date=date(2021, 1, 3), load_id="day-3", comment="a comment")
    assert repr(receipt) == "Receipt(load=3, rows=3, inserted=1, changed=1, unchanged=1)"
    assert users.apply(data, date="2021-01-03", load_id="day-3").repeated
    [entry] = users.list_loads(3)
    assert (entry.receipt, entry.date, entry.comment) == (receipt, date(2021, 1, 3), "a comment")


def test_snapshot_with_scope_and_row_times(create_table):
    table = create_table({"shop": "string", "id": "int", "city": "string"}, key=["shop", "id"])
    data = pa.table({"id": [1, 2], "city": ["gz", "bj"], "at": [date(2021, 1, 2)] * 2})
    options = {"snapshot": True, "time_column": "at"}
    for shop in "ab":
        table.apply(data, date="2021-01-05", scope={"shop": shop}, **options)
    with pytest.raises(zipper_client.BadRequestError):
        table.apply(data, date="2021-01-05", scope={"city": "a"}, **options)
    assert table.apply(data[:1], date="2021-01-09", scope={"shop": "a"}, **options).deleted == 1
    assert get_chain(table, ("a", 2)) == [(2, "bj", 2, 8)]
    assert table.get_as_of(("b", 2)).end == OPEN
    assert table.list_loads(3)[0].scope == {"shop": "a"}


def test_empty_snapshot_needs_permission(create_table):
    table = create_table({"id": "int"})
    table.apply(pa.table({"id": range(100)}), date="2021-01-01")
    with pytest.raises(zipper_client.MassDeleteError) as caught:
        table.apply(iter([]), date="2021-01-02", snapshot=True)
    assert pickle.loads(pickle.dumps(caught.value)).details == {"field": "allow_mass_delete"}
    assert table.apply([], date="2021-01-02", snapshot=True, allow_mass_delete=True).deleted == 100


def test_patches_and_corrections(create_table):
    table = create_table({"id": "int", "city": "string", "note": "string"})
    table.apply(pa.table({"id": [1], "city": ["gz"]}), date="2021-01-01", missing="note")
    table.apply(pa.table({"id": [1], "note": ["n"]}), date="2021-01-02", patch=True)
    table.apply(
        pa.table({"id": [1], "city": ["sh"], "note": [None]}), date="2021-01-03", skip_nulls=True
    )
    span = {"start_date": ["2021-01-05"], "end_date": [date(2021, 1, 6)]}
    table.apply(pa.table({"id": [1], "city": ["bj"], **span}), correct=True)
    assert get_chain(table, 1) == [
        ("gz", None, 1, 1),
        ("gz", "n", 2, 2),
        ("sh", "n", 3, 4),
        ("bj", "n", 5, 6),
        ("sh", "n", 7, 31),
    ]


def test_deletes_and_order_columns(users):
    changes = pa.table(
        {
            "id": [1, 1, 2, 4],
            "city": ["last", "first", None, "kept"],
            "op": ["U", "U", "D", None],
            "file": ["log.10", "log.9", "log.9", "log.9"],
            "offset": [1, 2, 3, 4],
            "extra": [[1]] * 4,
        }
    )
    users.apply(
        changes,
        date="2021-01-03",
        order_columns=["file:binlog", "offset"],
        delete_column="op",
        delete_values=["D"],
        ignore="extra",
    )
    users.apply(pa.table({"id": [4], "gone": [1]}), date="2021-01-04", delete_column="gone")
    assert users.scan(open_only=True, columns=["id", "city"]).read_all().to_pylist() == [
        {"id": 1, "city": "last"}
    ]
    assert get_chain(users, 4)[-1] == ("kept", 3, 3)


@pytest.mark.parametrize("option", ["time_column", "order_columns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_nanoseconds_rank_rows(users, option, zone):
    nanos = [1_700_000_000 * 10**9 + offset for offset in (127, 999, 128, 0)]
    data = pa.table(
        {"id": [1] * 4, "city": list("abcd"), "at": pa.array(nanos, pa.timestamp("ns", zone))}
    )
    users.apply(data, date="2023-11-14", **{option: "at"})
    assert users.get_as_of(1).row["city"] == "b"


def test_feed_events_follow_their_log(users):
    events = {
        "id": [1, 1],
        "city": ["late", "read"],
        "log": ["a", "a"],
        "position": [5, 5],
        "is_read": [False, True],
    }
    users.apply(
        pa.table(events),
        date="2021-01-03",
        log_column="log",
        order_columns="position",
        snapshot_row_column="is_read",
    )
    assert users.get_as_of(1).row["city"] == "late"


def test_import_keeps_ends_and_surrogate_keys(create_table):
    table = create_table({"id": "int", "city": "string"})
    data = {
        "id": [1, 1],
        "city": ["gz", "sh"],
        "sk": [70, 90],
        "start_date": ["2021-01-01", "2021-01-05"],
        "end_date": ["2021-01-05", None],
    }
    table.apply(pa.table(data), ends="exclusive", surrogate_key_column="sk")
    assert get_chain(table, 1) == [("gz", 1, 4), ("sh", 5, 31)]
    assert [version.surrogate_key for version in table.get_history(1)] == [70, 90]


def test_checkpoint_creation_time_and_replace(users):
    data = pa.table({"id": [9], "city": ["gz"], "created": [date(2021, 1, 2)]})
    options = {"date": "2021-01-05", "created_column": "created"}
    users.apply(data, checkpoint=Checkpoint("feed", b"42"), **options)
    assert users.describe().checkpoints == (Checkpoint("feed", b"42", 3),)
    assert get_chain(users, 9) == [("gz", 2, 31)]
    assert users.apply(data.set_column(0, "id", [[8]]), replace=True, **options).undone == (3,)


@pytest.mark.parametrize(
    ("data", "options", "error_type", "message"),
    [
        (pa.table({"id": [1], "town": ["x"]}), {}, zipper_client.ColumnMismatchError, "town"),
        (pa.table({"id": [1]}), {}, zipper_client.ColumnMismatchError, "city"),
        (pa.table({"id": [1]}), {"time_column": "at"}, zipper_client.ColumnMismatchError, "'at'"),
        (pa.table([[1], [2]], ["id", "id"]), {}, zipper_client.ColumnMismatchError, "several"),
        (
            [pa.table({"id": [1]}), pa.table({"city": ["x"]})],
            {"patch": True},
            zipper_client.ColumnMismatchError,
            "row 2",
        ),
        (
            pa.table({"id": [1], "op": ["D"]}),
            {"delete_column": "op"},
            zipper_client.BadRowError,
            "row 1: column op",
        ),
        (
            pa.table({"id": [1, 2], "city": ["", "x" * 2**24]}),
            {},
            zipper_client.TooLargeError,
            "row 2",
        ),
        (pa.table({"id": [1], "city": ["x"]}), {"dryrun": True}, TypeError, "dryrun"),
        ("users.parquet", {}, TypeError, "pyarrow.dataset"),
    ],
)
def test_bad_input_changes_nothing(users, data, options, error_type, message):
    with pytest.raises(error_type, match=message):
        users.apply(data, date="2021-01-03", **options)
    assert users.describe().loads == 2


@pytest.mark.parametrize("error", [LookupError("mine"), zipper_client.UnavailableError("mine")])
@pytest.mark.parametrize("is_reader", [False, True])
def test_exception_of_iterator_reaches_caller(users, error, is_reader):
    batch = pa.record_batch({"id": range(100_000), "city": ["x"] * 100_000})

    def generate_batches():
        yield batch
        raise error

    batches = generate_batches()
    data = pa.RecordBatchReader.from_batches(batch.schema, batches) if is_reader else batches
    with pytest.raises(type(error)) as caught:
        users.apply(data, date="2021-01-03")
    assert caught.value is error
    assert users.describe().loads == 2


@pytest.mark.parametrize("is_reader", [False, True])
def test_consumed_stream_is_not_loaded_again(users, is_reader):
    first, second = (pa.record_batch({"id": [key], "city": ["x"]}) for key in (0.5, 7.0))
    batches = (batch for batch in (first, second))
    data = pa.RecordBatchReader.from_batches(first.schema, batches) if is_reader else batches
    with pytest.raises(zipper_client.BadRowError):
        users.apply(data, date="2021-01-03", snapshot=True)
    with pytest.raises(zipper_client.BadRequestError, match="an earlier call has read"):
        users.apply(data, date="2021-01-03", snapshot=True)
    assert users.describe().loads == 2


def test_query_that_fails_after_its_first_rows_commits_nothing(users):
    query = "SELECT if(range < 200000, range::VARCHAR, 'x')::INT AS id FROM range(200001)"
    texts = pl.LazyFrame({"id": ["1"] * 200_000 + ["x"]})
    for data in (duckdb.connect().sql(query), texts.cast(pl.Int64)):
        with pytest.raises(Exception, match="(?i)conver"):
            users.apply(data, date="2021-01-03", missing="city")
    assert users.describe().loads == 2


def test_interrupt_commits_nothing(users):
    def generate_batches():
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        for _ in range(20_000):
            yield pa.table({"id": range(1000), "city": ["x"] * 1000})

    # A background job inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        users.apply(generate_batches(), date="2021-01-03")
    assert users.describe().loads == 2


def test_iterator_runs_in_the_calling_thread(users):
    database = sqlite3.connect(":memory:")
    batches = (pa.table({"id": database.execute("SELECT ?", [i]).fetchone()}) for i in (7, 8))
    assert users.apply(batches, date="2021-01-03", missing="city").inserted == 2
    database.close()


def test_failed_load_releases_its_duckdb_connection(users):
    database = duckdb.connect()
    rows = database.sql("SELECT range / 2 AS id, 'x' AS city FROM range(3000000)")
    with pytest.raises(zipper_client.BadRowError) as caught:
        users.apply(rows, date="2021-01-03")
    assert database.sql("SELECT 1").fetchall() == [(1,)]
    assert "row 2" in str(caught.value)


def test_schema_is_not_taken_from_an_iterator(create_table):
    data = pa.table({"id": [1]})
    with pytest.raises(TypeError, match="iterator"):
        create_table(iter([data]))
    reader = data.to_reader()
    assert create_table(reader).apply(reader, date="2021-01-01").inserted == 1


def test_slow_source_outlasts_the_server_timeouts(tmp_path, monkeypatch):
    def generate_batches():
        yield pa.table({"id": [1]})
        time.sleep(1.5)
        yield pa.table({"id": [2]})

    for name in ("IDLE", "STALL"):
        monkeypatch.setenv(f"ZIPPERD_{name}_TIMEOUT", "1s")
    monkeypatch.setattr("zipper_client.request_queue._HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr("zipper_client.join._WINDOW_BYTES", 1)
    with run_zipperd(tmp_path) as (address, _):
        table = zipper_client.connect(address).create_table("t", key="id", schema={"id": "int"})
        assert table.apply(generate_batches(), date="2021-01-01").inserted == 2
        assert table.join(generate_batches()).read_all()["surrogate_key"].to_pylist() == [1, 2]


@pytest.mark.parametrize(
    "arrow_type", [pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_blocks_are_cut_by_decoded_size(arrow_type):
    texts = pa.array(["a"] * 1000 + ["b" * 100_000] * 100 + ["c" * 2**20, None], arrow_type)
    slices = [rows["text"].to_pylist() for rows in split_batch(pa.record_batch({"text": texts}), 1)]
    assert [text for rows in slices for text in rows] == texts.to_pylist()
    assert all(len(rows) == 1 or sum(map(len, rows)) <= BLOCK_BYTES for rows in slices)
    assert len(slices) == 22


def test_partitioned_dataset_larger_than_a_request(create_table, tmp_path):
    row_count = 200_000
    data = pa.table(
        {
            "id": range(row_count),
            "note": [f"{i:0100}" for i in range(row_count)],
            "dt": ["2021-01-01", "2021-01-02"] * (row_count // 2),
        }
    )
    ds.write_dataset(
        data, tmp_path, format="parquet", partitioning=["dt"], partitioning_flavor="hive"
    )
    table = create_table({"id": "int", "note": "string"})
    table.apply(ds.dataset(tmp_path, partitioning="hive"), time_column="dt")
    assert table.scan(columns=["id", "note"]).read_all() == data.drop_columns("dt")
    assert table.count(as_of="2021-01-01") == row_count // 2
    assert table.apply(data, time_column="dt").repeated
    run_command("zipper", "verify", table.name)


def test_multipart_load_commits_the_chosen_parts(users):
    parts = [pa.table({"id": [key], "city": ["x"]}) for key in (7, 8, 9)]
    load = pickle.loads(
        pickle.dumps(users.begin_multipart_load(parts[0].schema, date="2021-01-03"))
    )
    part_ids = [users.load_part(load, part) for part in parts]
    with pytest.raises(zipper_client.BadRowError, match="row 11: column id"):
        users.load_part(load, pa.table({"id": [0.5], "city": ["x"]}), row_offset=10)
    assert users.count() == 3
    receipt = users.commit_multipart_load(load, part_ids[1:])
    assert (receipt.inserted, users.get_as_of(7).miss) == (2, "UNKNOWN_KEY")
    assert users.abort_multipart_load(load).load == receipt.load
