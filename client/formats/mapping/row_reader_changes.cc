// The part of RowReader that converts the changes of a feed into rows.
#include <algorithm>

#include "client/formats/cdc/change_metadata.h"
#include "client/formats/mapping/row_reader.h"
#include "model/error.h"

namespace zipper::formats {

namespace {

bool IsOmitted(const Cell& cell) {
  return cell.kind == Cell::kAbsent || cell.kind == Cell::kUnchanged;
}

}  // namespace

absl::Status RowReader::AddChange(const ChangeMetadata& change) {
  if (!change.time_micros && !options_.has_default_time && !GetMessageTime()) {
    return MakeError(
        Reason::kBadRow,
        "the event has no change time, as in an initial snapshot; pass --date as the default");
  }
  std::span<const Cell> cells = file_->cells();
  const auto lacks_value = [&](const ColumnSource& source) {
    return source.cell_index ? IsOmitted(cells[*source.cell_index]) : !source.default_value;
  };
  const auto changes_key = [&](const ColumnSource& source) {
    if (!source.is_key || !source.cell_index || lacks_value(source)) return false;
    const Cell& old_cell = change.before_image[*source.cell_index];
    return !old_cell.is_null() && old_cell.text != cells[*source.cell_index].text;
  };
  const bool is_key_change = std::ranges::any_of(sources_, changes_key);
  is_patch_ = change.is_update || matcher_.is_patch();
  std::vector<Cell> completed_cells;
  if (!change.deleted && std::ranges::any_of(sources_, lacks_value)) {
    ZIPPER_ASSIGN_OR_RETURN(completed_cells, CompleteImage(change, is_key_change));
    cells = completed_cells;
  }
  if (is_key_change) {
    std::vector<Cell> old_key_cells(cells.begin(), cells.end());
    for (const ColumnSource& source : sources_) {
      if (changes_key(source)) {
        old_key_cells[*source.cell_index] = change.before_image[*source.cell_index];
      }
    }
    ZIPPER_RETURN_IF_ERROR(AddChangedRow(old_key_cells, change, true));
  }
  return AddChangedRow(cells, change, change.deleted);
}

absl::StatusOr<std::vector<Cell>> RowReader::CompleteImage(const ChangeMetadata& change,
                                                           bool is_key_change) const {
  std::vector<Cell> cells(file_->cells().begin(), file_->cells().end());
  for (size_t column = 0; column < sources_.size(); ++column) {
    const auto& [index, is_key, default_value] = sources_[column];
    const bool is_absent = !index || cells[*index].kind == Cell::kAbsent;
    if (is_absent ? default_value.has_value() : !IsOmitted(cells[*index])) continue;
    // The key's previous row has the value.
    if (change.is_update && !is_key && !is_key_change) continue;
    if (index && !IsOmitted(change.before_image[*index])) {
      cells[*index] = change.before_image[*index];
    } else if (!is_absent) {
      return AddColumnContext(*index, MakeErrorWithMessage(Reason::kBadRow, cells[*index].text));
    } else if (change.is_update && is_key && !change.has_all_columns) {
      return MakeError(Reason::kBadRow, "the update lacks the key column ",
                       matcher_.columns()[column].name,
                       "; set binlog_row_image to FULL or NOBLOB in the source");
    } else if (is_key_change && !is_key && !(change.has_all_columns && matcher_.is_patch())) {
      return MakeError(Reason::kBadRow, "the update changes the key and lacks the column ",
                       matcher_.columns()[column].name,
                       ", which the new key cannot inherit; set binlog_row_image=FULL in the "
                       "source, or pass --missing ",
                       matcher_.columns()[column].name, " for NULL");
    }
  }
  return cells;
}

absl::Status RowReader::AddChangedRow(std::span<const Cell> cells, const ChangeMetadata& change,
                                      bool deleted) {
  for (const ColumnSource& source : sources_) {
    if (!source.cell_index || (deleted && !source.is_key)) continue;
    const Cell& cell = cells[*source.cell_index];
    if (cell.kind != Cell::kUnavailable && (cell.kind != Cell::kUnchanged || !source.is_key)) {
      continue;
    }
    return AddColumnContext(*source.cell_index, MakeErrorWithMessage(Reason::kBadRow, cell.text));
  }
  ZIPPER_RETURN_IF_ERROR(AddValues(cells, deleted));
  block_.deletes.push_back(deleted ? 1 : 0);
  AppendMoment(
      change.time_micros ? std::optional(Moment{*change.time_micros, true}) : GetMessageTime(),
      options_.calendar.zone(), block_.times);
  block_.logs.Append(Value::Text(change.log));
  block_.orders.Append(Value::Text(change.position));
  block_.snapshot_rows.push_back(change.is_snapshot_row ? 1 : 0);
  block_.event_hashes.push_back(change.event_hash);
  block_bytes_ += change.log.size() + change.position.size() + (2 * kTextOffsetBytes) +
                  sizeof(int64_t) + sizeof(uint32_t);
  return absl::OkStatus();
}

}  // namespace zipper::formats
