// Maps the columns of an input file to the columns of a table.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/record_reader.h"
#include "client/formats/text/name_index.h"
#include "model/load.h"
#include "model/order_column.h"

namespace zipper::formats {

// The user's options for mapping a file's columns.
struct ColumnOptions {
  // Pairs of a file column and a table column.
  std::vector<std::pair<std::string, std::string>> map;
  std::vector<std::string> ignore;
  // Table columns that are NULL if a file or an object lacks them.
  std::vector<std::string> missing;
  std::vector<NamedValue> scope;  // Supplies the value of a key column that a file lacks.
  std::string time_column;   // A name, or a comma-separated list whose first non-NULL time applies.
  std::string order_column;  // A comma-separated list of NAME[:TYPE].
  std::string delete_column;  // The name of a bool column, or NAME=VALUE,... for operation codes.
  std::string surrogate_key_column;
  // A non-key column that a file or an object lacks is unsent, unless it is in `missing`.
  bool patch = false;
};

// The index of each input among the cells of a file's rows; absent if the file has no such column.
struct ColumnMapping {
  using CellIndex = std::optional<size_t>;

  std::vector<CellIndex> values;  // One for each live column.
  std::vector<size_t> times;      // The first that is not NULL is the row's time.
  CellIndex end;
  // `times` and `end` are the table's start and end columns, under their own names.
  bool has_unmapped_range = false;
  std::vector<size_t> orders;  // One for each order column.
  CellIndex deleted;
  std::vector<std::string> delete_values;  // If empty, `deleted` is a bool.
  CellIndex surrogate_key;
  std::vector<size_t> unnamed;  // Unnamed columns, whose cells must be empty.
};

// Splits a comma-separated list, and trims its elements. An empty `list` has none.
std::vector<std::string> SplitOptionList(const std::string& list);

// Prefixes the message of `status` with the name of column `cell_index` of `file`.
absl::Status AddColumnContext(const RecordReader& file, size_t cell_index,
                              const absl::Status& status);

// Builds the ColumnMapping of each file of one load.
class ColumnMatcher {
 public:
  static absl::StatusOr<ColumnMatcher> Create(std::string table, const Schema& schema,
                                              ColumnOptions options);

  const std::vector<ColumnDef>& columns() const { return columns_; }  // The live columns.
  const std::vector<OrderColumn>& order_columns() const { return order_columns_; }
  bool IsKey(size_t column) const;
  bool is_patch() const { return options_.patch; }
  // Returns the value of `column` for rows that lack it (nullopt for NULL), or null if the column
  // is required.
  const std::optional<std::string>* GetDefaultValue(size_t column) const;

  ExpectedColumns GetExpectedColumns() const;
  // Rejects a file whose columns do not match the table. The caller checks for columns that only
  // some rows need.
  absl::StatusOr<ColumnMapping> MapColumns(const RecordReader& file) const;
  // Returns an error that lists the flags and commands that would make a file acceptable. It
  // carries no location.
  absl::Status MakeMismatchError(const std::vector<std::string>& unknown,
                                 const std::vector<std::string>& missing) const;

 private:
  ColumnMatcher() = default;
  absl::StatusOr<size_t> ResolveColumn(const char* flag, const std::string& name) const;
  absl::Status MapOptionColumns(const RecordReader& file, ColumnMapping& mapping) const;

  std::string table_;
  Schema schema_;
  ColumnOptions options_;
  std::vector<ColumnDef> columns_;
  std::vector<OrderColumn> order_columns_;
  // The names of the live columns, then the start and end columns.
  std::vector<std::string> target_names_;
  NameIndex target_index_;
  std::vector<std::optional<std::optional<std::string>>> default_values_;
};

}  // namespace zipper::formats
