"""Credentials, deadlines, retries, read-your-writes and servers of release 0.1.0."""

import asyncio
import pickle
import socket
import threading

import duckdb
import grpc
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from fault_proxy import Fault
from processes import find_free_port, run_command, run_in_background, wait_until

import zipper_client
from zipper_client import Filter, UnavailableError, UnsupportedError, connect
from zipper_client.commit_tokens import CommitTokens
from zipper_client.v1 import read_pb2

DATA = pa.table({"id": [7], "city": ["x"]})
DAY = "2021-01-03"
ADMIN_TOKEN, READ_TOKEN = "admin-token-0123456789", "read-token-0123456789"


@pytest.fixture
def proxied(proxy, users):
    with connect(proxy.address) as client:
        yield client.get_table(users.name)


def test_mutual_tls_and_tokens(tmp_path, monkeypatch):
    key, certificate, address_file = (tmp_path / name for name in ("key", "crt", "address"))
    run_command(
        *["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=zipper"],
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
    )
    (tmp_path / "tokens").write_text(f"ops admin {ADMIN_TOKEN}\nbi read {READ_TOKEN}\n")
    (tmp_path / "token").write_text(f"{ADMIN_TOKEN}\nignored\n")
    flags = {
        "data-dir": tmp_path / "data",
        "listen": "127.0.0.1:0",
        "metrics-listen": "off",
        "address-file": address_file,
        "token-file": tmp_path / "tokens",
        "tls-cert": certificate,
        "tls-key": key,
        "tls-client-ca": certificate,
    }
    with run_in_background(
        "zipperd", *(f"--{name}={value}" for name, value in flags.items())
    ) as server:
        wait_until(lambda: address_file.exists() and "\n" in address_file.read_text(), server)
        monkeypatch.setenv("ZIPPER_SERVER", address_file.read_text().split()[0])
        for options in ({}, {"tls_ca": certificate}, {"tls_cert": certificate, "tls_key": key}):
            with pytest.raises(UnavailableError):
                connect(retry_timeout=0, **options).list_tables()
        for name, path in (("CA", certificate), ("CERT", certificate), ("KEY", key)):
            monkeypatch.setenv(f"ZIPPER_TLS_{name}", str(path))
        with pytest.raises(zipper_client.UnauthenticatedError):
            connect().list_tables()
        monkeypatch.setenv("ZIPPER_TOKEN", READ_TOKEN)
        with pytest.raises(zipper_client.ForbiddenError):
            connect().create_table("t", key="id", schema=DATA)
        monkeypatch.setenv("ZIPPER_TOKEN_FILE", str(tmp_path / "token"))
        table = connect().create_table("t", key="id", schema=DATA)
        table.apply(DATA, date=DAY)
        assert connect(token=READ_TOKEN).get_table("t").list_loads()[0].author == "ops"
        assert ADMIN_TOKEN not in repr([table, vars(table._connection)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"server": "zipper.invalid:50051", "token": ADMIN_TOKEN}, "plaintext"),
        ({"server": "localhost.invalid:50051", "token": ADMIN_TOKEN}, "plaintext"),
        ({"token": f"{ADMIN_TOKEN}\nx"}, "printable"),
        ({"server": f"https://user:{ADMIN_TOKEN}@zipper.invalid"}, "HOST:PORT"),
        ({"tls_cert": __file__}, "together"),
        ({"tls_ca": __file__ + ".missing"}, "cannot read"),
        ({"timeout": 0}, "greater than 0"),
    ],
)
def test_bad_options_are_rejected_before_any_call(options, message):
    with pytest.raises(zipper_client.BadRequestError, match=message) as caught:
        connect(**options)
    assert ADMIN_TOKEN not in str(caught.value)


def test_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        client = connect(f"127.0.0.1:{silent_server.getsockname()[1]}", timeout=0.1)
        with pytest.raises(zipper_client.DeadlineExceededError) as read_error:
            asyncio.run(client.get_table_async("t"))
        with pytest.raises(
            zipper_client.DeadlineExceededError, match="may have been committed"
        ) as write_error:
            client.drop_table("t")
    assert not read_error.value.may_have_committed
    assert pickle.loads(pickle.dumps(write_error.value)).may_have_committed


def test_write_waits_for_the_server_to_start(tmp_path):
    address = f"127.0.0.1:{find_free_port()}"
    with pytest.raises(UnavailableError, match="cannot reach") as caught:
        connect(address, retry_timeout=0).drop_table("t")
    assert not caught.value.may_have_committed
    script = f"sleep 0.3; exec zipperd --listen {address} --metrics-listen off --data-dir data"
    with run_in_background("sh", "-c", script, cwd=tmp_path):
        client = connect(address, retry_timeout=60)
        assert client.create_table("t", key="id", schema=DATA, exist_ok=True).count() == 0


def test_reads_are_retried_until_their_first_response(proxy, proxied):
    for method in ("GetAsOf", "History", "Scan", "BatchAsOf"):
        proxy.faults[method] = [Fault(), Fault(response_count=0)]
    assert proxied.get_as_of(1).row["city"] == "sh"
    assert len(asyncio.run(proxied.get_history_async(1))) == 2
    assert proxied.scan().read_all().num_rows == 5
    assert proxied.join(iter([pa.table({"id": [4]})])).read_all()["surrogate_key"].to_pylist() == [
        5
    ]
    proxy.faults["Scan"] = [Fault(response_count=1)]
    with pytest.raises(UnavailableError):
        proxied.scan().read_all()
    assert proxy.count_calls("Scan") == 4


@pytest.mark.parametrize(
    "consume",
    [
        lambda reader, _: pa.table(reader),
        lambda reader, _: reader.read_pandas(),
        lambda reader, _: pd.DataFrame.from_arrow(reader),
        lambda reader, _: pl.DataFrame(reader),
        lambda reader, _: duckdb.connect().from_arrow(reader).fetchall(),
        lambda reader, directory: ds.write_dataset(reader, directory, format="parquet"),
    ],
)
def test_truncated_scan_fails_in_every_consumer(proxy, proxied, consume, tmp_path):
    proxy.faults["Scan"] = [Fault(response_count=1)]
    reader = proxied.scan()
    with pytest.raises(Exception, match="connection reset"):
        consume(reader, tmp_path)


BUSY = Fault("[BUSY] too many loads", grpc.StatusCode.RESOURCE_EXHAUSTED)
LOST_RESPONSE = Fault(response_count=0)


@pytest.mark.parametrize(
    ("fault", "is_stream", "options", "is_retried"),
    [
        (BUSY, True, {}, True),
        (Fault(), True, {}, True),
        (LOST_RESPONSE, False, {"load_id": "a"}, True),
        (LOST_RESPONSE, True, {"load_id": "a"}, False),
        (LOST_RESPONSE, False, {}, False),
        (LOST_RESPONSE, False, {"load_id": "a", "replace_loads": [2]}, False),
    ],
)
def test_load_is_retried_only_if_safe(proxy, proxied, fault, is_stream, options, is_retried):
    proxy.faults["Load"] = [fault]
    data = iter([DATA]) if is_stream else DATA
    if is_retried:
        assert proxied.apply(data, date=DAY, **options).inserted == 1
    else:
        with pytest.raises(UnavailableError, match="may have been committed"):
            proxied.apply(data, date=DAY, **options)
    assert proxy.count_calls("Load") == 1 + is_retried
    assert proxied.describe().loads == 3


def test_load_that_fails_before_its_end(proxy, proxied):
    # More than the queue and the flow-control window hold.
    data = pa.table({"id": range(10, 410), "city": ["x" * 100_000] * 400})
    proxy.faults["Load"] = [Fault(request_count=2), Fault(request_count=2)]
    with pytest.raises(UnavailableError) as caught:
        proxied.apply(data.to_reader(), date=DAY, snapshot=True)
    assert (caught.value.may_have_committed, proxied.describe().loads) == (False, 2)
    assert proxied.apply(data, date=DAY).inserted == 400
    assert proxy.count_calls("Load") == 3


def test_unary_write_is_retried_only_if_safe(proxy, proxied):
    proxy.faults = {"ApplyDelta": [LOST_RESPONSE], "Undo": [BUSY, LOST_RESPONSE]}
    assert proxied.apply_rows(DATA.to_pylist(), date=DAY, load_id="a").repeated
    with pytest.raises(UnavailableError, match="may have been committed"):
        proxied.undo(3)
    assert proxy.count_calls("Undo") == 2


def test_watch_resumes_after_a_lost_connection(proxy, proxied):
    proxy.faults["Watch"] = [Fault(response_count=2), Fault()]
    with proxied.watch(since=1) as watch:
        threading.Timer(0.1, proxied.undo, [2]).start()
        assert [next(watch).commit for _ in range(3)] == [2, 3, 4]
    assert proxy.count_calls("Watch") == 3


def test_watch_is_closed_while_it_reconnects(proxy, proxied):
    proxy.faults["Watch"] = [Fault(response_count=1), *[Fault()] * 1000]
    watch = proxied.watch(since=1, reconnect_timeout=60)
    threading.Timer(0.2, watch.close).start()
    assert list(watch) == []


def test_closed_client_cancels_its_calls(users):
    client = connect()
    table = client.get_table(users.name)
    watch = table.watch()
    threading.Timer(0.1, client.close).start()
    for call in (lambda: next(watch), table.describe):
        with pytest.raises(zipper_client.CancelledError, match="the client is closed"):
            call()


def test_reads_request_the_latest_write(proxy, proxied):
    for write in (lambda: proxied.apply(DATA, date=DAY), lambda: proxied.undo(3)):
        write()
        info = proxied.describe()
        proxied.with_timeout(60).scan().read_all()
        asyncio.run(proxied.get_as_of_async(1))
        expected = f"{info.name}:{info.table_id}:{info.commit}"
        assert [metadata["zipper-commit"] for _, metadata in proxy.calls[-4:]] == [expected] * 4


def test_commit_token_only_advances_unless_a_read_resets_it():
    tokens = CommitTokens()
    for token, allow_older, expected in (
        ("t:1:5", False, "t:1:5"),
        ("t:1:4", False, "t:1:5"),
        ("t:1:3", True, "t:1:3"),
        ("t:2:1", False, "t:2:1"),
    ):
        tokens.record_token(token, allow_older)
        assert tokens.get_tokens("t") == tokens.get_tokens("") == [expected]


def test_old_server_does_not_ignore_new_fields(proxy, users):
    def remove_columns(data):
        response = read_pb2.GetAsOfResponse.FromString(data)
        response.ClearField("columns")
        return response.SerializeToString()

    unimplemented = [Fault("", grpc.StatusCode.UNIMPLEMENTED)] * 100
    proxy.faults = {"ListJobs": unimplemented, "Watch": unimplemented}
    proxy.hidden_metadata = {"zipper-extended-spec"}
    proxy.rewriters["GetAsOf"] = remove_columns
    client = connect(proxy.address)
    table = client.get_table(users.name)
    for feature, call in {
        "precision": lambda: client.create_table("t", key="id", schema={"id": "decimal(5,2)"}),
        "dry_run": lambda: table.alter(drop="city", dry_run=True),
        "permanent": lambda: table.erase(1, permanent=True),
        "patch": lambda: table.apply(DATA, date=DAY, patch=True),
        "unsent": lambda: table.apply(DATA, date=DAY, skip_nulls=True),
        "correct": lambda: table.apply_rows(DATA.to_pylist(), correct=True),
        "filters": lambda: table.count(where={"id": Filter(gt=1)}),
        "position": lambda: table.scan(position=users.describe().position),
        "system_time": lambda: asyncio.run(table.get_as_of_async(1, as_of_load=1)),
        "Watch": table.watch,
    }.items():
        with pytest.raises(UnsupportedError, match=feature):
            call()
    assert table.apply(DATA, date=DAY).load == 3
    assert table.get_as_of(1, previous="city").row == {"id": 1, "city": "sh", "city_previous": "gz"}
    assert table.count(where={"city": "sh"}) == 1
