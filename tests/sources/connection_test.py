"""Authentication, TLS, and interrupted or concurrent syncs."""

import contextlib
import select
import socket
import socketserver
import subprocess
import threading
import time

import pytest
from databases import PASSWORD, make_certificate, start_database
from processes import TIMEOUT_SECONDS, run_in_background

FULL_SYNC_FLAGS = "--strategy full --date 2021-01-01"
ROW_COUNT = 40_000
TLS_MODES = ["require", "verify-ca", "verify-full"]
STRATEGIES = ["full", "updated --updated-column updated --overlap 0", "append"]


def test_password_comes_from_environment_or_file(timed_table, tmp_path, monkeypatch):
    timed_table.flags = FULL_SYNC_FLAGS
    monkeypatch.setenv("ZIPPER_SOURCE_PASSWORD", f"wrong {PASSWORD}")
    assert "etl" in timed_table.expect_sync_error()
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n")
    timed_table.get_sync_stderr(f"--password-file {tmp_path}/password")
    assert "s3cr" not in str(timed_table.run_zipper("loads {table}"))
    timed_table.expect_sync_error(f"--password-file '{PASSWORD}'")
    timed_table.expect_sync_error(f"--password '{PASSWORD}'")
    timed_table.expect_sync_error(f"'--password={PASSWORD}'")
    timed_table.url = timed_table.url.replace("etl@", f"etl:{PASSWORD}@")
    assert "ZIPPER_SOURCE_PASSWORD" in timed_table.expect_sync_error()


def test_connects_through_unix_socket(timed_table, db):
    timed_table.url = f"{db.scheme}://etl@/shop?socket={db.get_socket_path()}&port={db.port}"
    assert timed_table.sync("--date today") == {}


def test_tls_verifies_ca_and_hostname(timed_table, db):
    other_certificate, _ = make_certificate(db.directory, "other")
    for query in ("sslmode=require", f"sslrootcert={db.certificate}"):
        timed_table.url = f"{db.make_url()}?{query}"
        assert timed_table.sync("--date today") == {}
    for timed_table.url in (
        f"{db.make_url()}?sslmode=verify-full",
        f"{db.make_url()}?sslrootcert={other_certificate}",
        f"{db.make_url('localhost')}?sslrootcert={db.certificate}",
    ):
        assert "certificate" in timed_table.expect_sync_error("--date today")


def test_verify_ca_checks_issuer_but_not_hostname(timed_table, db):
    other_certificate, _ = make_certificate(db.directory, "other")
    url = f"{db.make_url('localhost')}?sslmode=verify-ca"
    timed_table.url = f"{url}&sslrootcert={db.certificate}"
    assert timed_table.sync("--date today") == {}
    for timed_table.url in (url, f"{url}&sslrootcert={other_certificate}"):
        assert "certificate" in timed_table.expect_sync_error("--date today")


@pytest.mark.parametrize("mode", TLS_MODES)
def test_credentials_are_sent_only_over_tls(timed_table, db, proxy, mode):
    timed_table.url += f"?sslmode={mode}&sslrootcert={db.certificate}"
    assert timed_table.sync("--date today") == {}
    assert proxy.client_bytes
    assert b"etl\0" not in proxy.client_bytes


def test_server_without_tls_receives_no_credentials(timed_table, engine, db, proxy):
    url = timed_table.url
    with start_database(engine, tls=False) as plaintext_database:
        proxy.port = plaintext_database.port
        queries = [f"{mode}&sslrootcert={db.certificate}" for mode in TLS_MODES]
        for query in ["require", *queries]:
            timed_table.url = f"{url}?sslmode={query}"
            message = timed_table.expect_sync_error("--date today")
            assert "TLS" in message or "SSL" in message
            assert b"etl\0" not in proxy.client_bytes
        # Shows that the proxy would have recorded the user name.
        timed_table.url = f"{url}?sslmode=disable"
        timed_table.expect_sync_error("--date today")
        assert b"etl\0" in proxy.client_bytes


class PausingProxy(socketserver.ThreadingTCPServer):
    """A TCP proxy to the database that can pause or drop a connection in mid-result."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port = port
        self.client_bytes = bytearray()  # Everything that clients have sent.
        self.pause_next = self.disconnect = False
        self.paused, self.resume = threading.Event(), threading.Event()

    def finish_request(self, client, _):
        should_pause, self.pause_next, forwarded_bytes = self.pause_next, False, 0
        with socket.create_connection(("127.0.0.1", self.port)) as db, contextlib.suppress(OSError):
            while data := (ready := select.select([client, db], [], [])[0][0]).recv(65536):
                if ready is client:
                    self.client_bytes += data
                (client if ready is db else db).sendall(data)
                forwarded_bytes += len(data)
                if should_pause and forwarded_bytes > ROW_COUNT * 60:
                    should_pause = False
                    self.paused.set()
                    self.resume.wait()
                    if self.disconnect:
                        return


@pytest.fixture
def proxy(timed_table):
    with PausingProxy(timed_table.db.port) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        timed_table.url = timed_table.db.make_url(port=server.server_address[1])
        yield server
        server.resume.set()
        server.shutdown()


def add_rows(table, day):
    series = table.db.make_series_sql((day - 1) * ROW_COUNT + 1, day * ROW_COUNT)
    table.run_sql(
        f"INSERT INTO {{table}} SELECT n, repeat('x', 99), NULL, '2021-01-0{day}' FROM {series}"
    )


@contextlib.contextmanager
def start_paused_sync(table, proxy, strategy):
    """Yields the process of day 2's sync, paused after it has read some of its rows."""
    table.flags = f"--strategy {strategy}"
    add_rows(table, 1)
    table.sync("--date 2021-01-01")
    add_rows(table, 2)
    proxy.pause_next = True
    with run_in_background(
        *table.make_sync_command("--date 2021-01-02"), stderr=subprocess.PIPE, text=True
    ) as sync:
        assert proxy.paused.wait(TIMEOUT_SECONDS)
        yield sync


def assert_both_days_loaded(table):
    expected = [[str(key + 1), f"2021-01-0{key // ROW_COUNT + 1}"] for key in range(2 * ROW_COUNT)]
    assert table.export("id,start_date") == expected


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("fault", ["killed", "disconnected"])
def test_interrupted_sync_neither_loses_nor_duplicates_rows(timed_table, proxy, strategy, fault):
    with start_paused_sync(timed_table, proxy, strategy) as sync:
        if fault == "killed":
            sync.kill()
        proxy.disconnect = True
        proxy.resume.set()
        assert sync.wait(TIMEOUT_SECONDS) == (-9 if fault == "killed" else 2)
    receipt = timed_table.sync("--date 2021-01-02 --dry-run")
    assert receipt["inserted"] == ROW_COUNT
    assert timed_table.sync("--date 2021-01-02") == receipt
    assert_both_days_loaded(timed_table)


def test_syncs_killed_at_any_time_neither_lose_nor_duplicate_rows(timed_table):
    timed_table.flags = "--strategy append"
    for day in (1, 2):
        add_rows(timed_table, day)
        delay, exit_code = 0.01, None
        while exit_code != 0:
            with run_in_background(
                *timed_table.make_sync_command(f"--date 2021-01-0{day}")
            ) as sync:
                time.sleep(delay := delay * 1.3)
                sync.kill()
                exit_code = sync.wait()
            assert delay < TIMEOUT_SECONDS
    loads = timed_table.run_zipper("loads {table}")
    assert sum(int(load["rows"]) for load in loads) == 2 * ROW_COUNT
    assert_both_days_loaded(timed_table)


def test_sync_reads_consistent_snapshot(timed_table, proxy):
    with start_paused_sync(timed_table, proxy, "full") as sync:
        timed_table.run_sql(f"DELETE FROM {{table}} WHERE id IN (1, {2 * ROW_COUNT})")
        proxy.resume.set()
        assert sync.wait(TIMEOUT_SECONDS) == 0
    assert_both_days_loaded(timed_table)


def test_concurrent_sync_that_commits_second_is_rejected(timed_table, proxy):
    with start_paused_sync(timed_table, proxy, STRATEGIES[1]) as sync:
        timed_table.run_sql(
            "UPDATE {table} SET v = 'newer', updated = '2021-01-02 10:00' WHERE id = 1"
        )
        timed_table.sync("--date 2021-01-02")
        proxy.resume.set()
        assert sync.wait(TIMEOUT_SECONDS) == 2
    assert timed_table.run_zipper("get {table} 1")[0]["v"] == "newer"
