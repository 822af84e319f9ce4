// Writes rows as Parquet: stages them as JSON Lines in a file, which DuckDB converts.
//
// The rows are not piped to DuckDB, because the scale of a plain decimal depends on all of them,
// and because DuckDB keeps all that it reads from a pipe in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/formats/io/byte_source.h"
#include "client/formats/output/block_writer.h"
#include "client/formats/output/decimal_digits.h"
#include "client/formats/output/row_encoder.h"

namespace zipper::formats {

// Converts files of staged rows to Parquet files that all have the same schema. Not thread-safe.
class ParquetConverter {
 public:
  // REQUIRES: `options.duckdb` is not null.
  ParquetConverter(std::vector<ColumnDef> columns, WriterOptions options);

  // Fails if a column name is invalid in Parquet, or if DuckDB cannot be started.
  absl::Status Validate() const;
  // Returns the encoder of the staged rows.
  RowEncoder MakeEncoder() const;
  // Accounts for row `row` of `columns`. Fails with the row's
  // number and the column if Parquet cannot hold one of its decimals.
  // REQUIRES: each staged row is added before the first call of Convert.
  absl::Status AddRow(std::span<const Column* const> columns, size_t row);
  // Passes the Parquet form of the staged file `descriptor` to `sink`.
  absl::Status Convert(int descriptor, const TextSink& sink) const;

 private:
  std::string FormatQuery(int descriptor) const;
  std::string FormatCopyOptions() const;

  const std::vector<ColumnDef> columns_;
  const WriterOptions options_;
  std::vector<size_t> measured_indexes_;  // The columns for which NeedsMeasuredScale holds.
  std::vector<DecimalDigits> digits_;     // One for each column.
  uint64_t row_count_ = 0;
};

// Returns a writer that stages the rows in $TMPDIR, and passes nothing to `sink` before Finish.
std::unique_ptr<BlockWriter> MakeParquetWriter(std::vector<ColumnDef> columns,
                                               const WriterOptions& options, TextSink sink);

// Passes the rest of `source` to `sink`.
absl::Status CopyToSink(ByteSource& source, const TextSink& sink);

}  // namespace zipper::formats
