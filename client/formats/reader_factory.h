// Opens an input file: decompresses and transcodes it, detects its format and creates its reader.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/io/byte_source.h"
#include "client/formats/io/input_files.h"
#include "client/formats/record_reader.h"
#include "model/schema.h"

namespace zipper::formats {

// Opens `file` with the reader for its format.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenRecordReader(
    const InputFile& file, const InputOptions& options, const ExpectedColumns& expected_columns);
// As above, but reads the text of `source`. `name` identifies the file in errors, and its extension
// is used for format detection.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenRecordReader(
    std::unique_ptr<ByteSource> source, const std::string& name, InputOptions options,
    const ExpectedColumns& expected_columns);

// Returns a reader of `messages`, which must outlive it. Its errors carry no location. A change
// feed's default source table is `table`.
// REQUIRES: `options.format` is kJson or a change feed.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenMessageReader(std::span<const Message> messages,
                                                                const InputOptions& options,
                                                                const std::string& table);

struct FileColumns {
  std::vector<ColumnDef> columns;
  // The file declares no types. A column then has type json if the first rows have only objects or
  // arrays in it, and otherwise string.
  bool has_inferred_types = false;
};

// Returns the columns of the file at `path`, or of the first non-empty file in that directory.
// Omits the column of an outermost partition directory whose value is a date.
absl::StatusOr<FileColumns> ReadFileColumns(const std::string& path,
                                            const InputOptions& options = {});

}  // namespace zipper::formats
