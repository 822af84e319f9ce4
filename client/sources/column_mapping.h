// Maps source columns to table columns. Names match case-insensitively; among source columns, an
// exact match takes precedence.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/sources/database.h"
#include "client/sources/sync_spec.h"
#include "model/schema.h"

namespace zipper::sources {

// Returns true if `names` contains `name`.
bool ContainsName(const std::vector<std::string>& names, const std::string& name);

// Returns the index in `schema.columns` of the column `name`, unless it is absent or dropped.
std::optional<size_t> FindLiveColumn(const Schema& schema, const std::string& name);

// Returns the column `name` of `source`. An error starts with `flag`, the flag that supplied
// `name`.
absl::StatusOr<const SourceColumn*> FindSourceColumn(const SourceTable& source,
                                                     absl::string_view flag,
                                                     const std::string& name);

// A source column that can be loaded.
struct CandidateColumn {
  const SourceColumn* source_column = nullptr;
  ColumnDef definition;  // The table column that would store it.
};

// Returns the source columns that `spec` does not ignore. Fails if one has an unsupported type.
absl::StatusOr<std::vector<CandidateColumn>> GetCandidateColumns(const SyncSpec& spec,
                                                                 const SourceTable& source);

// Returns the schema of a new table for `source`.
absl::StatusOr<Schema> MakeSchema(const SyncSpec& spec, const SourceTable& source);

// Fails if `schema` differs from the time zone, grain, key, or start or end column given in
// `spec.new_table`.
absl::Status CheckSchemaMatchesSpec(const SyncSpec& spec, const Schema& schema);

// Fails if a column of `schema` lacks the policy or type that `spec.new_table` gives it.
// `updated_column` is the index of the column that stores the update time, which "all" excludes.
absl::Status CheckColumnsMatchSpec(const SyncSpec& spec, const Schema& schema,
                                   std::optional<size_t> updated_column);

}  // namespace zipper::sources
