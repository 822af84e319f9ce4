// Reads a Parquet file as rows of cells, through DuckDB.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/formats/io/byte_source.h"
#include "client/formats/io/input_files.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// Returns whether a file that starts with `prefix` is Parquet, even if it is truncated.
bool HasParquetMagic(std::string_view prefix);

// Returns the reader of `file`, whose bytes `source` yields. A source that is no regular file is
// first copied to $TMPDIR. The reader's line() is the 1-based row number. It has a column for each
// of the file's partition values, and omits pandas' unnamed index unless `expected_columns` name
// it.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenParquetReader(
    std::unique_ptr<ByteSource> source, const InputFile& file, const InputOptions& options,
    const ExpectedColumns& expected_columns);

}  // namespace zipper::formats
