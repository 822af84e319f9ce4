"""The json column type, through the CLI and the JSON RPCs."""

import json
import subprocess

import pytest

COLUMNS = "--key id --columns id:int,doc:json"
CANONICAL = '{"a":[1.5,"é"],"b":12345678901234567890123}'
RESPELLED = '{ "b": 1.2345678901234567890123e22, "a": [15e-1, "\\u00e9"] }'


def export_documents(table):
    return table.run_zipper("export --columns doc --output tsv --no-header").decode().splitlines()


def call_rpc(table, method, **request):
    argv = ["grpcurl", "-plaintext", "-d", json.dumps({"table": table.name, **request})]
    argv += [table.address, f"zipper.v1.ZipperService/{method}"]
    return subprocess.run(argv, capture_output=True, text=True)


@pytest.fixture
def table(create_table):
    table = create_table(COLUMNS)
    table.run_zipper("apply - --date 2021-01-01", f'{{"id":1,"doc":{CANONICAL}}}'.encode())
    return table


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ("--date 2021-01-02", f'{{"id":1,"doc":{RESPELLED}}}'),
        ("--date 2021-01-02", 'id,doc\n1,"' + RESPELLED.replace('"', '""') + '"\n'),
        (
            "--format maxwell",
            f'{{"type":"insert","ts":1614585600,"data":{{"id":1,"doc":{RESPELLED}}}}}',
        ),
        (
            "--format canal",
            json.dumps(
                {"type": "INSERT", "es": 1614585600000, "data": [{"id": "1", "doc": RESPELLED}]}
            ),
        ),
        (
            "--format debezium",
            json.dumps(
                {
                    "op": "c",
                    "after": {"id": 1, "doc": RESPELLED},
                    "source": {"ts_ms": 1614585600000, "lsn": 1},
                }
            ),
        ),
    ],
)
def test_respelled_value_is_no_change(table, flags, text):
    table.run_zipper(f"apply - {flags}", text.encode())
    assert export_documents(table) == [CANONICAL]


def test_last_digit_is_a_change(table):
    changed = CANONICAL.replace("23}", "24}")
    table.run_zipper("apply - --date 2021-01-02", f'{{"id":1,"doc":{changed}}}'.encode())
    assert export_documents(table) == [CANONICAL, changed]


def test_filters_and_groups_compare_by_value(table):
    assert table.run_zipper(f"count --where 'doc={RESPELLED}' --no-header") == b"1\n"
    assert table.run_zipper("count --where doc={} --no-header") == b"0\n"
    group = json.loads(table.run_zipper("count --by doc --output json"))
    assert group == {"doc": json.loads(CANONICAL), "total": 1}


@pytest.mark.parametrize("output_format", ["csv", "tsv", "hive", "excel", "json"])
def test_exports_apply_back(create_table, output_format):
    documents = [{"a": '\\"\n\t'}, [], "text", "123", "null", "", 123, True, None]
    rows = [{"id": i, "doc": document} for i, document in enumerate(documents)]
    source, copy = create_table(COLUMNS), create_table(COLUMNS)
    source.run_zipper("apply - --date 2021-01-01", json.dumps(rows).encode())
    copy.run_zipper("apply -", source.run_zipper(f"export --output {output_format}"))
    output = copy.run_zipper("export --columns id,doc --output json")
    assert [json.loads(line) for line in output.splitlines()] == rows
    copy.run_zipper("verify")


def test_invalid_value_is_rejected_with_location(table):
    message = table.get_rejection("apply - --date 2021-01-02", b"id,doc\n1,[]\n2,{oops}\n")
    assert "stdin:3" in message
    assert "column doc" in message


def test_key_cannot_be_json(table):
    assert "cannot have type json" in table.get_rejection("create --key a --columns a:json")


def test_create_like_infers_nested_columns(create_table, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"id":[1],"doc":null,"mixed":{},"raw":[]}\n{"doc":{},"mixed":"a"}\n')
    table = create_table(f"--key id --like {path} --columns raw:string")
    assert (
        json.loads(table.run_zipper("describe --output json"))["columns"] == "id,doc:json,mixed,raw"
    )
    strings = create_table("--key id --columns id,doc,mixed,raw")
    strings.run_zipper(f"create --key id --like {path} --if-not-exists")


def test_duckdb_reads_export_with_ddl(table, tmp_path):
    (tmp_path / "rows.csv").write_bytes(table.run_zipper("export"))
    script = table.run_zipper(f"describe --ddl duckdb --location {tmp_path}/rows.csv").decode()
    query = f"{script} SELECT doc ->> '$.a[1]' FROM {table.name}"
    output = subprocess.check_output(["duckdb", "-csv", "-noheader", "-c", query], text=True)
    assert output.strip().strip('"') == "é"
    assert b'"doc" jsonb' in table.run_zipper("describe --ddl postgres")


def test_json_rpcs_take_values_or_text(table):
    upserts = [{"id": 1, "doc": RESPELLED}, {"id": 2, "doc": {"b": [None, 0.10, "\n"], "a": {}}}]
    result = call_rpc(table, "ApplyDelta", date="2021-01-02", upserts=upserts)
    assert json.loads(result.stdout)["receipt"]["unchanged"] == "1"
    version = json.loads(call_rpc(table, "GetAsOf", key=[2]).stdout)["version"]
    assert version["row"]["doc"] == '{"a":{},"b":[null,0.1,"\\n"]}'
    inexact = [{"id": 3, "doc": {"a": 2**53 + 1}}]
    assert "lost digits" in call_rpc(table, "ApplyDelta", date="2021-01-02", upserts=inexact).stderr
