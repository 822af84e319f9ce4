// The text of a TablePosition: COMMIT:TABLE_ID:RESTORE_ID, with hexadecimal ids.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "model/commit_event.h"

namespace zipper::cli {

std::string FormatTablePosition(const TablePosition& position);
// Parses the value of --since-commit, which may also be only a commit number.
absl::StatusOr<TablePosition> ParseTablePosition(const std::string& text);

}  // namespace zipper::cli
