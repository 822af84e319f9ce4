"""Writes a DataFrame as one multipart load."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import override

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from zipper_client.errors import BadRequestError, ZipperError
from zipper_client.spark.options import LOAD_PARSERS, check_option_names, parse_options
from zipper_client.spark.table_address import TableAddress

# A task buffers each part, so that it can retry the upload, and holds none of the server's slots
# while Spark computes rows.
_PART_BYTES = 32 << 20


@dataclass(frozen=True)
class TaskParts(WriterCommitMessage):
    """The parts of one task attempt. Spark passes on those of one attempt for each partition."""

    partition_index: int
    part_ids: list[int]


class ZipperWriter(DataSourceArrowWriter):
    """Opens the load on the driver. Each task then sends parts, and the driver commits them."""

    def __init__(
        self, address: TableAddress, options: Mapping[str, str], schema: StructType, overwrite: bool
    ) -> None:
        check_option_names(options, "write", LOAD_PARSERS)
        load_options = parse_options(options, LOAD_PARSERS)
        if overwrite and not load_options.get("snapshot"):
            raise BadRequestError(
                'mode "overwrite" needs the option `snapshot`, which closes the keys that the '
                'DataFrame lacks and keeps their history; to apply a delta, use mode "append"'
            )
        self._address = address
        with address.open_table(is_job_running=True) as table:
            arrow_schema = to_arrow_schema(schema, timezone="UTC")
            self._load = table.begin_multipart_load(arrow_schema, **load_options)

    @override
    def write(self, iterator: Iterator[pa.RecordBatch]) -> TaskParts:  # type: ignore[override, unused-ignore]
        context = TaskContext.get()
        assert context is not None
        origin = f"partition {context.partitionId()}"
        part_ids, row_count = [], 0
        with self._address.open_table(is_job_running=True) as table:
            for rows in _group_batches(iterator):
                try:
                    part_id = table.load_part(self._load, rows, origin=origin, row_offset=row_count)
                except ZipperError as error:
                    error.add_note(f"The error is in {origin} of the DataFrame.")
                    raise
                part_ids.append(part_id)
                row_count += rows.num_rows
        return TaskParts(context.partitionId(), part_ids)

    @override
    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        tasks = [message for message in messages if isinstance(message, TaskParts)]
        if len(tasks) < len(messages):
            raise BadRequestError("a task returned no commit message, so nothing was loaded")
        tasks.sort(key=lambda task: task.partition_index)
        part_ids = [part_id for task in tasks for part_id in task.part_ids]
        with self._address.open_table(is_job_running=True) as table:
            try:
                table.commit_multipart_load(self._load, part_ids)
            except ZipperError as error:
                # The abort waits for a commit whose response was lost, and returns its receipt.
                if not error.may_have_committed or not table.abort_multipart_load(self._load):
                    raise

    @override
    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        with self._address.open_table() as table:
            table.abort_multipart_load(self._load)


def _group_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Yields tables of about `_PART_BYTES`."""
    group, byte_count = [], 0
    for batch in batches:
        group.append(batch)
        byte_count += batch.nbytes
        if byte_count >= _PART_BYTES:
            yield pa.Table.from_batches(group)
            group, byte_count = [], 0
    if group:
        yield pa.Table.from_batches(group)
