#include "storage/read/projector.h"

#include <algorithm>

#include "model/assert.h"
#include "model/error.h"
#include "storage/format/key_codec.h"

namespace zipper::storage {

absl::StatusOr<Projector> Projector::Make(const TableLayout& layout,
                                          const std::vector<std::string>& column_names) {
  if (column_names.size() > layout.locations.size()) {
    return MakeError(Reason::kBadRequest, "the request names ", column_names.size(),
                     " columns, but the table has only ", layout.locations.size());
  }
  std::vector<ColumnLocation> locations;
  for (const std::string& name : column_names) {
    ZIPPER_ASSIGN_OR_RETURN(locations.emplace_back(), layout.FindColumn(name));
  }
  return Projector(layout, locations);
}

Projector::Projector(const TableLayout& layout, const std::vector<ColumnLocation>& locations)
    : layout_(&layout), scratch_(layout.key_columns.size()) {
  row_columns_.reserve(locations.size());
  for (const ColumnLocation& location : locations) {
    const ProjectedColumn column{location.index, column_count(), location.type};
    (location.in_key ? key_columns_ : row_columns_).push_back(column);
  }
  std::ranges::sort(key_columns_, {}, &ProjectedColumn::stored_index);
  std::ranges::sort(row_columns_, {}, &ProjectedColumn::stored_index);
}

absl::StatusOr<Projector> Projector::Make(const TableLayout& layout, const Projection& projection) {
  // Most requests name no columns, and finding every column by name is expensive in a wide table.
  if (!projection.columns && projection.previous.empty()) {
    return Projector(layout, layout.live_locations);
  }
  ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> columns,
                          GetProjectedColumns(layout.schema, projection));
  std::vector<std::string> column_names(columns.size() - projection.previous.size());
  for (size_t i = 0; i < column_names.size(); ++i) column_names[i] = std::move(columns[i].name);
  ZIPPER_ASSIGN_OR_RETURN(Projector projector, Make(layout, column_names));
  projector.null_if_pruned_ = projection.null_if_pruned;
  for (const std::string& name : projection.previous) {
    ZIPPER_ASSIGN_OR_RETURN(projector.previous_columns_.emplace_back(), layout.FindColumn(name));
    if (!projector.previous_columns_.back().in_key) continue;
    return MakeError(Reason::kBadRequest, "key column ", name, " has no previous value");
  }
  return projector;
}

Block Projector::MakeBlock() const {
  Block block(column_count() + previous_columns_.size());
  for (const ProjectedColumn& column : key_columns_) block[column.output_index].type = column.type;
  for (const ProjectedColumn& column : row_columns_) block[column.output_index].type = column.type;
  for (size_t i = 0; i < previous_columns_.size(); ++i) {
    block[column_count() + i].type = previous_columns_[i].type;
  }
  return block;
}

std::vector<ColumnLocation> Projector::GetLocations() const {
  std::vector<ColumnLocation> locations(column_count());
  for (const bool in_key : {true, false}) {
    for (const ProjectedColumn& column : in_key ? key_columns_ : row_columns_) {
      locations[column.output_index] = {in_key, column.stored_index, column.type};
    }
  }
  return locations;
}

template <typename Callback>
void Projector::ForEachValue(std::string_view key, std::string_view row, Callback callback) {
  ByteReader key_reader(key);
  Value value;
  for (size_t next_index = 0; const ProjectedColumn& column : key_columns_) {
    for (; next_index <= column.stored_index; ++next_index) {
      value = ReadKeyValue(layout_->key_columns[next_index].type, key_reader, scratch_[next_index]);
    }
    callback(column.output_index, value);
  }
  RowDecoder row_reader(row);
  EncodedCell cell;
  for (size_t next_index = 0; const ProjectedColumn& column : row_columns_) {
    for (; next_index <= column.stored_index; ++next_index) cell = row_reader.Next();
    callback(column.output_index, DecodeCell(column.type, cell));
  }
}

const std::vector<Value>& Projector::DecodeValues(std::string_view key, std::string_view row) {
  values_.resize(column_count());
  ForEachValue(key, row, [&](size_t output_index, Value value) { values_[output_index] = value; });
  return values_;
}

[[gnu::flatten]] void Projector::AppendRow(std::string_view key, std::string_view row,
                                           Block& block) {
  ZIPPER_ASSERT(block.size() >= column_count());
  ForEachValue(key, row,
               [&](size_t output_index, Value value) { block[output_index].Append(value); });
}

bool Projector::HaveEqualCells(std::string_view a, std::string_view b) const {
  RowDecoder a_cells(a);
  RowDecoder b_cells(b);
  bool is_equal = true;
  for (size_t next_index = 0; const ProjectedColumn& column : row_columns_) {
    for (; next_index <= column.stored_index; ++next_index) {
      is_equal = a_cells.Next() == b_cells.Next();
    }
    if (!is_equal) return false;
  }
  return true;
}

void AppendNulls(Block& block) {
  for (Column& column : block) column.Append(Value::Null());
}

}  // namespace zipper::storage
