"""The Arrow schemas of streamed reads, and the conversion of their blocks to record batches.

The columns are those that the CLI prints.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from zipper_client.buffers import wrap_bytes
from zipper_client.decoding import ColumnDecoder, decode_columns, decode_enum, decode_flags
from zipper_client.errors import BadRequestError
from zipper_client.options import OutputOptions
from zipper_client.results import Column, Schema
from zipper_client.v1 import block_pb2, read_pb2
from zipper_client.values import list_names


def get_projected_columns(
    schema: Schema, names: Iterable[str], previous: Iterable[str]
) -> list[Column]:
    return [
        *map(schema.get_column, names),
        *(
            dataclasses.replace(schema.get_column(name), name=f"{name}_previous")
            for name in previous
        ),
    ]


class VersionLayout:
    """Versions. Without `columns`, they have the live columns, the start and the end.

    Attributes:
        projection: The columns to request.
        schema: The schema of the batches.
    """

    def __init__(self, schema: Schema, options: OutputOptions) -> None:
        bounds = [schema.start_column, schema.end_column]
        previous = list_names(options.get("previous"))
        surrogate_key_name = options.get("surrogate_key_column")
        added_names = [f"{name}_previous" for name in previous]
        added_names += [surrogate_key_name] if surrogate_key_name else []
        if options.get("columns") is None:
            stored_names = [column.name for column in schema.live_columns]
            names = stored_names + bounds + added_names
        else:
            names = list_names(options["columns"])
            stored_names = [name for name in names if name not in bounds + added_names]
            names += [name for name in added_names if name not in names]
        self.projection = read_pb2.Projection(
            columns=stored_names,
            no_columns=not stored_names,
            previous=previous,
            null_if_pruned=options.get("null_if_pruned"),
        )
        self._decoders = [
            ColumnDecoder(column, schema.time_zone, options.get("decimal_type"))
            for column in get_projected_columns(schema, stored_names, previous)
        ]
        self._bound_decoders = _make_bound_decoders(schema)
        fields = [decoder.field for decoder in self._decoders + self._bound_decoders]
        fields.append(pa.field(surrogate_key_name or "", pa.int64()))
        self._all_columns_schema = pa.schema(fields)
        for name in names:
            if names.count(name) > 1 or self._all_columns_schema.names.count(name) > 1:
                raise BadRequestError(f"column {name!r} would appear twice in the output")
        self.schema = pa.schema([self._all_columns_schema.field(name) for name in names])
        self._has_surrogate_key = bool(surrogate_key_name)

    def decode(
        self, block: block_pb2.VersionBlock, is_zero_for_miss: bool = False
    ) -> pa.RecordBatch:
        """The start and the end of a miss are NULL, and so is a surrogate key of 0.

        With `is_zero_for_miss`, the surrogate key of a miss stays 0.
        """
        surrogate_keys = wrap_bytes(block.surrogate_keys, pa.int64())
        row_count, misses = len(surrogate_keys), block.misses
        arrays = decode_columns(self._decoders, block.values, row_count)
        for decoder, times in zip(self._bound_decoders, (block.starts, block.ends), strict=True):
            arrays.append(decoder.decode(times, row_count, misses))
        if self._has_surrogate_key:
            is_valid = surrogate_keys.cast(pa.bool_())
            if is_zero_for_miss:
                is_valid = pc.or_(is_valid, decode_flags(misses, row_count))
            surrogate_keys = pc.if_else(is_valid, surrogate_keys, None)
        batch = pa.RecordBatch.from_arrays(
            [*arrays, surrogate_keys], schema=self._all_columns_schema
        )
        return batch.select(self.schema.names)


class CountLayout:
    """Counts: the day if `has_days`, the group's columns, and `counter_names`."""

    def __init__(
        self,
        schema: Schema,
        group_names: Sequence[str],
        has_days: bool,
        counter_names: Sequence[str],
        decimal_type: pa.DataType | None,
    ) -> None:
        self._has_days, self._counter_names = has_days, counter_names
        self._decoders = _make_decoders(schema, group_names, decimal_type)
        fields = [decoder.field for decoder in self._decoders]
        if has_days:
            _append_unique_field(fields, pa.field("day", pa.date32()))
            fields.insert(0, fields.pop())
        for name in counter_names:
            _append_unique_field(fields, pa.field(name, pa.int64()))
        self.schema = pa.schema(fields)

    def decode(self, block: block_pb2.CountBlock) -> pa.RecordBatch:
        arrays = decode_columns(self._decoders, block.groups, len(block.total))
        if self._has_days:
            arrays.insert(0, wrap_bytes(block.days, pa.int64()).cast(pa.int32()).cast(pa.date32()))
        arrays += [pa.array(getattr(block, name)[:], pa.int64()) for name in self._counter_names]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)


class ChangeLayout:
    """Changes: the key, `change`, the start, the end, `restamp`, and NAME_before and NAME_after."""

    def __init__(
        self,
        schema: Schema,
        names: Sequence[str],
        has_restamp: bool,
        decimal_type: pa.DataType | None,
    ) -> None:
        names = [name for name in names if name not in schema.key]
        self._has_restamp = has_restamp
        self._key_decoders = _make_decoders(schema, schema.key, decimal_type)
        self._before_decoders = _make_decoders(schema, names, decimal_type)
        self._after_decoders = _make_decoders(schema, names, decimal_type)
        self._bound_decoders = _make_bound_decoders(schema)
        fields = [decoder.field for decoder in self._key_decoders]
        added_fields = [pa.field("change", pa.string()), *(d.field for d in self._bound_decoders)]
        added_fields += [pa.field("restamp", pa.bool_())] if has_restamp else []
        for field in (decoder.field for decoder in self._before_decoders):
            added_fields += [
                field.with_name(f"{field.name}_{side}") for side in ("before", "after")
            ]
        for field in added_fields:
            _append_unique_field(fields, field)
        self.schema = pa.schema(fields)

    def decode(self, block: block_pb2.ChangeBlock) -> pa.RecordBatch:
        row_count = len(block.kinds)
        kinds = decode_enum(block.kinds, block_pb2.ChangeKind.DESCRIPTOR)
        arrays = [
            *decode_columns(self._key_decoders, block.keys, row_count),
            pc.ascii_lower(pc.replace_substring(kinds, "CHANGE_KIND_", "")),
            *decode_columns(self._bound_decoders, [block.starts, block.ends], row_count),
        ]
        if self._has_restamp:
            arrays.append(decode_flags(block.restamp, row_count))
        before = decode_columns(self._before_decoders, block.before, row_count)
        after = decode_columns(self._after_decoders, block.after, row_count)
        arrays += [array for pair in zip(before, after, strict=True) for array in pair]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)


def _make_decoders(
    schema: Schema, names: Iterable[str], decimal_type: pa.DataType | None
) -> list[ColumnDecoder]:
    return [
        ColumnDecoder(schema.get_column(name), schema.time_zone, decimal_type) for name in names
    ]


def _make_bound_decoders(schema: Schema) -> list[ColumnDecoder]:
    names = schema.start_column, schema.end_column
    return [ColumnDecoder(Column(name, schema.time_type), schema.time_zone) for name in names]


def _append_unique_field(fields: list[Any], field: Any) -> None:
    """Adds underscores to the name of `field` while a table column has that name."""
    while any(other.name == field.name for other in fields):
        field = field.with_name(field.name + "_")
    fields.append(field)
