// Generates the SQL with which Hive, PostgreSQL and DuckDB read an export, or apply an incremental
// one.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/output/decimal_digits.h"
#include "model/schema.h"

namespace zipper::cli {

enum class SqlEngine { kHive, kPostgres, kDuckDb };

struct DdlSpec {
  SqlEngine engine = SqlEngine::kHive;
  std::string table;
  std::vector<ColumnDef> columns;
  std::vector<formats::DecimalDigits> digits;  // One for each column.
  bool daily = false;                          // The export is a directory of daily partitions.
  bool parquet = false;                        // The export is Parquet instead of text.
  // The export's path. If empty, the statement that reads the files is omitted.
  std::string location;
};

// The script is idempotent. With a `location`, it atomically replaces the rows of an earlier run.
absl::StatusOr<std::string> MakeDdl(const DdlSpec& spec);

// Returns the idempotent script that applies a file of `export --since-commit` to the table of
// MakeDdl: it atomically replaces the rows of each key in the file. `schema` is the exported
// table's. An empty `location` means TABLE_changes.csv or .parquet, or for Hive the directory
// TABLE_changes.
// REQUIRES: `spec.daily` is false.
absl::StatusOr<std::string> MakeMergeSql(DdlSpec spec, const Schema& schema);

}  // namespace zipper::cli
