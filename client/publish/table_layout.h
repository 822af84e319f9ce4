// The columns of a published table, and their correspondence across a schema change.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/publish/sql_types.h"
#include "model/schema.h"

namespace zipper::publish {

// The ids of the columns that follow the table's own.
inline constexpr int kStartColumnId = -1;
inline constexpr int kEndColumnId = -2;
inline constexpr int kSurrogateKeyColumnId = -3;

struct PublishedColumn {
  // A key column, the start, the end or the surrogate key.
  bool is_required() const { return key_position > 0 || id < 0; }
  friend bool operator==(const PublishedColumn&, const PublishedColumn&) = default;

  int id = 0;  // The index in `Schema::columns`, which a rename keeps, or one of the ids above.
  size_t key_position = 0;  // From 1. 0 outside the key.
  std::string name;
  std::string sql_type;
};

// The table's live columns, followed by the start, the end and the surrogate key.
struct TableLayout {
  size_t start_index() const { return columns.size() - 3; }
  size_t end_index() const { return columns.size() - 2; }
  size_t surrogate_key_index() const { return columns.size() - 1; }
  // Returns `key_indexes` and then start_index().
  std::vector<size_t> GetPrimaryKeyIndexes() const;
  // Returns the indexes of the columns outside the primary key, except the surrogate key.
  std::vector<size_t> GetUpdatableIndexes() const;
  std::vector<size_t> GetAllIndexes() const;

  Dialect dialect = Dialect::kPostgres;
  Calendar calendar;
  std::vector<PublishedColumn> columns;
  std::vector<ColumnDef> definitions;  // One for each of `columns`.
  std::vector<size_t> key_indexes;     // Most significant first.
  size_t max_key_characters = 0;       // Of each string key column, in MySQL and MariaDB.
};

// Fails if `dialect` cannot store the name of a column.
absl::StatusOr<TableLayout> MakeTableLayout(Dialect dialect, const Schema& schema,
                                            const std::string& surrogate_key_column);

// Convert between columns and the text that the target stores.
std::string SerializeColumns(const std::vector<PublishedColumn>& columns);
std::optional<std::vector<PublishedColumn>> ParseColumns(std::string_view text);

struct ColumnMapping {
  // For each new column, the old column that becomes it, or nullopt if it is added.
  std::vector<std::optional<PublishedColumn>> predecessors;
  std::vector<PublishedColumn> dropped;
};

// Matches columns by id if `is_same_table`, and the remaining ones by name.
ColumnMapping MapColumns(const std::vector<PublishedColumn>& old_columns,
                         const std::vector<PublishedColumn>& new_columns, bool is_same_table);

}  // namespace zipper::publish
