// The conversions of message_conversion.h for load.proto.
#include "proto/field_conversion.h"
#include "proto/message_conversion.h"
#include "proto/repeated_fields.h"

namespace zipper::proto {

Ends FromProto(v1::Ends ends) {
  return v1::Ends_IsValid(ends) ? static_cast<Ends>(ends) : Ends::kUnspecified;
}

void ToProto(const LoadSpec& spec, v1::LoadSpec& out) {
  AppendToField(spec.columns, out.mutable_columns());
  AppendToField(spec.missing, out.mutable_missing());
  EncodeNamedValues(spec.scope, *out.mutable_scope());
  out.set_date(spec.date);
  out.set_snapshot(spec.snapshot);
  out.set_load_id(spec.load_id);
  out.set_replace(spec.replace);
  AppendToField(spec.replace_loads, out.mutable_replace_loads());
  out.set_dry_run(spec.dry_run);
  out.set_allow_mass_delete(spec.allow_mass_delete);
  out.set_allow_future(spec.allow_future);
  out.set_allow_unterminated(spec.allow_unterminated);
  for (const std::string& column : spec.order_columns) {
    out.add_order_columns(EscapeInvalidUtf8(column));
  }
  out.set_file_order(spec.file_order);
  out.set_patch(spec.patch);
  out.set_correct(spec.correct);
  out.set_allow_close(spec.allow_close);
  out.set_ends(static_cast<v1::Ends>(spec.ends));
  if (spec.checkpoint) EncodeCheckpoint(*spec.checkpoint, *out.mutable_checkpoint());
  out.set_comment(EscapeInvalidUtf8(spec.comment));
}

LoadSpec FromProto(const v1::LoadSpec& message) {
  LoadSpec spec{.columns = ToVector(message.columns()),
                .missing = ToVector(message.missing()),
                .scope = DecodeNamedValues(message.scope()),
                .date = message.date(),
                .snapshot = message.snapshot(),
                .load_id = message.load_id(),
                .replace = message.replace(),
                .replace_loads = ToVector<LoadNumber>(message.replace_loads()),
                .dry_run = message.dry_run(),
                .allow_mass_delete = message.allow_mass_delete(),
                .allow_future = message.allow_future(),
                .allow_unterminated = message.allow_unterminated(),
                .ends = FromProto(message.ends()),
                .comment = message.comment(),
                .patch = message.patch(),
                .correct = message.correct(),
                .allow_close = message.allow_close()};
  spec.order_columns = ToVector(message.order_columns());
  spec.file_order = message.file_order();
  if (message.has_checkpoint()) spec.checkpoint = DecodeCheckpoint(message.checkpoint());
  return spec;
}

void ToProto(const Receipt& receipt, v1::Receipt& out) {
  out.set_load(Number(receipt.load));
  out.set_rows(receipt.rows);
  out.set_inserted(receipt.inserted);
  out.set_changed(receipt.changed);
  out.set_deleted(receipt.deleted);
  out.set_unchanged(receipt.unchanged);
  out.set_withdrawn(receipt.withdrawn);
  AppendToField(receipt.undone, out.mutable_undone());
  AppendToField(receipt.redone, out.mutable_redone());
  out.set_repeated(receipt.repeated);
  out.set_dry_run(receipt.dry_run);
  out.set_dropped(receipt.dropped);
  out.set_readded(receipt.readded);
  out.set_zero_length(receipt.zero_length);
  out.set_unknown_members(receipt.unknown_members);
  out.set_gaps(receipt.gaps);
  out.set_gap_example(EscapeInvalidUtf8(receipt.gap_example));
  out.set_copy_of(Number(receipt.copy_of));
}

Receipt FromProto(const v1::Receipt& message) {
  return {.load = LoadNumber{message.load()},
          .rows = message.rows(),
          .inserted = message.inserted(),
          .changed = message.changed(),
          .deleted = message.deleted(),
          .unchanged = message.unchanged(),
          .withdrawn = message.withdrawn(),
          .undone = ToVector<LoadNumber>(message.undone()),
          .redone = ToVector<LoadNumber>(message.redone()),
          .repeated = message.repeated(),
          .dry_run = message.dry_run(),
          .copy_of = LoadNumber{message.copy_of()},
          .dropped = message.dropped(),
          .readded = message.readded(),
          .zero_length = message.zero_length(),
          .unknown_members = message.unknown_members(),
          .gaps = message.gaps(),
          .gap_example = message.gap_example()};
}

void ToProto(const LedgerEntry& entry, const Calendar& calendar, v1::LedgerEntry& out) {
  ToProto(entry.receipt, *out.mutable_receipt());
  out.set_snapshot(entry.snapshot);
  out.set_load_id(entry.load_id);
  EncodeNamedValues(entry.scope, *out.mutable_scope());
  out.set_date(FormatOptionalTime(entry.date, calendar));
  out.set_first_time(FormatOptionalTime(entry.first_time, calendar));
  out.set_last_time(FormatOptionalTime(entry.last_time, calendar));
  out.set_comment(EscapeInvalidUtf8(entry.comment));
  out.set_author(EscapeInvalidUtf8(entry.author));
  EncodeTimestamp(entry.committed_at, *out.mutable_committed_at());
  for (const Repair& repair : entry.repairs) {
    v1::Repair& added = *out.add_repairs();
    added.set_undo(repair.undo);
    added.set_commit(repair.commit);
    added.set_author(EscapeInvalidUtf8(repair.author));
    EncodeTimestamp(repair.at, *added.mutable_at());
  }
  out.set_undone(entry.undone());
  out.set_scope_erased(entry.scope_erased);
  out.set_commit(entry.commit);
  out.set_patch(entry.patch);
  out.set_correction(entry.correction);
}

LedgerEntry FromProto(const v1::LedgerEntry& message) {
  LedgerEntry entry{.receipt = FromProto(message.receipt()),
                    .snapshot = message.snapshot(),
                    .load_id = message.load_id(),
                    .scope = DecodeNamedValues(message.scope()),
                    .date = ParseOptionalTime(message.date()),
                    .first_time = ParseOptionalTime(message.first_time()),
                    .last_time = ParseOptionalTime(message.last_time()),
                    .comment = message.comment(),
                    .author = message.author(),
                    .committed_at = DecodeTimestamp(message.committed_at()),
                    .scope_erased = message.scope_erased(),
                    .commit = message.commit(),
                    .patch = message.patch(),
                    .correction = message.correction()};
  for (const v1::Repair& repair : message.repairs()) {
    entry.repairs.push_back(
        {repair.undo(), repair.author(), DecodeTimestamp(repair.at()), repair.commit()});
  }
  return entry;
}

void ToProto(const Erasure& erasure, v1::Erasure& out) {
  out.set_kind(static_cast<v1::Erasure::Kind>(erasure.kind));
  out.set_keys(erasure.keys);
  out.set_author(EscapeInvalidUtf8(erasure.author));
  EncodeTimestamp(erasure.at, *out.mutable_at());
  out.set_after_load(Number(erasure.after_load));
}

Erasure FromProto(const v1::Erasure& message) {
  return {.kind = static_cast<ErasureKind>(message.kind()),
          .keys = message.keys(),
          .author = message.author(),
          .at = DecodeTimestamp(message.at()),
          .after_load = LoadNumber{message.after_load()}};
}

}  // namespace zipper::proto
