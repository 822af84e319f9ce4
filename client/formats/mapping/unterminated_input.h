// Reports input that ends without a line terminator, and may therefore be truncated.
#pragma once

#include <optional>
#include <string>

#include "client/formats/record_reader.h"

namespace zipper::formats {

struct UnterminatedInput {
  std::string location;  // The file name, and the line of its last row.
  // Empty for a small input, which a person may have typed.
  std::string notice;
};

// Returns nullopt if `file` is terminated, or if `options` declare it complete.
// REQUIRES: `file.Next()` has returned false.
std::optional<UnterminatedInput> FindUnterminatedInput(const RecordReader& file,
                                                       const InputOptions& options);

}  // namespace zipper::formats
