"""Connects to a server, and has the operations that concern no existing table."""

import contextlib
import os
from collections.abc import Mapping
from typing import Self, override

from zipper_client.arrow_types import Columns, make_column_defs, make_policy
from zipper_client.connection import Connection
from zipper_client.connection_options import (
    ConnectionOptions,
    FilePath,
    get_tls_variable,
    resolve_token,
)
from zipper_client.errors import BadSchemaError, TableExistsError
from zipper_client.results import BackupResult, Grain, Policy, TableInfo, convert_message
from zipper_client.table import Table
from zipper_client.v1 import table_pb2
from zipper_client.values import Names, list_names

_GRAINS = {"day": table_pb2.GRAIN_DAY, "timestamp": table_pb2.GRAIN_TIMESTAMP}


def connect(
    server: str | None = None,
    *,
    tls: bool | None = None,
    tls_ca: FilePath | None = None,
    tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
    token: str | None = None,
    token_file: FilePath | None = None,
    timeout: float | None = None,
    retry_timeout: float = 10,
    progress: bool = True,
) -> Client:
    """Returns a client, which connects at its first call.

    An argument up to `token_file` that is None takes the CLI's variable, such as ZIPPER_SERVER.

    Args:
        server: HOST:PORT. Default: 127.0.0.1:50051.
        tls: Use TLS with the system's root certificates.
        tls_ca: Use TLS with the root certificates in this PEM file.
        tls_cert: The client certificate for mutual TLS.
        tls_key: The client certificate's private key.
        token: A bearer token. It is sent without TLS only to a loopback address.
        token_file: A file whose first line is the token.
        timeout: The deadline of each RPC in seconds, including its retries and its whole stream.
        retry_timeout: For how many seconds after its first failure an RPC may be retried.
        progress: Show a progress bar for bulk calls, if standard error is a terminal.
    """
    options = ConnectionOptions(
        server=(os.environ.get("ZIPPER_SERVER") or "127.0.0.1:50051") if server is None else server,
        tls=get_tls_variable() if tls is None else tls,
        tls_ca=os.environ.get("ZIPPER_TLS_CA") if tls_ca is None else tls_ca,
        tls_cert=os.environ.get("ZIPPER_TLS_CERT") if tls_cert is None else tls_cert,
        tls_key=os.environ.get("ZIPPER_TLS_KEY") if tls_key is None else tls_key,
        token=resolve_token(token, token_file),
        timeout=timeout,
        retry_timeout=retry_timeout,
        progress=progress,
    )
    return Client(Connection(options))


class Client:
    """A connection to a server, from `connect`. Its reads see its writes. Thread-safe."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @override
    def __repr__(self) -> str:
        return f"<Client of {self._connection.options.server}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the running calls of this client and its tables, and closes the channel."""
        self._connection.channel.close()

    def with_timeout(self, timeout: float | None) -> Client:
        """Returns a client on the same channel, with a deadline of `timeout` seconds or none."""
        return Client(self._connection.replace_options(timeout=timeout))

    def create_table(
        self,
        name: str,
        *,
        key: Names,
        schema: Columns,
        grain: Grain = "day",
        time_zone: str | None = None,
        start_column: str = "start_date",
        end_column: str = "end_date",
        policies: Mapping[str, Policy] | None = None,
        mass_delete_share: float | None = None,
        exist_ok: bool = False,
    ) -> Table:
        """Creates an empty table. With `exist_ok`, an existing one is returned as it is.

        `schema` is an Arrow or Polars schema, a data frame, or a mapping from names to Arrow types
        or to column types such as "decimal(12,2)". Its start and end columns are skipped.
        """
        if grain not in _GRAINS:
            raise BadSchemaError(f"`grain` must be day or timestamp, not {grain!r}")
        columns = [c for c in make_column_defs(schema) if c.name not in (start_column, end_column)]
        columns_by_name = {column.name: column for column in columns}
        for column_name, policy in (policies or {}).items():
            if column_name not in columns_by_name:
                raise BadSchemaError(f"`policies`: there is no column {column_name!r}")
            columns_by_name[column_name].policy = make_policy(policy)
        table_schema = table_pb2.Schema(
            columns=columns,
            key=list_names(key),
            grain=_GRAINS[grain],
            time_zone=time_zone,
            start_column=start_column,
            end_column=end_column,
            mass_delete_share=mass_delete_share,
        )
        request = table_pb2.CreateTableRequest(table=name, schema=table_schema)
        with contextlib.suppress(*([TableExistsError] if exist_ok else [])):
            self._connection.call(request, is_idempotent=exist_ok)
        return Table(self._connection, name)

    def get_table(self, name: str) -> Table:
        """Raises UnknownTableError if there is no such table."""
        table = Table(self._connection, name)
        table.describe()
        return table

    async def get_table_async(self, name: str) -> Table:
        table = Table(self._connection, name)
        await table.describe_async()
        return table

    def drop_table(self, name: str) -> None:
        """Removes the table and its history, even if it is quarantined."""
        self._connection.call(table_pb2.DropTableRequest(table=name))

    def list_tables(self) -> list[TableInfo]:
        return self._connection.list_items(table_pb2.ListTablesRequest(), "tables", TableInfo)

    def back_up(self) -> BackupResult:
        """Backs up every table. The backup is incomplete if the result has `failures`."""
        return convert_message(self._connection.call(table_pb2.BackupRequest()), BackupResult)
