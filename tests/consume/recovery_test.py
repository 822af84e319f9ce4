"""Tests that consumers lose and repeat nothing through kills, outages and changes of the topic."""

import contextlib
import json
import random
import signal
import subprocess
import time

from kafka import TopicPartition
from pipeline import Pipeline, make_event
from processes import find_free_port, run_in_background, try_command, wait_until

PARTITION_COUNT = 3


def generate_events(count):
    """Yields each event of a random history of 100 keys, with its key."""
    generator, live_keys = random.Random(1), set()
    for lsn in range(1, count + 1):
        key = generator.randrange(100)
        op = "c" if key not in live_keys else generator.choice("uuuud")
        (live_keys.discard if op == "d" else live_keys.add)(key)
        row = {"id": key, "city": f"city{generator.randrange(4)}", "bio": f"bio{lsn}"}
        if op == "u" and generator.random() < 0.5:
            row["bio"] = "__debezium_unavailable_value"
        yield key, make_event(op, row, 1 + lsn * 20 // count, lsn)


def test_killed_and_concurrent_consumers_equal_one_apply(pipeline):
    schema = "--key id --columns id:int,city,bio"
    pipeline.create(schema, PARTITION_COUNT)
    events = list(generate_events(1200))
    flags = "--format debezium --batch-size 50"
    generator = random.Random(2)
    for first_index in range(0, len(events), 200):
        for key, event in events[first_index : first_index + 200]:
            for value in [event, None] if event["op"] == "d" else [event]:
                pipeline.kafka.enqueue(pipeline.name, value, {"id": key}, key % PARTITION_COUNT)
        pipeline.kafka.producer.flush()
        load_count = pipeline.count_loads()
        with pipeline.start_consumer(flags) as first, pipeline.start_consumer(flags) as second:
            wait_until(lambda old_count=load_count: pipeline.count_loads() > old_count, first)
            for process in (first, second):
                time.sleep(generator.random() * 0.03)
                assert process.poll() is None
                process.kill()
    command = pipeline.make_command(pipeline.format_consume(f"{flags} --until-end"))
    with run_in_background(*command) as first, run_in_background(*command) as second:
        assert (first.wait(), second.wait()) == (0, 0)

    pipeline.run_zipper(f"create applied {schema}")
    feed = "".join(f"{json.dumps(event)}\n" for _, event in events)
    pipeline.run_zipper("apply applied - --format debezium", input=feed)
    assert len(pipeline.export()) > 500
    assert pipeline.export() == pipeline.export(table="applied")
    ledger = pipeline.run_zipper(f"loads {pipeline.name} --output json").splitlines()
    assert sum(json.loads(entry).get("rows") or 0 for entry in ledger) == len(events)
    pipeline.run_zipper(f"verify {pipeline.name}")
    assert pipeline.consume(flags)["loads"] == 0


def test_sigterm_commits_the_pending_batch(pipeline):
    pipeline.create()
    pipeline.send({"id": 1, "city": "a"}, {"id": 2, "city": "b"}, {"id": 3, "city": "c"})
    arguments = pipeline.format_consume("--format json --batch-size 2 --batch-time 600")
    with run_in_background(*pipeline.make_command(arguments), stdout=subprocess.PIPE) as process:
        wait_until(lambda: pipeline.read_gauge("zipper_job_lag") == 1, process)
        time.sleep(0.3)  # For the next batch to take the third message from its queue.
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
        assert process.stdout.read().decode().endswith(",3,0,2,3,3,0,0,0\n")


def test_sigterm_fails_a_run_that_must_reach_the_end(pipeline):
    pipeline.create()
    pipeline.send(*({"id": key, "city": "a"} for key in range(3000)))
    arguments = pipeline.format_consume("--format json --batch-size 1 --until-end")
    with run_in_background(*pipeline.make_command(arguments), stderr=subprocess.PIPE) as process:
        wait_until(lambda: pipeline.count_loads() > 0, process)
        process.send_signal(signal.SIGTERM)
        assert process.wait() != 0
        assert b"before the end of the topics" in process.stderr.read()


def test_consumer_of_an_erased_scope_reaches_the_end(pipeline):
    pipeline.create("--key shop,id --columns shop,id:int,city")
    pipeline.send({"id": 1, "city": "a"}, {"id": 1, "city": "b"}, {"id": 1, "city": "c"})
    flags = "--format json --scope shop=north --batch-size 1"
    pipeline.consume(flags)
    pipeline.run_zipper(f"erase {pipeline.name} north 1 --yes")
    pipeline.send({"id": 2, "city": "d"})
    assert pipeline.consume(flags)["messages"] == 4
    assert pipeline.export("--columns city") == ["d"]
    assert pipeline.consume(flags)["messages"] == 0


def test_consumer_survives_a_server_restart(kafka, tmp_path):
    address = f"127.0.0.1:{find_free_port()}"
    pipeline = Pipeline(kafka, "restarted", address, None)
    flags = ["--listen", address, "--metrics-listen", "off", "--data-dir", tmp_path]

    def start_server(stack):
        server = stack.enter_context(run_in_background("zipperd", *flags))
        wait_until(lambda: try_command(*pipeline.make_command("tables")), server)
        return server

    with contextlib.ExitStack() as stack:
        server = start_server(stack)
        pipeline.create()
        pipeline.send({"id": 1, "city": "a"})
        consumer = stack.enter_context(pipeline.start_consumer("--format json"))
        pipeline.wait_for_cities(["a"], consumer)
        server.kill()
        server.wait()
        pipeline.send({"id": 2, "city": "b"})
        time.sleep(0.3)
        start_server(stack)
        pipeline.wait_for_cities(["a", "b"], consumer)


def test_running_consumer_follows_new_partitions_and_an_undo(pipeline):
    pipeline.create()
    pipeline.send({"id": 1, "city": "a"})
    with pipeline.start_consumer("--format json") as consumer:
        pipeline.wait_for_cities(["a"], consumer)
        pipeline.kafka.admin.create_partitions({pipeline.name: 2})
        producer = pipeline.kafka.make_producer()
        pipeline.send({"id": 2, "city": "b"}, partition=1, producer=producer)
        pipeline.wait_for_cities(["a", "b"], consumer)
        pipeline.run_zipper(f"undo {pipeline.name} 2")
        wait_until(lambda: pipeline.count_loads() == 3, consumer)
        assert pipeline.export("--columns city") == ["a", "b"]


def test_only_committed_transactions_are_loaded(pipeline):
    pipeline.create()
    producer = pipeline.kafka.make_producer(transactional_id=pipeline.name)
    producer.init_transactions()
    for key, city in enumerate(["committed", "aborted", "open"]):
        producer.begin_transaction()
        pipeline.send({"id": key, "city": city}, producer=producer)
        if city != "open":
            producer.commit_transaction() if city == "committed" else producer.abort_transaction()
    wait_until(lambda: pipeline.consume("--format json") and pipeline.export())
    assert pipeline.export("--columns city") == ["committed"]
    producer.commit_transaction()
    wait_until(lambda: pipeline.consume("--format json")["rows"] == 1)
    assert pipeline.export("--columns city") == ["committed", "open"]
    # The position is past the last marker, so deleting everything leaves no gap.
    pipeline.kafka.admin.delete_records({TopicPartition(pipeline.name, 0): -1})
    assert pipeline.consume("--format json")["loads"] == 0


def test_deleted_messages_stop_the_consumer(pipeline):
    pipeline.create()
    pipeline.send({"id": 1, "city": "a"})
    pipeline.consume("--format json")
    pipeline.send({"id": 2, "city": "lost"}, {"id": 3, "city": "c"})
    pipeline.kafka.admin.delete_records({TopicPartition(pipeline.name, 0): 2})
    error = pipeline.get_consume_error("--format json")
    assert "partition 0: offsets 1 to 1 were deleted before they were loaded" in error
    pipeline.consume("--format json --allow-offset-reset")
    assert pipeline.export("--columns city") == ["a", "c"]


def test_recreated_topic_is_detected_at_any_length(pipeline):
    pipeline.create()
    pipeline.send({"id": 1, "city": "a"}, {"id": 2, "city": "b"})
    pipeline.consume("--format json")
    pipeline.kafka.admin.delete_topics([pipeline.name])
    pipeline.kafka.create_topic(pipeline.name)
    producer = pipeline.kafka.make_producer()
    for key in (3, 4, 5):
        pipeline.send({"id": key, "city": "new"}, producer=producer)
        assert "the topic was recreated" in pipeline.get_consume_error("--format json")
    assert pipeline.consume("--format json --allow-offset-reset")["inserted"] == 3
    assert pipeline.consume("--format json")["messages"] == 0
