// Distinguishes a file's header from title rows and data rows, and thereby selects the delimiter.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/delimited/sample.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// One interpretation of a file: a delimiter's sample, an optional header row, and the column names.
struct HeaderCandidate {
  const Sample* sample = nullptr;
  std::optional<size_t> header_index;  // An index into `sample->rows`.
  std::vector<std::string> names;
};

// Selects the best candidate among `samples`. Rows are skipped only above a header, and only if
// they have too few cells to be data.
absl::StatusOr<HeaderCandidate> DetectHeader(const std::vector<Sample>& samples,
                                             const TextInput& input, const InputOptions& options,
                                             const ExpectedColumns& expected_columns);

}  // namespace zipper::formats
