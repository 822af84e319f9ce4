// Detects the dialect, header and column names of a delimited file.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/delimited/row_splitter.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

struct FileLayout {
  Dialect dialect;
  std::vector<std::string> names;  // One for each field; empty for an unnamed field.
  bool has_header = false;
  uint64_t line = 1;             // The line of the header, or else of the first row.
  bool format_detected = false;  // The user did not specify a format.
  bool is_export = false;        // The file has the table's end column.
  bool has_rule = false;  // A line of dashes follows the header, as in the output of a SQL client.
  // A single-column file may end in a row count, which would also be a valid value.
  bool may_have_footer = false;
  std::string header_line;  // Set if `has_rule`, since SQL*Plus repeats it on each page.
};

// Advances `input` to the first data row. The layout of an empty file has no names.
absl::StatusOr<FileLayout> DetectLayout(TextInput& input, InputOptions options,
                                        const ExpectedColumns& expected_columns);

}  // namespace zipper::formats
