#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/block.h"
#include "model/query.h"
#include "storage/format/table_layout.h"

namespace zipper::storage {

// Decodes the projected columns of stored keys and rows into blocks. Not thread-safe; each thread
// needs its own copy. The layout must outlive it.
class Projector {
 public:
  static absl::StatusOr<Projector> Make(const TableLayout& layout,
                                        const std::vector<std::string>& column_names);
  // Projects `projection.columns`. Blocks get one more column after those for each of
  // `projection.previous`, which the caller fills.
  static absl::StatusOr<Projector> Make(const TableLayout& layout, const Projection& projection);

  Block MakeBlock() const;
  // The location of each projected column, in output order.
  std::vector<ColumnLocation> GetLocations() const;
  size_t column_count() const { return key_columns_.size() + row_columns_.size(); }
  bool reads_row() const { return !row_columns_.empty(); }
  const std::vector<ColumnLocation>& previous_columns() const { return previous_columns_; }
  bool null_if_pruned() const { return null_if_pruned_; }

  // Returns the projected values, which are valid until the next call.
  const std::vector<Value>& DecodeValues(std::string_view key, std::string_view row);
  void AppendRow(std::string_view key, std::string_view row, Block& block);
  // Whether the encoded rows `a` and `b` are equal in every projected column.
  bool HaveEqualCells(std::string_view a, std::string_view b) const;

 private:
  // A column's index in the stored key or row, and its index in the output.
  struct ProjectedColumn {
    size_t stored_index = 0;
    size_t output_index = 0;
    Type type = Type::kString;
  };

  Projector(const TableLayout& layout, const std::vector<ColumnLocation>& locations);
  template <typename Callback>
  void ForEachValue(std::string_view key, std::string_view row, Callback callback);

  const TableLayout* layout_;
  std::vector<ProjectedColumn> key_columns_;  // Sorted by `stored_index`, as is `row_columns_`.
  std::vector<ProjectedColumn> row_columns_;
  std::vector<ColumnLocation> previous_columns_;
  bool null_if_pruned_ = false;
  std::vector<std::string> scratch_;
  std::vector<Value> values_;
};

// Appends one NULL to each column of `block`.
void AppendNulls(Block& block);

}  // namespace zipper::storage
