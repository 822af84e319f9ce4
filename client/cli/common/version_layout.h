// Selects and orders the output columns of versions, and converts their ends for display.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cli/common/table_handle.h"

namespace zipper::cli {

struct VersionFlags {
  void AddFlags(CLI::App& parser);
  // Adds only --previous and --null-if-pruned.
  void AddPreviousFlags(CLI::App& parser);

  std::vector<std::string> columns;
  std::vector<std::string> previous;
  bool null_if_pruned = false;
  std::string surrogate_key_column;
  std::string ends;
  std::string open_end;
  bool zero_surrogate_key_for_miss = false;
};

class VersionLayout {
 public:
  // Unless `include_bounds`, the start and end columns are printed only if --columns names them.
  static absl::StatusOr<VersionLayout> Make(const TableHandle& table, const VersionFlags& flags,
                                            bool include_bounds = true);

  // The projection to request from the server.
  const Projection& projection() const { return projection_; }
  const std::vector<ColumnDef>& columns() const { return columns_; }
  // Whether the output column at index `column` is a stored column of the table.
  bool IsStored(size_t column) const { return source_indexes_[column] < stored_column_count_; }
  formats::WriterOptions GetWriterOptions(const Context& context) const;

  // Returns the data of `block` in the order of `columns()`. The pointers are valid until the next
  // call, and while `block` exists. The start and end of a miss are NULL. So is a surrogate key of
  // 0, except in a miss if the flags have `zero_surrogate_key_for_miss`.
  absl::StatusOr<std::span<const Column* const>> ArrangeColumns(const VersionBlock& block);

 private:
  absl::Status ResolveColumns(const Schema& schema, const VersionFlags& flags, bool include_bounds);
  absl::Status ResolveEndFormat(const TableHandle& table, const VersionFlags& flags);
  // Sets the NULLs of the rows of `block` whose surrogate key is 0.
  void MarkMissingFields(const VersionBlock& block);

  Projection projection_;
  std::vector<ColumnDef> columns_;
  // For each output column, its index in `projected_columns_` followed by `starts_`, `ends_` and
  // `surrogate_keys_`.
  std::vector<size_t> source_indexes_;
  std::vector<ColumnDef> projected_columns_;
  size_t stored_column_count_ = 0;
  Column starts_;
  Column ends_;
  Column surrogate_keys_{Type::kInt};
  bool zero_surrogate_key_for_miss_ = false;
  bool inclusive_ends_ = false;
  std::optional<Time> open_end_;  // Absent for NULL.
  absl::TimeZone zone_;
  std::vector<const Column*> arranged_columns_;
};

// Fails if the column types of `block` differ from `expected`, which means that the table was
// altered concurrently.
absl::Status CheckColumnTypes(const Block& block, const std::vector<ColumnDef>& expected);

}  // namespace zipper::cli
