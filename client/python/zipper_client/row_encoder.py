"""Assigns the columns of Arrow data to the fields of a load's blocks."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from zipper_client.encoding import ColumnEncoder, encode_nanos, split_nanos
from zipper_client.errors import BadRequestError, ColumnMismatchError, TooLargeError
from zipper_client.options import LoadOptions, make_write_fields
from zipper_client.request_queue import MAX_REQUEST_BYTES
from zipper_client.results import Schema
from zipper_client.splitting import split_batch
from zipper_client.v1 import load_pb2, table_pb2
from zipper_client.values import format_value, list_names

_COLUMN_OPTIONS = (
    "time_column",
    "created_column",
    "updated_column",
    "delete_column",
    "surrogate_key_column",
    "log_column",
    "snapshot_row_column",
)


class RowEncoder:
    """Encodes data with the columns `names` for a table with `schema`. It can be pickled.

    Attributes:
        names: The data's columns.
        column_types: The types of the table's columns, by name.
    """

    def __init__(self, schema: Schema, names: list[str], options: LoadOptions) -> None:
        self.names = names
        self._schema, self._options = schema, options
        self.column_types = schema.column_types
        # The data's column for each option that is set, and for "end_column".
        self._sources = {
            option: str(name) for option in _COLUMN_OPTIONS if (name := options.get(option))
        }
        self._order_names = [
            name if name in names else name.rpartition(":")[0] or name
            for name in list_names(options.get("order_columns"))
        ]
        for option, name in (
            *self._sources.items(),
            *(("order_columns", n) for n in self._order_names),
        ):
            if names and name not in names:
                raise ColumnMismatchError(
                    f"`{option}`: the data has no column {name!r}; it has {names}"
                )
        delete_values = options.get("delete_values")
        if delete_values is not None and "delete_column" not in self._sources:
            raise BadRequestError("`delete_values` needs `delete_column`")
        if isinstance(delete_values, str):
            delete_values = [delete_values]
        self._delete_values = (
            None if delete_values is None else list(map(format_value, delete_values))
        )

        ignored_names = list_names(options.get("ignore"))
        candidates = [name for name in names if name not in ignored_names]
        if schema.end_column in candidates:
            self._sources["end_column"] = schema.end_column
        if (start := schema.start_column) in candidates:
            time_name = self._sources.setdefault("time_column", start)
            if time_name != start:
                raise ColumnMismatchError(
                    f"both `time_column` and the data's column {start} specify the time; omit the "
                    f"option, or add {start} to `ignore`"
                )
        # An unknown column is sent too, so that the server rejects it.
        consumed_names = {*self._sources.values(), *self._order_names} - self.column_types.keys()
        self._value_names = [name for name in candidates if name not in consumed_names]

    def make_spec(self, table: str) -> load_pb2.LoadSpec:
        options, checkpoint = self._options, self._options.get("checkpoint")
        return load_pb2.LoadSpec(
            table=table,
            columns=self._value_names,
            scope=[
                load_pb2.NamedValue(column=name, value=format_value(value))
                for name, value in (options.get("scope") or {}).items()
            ],
            file_order=options.get("file_order"),
            checkpoint=table_pb2.Checkpoint(**vars(checkpoint)) if checkpoint else None,
            **make_write_fields(options),
        )

    def encode[R: (load_pb2.LoadRequest, load_pb2.LoadPartRequest)](
        self, batches: Iterable[pa.RecordBatch], request_type: type[R], row_offset: int
    ) -> Iterator[R]:
        """Yields a request for each block. Errors count the rows from `row_offset` + 1."""
        names = list(
            dict.fromkeys([*self._value_names, *self._sources.values(), *self._order_names])
        )
        for batch in batches:
            for rows in split_batch(batch.select(names), row_offset + 1):
                request = request_type(block=self._encode_block(rows, row_offset + 1))
                if rows.num_rows == 1 and request.ByteSize() > MAX_REQUEST_BYTES:
                    raise TooLargeError(
                        f"row {row_offset + 1}: its {request.ByteSize()} bytes exceed the request "
                        f"limit of {MAX_REQUEST_BYTES}"
                    )
                row_offset += rows.num_rows
                yield request

    def _encode_block(self, rows: pa.RecordBatch, first_row: int) -> dict[str, Any]:
        """Returns the fields of a RowBlock."""

        def make_encoder(name: str) -> ColumnEncoder:
            return ColumnEncoder(name, first_row, self._schema.time_zone)

        values = [
            make_encoder(name).encode(rows[name], self.column_types[name])
            for name in self._value_names
        ]
        block: dict[str, Any] = {"rows": rows.num_rows, "values": values}
        if orders := [make_encoder(name).encode(rows[name], "order") for name in self._order_names]:
            block |= {"orders": orders[0], "extra_orders": orders[1:]}
        if self._options.get("skip_nulls"):
            block["unsent"] = [column["nulls"] for column in values]
        for option, name in self._sources.items():
            encoder, array = make_encoder(name), rows[name]
            match option:
                case "time_column":
                    times, nanos = split_nanos(array)
                    block["times"] = encoder.encode(times, "timestamp")
                    block["time_nanos"] = None if nanos is None else encode_nanos(nanos)
                case "end_column" | "created_column" | "updated_column":
                    field = "ends" if option == "end_column" else option.removesuffix("_column")
                    block[field] = encoder.encode(split_nanos(array)[0], "timestamp")
                case "delete_column":
                    block["deletes"] = encoder.encode_booleans(array, self._delete_values)
                case "snapshot_row_column":
                    block["snapshot_rows"] = encoder.encode_booleans(array)
                case "surrogate_key_column":
                    block["surrogate_keys"] = encoder.encode_surrogate_keys(array)
                case "log_column":
                    block["logs"] = encoder.encode(array, "string")
        return block
