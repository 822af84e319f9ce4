"""Writes messages to a real broker, and runs `zipper consume` on them."""

import json
import re
import shlex
import subprocess
import urllib.request

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from processes import run_command, run_in_background, wait_until

DAY_MILLIS = 86_400_000
FIRST_DAY_MILLIS = 1_609_502_400_000  # Noon on 2021-01-01.


def get_day_millis(day):
    return FIRST_DAY_MILLIS + (day - 1) * DAY_MILLIS


def make_event(op, row, day, lsn, table="users", fields=None):
    """Returns a Debezium event. It has a schema if `fields`, those of the columns, is given."""
    source = {"db": "shop", "table": table, "ts_ms": get_day_millis(day), "lsn": lsn}
    event = {"op": op, "before": row if op == "d" else None, "source": source}
    event["after"] = None if op == "d" else row
    if fields is None:
        return event
    after = {"type": "struct", "field": "after", "fields": fields}
    return {"schema": {"type": "struct", "fields": [after]}, "payload": event}


def encode_message(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


class Kafka:
    def __init__(self, broker):
        self.broker, self.address = broker, broker.address
        self.admin = KafkaAdminClient(bootstrap_servers=self.address)
        self.producer = self.make_producer()

    def make_producer(self, **options):
        return KafkaProducer(
            bootstrap_servers=self.address, linger_ms=50, batch_size=1 << 18, **options
        )

    def create_topic(self, topic, partition_count=1):
        # The messages have old timestamps.
        options = {"num_partitions": partition_count, "configs": {"retention.ms": "-1"}}
        self.admin.create_topics({topic: options}, wait_for_metadata=True)

    def enqueue(self, topic, value, key=None, partition=0, day=1, producer=None, **options):
        (producer or self.producer).send(
            topic,
            encode_message(value),
            encode_message(key),
            partition=partition,
            timestamp_ms=get_day_millis(day),
            **options,
        )

    def send(self, topic, *values, producer=None, **options):
        for value in values:
            self.enqueue(topic, value, producer=producer, **options)
        (producer or self.producer).flush()

    def read_messages(self, topic):
        """Returns all messages of partition 0."""
        consumer = KafkaConsumer(bootstrap_servers=self.address, fetch_max_wait_ms=10)
        partition, messages = TopicPartition(topic, 0), []
        consumer.assign([partition])
        consumer.seek_to_beginning()
        end_offset = consumer.end_offsets([partition])[partition]
        while len(messages) < end_offset:
            messages += consumer.poll(100).get(partition, [])
        consumer.close()
        return messages


class Pipeline:
    """A topic and a table that are both called `name`."""

    def __init__(self, kafka, name, address, metrics_address):
        self.kafka, self.name = kafka, name
        self.address, self.metrics_address = address, metrics_address

    def make_command(self, arguments):
        return ["zipper", "--server", self.address, *shlex.split(arguments)]

    def run_zipper(self, arguments, **options):
        return run_command(*self.make_command(arguments), **options)

    def create(self, flags="--key id --columns id:int,city", partition_count=1):
        self.kafka.create_topic(self.name, partition_count)
        self.run_zipper(f"create {self.name} {flags}")

    def create_dead_letter_topic(self):
        self.kafka.create_topic(f"{self.name}.dead")
        return f"{self.name}.dead"

    def send(self, *values, **options):
        self.kafka.send(self.name, *values, **options)

    def format_consume(self, flags):
        brokers = "" if "--brokers" in flags else f"--brokers {self.kafka.address}"
        return f"consume {self.name} --topic {self.name} {brokers} {flags}"

    def consume(self, flags):
        """Consumes the topic up to its end, and returns the printed totals."""
        return json.loads(
            self.run_zipper(self.format_consume(f"{flags} --until-end --output json"))
        )

    def get_error(self, arguments):
        result = subprocess.run(self.make_command(arguments), capture_output=True, text=True)
        assert result.returncode == 2, result.stderr
        return result.stderr

    def get_consume_error(self, flags):
        return self.get_error(self.format_consume(f"{flags} --until-end"))

    def start_consumer(self, flags):
        return run_in_background(
            *self.make_command(self.format_consume(f"{flags} --batch-time 0.1"))
        )

    def export(self, flags="", table=None):
        return self.run_zipper(f"export {table or self.name} --no-header {flags}").splitlines()

    def wait_for_cities(self, expected, process):
        wait_until(lambda: self.export("--current --columns city") == expected, process)

    def count_loads(self):
        return json.loads(self.run_zipper(f"describe {self.name} --output json"))["loads"]

    def read_gauge(self, name):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics_address}/metrics") as response:
            metrics = response.read().decode()
        match = re.search(rf'^{name}{{.*table="{self.name}".*}} (\S+)', metrics, re.M)
        return match and float(match[1])
