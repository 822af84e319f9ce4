#include "storage/retention/pruned_key_writer.h"

#include <algorithm>
#include <span>

#include "model/cancellation.h"
#include "storage/engine/metadata.h"

namespace zipper::storage {
namespace {

// Returns the slots in which one of `rows` differs from `kept_row`, or all slots if the key is
// absent at the cutoff. Returns nullopt if there is no such row.
std::optional<SlotSet> FindPrunedSlots(std::span<const TimedRow> rows, Content kept_row,
                                       size_t slot_count, Arena& arena) {
  std::optional<SlotSet> slots;
  for (const auto& [time, row] : rows) {
    arena.RecordRead(row);
    if (row == kept_row) continue;
    if (!slots) slots.emplace();
    RowDecoder removed_cells(row);
    RowDecoder kept_cells(kept_row.value_or(""));
    for (size_t slot = 0; slot < slot_count; ++slot) {
      if (removed_cells.Next() != kept_cells.Next() || !kept_row) slots->Add(slot);
    }
  }
  return slots;
}

}  // namespace

PrunedKeyWriter::PrunedKeyWriter(CommitBuilder& builder)
    : builder_(builder), reader_(builder.base()) {
  builder.state().mutable_pruned()->set_has_key_records(reader_.is_complete());
}

absl::Status PrunedKeyWriter::Add(const FoldContext& context, std::string_view key,
                                  const FoldResult& folded, Time cutoff, Arena& arena) {
  BuildRowTimeline(context, folded, arena, rows_);
  rows_.erase(std::ranges::lower_bound(rows_, cutoff, {}, &TimedRow::time), rows_.end());
  if (rows_.empty()) return absl::OkStatus();
  const bool is_live = folded.history.FindVersionAt({cutoff.ticks - 1}) != nullptr;
  std::optional<SlotSet> slots =
      FindPrunedSlots(rows_, is_live ? Content(rows_.back().row) : std::nullopt,
                      context.row_rules.slots().size(), arena);
  if (!slots) return absl::OkStatus();
  // Each record adds a slot, so the number of a key's records does not grow with that of prunes.
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<SlotSet> recorded_slots,
                          reader_.ReadPrunedSlots(key));
  if (recorded_slots) slots->AddAll(recorded_slots->bitmap());
  if (slots == recorded_slots) return absl::OkStatus();
  ByteWriter record_key;
  record_key.WriteBytes(MakePrunedKeyPrefix(key));
  record_key.WriteBigEndian(builder_.commit_number());
  return builder_.PutMetadata(record_key.view(), slots->bitmap());
}

absl::Status DeletePrunedKeyRecordsOfCommit(uint64_t commit_number, CommitBuilder& builder) {
  return ForEachMetadataRecord(builder.base(), MakeMetadataKey(MetadataKind::kPrunedKey),
                               [&](std::string_view record_key, std::string_view) {
                                 return DecodeLastKeyComponent(record_key) == commit_number
                                            ? builder.DeleteMetadata(record_key)
                                            : CheckNotCancelled();
                               });
}

absl::Status DeletePrunedKeyRecords(std::string_view key, CommitBuilder& builder) {
  return ForEachMetadataRecord(builder.base(), MakePrunedKeyPrefix(key),
                               [&](std::string_view record_key, std::string_view) {
                                 return builder.DeleteMetadata(record_key);
                               });
}

}  // namespace zipper::storage
