"""Compares `zipper consume` with `zipper apply` of the same Debezium events."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from context import Context
from measure import check_equal, sample_interleaved
from report import Measurement
from service import serve_zipper

sys.path += [str(Path(__file__).parents[1] / name) for name in ("cluster", "support")]
from broker import Broker  # noqa: E402

MIN_SPEEDUP = 0.5
PARTITION_COUNT = 3
COLUMNS = "id:int,name,city,score:int"
FIRST_EVENT_MILLIS = 1_609_459_200_000
SPAN_MILLIS = 20 * 86_400_000


def write_events(path: Path, key_count: int) -> int:
    """Writes an insert of each key and then an update of each, and returns the event count."""
    event_count = 2 * key_count
    with path.open("w") as output:
        for index in range(event_count):
            key = index if index < key_count else index * 7919 % key_count
            row = {"id": key, "name": f"name{key}", "city": f"city{index % 997}", "score": index}
            millis = FIRST_EVENT_MILLIS + SPAN_MILLIS * index // event_count
            source = {"connector": "postgresql", "name": "cdc", "ts_ms": millis, "db": "shop"}
            source |= {"snapshot": "false", "schema": "public", "table": "users", "lsn": index}
            event = {"before": None, "after": row, "source": source, "ts_ms": millis}
            event["op"] = "c" if index < key_count else "u"
            print(json.dumps(event, separators=(",", ":")), file=output)
    return event_count


def fill_topic(broker: Broker, topic: str, path: Path) -> None:
    broker.run_topics_tool("--create", "--topic", topic, "--partitions", str(PARTITION_COUNT))
    tool = ["org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", broker.address]
    with path.open() as events:
        subprocess.run([*broker.java_command, *tool, "--topic", topic], stdin=events, check=True)


def measure_consume(context: Context) -> None:
    path, directory = context.work_directory / "events.json", context.work_directory / "kafka"
    event_count = write_events(path, context.key_count // 10)
    shutil.rmtree(directory, ignore_errors=True)
    broker = Broker(directory)
    try:
        broker.start()
        fill_topic(broker, "cdc.users", path)
        with serve_zipper(context.work_directory) as service:

            def measure_rate(output_path: Path, command: str, *arguments: object) -> float:
                service.run("create", "users", "--key", "id", "--columns", COLUMNS)
                run = service.run(
                    command, "users", *arguments, "--format=debezium", "--output=json"
                )
                check_equal(f"rows of {command}", json.loads(run.output)["rows"], event_count)
                service.run("export", "users", output_path=output_path)
                service.drop("users")
                return event_count / run.seconds

            flags = ["--brokers", broker.address, "--topic", "cdc.users", "--until-end"]
            consume_rate, apply_rate = sample_interleaved(
                context.repeat_count,
                lambda: measure_rate(context.zipper_output, "consume", *flags),
                lambda: measure_rate(context.peer_output, "apply", path),
            )
            context.check_outputs_match("consumed table")
            title = f"Kafka, {event_count:,} Debezium events"
            rates = consume_rate, "rows/s", "`apply`", apply_rate
            context.report.add(Measurement(title, "`consume`", *rates, MIN_SPEEDUP))
            context.report_peak_memory(title, service)
    finally:
        broker.kill()
    shutil.rmtree(directory)
    path.unlink()
