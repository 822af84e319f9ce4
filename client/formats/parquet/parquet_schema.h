// Reads the footer of a Parquet file, and builds the query that selects its columns as text.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/io/duckdb.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// The form of a column's values in the result of the query.
enum class FieldEncoding {
  kText,         // Strings, and the text of dates, times of day and UUIDs.
  kBool,         // true or false.
  kInteger,      // Decimal digits.
  kDecimal,      // May lack the zero before the point.
  kDouble,       // The shortest text that parses to the same value.
  kLocalTime,    // The text of a timestamp that has no time zone.
  kEpochMicros,  // An instant. The extremes of int64 are the infinities.
  kEpochNanos,   // The same in nanoseconds, in up to 128 bits.
  kHex,          // Binary data.
  kJson,         // JSON text.
  kInt96Json,    // JSON text, or the empty string if a nested INT96 has nanoseconds.
  kWideDecimal,  // Any value, in place of decimals of over 38 digits, which DuckDB rounds.
  kRenamedJson,  // Any value, in place of structs whose field names differ only in case.
};

struct ParquetColumn {
  FileType type;
  FieldEncoding encoding = FieldEncoding::kText;
  std::string expression;  // The SQL that yields `encoding`.
};

struct ParquetSchema {
  std::vector<ParquetColumn> columns;
  std::string from_clause;  // The SQL that the columns' expressions select from.
  uint64_t row_count = 0;
  std::string ends;  // The value of kEndsKey; empty if the file lacks it.
};

// `name` identifies the file in errors.
absl::StatusOr<ParquetSchema> ReadParquetSchema(DuckDb& duckdb, int descriptor,
                                                const std::string& name);

}  // namespace zipper::formats
