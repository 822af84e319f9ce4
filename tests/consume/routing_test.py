"""Tests routes, config files, table creation and the connection options."""

import json
import re
from pathlib import Path

import pytest
from broker import PASSWORD
from pipeline import make_event
from processes import run_in_background, try_command, wait_until

PAGE = (Path(__file__).parents[2] / "docs/consume.md").read_text()
DECIMAL = {
    "name": "org.apache.kafka.connect.data.Decimal",
    "parameters": {"scale": "2", "connect.decimal.precision": "10"},
}
FIELDS = [{"field": "id", "type": "int32"}, {"field": "city", "type": "string"}]
# The schema, the encoded value, the column type and the exported value of each column.
TYPED_COLUMNS = {
    "price": ({"type": "bytes", **DECIMAL}, "MDk=", "decimal(10,2)", "123.45"),
    "born": ({"type": "int32", "name": "io.debezium.time.Date"}, 18629, "date", "2021-01-02"),
    "seen": (
        {"type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        1609588800000000,
        "timestamp",
        "2021-01-02T12:00:00Z",
    ),
    "active": ({"type": "boolean"}, True, "bool", True),
    "score": ({"type": "double"}, 0.5, "double", 0.5),
    "extra": ({"type": "string", "name": "io.debezium.data.Json"}, '{"a": 1}', "json", {"a": 1}),
}


def send_user(kafka, topic, key, city, lsn=1, day=1):
    event = make_event("c", {"id": key, "city": city}, day, lsn, topic.split(".")[-1], FIELDS)
    kafka.send(topic, event, key={"schema": {"type": "struct"}, "payload": {"id": key}})


def test_table_and_columns_follow_debezium_schemas(pipeline):
    pipeline.kafka.create_topic(pipeline.name)
    send_user(pipeline.kafka, pipeline.name, 1, "a")
    fields = FIELDS + [{"field": name, **column[0]} for name, column in TYPED_COLUMNS.items()]
    values = {name: column[1] for name, column in TYPED_COLUMNS.items()}
    pipeline.send(make_event("u", {"id": 1, "city": "a"} | values, 2, 2, pipeline.name, fields))
    error = pipeline.get_consume_error("--format debezium --create --dry-run")
    assert "would create table" in error
    assert "pass --add-columns" in pipeline.get_consume_error("--format debezium --create")
    pipeline.consume("--format debezium --add-columns")
    description = pipeline.run_zipper(f"describe {pipeline.name} --output json")
    for name, column in TYPED_COLUMNS.items():
        assert f"{name}:{column[2]}" in description
    first_row, second_row = map(json.loads, pipeline.export("--output json"))
    assert [first_row[name] for name in values] == [None] * len(values)
    assert [second_row[name] for name in values] == [column[3] for column in TYPED_COLUMNS.values()]


def test_pattern_routes_present_and_future_topics(pipeline):
    kafka = pipeline.kafka
    for topic in ("live.shop.first", "live.shop.broken"):
        kafka.create_topic(topic)
    send_user(kafka, "live.shop.first", 1, "a")
    kafka.send("live.shop.broken", b"junk")
    flags = f"--brokers {kafka.address} --format debezium --create --batch-time 0.1"
    command = pipeline.make_command(f"consume --topic live.shop.* {flags}")
    with run_in_background(*command) as process:
        wait_until(lambda: try_command(*pipeline.make_command("get first 1")), process)
        kafka.create_topic("live.shop.second")
        send_user(kafka, "live.shop.second", 2, "b")
        wait_until(lambda: try_command(*pipeline.make_command("get second 2")), process)
        process.terminate()
        assert process.wait() == 2
    kafka.create_topic("live.other.first")
    assert "both go to table first" in pipeline.get_error(f"consume --topic live.* {flags}")
    assert "no topic matches none.*" in pipeline.get_error(f"consume --topic none.* {flags}")


def test_examples_of_the_page(pipeline, tmp_path):
    kafka = pipeline.kafka
    for topic in ("cdc.shop.customers", "cdc.shop.stores", "prices"):
        kafka.create_topic(topic)
    send_user(kafka, "cdc.shop.customers", 1, "Lyon")
    send_user(kafka, "cdc.shop.customers", 1, "Nice", lsn=2, day=2)
    send_user(kafka, "cdc.shop.stores", 1, "Metz")
    kafka.send("prices", {"sku": "a", "price": 1.5, "updated_at": "2021-03-01"})
    page = PAGE.replace("kafka:9092", kafka.address)
    (tmp_path / "shop.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    sessions = "".join(re.findall(r"```console\n(.*?)```", page, re.S))
    steps = re.findall(r"^\$ zipper (.*)\n((?:[^$].*\n)*)", sessions, re.M)
    assert len(steps) == 4
    for arguments, expected in steps:
        assert pipeline.run_zipper(arguments, cwd=tmp_path) == expected


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("[consume]\nbrokers = 'b:1'\n[consume.tables.a]\ntopik = 'a'", r"toml:4: .*topik"),
        ("[[consume]]\nbrokers = 'b:1'\ntopic = 'a'", "toml:1: --format is required"),
        ("[consume]\nformat = 'csv'", "toml:2: .*csv"),
        ("parallelism = 2", r"has no \[consume\] section"),
    ],
)
def test_config_errors_name_the_line(pipeline, tmp_path, config, expected):
    (tmp_path / "bad.toml").write_text(config)
    assert re.search(expected, pipeline.get_error(f"consume --config {tmp_path}/bad.toml"))


def test_tls_and_sasl(pipeline, tmp_path):
    pipeline.create()
    broker, password_path = pipeline.kafka.broker, tmp_path / "password"
    flags = f"--format json --kafka-ca-file {broker.directory}/ca.crt --brokers 127.0.0.1:"
    client = broker.directory / "client"
    tls = f"{flags}{broker.tls_port} --kafka-cert-file {client}.crt --kafka-key-file {client}.key"
    sasl = f"{flags}{broker.sasl_port} --kafka-user zipper --kafka-password-file {password_path}"
    password_path.write_text(PASSWORD)
    for key, options in enumerate([tls, sasl]):
        pipeline.send({"id": key, "city": "a"})
        assert pipeline.consume(options)["inserted"] == 1
    password_path.write_text("incorrect-secret")
    error = pipeline.get_consume_error(sasl)
    assert "Invalid username or password" in error
    assert "incorrect-secret" not in error
    error = pipeline.get_consume_error(f"--format json --brokers u:url-secret@{broker.address}")
    assert "--kafka-password-file" in error
    assert "url-secret" not in error
    assert "certificate verify failed" in pipeline.get_consume_error(
        f"{flags}{broker.wrong_host_port}"
    )
