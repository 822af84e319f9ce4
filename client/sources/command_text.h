// Formats the `zipper` commands and flags that messages advise, so that a shell runs them as
// printed.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "model/schema.h"

namespace zipper::sources {

// Returns NAME:TYPE,..., the syntax of `zipper create` and `zipper alter`. Not quoted.
std::string FormatColumnList(const std::vector<ColumnDef>& columns);

// Returns `flag` followed by `value`, which is quoted if necessary.
std::string FormatFlagWithValue(absl::string_view flag, const std::string& value);

// Returns the `zipper alter` command for `alteration`.
std::string FormatAlterCommand(const std::string& table, const Alteration& alteration);

}  // namespace zipper::sources
