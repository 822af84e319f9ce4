"""The operations on one table. Each method builds a request, and converts its response."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Literal, Unpack, override

import pyarrow as pa

from zipper_client import lookups, results
from zipper_client.arrow_types import Columns, make_column_defs, make_policy
from zipper_client.compatibility import check_filter_support
from zipper_client.connection import Connection, ResponseStream
from zipper_client.errors import BadRequestError, BadRowError, ColumnMismatchError
from zipper_client.inputs import BatchSource, Data
from zipper_client.join import Join, make_business_key_encoder, make_surrogate_key_encoder
from zipper_client.layouts import ChangeLayout, CountLayout, VersionLayout
from zipper_client.options import (
    CountOptions,
    LoadOptions,
    LookupOptions,
    OutputOptions,
    ScanOptions,
    SelectionOptions,
    SystemTimeOptions,
    WriteOptions,
    check_options,
    check_positive,
    is_load_idempotent,
    make_selection,
    make_system_time,
    make_write_fields,
)
from zipper_client.progress import track_batches
from zipper_client.reader import IncrementalReader, Reader
from zipper_client.results import Position, Receipt, RetentionResult, TableInfo, convert_message
from zipper_client.row_encoder import RowEncoder
from zipper_client.upload import MultipartLoad, Upload
from zipper_client.v1 import commit_pb2, job_pb2, load_pb2, read_pb2, table_pb2
from zipper_client.values import (
    Key,
    Names,
    Time,
    check_precision,
    encode_json_row,
    find_lossy_type,
    format_key,
    format_time,
    format_value,
    list_names,
)
from zipper_client.watch import Watch, make_position_message


class Table:
    """A handle to the table `name`. It caches nothing, so it sees every alteration. Thread-safe.

    The proto files document the arguments that a method does not, under the same names.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self.name = name

    @override
    def __repr__(self) -> str:
        return f"<Table {self.name} at {self._connection.options.server}>"

    def with_timeout(self, timeout: float | None) -> Table:
        """Returns a handle whose calls each have a deadline of `timeout` seconds, or none."""
        return Table(self._connection.replace_options(timeout=timeout), self.name)

    # Loads.

    def apply(self, data: Data, **options: Unpack[LoadOptions]) -> Receipt:
        """Applies `data` as one atomic load, in bounded memory.

        `data` is an Arrow stream, a pandas or Polars frame, a pyarrow dataset, or an iterable of
        those. It is read in the calling thread. If that raises an exception, nothing is committed.
        """
        check_options(options, LoadOptions)
        schema = self.describe().schema
        with closing(BatchSource(data, schema.column_types)) as source:
            encoder = RowEncoder(schema, source.column_names, options)
            request = load_pb2.LoadRequest(spec=encoder.make_spec(self.name))
            upload = Upload(
                self._connection, self.name, request, source, encoder, is_load_idempotent(options)
            )
            return convert_message(upload.run().receipt, Receipt)

    def apply_rows(
        self,
        upserts: Iterable[Mapping[str, object]] = (),
        deletes: Iterable[Mapping[str, object]] = (),
        **options: Unpack[WriteOptions],
    ) -> Receipt:
        """Applies dicts of Python values as one atomic load, in one request of at most 16 MiB."""
        check_options(options, WriteOptions)
        upserts, deletes = list(upserts), list(deletes)
        self._check_precision("upserts", upserts)
        self._check_precision("deletes", deletes)
        request = load_pb2.ApplyDeltaRequest(
            table=self.name,
            upserts=map(encode_json_row, upserts),
            deletes=map(encode_json_row, deletes),
            scope=encode_json_row(options.get("scope") or {}),
            ignore=list_names(options.get("ignore")),
            time_column=options.get("time_column"),
            surrogate_key_column=options.get("surrogate_key_column"),
            log_column=options.get("log_column"),
            snapshot_row_column=options.get("snapshot_row_column"),
            **make_write_fields(options),
        )
        response = self._connection.call(request, is_load_idempotent(options))
        return convert_message(response.receipt, Receipt)

    def begin_multipart_load(
        self, schema: pa.Schema, **options: Unpack[LoadOptions]
    ) -> MultipartLoad:
        """Opens an atomic load of parts with the columns of `schema`, to be sent in parallel."""
        check_options(options, LoadOptions)
        encoder = RowEncoder(self.describe().schema, schema.names, options)
        request = load_pb2.BeginMultipartLoadRequest(spec=encoder.make_spec(self.name))
        return MultipartLoad(self._connection.call(request).handle, encoder)

    def load_part(
        self, load: MultipartLoad, data: Data, *, origin: str = "", row_offset: int = 0
    ) -> int:
        """Stages `data`, and returns the part's id. Errors count its rows from `row_offset` + 1."""
        with closing(BatchSource(data, load.encoder.column_types)) as source:
            if source.schema is not None and set(source.schema.names) != set(load.encoder.names):
                raise ColumnMismatchError(
                    f"the part has columns {source.schema.names}, not {load.encoder.names}"
                )
            header = load_pb2.PartHeader(
                table=self.name, handle=load.handle, origin=origin, row_offset=row_offset
            )
            request = load_pb2.LoadPartRequest(header=header)
            upload = Upload(
                self._connection, self.name, request, source, load.encoder, True, row_offset
            )
            return int(upload.run().part)

    def commit_multipart_load(self, load: MultipartLoad, parts: Iterable[int]) -> Receipt:
        """Applies `parts` in that order, and discards the load's other parts."""
        request = load_pb2.CommitMultipartLoadRequest(
            table=self.name, handle=load.handle, parts=parts
        )
        return convert_message(self._connection.call(request, is_idempotent=True).receipt, Receipt)

    def abort_multipart_load(self, load: MultipartLoad) -> Receipt | None:
        """Discards `load`. If it was already committed, returns its receipt instead."""
        request = load_pb2.AbortMultipartLoadRequest(table=self.name, handle=load.handle)
        response = self._connection.call(request)
        return convert_message(response.receipt, Receipt) if response.HasField("receipt") else None

    def undo(self, *loads: int, dry_run: bool = False) -> Receipt:
        request = load_pb2.UndoRequest(table=self.name, loads=loads, dry_run=dry_run)
        return convert_message(self._connection.call(request).receipt, Receipt)

    def redo(self, *loads: int, dry_run: bool = False) -> Receipt:
        request = load_pb2.RedoRequest(table=self.name, loads=loads, dry_run=dry_run)
        return convert_message(self._connection.call(request).receipt, Receipt)

    # Lookups of one key.

    def get_as_of(
        self,
        key: Key,
        as_of: Time | None = None,
        *,
        extend_first: bool = False,
        **options: Unpack[LookupOptions],
    ) -> lookups.Lookup:
        """Returns the version at `as_of`, by default the open one. A composite key is a tuple."""
        request = lookups.make_as_of_request(self.name, key, as_of, extend_first, options)
        response = self._connection.call(request)
        schema = self.describe().schema if lookups.needs_schema(response) else None
        return lookups.decode_lookup(request, response, schema)

    async def get_as_of_async(
        self,
        key: Key,
        as_of: Time | None = None,
        *,
        extend_first: bool = False,
        **options: Unpack[LookupOptions],
    ) -> lookups.Lookup:
        request = lookups.make_as_of_request(self.name, key, as_of, extend_first, options)
        response = await self._connection.call_async(request)
        schema = (await self.describe_async()).schema if lookups.needs_schema(response) else None
        return lookups.decode_lookup(request, response, schema)

    def get_history(
        self,
        key: Key,
        *,
        from_time: Time | None = None,
        to_time: Time | None = None,
        **options: Unpack[LookupOptions],
    ) -> list[lookups.Version]:
        """Returns the versions of `key` in time order. Each page of 10,000 is a separate read."""
        request, versions = (
            lookups.make_history_request(self.name, key, from_time, to_time, options),
            [],
        )
        for response in self._connection.read_pages(request):
            schema = self.describe().schema if lookups.needs_schema(response) else None
            versions += lookups.decode_versions(request, response, schema)
        return versions

    async def get_history_async(
        self,
        key: Key,
        *,
        from_time: Time | None = None,
        to_time: Time | None = None,
        **options: Unpack[LookupOptions],
    ) -> list[lookups.Version]:
        request, versions = (
            lookups.make_history_request(self.name, key, from_time, to_time, options),
            [],
        )
        while True:
            response = await self._connection.call_async(request)
            schema = (
                (await self.describe_async()).schema if lookups.needs_schema(response) else None
            )
            versions += lookups.decode_versions(request, response, schema)
            request.page_token = response.next_page_token
            if not request.page_token:
                return versions

    # Bulk reads.

    def scan(
        self,
        *,
        as_of: Time | None = None,
        open_only: bool = False,
        from_time: Time | None = None,
        to_time: Time | None = None,
        limit: int | None = None,
        position: Position | None = None,
        **options: Unpack[ScanOptions],
    ) -> Reader:
        """Returns versions in (key, start) order: all of them, unless a time or `open_only` is set.

        Without `columns`, they have the live columns, the start and the end. Scans with the same
        `position`, which `describe` returns, read the same commit.
        """
        check_options(options, ScanOptions)
        layout = VersionLayout(self.describe().schema, options)
        request = read_pb2.ScanRequest(
            table=self.name,
            projection=layout.projection,
            selection=make_selection(options),
            as_of=format_time(as_of),
            open_only=open_only,
            from_time=format_time(from_time),
            to_time=format_time(to_time),
            limit=check_positive("limit", limit),
            position=None if position is None else make_position_message(position),
            system_time=make_system_time(options),
        )
        return self._open_reader(request, layout.schema, layout.decode)

    def get_arrow_schema(self, **options: Unpack[OutputOptions]) -> pa.Schema:
        """Returns the schema that `scan` has with `options`."""
        check_options(options, OutputOptions)
        return VersionLayout(self.describe().schema, options).schema

    def split_keys(
        self, max_ranges: int, min_range_bytes: int = 0, **options: Unpack[SelectionOptions]
    ) -> list[tuple[str, ...]]:
        """Returns the boundaries between ranges of similar size, for `key_to` and `key_from`."""
        check_options(options, SelectionOptions)
        request = read_pb2.SplitKeysRequest(
            table=self.name,
            selection=make_selection(options),
            max_ranges=max_ranges,
            min_range_bytes=min_range_bytes,
        )
        return [tuple(key.values) for key in self._connection.call(request).boundaries]

    def join(
        self,
        facts: Data,
        *,
        on: Names | None = None,
        time_column: str | None = None,
        as_of: Time | None = None,
        extend_first: bool = False,
        prefix: str = "",
        **options: Unpack[OutputOptions],
    ) -> Reader:
        """Returns `facts` in order, with `surrogate_key` (0 for a miss), `miss` and `columns`.

        `on` names the facts' key columns; by default they have the names of the table's. Each fact
        gets the version at its `time_column`, otherwise at `as_of`, otherwise the open one.
        `prefix` is prepended to the names of the added columns.
        """
        check_options(options, OutputOptions)
        if time_column and as_of is not None:
            raise BadRequestError("set `time_column` or `as_of`, not both")
        schema = self.describe().schema
        key_name = options["surrogate_key_column"] = (
            options.get("surrogate_key_column") or "surrogate_key"
        )
        options["columns"] = [
            key_name,
            *(n for n in list_names(options.get("columns")) if n != key_name),
        ]
        layout = VersionLayout(schema, options)
        request = read_pb2.BatchAsOfRequest(
            table=self.name,
            projection=layout.projection,
            as_of=format_time(as_of),
            extend_first=extend_first,
            system_time=make_system_time(options),
        )
        encoder = make_business_key_encoder(schema, list_names(on or schema.key), time_column)
        return Join(request, facts, encoder, layout, prefix).start(self._connection)

    def join_by_surrogate_key(
        self,
        facts: Data,
        *,
        on: str = "surrogate_key",
        prefix: str = "",
        **options: Unpack[OutputOptions],
    ) -> Reader:
        """Returns `facts` in order, with `miss`, `merged` and the columns of `scan`."""
        check_options(options, OutputOptions)
        layout = VersionLayout(self.describe().schema, options)
        request = read_pb2.BySurrogateKeyRequest(
            table=self.name, projection=layout.projection, system_time=make_system_time(options)
        )
        encoder = make_surrogate_key_encoder(on)
        return Join(request, facts, encoder, layout, prefix).start(self._connection)

    def count(self, *, as_of: Time | None = None, **options: Unpack[CountOptions]) -> int:
        """Returns the number of live keys at `as_of`, by default those with an open version."""
        return sum(self.count_by(as_of=as_of, **options).read_all()["total"].to_pylist())

    def count_by(
        self,
        columns: Names = (),
        *,
        as_of: Time | None = None,
        daily: tuple[Time, Time] | None = None,
        month_ends: bool = False,
        decimal_type: pa.DataType | None = None,
        **options: Unpack[CountOptions],
    ) -> Reader:
        """Returns the `total` of live keys for each value of `columns`.

        `daily` is a first and a last day. It adds `day`, and unless `month_ends` is set,
        `inserted`, `changed` and `deleted`.
        """
        check_options(options, CountOptions)
        daily_from, daily_to = daily or (None, None)
        request = read_pb2.CountRequest(
            table=self.name,
            selection=make_selection(options),
            by=list_names(columns),
            as_of=format_time(as_of),
            daily_from=format_time(daily_from),
            daily_to=format_time(daily_to),
            month_ends=month_ends,
            system_time=make_system_time(options),
        )
        counters = (
            ["total", "inserted", "changed", "deleted"] if daily and not month_ends else ["total"]
        )
        layout = CountLayout(
            self.describe().schema, request.by, bool(daily), counters, decimal_type
        )
        return self._open_reader(request, layout.schema, layout.decode)

    def scan_changes(
        self,
        *,
        load: int | None = None,
        as_applied: bool = False,
        restamp_only: bool = False,
        from_time: Time | None = None,
        to_time: Time | None = None,
        columns: Names | None = None,
        decimal_type: pa.DataType | None = None,
        **options: Unpack[SystemTimeOptions],
    ) -> Reader:
        """Returns the changes of `load` or of a time range, as `zipper changes` prints them."""
        check_options(options, SystemTimeOptions)
        schema = self.describe().schema
        request = read_pb2.ChangesRequest(
            table=self.name,
            columns=list_names(columns),
            no_columns=columns is not None and not columns,
            load=check_positive("load", load),
            as_applied=as_applied,
            restamp_only=restamp_only,
            from_time=format_time(from_time),
            to_time=format_time(to_time),
            system_time=make_system_time(options),
        )
        names = (
            [column.name for column in schema.live_columns] if columns is None else request.columns
        )
        layout = ChangeLayout(schema, names, load is not None, decimal_type)
        return self._open_reader(request, layout.schema, layout.decode)

    def scan_since(
        self,
        since: Position | str | int,
        *,
        surrogate_key_column: str | None = None,
        decimal_type: pa.DataType | None = None,
    ) -> IncrementalReader:
        """Returns the chain of each key that has changed after `since`; for 0, of every key.

        A key that has no chain now is one row in which the other columns are NULL.
        """
        request = commit_pb2.ScanSinceRequest(table=self.name, since=make_position_message(since))
        stream = self._connection.open_stream(request)
        info = convert_message(next(stream).table, TableInfo)
        options = OutputOptions(
            surrogate_key_column=surrogate_key_column, decimal_type=decimal_type
        )
        layout = VersionLayout(info.schema, options)
        batches = self._decode_stream(request, stream, layout.decode)
        reader = IncrementalReader(layout.schema, batches, stream.cancel)
        reader.position = info.position
        return reader

    def watch(
        self, since: Position | str | int | None = None, *, reconnect_timeout: float = 600
    ) -> Watch:
        """Returns the commits after `since`, or after this call. The call has no deadline."""
        return Watch(self._connection, self.name, since, reconnect_timeout)

    # The schema and the ledger.

    def describe(self) -> TableInfo:
        request = table_pb2.DescribeTableRequest(table=self.name)
        return convert_message(self._connection.call(request).table, TableInfo)

    async def describe_async(self) -> TableInfo:
        request = table_pb2.DescribeTableRequest(table=self.name)
        return convert_message((await self._connection.call_async(request)).table, TableInfo)

    def resolve_system_time(self, **options: Unpack[SystemTimeOptions]) -> results.PastCommit:
        """Returns the commit that a system time names, and whether the schema has changed since."""
        check_options(options, SystemTimeOptions)
        if (system_time := make_system_time(options)) is None:
            raise BadRequestError("set `as_of_load`, `as_of_commit` or `known_at`")
        request = table_pb2.DescribeTableRequest(table=self.name, system_time=system_time)
        return convert_message(self._connection.call(request).past_commit, results.PastCommit)

    def list_loads(self, first_load: int = 0) -> list[results.LedgerEntry]:
        request = load_pb2.ListLoadsRequest(table=self.name, first_load=first_load)
        return self._connection.list_items(request, "loads", results.LedgerEntry)

    def list_commits(self, first_commit: int = 0) -> list[results.CommitEvent]:
        request = commit_pb2.ListCommitsRequest(table=self.name, first_commit=first_commit)
        return self._connection.list_items(request, "commits", results.CommitEvent)

    def list_erasures(self) -> list[results.Erasure]:
        request = load_pb2.ListErasuresRequest(table=self.name)
        return self._connection.list_items(request, "erasures", results.Erasure)

    def list_jobs(self) -> list[results.JobReport]:
        response = self._connection.call(job_pb2.ListJobsRequest(table=self.name))
        return [convert_message(report, results.JobReport) for report in response.reports]

    def report_job(
        self,
        kind: Literal["sync", "consume", "publish"],
        name: str,
        *,
        error: str = "",
        lag: int | None = None,
        running: bool = False,
        retired: bool = False,
    ) -> None:
        """Records the outcome of a job, which the server exposes as metrics."""
        report = job_pb2.JobReport(
            kind=kind, name=name, error=error, lag=lag, running=running, retired=retired
        )
        self._connection.call(job_pb2.ReportJobRequest(table=self.name, report=report))

    # Administration.

    def alter(
        self,
        *,
        drop: Names = (),
        rename: Mapping[str, str] | None = None,
        add: Columns | None = None,
        defaults: Mapping[str, object] | None = None,
        types: Columns | None = None,
        policies: Mapping[str, results.Policy] | None = None,
        mass_delete_share: float | None = None,
        dry_run: bool = False,
    ) -> TableInfo:
        """Alters the schema atomically, in the order of the arguments. `rename` maps old to new."""
        request = table_pb2.AlterTableRequest(
            table=self.name,
            drop=list_names(drop),
            add=None if add is None else make_column_defs(add),
            types=None if types is None else make_column_defs(types),
            mass_delete_share=mass_delete_share,
            dry_run=dry_run,
        )
        for old_name, new_name in (rename or {}).items():
            request.rename.add(old_name=old_name, new_name=new_name)
        for name, value in (defaults or {}).items():
            request.defaults.add(column=name, value=format_value(value))
        for name, policy in (policies or {}).items():
            request.policies.add(column=name, policy=make_policy(policy))
        return convert_message(self._connection.call(request).table, TableInfo)

    def rename(self, new_name: str, *, dry_run: bool = False) -> Table:
        """Returns a handle for `new_name`. This handle keeps the old name."""
        self._connection.call(
            table_pb2.RenameTableRequest(table=self.name, new_name=new_name, dry_run=dry_run)
        )
        return Table(self._connection, new_name)

    def clone(self, new_name: str, *, dry_run: bool = False) -> Table:
        self._connection.call(
            table_pb2.CloneTableRequest(table=self.name, new_name=new_name, dry_run=dry_run)
        )
        return Table(self._connection, new_name)

    def verify(self) -> results.VerifyReport:
        response = self._connection.call(table_pb2.VerifyRequest(table=self.name))
        return convert_message(response, results.VerifyReport)

    def compact(self) -> TableInfo:
        response = self._connection.call(table_pb2.CompactRequest(table=self.name))
        return convert_message(response.table, TableInfo)

    def prune(
        self,
        before: Time,
        *,
        keep_month_ends: bool = False,
        archive: bool = False,
        discard_archives: bool = False,
    ) -> RetentionResult:
        request = table_pb2.PruneRequest(
            table=self.name,
            before=format_time(before),
            keep_month_ends=keep_month_ends,
            archive=archive,
            discard_archives=discard_archives,
        )
        return self._call_retention_method(request)

    def unarchive(self) -> RetentionResult:
        return self._call_retention_method(table_pb2.UnarchiveRequest(table=self.name))

    def erase(self, *keys: Key, permanent: bool = False, dry_run: bool = False) -> RetentionResult:
        """Removes `keys` from all history, in one commit. A composite key is a tuple."""
        request = table_pb2.EraseRequest(
            table=self.name, permanent=permanent, dry_run=dry_run, **_make_key_fields(keys)
        )
        return self._call_retention_method(request)

    def lift_erasure(self, *keys: Key, dry_run: bool = False) -> RetentionResult:
        request = table_pb2.LiftErasureRequest(
            table=self.name, dry_run=dry_run, **_make_key_fields(keys)
        )
        return self._call_retention_method(request)

    def _call_retention_method(self, request: Any) -> RetentionResult:
        return convert_message(self._connection.call(request).result, RetentionResult)

    def _check_precision(self, field: str, rows: list[Mapping[str, object]]) -> None:
        """Reads the schema only if `rows` have a value that some column type would round."""
        cells = [
            (row_number, name, value)
            for row_number, row in enumerate(rows, 1)
            for name, value in row.items()
            if find_lossy_type(value)
        ]
        column_types = self.describe().schema.column_types if cells else {}
        for row_number, name, value in cells:
            try:
                check_precision(value, column_types.get(name))
            except ValueError as error:
                raise BadRowError(f"{field}:{row_number}: column {name}: {error}") from None

    def _open_reader(
        self, request: Any, schema: pa.Schema, decode: Callable[[Any], pa.RecordBatch]
    ) -> Reader:
        stream = self._connection.open_stream(request)
        return Reader(schema, self._decode_stream(request, stream, decode), stream.cancel)

    def _decode_stream(
        self, request: Any, stream: ResponseStream, decode: Callable[[Any], pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        def decode_response(response: Any) -> pa.RecordBatch:
            check_filter_support(request, response)
            return decode(response.block)

        return track_batches(
            map(decode_response, stream), self._connection.options.progress, self.name
        )


def _make_key_fields(keys: Sequence[Key]) -> dict[str, Any]:
    """A server of release 0.1.0 knows only `key`."""
    if len(keys) == 1:
        return {"key": format_key(keys[0])}
    return {"keys": [table_pb2.Key(values=format_key(key)) for key in keys]}
