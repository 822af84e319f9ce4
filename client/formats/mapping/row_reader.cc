#include "client/formats/mapping/row_reader.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/formats/mapping/order_cell.h"
#include "model/assert.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {
namespace {

// The bytes that a row adds to a message beyond its cells.
constexpr size_t kRowOverhead = 4;

// Returns whether `error` is about one row, so that other rows may be valid.
bool IsRowError(const absl::Status& error) {
  return HasReason(error, Reason::kBadRow) || HasReason(error, Reason::kTooLarge);
}

}  // namespace

RowReader::RowReader(std::unique_ptr<RecordReader> file, const ColumnMatcher& matcher,
                     RowOptions options)
    : file_(std::move(file)),
      matcher_(matcher),
      options_(std::move(options)),
      parser_(options_.values, options_.calendar.zone(), file_->delimiter()),
      previous_text_bytes_(matcher.columns().size()),
      is_patch_(matcher.is_patch()) {}

absl::Status RowReader::MapColumns() {
  ZIPPER_ASSIGN_OR_RETURN(mapping_, matcher_.MapColumns(*file_));
  mapped_column_count_ = file_->column_names().size();
  sources_.clear();
  for (size_t column = 0; column < mapping_.values.size(); ++column) {
    ColumnSource& source =
        sources_.emplace_back(ColumnSource{mapping_.values[column], matcher_.IsKey(column)});
    if (const std::optional<std::string>* default_value = matcher_.GetDefaultValue(column)) {
      source.default_value = *default_value ? Cell{**default_value, Cell::kText} : Cell{};
    }
  }
  if (mapping_.end && mapping_.times.empty()) {
    return MakeError(Reason::kColumnMismatch, "the file has an end column but no start column");
  }
  return absl::OkStatus();
}

void RowReader::StartBlock() {
  block_ = {.origin = file_->input().name()};
  block_bytes_ = 0;
  const size_t expected_row_count = previous_row_count_ + (previous_row_count_ / 16);
  block_.lines.reserve(expected_row_count);
  for (const ColumnDef& definition : matcher_.columns()) {
    const size_t bytes = previous_text_bytes_[block_.values.size()];
    Column& column = block_.values.emplace_back(definition.type);
    column.text.reserve(bytes + (bytes / 16));
    IsText(column.type) ? column.ends.reserve(expected_row_count)
                        : column.numbers.reserve(expected_row_count);
  }
}

absl::StatusOr<RowBlock> RowReader::ReadBlock() {
  StartBlock();
  // Validate the header even if no rows follow it.
  if (mapped_column_count_ == 0 && !file_->column_names().empty() &&
      !file_->has_self_describing_rows()) {
    if (const absl::Status status = MapColumns(); !status.ok()) return file_->AddLocation(status);
  }
  while (true) {
    if (!std::exchange(has_pending_row_, false)) {
      const uint64_t previous_line = file_->line();
      const absl::StatusOr<bool> has_row = file_->Next();
      if (!has_row.ok()) {
        return CollectRowErrors(has_row.status(), CanSkipMalformedRow(previous_line));
      }
      if (!*has_row) break;
    }
    const bool columns_changed = HaveColumnsChanged();
    if (block_bytes_ >= kBlockBytes || (columns_changed && block_.rows > 0)) {
      has_pending_row_ = true;
      break;
    }
    absl::Status status = columns_changed ? MapColumns() : absl::OkStatus();
    if (status.ok()) status = AddRecord();
    if (!status.ok()) return CollectRowErrors(file_->AddLocation(status), /*can_continue=*/true);
  }
  previous_row_count_ = block_.rows;
  for (size_t i = 0; i < block_.values.size(); ++i) {
    previous_text_bytes_[i] = block_.values[i].text.size();
  }
  return std::move(block_);
}

bool RowReader::HaveColumnsChanged() const {
  return file_->column_names().size() != mapped_column_count_ || sources_.empty();
}

bool RowReader::CanSkipMalformedRow(uint64_t previous_line) const {
  return !file_->has_self_describing_rows() && file_->line() > previous_line;
}

absl::Status RowReader::CollectRowErrors(absl::Status error, bool can_continue) {
  if (!IsRowError(error) || file_->message() != nullptr) return error;
  previous_row_count_ = 0;
  std::ranges::fill(previous_text_bytes_, 0);
  while (true) {
    if (!error.ok()) {
      row_errors_.Add(error);
      if (!can_continue || !IsRowError(error)) {
        row_errors_.MarkIncomplete();
        break;
      }
    }
    // An invalid row leaves the block's columns with different lengths.
    if (!error.ok() || block_bytes_ >= kBlockBytes) StartBlock();
    const uint64_t previous_line = file_->line();
    const absl::StatusOr<bool> has_row = file_->Next();
    if (has_row.ok() && !*has_row) break;
    error = has_row.status();
    can_continue = error.ok() || CanSkipMalformedRow(previous_line);
    if (!error.ok()) continue;
    if (HaveColumnsChanged()) {
      StartBlock();
      error = MapColumns();
    }
    if (error.ok()) error = AddRecord();
    if (!error.ok()) error = file_->AddLocation(error);
  }
  return row_errors_.ToStatus();
}

absl::Status RowReader::AddColumnContext(size_t cell_index, const absl::Status& status) const {
  return formats::AddColumnContext(*file_, cell_index, status);
}

absl::StatusOr<bool> RowReader::IsDelete(size_t cell_index) {
  const Cell& cell = file_->cells()[cell_index];
  if (cell.is_unreadable()) return AddColumnContext(cell_index, MakeUnreadableCellError(cell));
  if (!mapping_.delete_values.empty()) {
    const absl::string_view code = absl::StripAsciiWhitespace(ToAbsl(cell.text));
    return !cell.is_null() && std::ranges::any_of(mapping_.delete_values, [&](const auto& value) {
      return absl::EqualsIgnoreCase(code, value);
    });
  }
  const absl::StatusOr<Value> flag = parser_.Parse(Type::kBool, cell);
  if (flag.ok()) return flag->number != 0;
  return AddColumnContext(cell_index,
                          MakeError(Reason::kBadRow, flag.status().message(),
                                    "; for operation codes, pass --delete-column ",
                                    ToPrintable(file_->column_names()[cell_index]), "=CODE"));
}

absl::Status RowReader::AddRecord() {
  if (const ChangeMetadata* change = file_->change()) return AddChange(*change);
  const std::span<const Cell> cells = file_->cells();
  bool deleted = options_.all_deletes;
  if (mapping_.deleted) {
    ZIPPER_ASSIGN_OR_RETURN(deleted, IsDelete(*mapping_.deleted));
  }
  if (mapping_.deleted || deleted) block_.deletes.push_back(deleted ? 1 : 0);
  std::span<const Cell> value_cells = cells;
  if (options_.empty_cells != EmptyCells::kClear && !deleted &&
      !file_->has_self_describing_rows()) {
    ZIPPER_ASSIGN_OR_RETURN(value_cells, ResolveEmptyCells());
  }
  ZIPPER_RETURN_IF_ERROR(AddValues(value_cells, deleted));
  if (!mapping_.times.empty() || GetMessageTime()) {
    ZIPPER_RETURN_IF_ERROR(AddTimes());
  } else if (!options_.has_default_time) {
    return MakeError(Reason::kBadRequest, "the rows have no time; pass --date or --time-column");
  }
  if (!mapping_.orders.empty()) ZIPPER_RETURN_IF_ERROR(AddOrders());
  if (mapping_.surrogate_key) {
    const absl::StatusOr<Value> surrogate_key =
        parser_.Parse(Type::kInt, cells[*mapping_.surrogate_key]);
    if (!surrogate_key.ok()) {
      return AddColumnContext(*mapping_.surrogate_key, surrogate_key.status());
    }
    block_.surrogate_keys.push_back(surrogate_key->number);
    block_bytes_ += sizeof(int64_t);
  }
  for (const size_t cell_index : mapping_.unnamed) {
    if (cells[cell_index].text.empty()) continue;
    return MakeError(Reason::kColumnMismatch, "field ", cell_index + 1, " contains \"",
                     ToPrintable(cells[cell_index].text),
                     "\" but has no name in the header; pass --ignore ",
                     file_->column_names()[cell_index], ", or --map it under that name");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::span<const Cell>> RowReader::ResolveEmptyCells() {
  resolved_cells_.assign_range(file_->cells());
  for (const ColumnSource& source : sources_) {
    if (source.is_key || !source.cell_index) continue;
    Cell& cell = resolved_cells_[*source.cell_index];
    if (!cell.text.empty()) continue;
    if (file_->is_typed() && (!cell.is_null() || options_.empty_cells != EmptyCells::kKeep))
      continue;
    if (options_.empty_cells == EmptyCells::kReject) {
      return AddColumnContext(
          *source.cell_index,
          MakeError(Reason::kBadRow,
                    "the cell is empty; pass --empty-cells keep to leave the value as it is, or "
                    "--empty-cells clear to remove it"));
    }
    cell.kind = Cell::kUnchanged;
  }
  return std::span<const Cell>(resolved_cells_);
}

absl::Status RowReader::AddValues(std::span<const Cell> cells, bool deleted) {
  ZIPPER_ASSERT(cells.size() == mapped_column_count_);
  size_t row_bytes = 0;
  Column* column = block_.values.data();
  for (const ColumnSource& source : sources_) {
    const Cell* cell = source.cell_index ? &cells[*source.cell_index] : nullptr;
    if (cell == nullptr || cell->kind == Cell::kAbsent || cell->kind == Cell::kUnchanged ||
        cell->may_be_null_marker() || cell->is_unreadable() || HasSurroundingSpace(*cell) ||
        deleted) [[unlikely]] {
      const size_t old_size = column->text.size();
      ZIPPER_RETURN_IF_ERROR(AddSpecialValue(column - block_.values.data(), cell, deleted));
      row_bytes += column->text.size() - old_size;
    } else if (column->type == Type::kString && !cell->is_null()) {
      column->text.append(cell->text);
      column->ends.push_back(static_cast<uint32_t>(column->text.size()));
      row_bytes += cell->text.size();
    } else {
      const size_t old_size = column->text.size();
      if (const absl::Status status =
              parser_.Append(*cell, *column, file_->column_names()[*source.cell_index]);
          !status.ok()) {
        return AddColumnContext(*source.cell_index, status);
      }
      row_bytes += column->text.size() - old_size + kTextOffsetBytes;
    }
    ++column;
  }
  if (row_bytes > kMaxRowBytes + (sources_.size() * kTextOffsetBytes)) {
    return MakeError(Reason::kTooLarge, "the row has ", row_bytes, " bytes; the limit is ",
                     kMaxRowBytes);
  }
  block_bytes_ += row_bytes + sources_.size() + kRowOverhead;
  block_.lines.push_back(file_->line());
  ++block_.rows;
  return absl::OkStatus();
}

absl::Status RowReader::AddSpecialValue(size_t index, const Cell* cell, bool deleted) {
  const ColumnSource& source = sources_[index];
  Column& column = block_.values[index];
  if (deleted && !source.is_key) return parser_.Append({}, column);
  if (cell == nullptr || cell->kind == Cell::kAbsent) {
    if (source.default_value) {
      const absl::Status status = parser_.Append(*source.default_value, column);
      return status.ok() ? status : MakeError(Reason::kBadRequest, "--scope: ", status.message());
    }
    if (source.is_key || !is_patch_) return MakeMissingColumnsError(index, deleted);
  }
  if (cell == nullptr || cell->kind == Cell::kAbsent || cell->kind == Cell::kUnchanged) {
    AddUnsentValue(index);
    return absl::OkStatus();
  }
  if (column.type == Type::kString && HasSurroundingSpace(*cell)) {
    if (source.is_key) return AddColumnContext(*source.cell_index, MakeKeySpaceError(*cell));
    if (first_padded_line_ == 0) first_padded_line_ = file_->line();
  }
  if (column.type == Type::kString && cell->kind == Cell::kEmpty && first_empty_string_line_ == 0) {
    first_empty_string_line_ = file_->line();
  }
  return AddColumnContext(*source.cell_index,
                          parser_.Append(*cell, column, file_->column_names()[*source.cell_index]));
}

void RowReader::AddUnsentValue(size_t index) {
  block_.values[index].Append(Value::Null());
  if (block_.unsent.size() <= index) block_.unsent.resize(index + 1);
  std::vector<uint8_t>& unsent = block_.unsent[index];
  block_bytes_ += block_.rows + 1 - unsent.size();
  unsent.resize(block_.rows);
  unsent.push_back(1);
}

absl::Status RowReader::MakeMissingColumnsError(size_t first_index, bool deleted) const {
  std::vector<std::string> missing;
  for (size_t i = first_index; i < sources_.size(); ++i) {
    const ColumnSource& source = sources_[i];
    const bool is_present =
        source.cell_index && file_->cells()[*source.cell_index].kind != Cell::kAbsent;
    const bool is_optional = source.default_value || ((deleted || is_patch_) && !source.is_key);
    if (!is_present && !is_optional) missing.push_back(matcher_.columns()[i].name);
  }
  return matcher_.MakeMismatchError({}, missing);
}

std::optional<Moment> RowReader::GetMessageTime() const {
  const Message* message = file_->message();
  if (message == nullptr || !message->time_micros) return std::nullopt;
  return Moment{*message->time_micros, true};
}

absl::Status RowReader::AddTimes() {
  const Calendar& calendar = options_.calendar;
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<PreciseTime> time,
                          ReadRowTime(*file_, mapping_, parser_));
  const std::optional<Moment> start = time ? std::optional(time->moment) : GetMessageTime();
  // An import's unknown member has no time, which the server tells from an invalid row.
  if (!start && !options_.has_default_time && !mapping_.end) {
    return AddColumnContext(
        mapping_.times.back(),
        MakeError(Reason::kBadRow, "the row has no time; add one, or pass --date as the default"));
  }
  AppendMoment(start, calendar.zone(), block_.times);
  block_bytes_ += sizeof(int64_t) + SetTimeNanos(time ? time->nanos : 0, block_);
  if (!mapping_.end) return absl::OkStatus();
  if (previous_row_count_ == 0) exported_range_detector_.AddRow(*file_, mapping_);
  ZIPPER_ASSIGN_OR_RETURN(
      const std::optional<Moment> end,
      ReadRowEnd(*file_, *mapping_.end, calendar, options_.open_end, start, parser_));
  AppendRowEnd(end, file_->cells()[*mapping_.end].text, calendar.zone(), block_.ends);
  block_bytes_ += sizeof(int64_t);
  return absl::OkStatus();
}

absl::Status RowReader::AddOrders() {
  for (size_t i = 0; i < mapping_.orders.size(); ++i) {
    const size_t cell_index = mapping_.orders[i];
    // MapColumns rejects such a message at the start of a batch, so every position must.
    if (file_->message() != nullptr && file_->cells()[cell_index].kind == Cell::kAbsent) {
      return MakeError(Reason::kColumnMismatch, "--order-column: the message has no column \"",
                       ToPrintable(matcher_.order_columns()[i].name), "\"");
    }
    const auto table_column = std::ranges::find(mapping_.values, std::optional(cell_index));
    const Type type = table_column == mapping_.values.end()
                          ? Type::kString
                          : matcher_.columns()[table_column - mapping_.values.begin()].type;
    const absl::StatusOr<size_t> byte_count = AppendOrderCell(
        file_->cells()[cell_index], matcher_.order_columns()[i], type, i, parser_, block_);
    if (!byte_count.ok()) return AddColumnContext(cell_index, byte_count.status());
    block_bytes_ += *byte_count;
  }
  return absl::OkStatus();
}

std::vector<std::string> RowReader::GetWarnings() const {
  std::vector<std::string> warnings = file_->GetWarnings();
  if (first_padded_line_ != 0) {
    warnings.push_back(
        absl::StrCat(file_->input().name(), ":", first_padded_line_,
                     ": leading or trailing spaces in values were preserved; --trim removes them"));
  }
  if (first_empty_string_line_ != 0) {
    warnings.push_back(
        absl::StrCat(file_->input().name(), ":", first_empty_string_line_,
                     ": empty fields were read as empty strings, as --format tsv does; "
                     "--format csv reads them as NULL"));
  }
  return warnings;
}

}  // namespace zipper::formats
