#include "client/publish/row_converter.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "model/error.h"
#include "model/utf8.h"

namespace zipper::publish {
namespace {

// A B-tree entry holds 2,704 bytes, including its header, the start and each column's overhead.
constexpr size_t kMaxPostgresKeyBytes = 2640;
constexpr size_t kPostgresKeyColumnOverheadBytes = 16;

// Returns false only if a key fits whenever each of its cells is no longer than those of `cells`.
bool MayHaveLongKey(const TableLayout& layout, const Column& cells) {
  uint32_t max_cell_bytes = 0;
  uint32_t begin = 0;
  for (const uint32_t end : cells.ends) {
    max_cell_bytes = std::max(max_cell_bytes, end - std::exchange(begin, end));
  }
  if (layout.dialect != Dialect::kPostgres) return max_cell_bytes > layout.max_key_characters;
  return (max_cell_bytes + kPostgresKeyColumnOverheadBytes) * layout.key_indexes.size() >
         kMaxPostgresKeyBytes;
}

// Returns false only if the target can hold every cell of `cells`. Avoids a check for each row in
// the common case.
bool MayHaveUnsupportedCell(const TableLayout& layout, size_t column, const Column& cells) {
  if (layout.columns[column].key_position > 0 && MayHaveLongKey(layout, cells)) return true;
  return HasValueLimits(layout.dialect, cells.type) &&
         (cells.type != Type::kString || cells.text.contains('\0'));
}

void RemoveRows(const std::set<size_t>& removed_rows, Block& rows) {
  for (Column& cells : rows) {
    Column kept(cells.type);
    for (size_t row = 0; row < cells.size(); ++row) {
      if (!removed_rows.contains(row)) kept.Append(cells[row]);
    }
    cells = std::move(kept);
  }
}

}  // namespace

RowConverter::RowConverter(const TableLayout& layout)
    : layout_(layout), open_end_(layout.calendar.ShownEnd(Time::Open())) {}

absl::Status RowConverter::ConvertBlock(VersionBlock& block) const {
  AppendGeneratedColumns(block);
  Block& rows = block.values;
  if (!std::ranges::equal(rows, layout_.definitions, {}, &Column::type, &ColumnDef::type)) {
    return MakeError(Reason::kInternal, "the server sent other columns than the table has");
  }
  // A removed key that the target cannot hold was never published, so there is nothing to delete.
  std::set<size_t> skipped_rows;
  for (size_t column = 0; column < rows.size(); ++column) {
    if (!MayHaveUnsupportedCell(layout_, column, rows[column])) continue;
    for (size_t row = 0; row < block.size(); ++row) {
      const std::string description = DescribeUnsupportedCell(rows, column, row);
      if (description.empty()) continue;
      if (block.surrogate_keys[row] != SurrogateKey{}) {
        return MakeCellError(rows, column, row, description);
      }
      skipped_rows.insert(row);
    }
  }
  if (!skipped_rows.empty()) RemoveRows(skipped_rows, rows);
  return absl::OkStatus();
}

void RowConverter::AppendGeneratedColumns(VersionBlock& block) const {
  Column starts(layout_.definitions[layout_.start_index()].type);
  Column ends(starts.type);
  Column surrogate_keys(Type::kInt);
  for (Column* cells : {&starts, &ends, &surrogate_keys}) cells->numbers.resize(block.size());
  for (size_t row = 0; row < block.size(); ++row) {
    const Time end = block.ends[row];
    starts.numbers[row] = block.starts[row].ticks;
    ends.numbers[row] = (end == Time::Open() ? open_end_ : layout_.calendar.ShownEnd(end)).ticks;
    surrogate_keys.numbers[row] = Number(block.surrogate_keys[row]);
  }
  for (Column* cells : {&starts, &ends, &surrogate_keys}) block.values.push_back(std::move(*cells));
}

std::string RowConverter::DescribeUnsupportedCell(const Block& rows, size_t column,
                                                  size_t row) const {
  const Value value = rows[column][row];
  const bool is_key = layout_.columns[column].key_position > 0;
  if (is_key && layout_.dialect == Dialect::kPostgres) {
    size_t key_bytes = 0;
    for (const size_t index : layout_.key_indexes) {
      key_bytes += rows[index][row].text.size() + kPostgresKeyColumnOverheadBytes;
    }
    if (key_bytes > kMaxPostgresKeyBytes) {
      return absl::StrCat(
          "a key of more than ",
          kMaxPostgresKeyBytes - (layout_.key_indexes.size() * kPostgresKeyColumnOverheadBytes),
          " bytes");
    }
  } else if (is_key && rows[column].type == Type::kString &&
             value.text.size() - std::ranges::count_if(value.text, IsUtf8Continuation) >
                 layout_.max_key_characters) {
    return absl::StrCat("a key of more than ", layout_.max_key_characters, " characters");
  }
  return DescribeUnsupportedValue(layout_.dialect, layout_.definitions[column], value);
}

absl::Status RowConverter::MakeCellError(const Block& rows, size_t column, size_t row,
                                         const std::string& description) const {
  const auto append_cell = [&](std::string* out, size_t index) {
    absl::StrAppend(
        out, layout_.columns[index].name, "=",
        ToPrintable(FormatValue(rows[index].type, rows[index][row], layout_.calendar.zone())));
  };
  const bool is_key = layout_.columns[column].key_position > 0;
  return MakeError(Reason::kBadRow,
                   absl::StrJoin(layout_.GetPrimaryKeyIndexes(), ", ", append_cell), ": column ",
                   layout_.columns[column].name, ": ", ToAbsl(GetDialectName(layout_.dialect)),
                   " cannot hold ", description,
                   is_key ? "; undo its load, or erase the key"
                          : "; correct the value, undo its load, or alter the column's type");
}

}  // namespace zipper::publish
