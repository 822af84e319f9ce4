// The settings of output.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/time/time.h"
#include "client/formats/io/duckdb.h"
#include "client/formats/io/file_type.h"

namespace zipper::formats {

enum class OutputFormat { kTable, kCsv, kTsv, kHive, kJson, kExcel, kParquet };

struct WriterOptions {
  OutputFormat format = OutputFormat::kCsv;
  bool header = true;   // Ignored for Hive text, JSON and Parquet.
  absl::TimeZone zone;  // The time zone in which timestamps are formatted.
  // Formats all six fractional digits, so that readers infer the precision.
  bool full_fractions = false;
  bool color = false;  // Allows ANSI styles in kTable output.
  // The number of leading string columns that are already encoded in `format`.
  size_t preformatted_column_count = 0;
  // For kJson: writes a timestamp as microseconds since 1970, and a json value as a string.
  bool raw_values = false;

  // The rest is for kParquet.
  bool exclusive_ends = false;  // The rows are versions with exclusive timestamp ends.
  // The types to which the leading string columns are cast. Their cells have DuckDB's text of a
  // scalar, or the JSON of a nested value.
  std::vector<FileType> fact_types;
  std::shared_ptr<DuckDb> duckdb;
};

}  // namespace zipper::formats
