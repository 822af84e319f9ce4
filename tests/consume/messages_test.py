"""Tests how messages become rows, and what happens to invalid ones."""

import fcntl
import json
import os
import subprocess

import pytest
from pipeline import get_day_millis, make_event
from processes import run_in_background, wait_until


def make_canal_event(kind, rows, day, table="users"):
    millis = get_day_millis(day)
    return {"database": "shop", "table": table, "type": kind, "es": millis, "data": rows}


def make_maxwell_event(kind, rows, day, table="users"):
    seconds = get_day_millis(day) // 1000
    event = {"database": "shop", "table": table, "type": kind.lower(), "ts": seconds}
    return event | {"data": rows[0]}


@pytest.mark.parametrize("format_name", ["canal", "maxwell"])
def test_shared_topic_loads_only_the_selected_table(pipeline, format_name):
    make = make_canal_event if format_name == "canal" else make_maxwell_event
    pipeline.create("--key id --columns id:int,city,bio")
    pipeline.send(
        make("INSERT", [{"number": "7"}], 1, "orders"),
        make("INSERT", [{"id": "1", "city": "a", "bio": "x"}], 1),
        make("UPDATE", [{"id": "1", "city": "b"}], 2),
        make("DELETE", [{"id": "1"}], 4),
    )
    assert "shop.orders, shop.users; pass --source-table" in pipeline.get_consume_error(
        f"--format {format_name}"
    )
    totals = pipeline.consume(f"--format {format_name} --source-table users")
    assert (totals["messages"], totals["rows"]) == (4, 3)
    assert pipeline.export() == ["1,a,x,2021-01-01,2021-01-01", "1,b,x,2021-01-02,2021-01-03"]


def test_inferred_source_table_is_remembered(pipeline):
    pipeline.create()
    pipeline.send(make_event("c", {"id": 1, "city": "a"}, 1, 1))
    pipeline.consume("--format debezium")
    pipeline.send(make_event("c", {"id": 2, "city": "b"}, 1, 2, table="staff"))
    assert "both shop.users and shop.staff" in pipeline.get_consume_error("--format debezium")


def test_json_rows_take_the_message_time_and_tombstones_delete(pipeline):
    pipeline.create("--key user_id --columns user_id:int,city,bio")
    rows = [{"userId": key, "city": "a", "bio": "x"} for key in (1, 2, 3)]
    pipeline.send(json.dumps(rows, indent=2).encode())
    pipeline.send({"userId": 1, "city": "b"}, {"userId": 1, "city": "c"}, day=2)
    pipeline.send(None, key=b"2", day=3)
    pipeline.send(None, key={"userId": 3}, day=4)
    assert pipeline.consume("--format json --patch --dry-run")["rows"] == 7
    assert pipeline.export() == []
    assert pipeline.consume("--format json --patch")["loads"] == 1
    assert pipeline.export() == [
        "1,a,x,2021-01-01,2021-01-01",
        "1,c,x,2021-01-02,9999-12-31",
        "2,a,x,2021-01-01,2021-01-02",
        "3,a,x,2021-01-01,2021-01-03",
    ]


def test_json_columns_give_times_order_and_deletes(pipeline):
    pipeline.create()
    pipeline.send(
        {"id": 1, "town": "b", "at": "2020-05-01", "seq": 2},
        {"id": 1, "town": "a", "at": "2020-05-01", "seq": 1},
        {"id": 2, "town": "a", "at": "2020-05-01", "seq": 3},
        {"id": 2, "at": "2020-05-03", "seq": 4, "op": "D"},
    )
    pipeline.send(None, key=b'"1"', day=2)
    pipeline.consume(
        "--format json --map town=city --time-column at --order-column seq --delete-column op=D"
    )
    assert pipeline.export() == ["1,b,2020-05-01,2021-01-01", "2,a,2020-05-01,2020-05-02"]
    # The result must not depend on whether a message is the first of its batch.
    pipeline.send({"id": 3, "city": "a", "seq": 5}, {"id": 4, "city": "a"})
    error = pipeline.get_consume_error("--format json --order-column seq")
    assert "offset 6: --order-column" in error


@pytest.mark.parametrize(
    ("message", "cause"),
    [(b'{"id": 2, "city":', "the input is truncated"), ({"id": 1, "city": "b"}, "fixed")],
    ids=["rejected_by_reader", "rejected_by_server"],
)
def test_invalid_message_stops_with_its_location(pipeline, message, cause):
    pipeline.create("--key id --columns id:int,city --fixed city", partition_count=2)
    pipeline.send({"id": 1, "city": "a"}, partition=1)
    pipeline.send(message, {"id": 3, "city": "c"}, partition=1, day=2)
    for _ in range(2):
        error = pipeline.get_consume_error("--format json")
        assert f"topic {pipeline.name}, partition 1, offset 1: " in error
        assert cause in error
        assert pipeline.export("--columns city") == ["a"]
    assert pipeline.read_gauge("zipper_job_failed") == 1
    assert pipeline.read_gauge("zipper_job_lag") == 2
    pipeline.consume(f"--format json --skip {error.split()[-1]}")
    assert pipeline.export("--columns city") == ["a", "c"]
    assert pipeline.read_gauge("zipper_job_failed") == pipeline.read_gauge("zipper_job_lag") == 0


def test_invalid_messages_go_to_the_dead_letter_topic(pipeline):
    pipeline.create("--key id --columns id:int,city --fixed city")
    topic = f"{pipeline.name}.dead"
    flags = f"--format debezium --dead-letter-topic {topic}"
    assert f"Kafka has no topic {topic}" in pipeline.get_consume_error(flags)
    pipeline.kafka.create_topic(topic)
    events = [make_event("c", {"id": key, "city": "a"}, 1, key) for key in range(100)]
    invalid_messages = {
        0: b"\0\0\0\0\1\xff",
        10: b'{"op": [',
        11: b"]}",
        20: make_event("c", {"id": "x", "city": "a"}, 1, 20),
        30: make_event("u", {"id": 1, "city": "b"}, 2, 30),
        40: make_event("c", {"id": 40, "city": "a"}, 100_000, 40),
        50: make_event("c", {"id": None, "city": "a"}, 1, 50),
        60: make_event("t", None, 1, 60),
        99: make_event("c", {"city": "a"}, 1, 99),
    }
    values = [invalid_messages.get(index, event) for index, event in enumerate(events)]
    pipeline.send(*values, key=b"k", headers=[("trace", b"7")])
    totals = pipeline.consume(flags)
    assert (totals["messages"], totals["dead_letters"], totals["inserted"]) == (100, 9, 91)
    assert pipeline.consume(flags)["messages"] == 0
    letters = {
        int(dict(m.headers)["zipper.offset"]): m for m in pipeline.kafka.read_messages(topic)
    }
    assert letters.keys() == invalid_messages.keys()
    headers = dict(letters[30].headers)
    assert (headers["trace"], headers["zipper.reason"]) == (b"7", b"FIXED_COLUMN_CHANGED")
    assert int(headers["zipper.timestamp"]) == get_day_millis(1)
    assert (letters[0].key, letters[0].value) == (b"k", invalid_messages[0])

    pipeline.send(make_event("c", {"id": 100, "city": "a", "tier": 1}, 1, 100))
    assert "offset 100: the columns differ" in pipeline.get_consume_error(flags)
    pipeline.run_zipper(f"alter {pipeline.name} --add tier,zone")
    assert "the file has no zone" in pipeline.get_consume_error(flags)


def test_large_batch_keeps_its_order_and_isolates_invalid_messages(pipeline):
    pipeline.create("--key id --columns id:int,score:int")
    topic = f"{pipeline.name}.dead"
    pipeline.kafka.create_topic(topic)
    flags = f"--format json --dead-letter-topic {topic}"
    rows = [{"id": index % 3, "score": index} for index in range(6000)]
    pipeline.send(*rows)
    assert pipeline.consume(flags)["rows"] == 6000
    assert pipeline.export() == [f"{key},{5997 + key},2021-01-01,9999-12-31" for key in range(3)]
    # The second half of the batch starts at 3000.
    for index in 3000, 5999:
        rows[index] = {"id": "x", "score": index}
    pipeline.send(*rows, day=2)
    assert pipeline.consume(flags)["rows"] == 5998
    offsets = [int(dict(m.headers)["zipper.offset"]) for m in pipeline.kafka.read_messages(topic)]
    assert offsets == [9000, 11999]
    assert pipeline.export()[-1] == "2,5996,2021-01-02,9999-12-31"


def test_wrong_flags_send_nothing_to_the_dead_letter_topic(pipeline):
    pipeline.create("--key shop,id --columns shop:int,id:int,city")
    flags = f"--dead-letter-topic {pipeline.create_dead_letter_topic()} --format"
    pipeline.send(*(make_event("c", {"id": key, "City": "a"}, 1, key) for key in range(101)))
    for wrong_flags, expected in {
        "canal --scope shop=1": "101 invalid messages in a row",
        "debezium --scope shop=x": '--scope: "x" is not',
        "debezium --scope shop=1 --source-type ctiy=binary": 'has no column "ctiy"',
        "debezium --scope shop=1 --source-type city=binary": "--source-type names city",
    }.items():
        assert expected in pipeline.get_consume_error(f"{flags} {wrong_flags}")
    assert pipeline.count_loads() == 0
    totals = pipeline.consume(f"{flags} canal --scope shop=1 --max-consecutive-errors 101")
    assert totals["dead_letters"] == 101
    assert len(pipeline.kafka.read_messages(f"{pipeline.name}.dead")) == 101


def test_alter_during_a_batch_rejects_no_valid_message(pipeline):
    pipeline.create("--key id --columns id:int,city,bio --fixed city")
    # The server rejects every other message, so the batch takes many loads.
    for key in range(15):
        for day, city in enumerate("ab", 1):
            pipeline.kafka.enqueue(pipeline.name, {"id": key, "city": city}, day=day)
    pipeline.kafka.producer.flush()
    flags = f"--format json --patch --dead-letter-topic {pipeline.create_dead_letter_topic()}"
    command = pipeline.make_command(pipeline.format_consume(f"{flags} --until-end --output json"))
    # A full pipe blocks the consumer between two loads, at the notice of its first dead letter.
    read_fd, write_fd = os.pipe()
    os.write(write_fd, b" " * fcntl.fcntl(write_fd, fcntl.F_GETPIPE_SZ))
    with (
        open(read_fd, "rb") as notices,
        run_in_background(*command, stdout=subprocess.PIPE, stderr=write_fd) as process,
    ):
        os.close(write_fd)
        wait_until(lambda: pipeline.count_loads() == 1, process)
        pipeline.run_zipper(f"alter {pipeline.name} --drop bio")
        assert b"offset 1: sent to" in notices.read()
        assert json.load(process.stdout)["dead_letters"] == 15
    assert pipeline.export("--columns city") == ["a"] * 15
