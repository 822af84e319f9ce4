#include "storage/format/record_conversion.h"

namespace zipper::storage {

StoredColumn ToStoredColumn(const ColumnDef& column) {
  StoredColumn stored;
  stored.set_name(column.name);
  stored.set_type(static_cast<uint32_t>(column.type));
  stored.set_policy(static_cast<uint32_t>(column.policy));
  stored.set_dropped_from(Number(column.dropped_from));
  stored.set_precision(column.precision);
  stored.set_scale(column.scale);
  return stored;
}

ColumnDef ToColumnDef(const StoredColumn& stored) {
  return {.name = stored.name(),
          .type = static_cast<Type>(stored.type()),
          .policy = static_cast<Policy>(stored.policy()),
          .dropped_from = LoadNumber{stored.dropped_from()},
          .precision = stored.precision(),
          .scale = stored.scale()};
}

StoredSchema ToStoredSchema(const Schema& schema) {
  StoredSchema stored;
  for (const ColumnDef& column : schema.columns) *stored.add_columns() = ToStoredColumn(column);
  stored.mutable_key()->Assign(schema.key.begin(), schema.key.end());
  stored.set_grain(static_cast<uint32_t>(schema.grain));
  stored.set_time_zone(schema.time_zone);
  stored.set_start_column(schema.start_column);
  stored.set_end_column(schema.end_column);
  stored.set_mass_delete_share(schema.mass_delete_share);
  return stored;
}

Schema ToSchema(const StoredSchema& stored) {
  Schema schema{.key = {stored.key().begin(), stored.key().end()},
                .grain = static_cast<Grain>(stored.grain()),
                .time_zone = stored.time_zone(),
                .start_column = stored.start_column(),
                .end_column = stored.end_column(),
                .mass_delete_share = stored.mass_delete_share()};
  for (const StoredColumn& column : stored.columns()) schema.columns.push_back(ToColumnDef(column));
  return schema;
}

Receipt ToReceipt(const StoredLoad& stored) {
  Receipt receipt{.load = LoadNumber{stored.load()},
                  .rows = stored.rows(),
                  .inserted = stored.inserted(),
                  .changed = stored.changed(),
                  .deleted = stored.deleted(),
                  .unchanged = stored.unchanged(),
                  .withdrawn = stored.withdrawn(),
                  .dropped = stored.dropped(),
                  .readded = stored.readded(),
                  .zero_length = stored.zero_length(),
                  .unknown_members = stored.unknown_members(),
                  .gaps = stored.gaps()};
  receipt.copy_of = LoadNumber{stored.copy_of()};
  for (const uint64_t load : stored.replaced()) receipt.undone.push_back(LoadNumber{load});
  return receipt;
}

LedgerEntry ToLedgerEntry(const StoredLoad& stored, const TableLayout& layout) {
  LedgerEntry entry{.receipt = ToReceipt(stored),
                    .snapshot = stored.snapshot(),
                    .load_id = stored.load_id(),
                    .comment = stored.comment(),
                    .author = stored.author(),
                    .committed_at = absl::FromUnixMicros(stored.at_micros()),
                    .scope_erased = stored.erased_scope_size() > 0,
                    .commit = stored.commit(),
                    .patch = stored.patch(),
                    .correction = stored.correction()};
  if (!entry.scope_erased) entry.scope = layout.DecodePrefix(stored.scope());
  if (stored.has_date()) entry.date = Time{stored.date()};
  if (stored.has_span()) {
    entry.first_time = Time{stored.span().first()};
    entry.last_time = Time{stored.span().last()};
  }
  for (const StoredRepair& repair : stored.repairs()) {
    entry.repairs.push_back({repair.undo(), repair.author(),
                             absl::FromUnixMicros(repair.at_micros()), repair.commit()});
  }
  return entry;
}

Erasure ToErasure(const StoredErasure& stored) {
  return {.kind = static_cast<ErasureKind>(stored.kind()),
          .keys = stored.keys(),
          .author = stored.author(),
          .at = absl::FromUnixMicros(stored.at_micros()),
          .after_load = LoadNumber{stored.after_load()}};
}

}  // namespace zipper::storage
