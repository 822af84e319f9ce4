// Queries about a source database's schema and settings, beyond the description of one table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/sources/database.h"

namespace zipper::sources {

// Returns the database's tables, sorted, each named as Database::DescribeTable takes it. Omits
// views, partitions and system tables.
absl::StatusOr<std::vector<std::string>> ListSourceTables(Database& database, Engine engine);

// Returns the default of `column` as a cell of that column. Returns nullopt unless it is a
// constant, no row lacks a value, and at least half of a sample of rows have that one: a default
// that was set or changed after its column was added is not in older rows. `table` is the
// description of `table_name`.
absl::StatusOr<std::optional<std::string>> ReadDefaultCell(Database& database, Engine engine,
                                                           const std::string& table_name,
                                                           const SourceTable& table,
                                                           const SourceColumn& column);

// Returns the name of a time zone that has the UTC offsets of the source's clock, or "" if none is
// known.
absl::StatusOr<std::string> FindSourceZoneName(Database& database, Engine engine);

// Returns true if a row of `table` has no value in `column`.
absl::StatusOr<bool> HasMissingValue(Database& database, const SourceTable& table,
                                     const SourceColumn& column);

// Returns `source_name` if it is a valid table name. Otherwise replaces its invalid characters, and
// appends its hash.
std::string MakeTableName(const std::string& source_name);

}  // namespace zipper::sources
