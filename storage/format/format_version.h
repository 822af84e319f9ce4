// The line that identifies the storage format version of a data directory or a backup.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace zipper::storage {

std::string MakeFormatLine();
// Returns DAMAGED if `line` is malformed, and NEWER_FORMAT if this release cannot read its version.
// `path` is the file that errors name.
absl::Status CheckFormatLine(std::string_view line, const std::string& path);

}  // namespace zipper::storage
