"""Starts Debian's MariaDB and PostgreSQL in a temporary directory, on loopback.

Both have a non-UTC time zone and non-default settings that change query results for a client that
does not override them.
"""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from processes import find_free_port, run_command, run_in_background, try_command, wait_until

TIME_ZONE = "Asia/Shanghai"
PASSWORD = "s3cr:t/p@ss word"
# Neither server runs as root.
SERVER_USER = (
    {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
)


def make_certificate(directory, name):
    """Returns a self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    request = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    subject_options = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    run_command(
        *request.split(),
        *subject_options,
        "-out",
        certificate,
        "-keyout",
        key,
        cwd=directory,
        **SERVER_USER,
    )
    return certificate, key


class Database:
    """A server with two databases: the user `etl` reads `shop`; `publisher` owns `warehouse`."""

    def __init__(self, directory, tls):
        self.directory = directory
        self.port = find_free_port()
        self.certificate, self.key = make_certificate(directory, "server") if tls else (None, None)
        self.server_command = []
        self.server_stack = contextlib.ExitStack()  # Closing it stops the server.

    def start_server(self):
        server = self.server_stack.enter_context(
            run_in_background(*self.server_command, cwd=self.directory, **SERVER_USER)
        )
        client = self.make_client_command(self.initial_database)
        wait_until(lambda: try_command(*client, input=b"SELECT 1"), server)

    @contextlib.contextmanager
    def pause_server(self):
        """Stops the server for the block. It loses the global settings of `setup_sql`."""
        self.server_stack.close()
        try:
            yield
        finally:
            self.start_server()

    def make_url(self, host="127.0.0.1", port=None):
        return f"{self.scheme}://etl@{host}:{port or self.port}/shop"

    def make_target_url(self):
        return f"{self.scheme}://publisher@127.0.0.1:{self.port}/warehouse"

    def run_sql(self, statements, database="shop"):
        """Runs `statements`, with ANSI-quoted identifiers, and returns the output lines."""
        return run_command(*self.make_client_command(database), input=statements).splitlines()

    def dump_rows(self, columns, from_clause):
        lines = self.run_sql(f"SELECT {self.json_array_function}({columns}) FROM {from_clause}")
        return [json.loads(line, parse_float=str, parse_int=str) for line in lines]

    @contextlib.contextmanager
    def open_session(self, database="shop"):
        """Yields a function that runs statements in one session, which ends after the block."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with run_in_background(*self.make_client_command(database), **pipes) as session:

            def run_statements(statements):
                session.stdin.write(f"{statements}; SELECT 'ran';\n")
                session.stdin.flush()
                assert session.stdout.readline() == "ran\n"

            yield run_statements
            session.communicate("")
            assert session.returncode == 0

    @contextlib.contextmanager
    def open_transaction(self, statements):
        """Runs `statements` before the block, and commits them after it."""
        with self.open_session() as run_statements:
            run_statements(f"BEGIN; {statements}")
            yield
            run_statements("COMMIT")


class MariaDb(Database):
    scheme = "mysql"
    json_array_function = "JSON_ARRAY"
    local_time_type = "DATETIME(6)"
    instant_type = "TIMESTAMP(6) NULL"
    initial_database = "mysql"
    setup_sql = f"""CREATE DATABASE shop CHARACTER SET utf8mb4;
        CREATE USER etl IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON shop.* TO etl;
        CREATE DATABASE warehouse CHARACTER SET latin1;
        CREATE USER publisher IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON warehouse.* TO publisher;
        SET GLOBAL sql_select_limit = 2, GLOBAL sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,NO_ZERO_DATE';
        SET GLOBAL TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"""

    def install(self):
        """Initializes the data directory and returns the command that starts the server."""
        common_options = [
            "--no-defaults",
            f"--datadir={self.directory}/data",
            # A starting server deletes the temporary tables of any other in the same directory.
            f"--tmpdir={self.directory}",
            "--innodb-log-file-size=16M",
        ]
        common_options += ["--skip-name-resolve", "--debug-no-sync", "--innodb-flush-method=nosync"]
        auth_options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        run_command(
            "mariadb-install-db", *common_options, *auth_options, cwd=self.directory, **SERVER_USER
        )
        tls = [f"--ssl-cert={self.certificate}", f"--ssl-key={self.key}"] if self.key else []
        address = [
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.get_socket_path()}",
        ]
        return ["/usr/sbin/mariadbd", *common_options, *address, *tls, "--default-time-zone=+08:00"]

    def get_socket_path(self):
        return self.directory / "socket"

    def make_client_command(self, database):
        session = "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES', sql_select_limit = 1000000000"
        options = "--no-defaults -uroot -BNr --unbuffered --default-character-set=utf8mb4"
        address = f"--socket={self.get_socket_path()}"
        return ["mariadb", *options.split(), address, f"--init-command={session}", database]

    def make_series_sql(self, first, last):
        return f"(SELECT seq AS n FROM seq_{first}_to_{last}) AS series"


class Postgres(Database):
    scheme = "postgresql"
    json_array_function = "json_build_array"
    local_time_type = "timestamp"
    instant_type = "timestamptz"
    initial_database = "postgres"
    setup_sql = f"""CREATE DATABASE shop;
        CREATE USER etl PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data;
        CREATE USER publisher PASSWORD '{PASSWORD}'; CREATE DATABASE warehouse OWNER publisher;
        ALTER USER publisher SET standard_conforming_strings = off;
        ALTER USER publisher SET default_transaction_isolation = serializable;
        ALTER USER etl SET DateStyle = 'SQL, DMY'; ALTER USER etl SET extra_float_digits = -3;
        ALTER USER etl SET client_encoding = LATIN1; ALTER USER etl SET bytea_output = escape"""

    def install(self):
        """Initializes the data directory and returns the command that starts the server."""
        bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        data = self.directory / "data"
        options = "-U admin -N -E UTF8 --locale=C --auth-local=trust --auth-host=scram-sha-256"
        run_command(
            bin_directory / "initdb", *options.split(), data, cwd=self.directory, **SERVER_USER
        )
        settings = ["--listen_addresses=127.0.0.1", "--fsync=off", f"--timezone={TIME_ZONE}"]
        if self.key:
            settings += ["-l", f"--ssl_cert_file={self.certificate}", f"--ssl_key_file={self.key}"]
        return [
            bin_directory / "postgres",
            "-D",
            data,
            "-p",
            self.port,
            "-k",
            self.directory,
            *settings,
        ]

    def get_socket_path(self):
        return self.directory

    def make_client_command(self, database):
        address = f"host={self.directory} port={self.port} user=admin dbname={database}"
        return ["psql", "-XqAt", "-vON_ERROR_STOP=1", f"{address} client_encoding=UTF8"]

    def make_series_sql(self, first, last):
        return f"generate_series({first}, {last}) AS n"


@contextlib.contextmanager
def start_database(engine, tls=True, server_options=()):
    # Not under pytest's tmp_path, which the server's user cannot access.
    with tempfile.TemporaryDirectory() as name:
        if SERVER_USER:
            shutil.chown(name, SERVER_USER["user"], SERVER_USER["group"])
        database = {"mariadb": MariaDb, "postgres": Postgres}[engine](Path(name), tls)
        database.server_command = [*database.install(), *server_options]
        with database.server_stack:
            database.start_server()
            database.run_sql(database.setup_sql, database.initial_database)
            yield database
