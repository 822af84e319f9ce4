"""Compares the client with the API's definition."""

import dataclasses
import re
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from processes import run_command

import zipper_client
from zipper_client import errors, results
from zipper_client.v1 import service_pb2

ROOT = Path(__file__).resolve().parents[2]


def test_every_rpc_has_a_method(proxy):
    client = zipper_client.connect(proxy.address)
    data = pa.table({"id": [1, 2], "city": ["gz", "bj"]})
    table = client.create_table("first", key="id", schema=data, policies={"city": "overwrite"})
    with pytest.raises(zipper_client.TableExistsError):
        client.create_table("first", key="id", schema=data)
    info = table.alter(
        rename={"city": "town"},
        add={"tier": "decimal(3,1)"},
        defaults={"tier": 1},
        policies={"town": "tracked"},
    )
    assert info.schema.columns[1:] == (
        results.Column("town", "string"),
        results.Column("tier", "decimal", precision=3, scale=1),
    )
    table.alter(drop="tier", rename={"town": "city"})
    table = table.rename("every")
    table.apply(data, date="2021-01-01")
    table.apply_rows([{"id": 1, "city": "sh"}], date="2021-02-01")
    load = table.begin_multipart_load(data.schema, date="2021-03-01")
    assert table.commit_multipart_load(load, [table.load_part(load, data)]).changed == 1
    assert table.abort_multipart_load(table.begin_multipart_load(data.schema)) is None
    assert (table.undo(3).undone, table.redo(3).redone) == ((3,), (3,))
    assert [repair.undo for repair in table.list_loads()[2].repairs] == [True, False]
    commits = table.list_commits()
    assert [event.kind for event in commits[:5]] == ["create", "alter", "alter", "rename", "load"]
    assert abs(datetime.now(UTC) - commits[0].at).total_seconds() < 600
    assert table.resolve_system_time(as_of_load=1) == results.PastCommit(5, False)
    assert next(table.watch(since=4)) == commits[4]
    table.report_job("sync", "nightly", lag=0)
    assert [(job.name, job.lag) for job in table.list_jobs()] == [("nightly", 0)]
    assert (table.get_as_of(1).row["city"], len(table.get_history(1)), table.count()) == (
        "gz",
        3,
        2,
    )
    assert table.split_keys(4, min_range_bytes=1 << 20) == []
    for reader, row_count in (
        (table.scan, 4),
        (lambda: table.scan_since(0), 4),
        (lambda: table.scan_changes(load=2), 1),
        (lambda: table.join(data), 2),
        (lambda: table.join_by_surrogate_key(pa.table({"surrogate_key": [1]})), 1),
    ):
        assert reader().read_all().num_rows == row_count
    assert table.prune("2021-02-15", archive=True).versions == 1
    assert table.compact().pruned_before == date(2021, 2, 15)
    assert table.unarchive().versions == 1
    clone = table.clone("clone")
    assert table.erase(1, 2).clones == ("clone",)
    assert table.lift_erasure(1).keys == 1
    assert [(erasure.kind, erasure.keys) for erasure in table.list_erasures()] == [
        ("erase", 2),
        ("lift", 1),
    ]
    assert clone.verify() == results.VerifyReport(2, 4, 0, ())
    assert client.back_up().tables == 2
    client.drop_table("clone")
    assert [info.name for info in client.list_tables()] == ["every"]
    client.drop_table("every")

    service = (ROOT / "proto/zipper/v1/service.proto").read_text()
    assert {method for method, _ in proxy.calls} == set(re.findall(r"\brpc (\w+)\(", service))


def test_every_reason_has_a_class():
    reasons = set(re.findall(r'\{"([A-Z_]+)", k', (ROOT / "model/error.cc").read_text()))
    classes = {cls.reason: cls for cls in errors.ZipperError.__subclasses__()}
    assert classes.keys() - {"DEADLINE_EXCEEDED", "UNSUPPORTED"} == reasons
    for reason, cls in classes.items():
        assert type(errors.make_error(reason, "")) is cls is getattr(zipper_client, cls.__name__)
    assert errors.make_error("NEW_REASON", "").reason == "NEW_REASON"


def test_records_have_every_field_of_their_messages():
    message_names = {
        "Column": "ColumnDef",
        "Position": "TablePosition",
        "TableInfo": "Table",
        "VerifyReport": "VerifyResponse",
        "BackupResult": "BackupResponse",
    }
    for name, record_type in vars(results).items():
        if dataclasses.is_dataclass(record_type):
            full_name = f"zipper_client.v1.{message_names.get(name, name)}"
            message = service_pb2.DESCRIPTOR.pool.FindMessageTypeByName(full_name)
            assert {field.name for field in dataclasses.fields(record_type)} == set(
                message.fields_by_name
            )


def test_import_loads_no_optional_library():
    script = "import sys, zipper_client; print({'pandas', 'polars', 'pyspark'} & set(sys.modules))"
    assert run_command(sys.executable, "-c", script) == "set()\n"
