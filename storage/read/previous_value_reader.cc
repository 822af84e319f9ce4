#include "storage/read/previous_value_reader.h"

#include <algorithm>

#include "storage/format/unconvertible_cell.h"

namespace zipper::storage {

absl::StatusOr<size_t> PreviousValueReader::AppendValues(std::string_view key,
                                                         const Version& version, Block& block) {
  ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
  if (key != key_) ZIPPER_RETURN_IF_ERROR(LoadRowHistory(key));
  const std::vector<ColumnLocation>& locations = projector_.previous_columns();
  const size_t row_count =
      std::ranges::lower_bound(rows_, version.end, {}, &TimedRow::time) - rows_.begin();
  // Only a month end that a prune retained has no statement.
  if (row_count == 0 && version.end >= snapshot_.pruned_before()) {
    return MakeCorruptRecordError("chain");
  }
  size_t byte_count = 0;
  for (size_t i = 0; i < locations.size(); ++i) {
    const PreviousCell previous =
        row_count == 0 ? PreviousCell() : previous_cells_[((row_count - 1) * locations.size()) + i];
    if (!previous) ZIPPER_RETURN_IF_ERROR(CheckNotPruned(version, locations[i].index));
    const EncodedCell cell = previous.value_or(EncodedCell());
    // At a system time, the value may be from a load that was undone before a change of type.
    if (IsUnconvertibleCell(cell)) {
      const TableLayout& layout = *snapshot_.layout;
      return MakeError(Reason::kNotConvertible, "key ", layout.FormatKey(key),
                       ": the previous value of column ",
                       layout.row_rules.slots()[locations[i].index].name,
                       " does not convert to the column's current type");
    }
    arena_.RecordRead(cell.value_or(""));
    block[projector_.column_count() + i].Append(DecodeCell(locations[i].type, cell));
    byte_count += cell.value_or("").size();
  }
  return byte_count;
}

absl::Status PreviousValueReader::CheckNotPruned(const Version& version, size_t slot) const {
  if (projector_.null_if_pruned() ||
      (pruned_keys_.is_complete() && !(pruned_slots_ && pruned_slots_->Contains(slot)))) {
    return absl::OkStatus();
  }
  const TableLayout& layout = *snapshot_.layout;
  return WithDetail(
      MakeError(Reason::kPruned, "key ", layout.FormatKey(key_), ", version from ",
                layout.calendar.Format(version.start), ": the previous value of column ",
                layout.row_rules.slots()[slot].name, " is from before ",
                layout.calendar.Format(snapshot_.pruned_before()),
                ", the table's prune cutoff; set `null_if_pruned` to get NULL for such values"),
      kFieldDetail, "null_if_pruned");
}

// An overwrite column changes within a version, so this uses the key's statements.
absl::Status PreviousValueReader::LoadRowHistory(std::string_view key) {
  key_ = key;
  arena_.Reset();
  ZIPPER_RETURN_IF_ERROR(reader_.Read(key, Time::Beginning(), arena_, stored_));
  ChangeCounts unused_counts;
  const FoldContext context = snapshot_.MakeFoldRules(snapshot_.active_loads);
  FoldHistory(context, key, stored_.history, {}, snapshot_.pruned_before(), arena_, folded_,
              unused_counts);
  if (!projector_.null_if_pruned()) {
    ZIPPER_ASSIGN_OR_RETURN(pruned_slots_, pruned_keys_.ReadPrunedSlots(key));
  }

  const std::vector<ColumnLocation>& locations = projector_.previous_columns();
  BuildRowTimeline(context, folded_, arena_, rows_);
  previous_cells_.clear();
  for (size_t i = 0; i < rows_.size(); ++i) {
    arena_.RecordRead(rows_[i].row);
    for (const ColumnLocation& location : locations) {
      PreviousCell previous;
      if (i > 0) {
        const EncodedCell cell = GetCell(rows_[i - 1].row, location.index);
        previous = cell != GetCell(rows_[i].row, location.index)
                       ? PreviousCell(std::in_place, cell)
                       : previous_cells_[previous_cells_.size() - locations.size()];
      }
      previous_cells_.push_back(previous);
    }
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
