// Reads delimited text: CSV, TSV, Hive text and similar formats.
#pragma once

#include <memory>

#include "client/formats/record_reader.h"

namespace zipper::formats {

// Detects the layout of `input` and returns a reader positioned before the first data row.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenDelimitedReader(
    TextInput input, const InputOptions& options, const ExpectedColumns& expected_columns);

}  // namespace zipper::formats
