"""Reads a table in parallel: one scan for each key range, all at one position."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, override

import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import StringType, StructField, StructType

from zipper_client.errors import BadRequestError
from zipper_client.results import Position
from zipper_client.spark.options import (
    OUTPUT_PARSERS,
    PARTITION_PARSERS,
    SELECTION_PARSERS,
    TIME_PARSERS,
    check_option_names,
    parse_options,
)
from zipper_client.spark.table_address import TableAddress

# Half of the server's default --max-scans.
_DEFAULT_MAX_PARTITIONS = 32
_DEFAULT_MIN_PARTITION_BYTES = 16 << 20
# Spark's own type for a decimal of unspecified precision.
_DEFAULT_DECIMAL_TYPE = pa.decimal128(38, 18)


class ZipperReader(DataSourceReader):
    """Reads the table at `address` as of `position`, with the columns of `schema` if it is set.

    It must not implement `pushFilters`. Spark 4.3 keeps one reader for each `load()`, and replaces
    it whenever it pushes filters (PythonScanBuilder calls `setReadInfo`). Every other scan of that
    DataFrame, in the same query or a later one, would then lack the rows that they exclude.

    Attributes:
        schema: That of the DataFrame.
    """

    def __init__(
        self,
        address: TableAddress,
        position: Position,
        options: Mapping[str, str],
        schema: StructType | None = None,
    ) -> None:
        groups = OUTPUT_PARSERS, SELECTION_PARSERS, TIME_PARSERS, PARTITION_PARSERS
        check_option_names(options, "read", *groups)
        self._address, self._position = address, position
        self._output, self._selection, self._times, partitioning = (
            parse_options(options, parsers) for parsers in groups
        )
        self._partition_count: int | None = partitioning.get("partitions")
        self._output.setdefault("decimal_type", _DEFAULT_DECIMAL_TYPE)
        if schema is not None:
            self._output["columns"] = schema.fieldNames()
        with address.open_table() as table:
            fields = list(map(_convert_field, table.get_arrow_schema(**self._output)))
        self.schema = StructType(fields) if schema is None else schema
        for requested, actual in zip(self.schema, fields, strict=False):
            if requested.dataType != actual.dataType:
                raise BadRequestError(
                    f"column {actual.name} has the type {actual.dataType.simpleString()}, not "
                    f"{requested.dataType.simpleString()}; load it with that type, and cast it"
                )

    @override
    def partitions(self) -> list[InputPartition]:
        size_limits = (
            (_DEFAULT_MAX_PARTITIONS, _DEFAULT_MIN_PARTITION_BYTES)
            if self._partition_count is None
            else (self._partition_count, 0)
        )
        with self._address.open_table(is_job_running=True) as table:
            boundaries = table.split_keys(*size_limits, **self._selection)
        keys = [self._selection.get("key_from"), *boundaries, self._selection.get("key_to")]
        return [InputPartition({"key_from": start, "key_to": end}) for start, end in pairwise(keys)]

    @override
    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        arrow_schema = to_arrow_schema(self.schema, timezone="UTC")
        options = self._output | self._times | self._selection | partition.value
        with self._address.open_table(is_job_running=True) as table:
            for batch in table.scan(position=self._position, **options):
                # Changes no value: it relabels time zones, and JSON as strings.
                yield batch.select(arrow_schema.names).cast(arrow_schema)


def _convert_field(field: pa.Field[Any]) -> StructField:
    is_json = isinstance(field.type, pa.JsonType)
    return StructField(field.name, StringType() if is_json else from_arrow_type(field.type))
