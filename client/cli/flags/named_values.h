// Parses flag values of the form "column=value".
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"

namespace zipper::cli {

// Splits each element of `texts` at its first "=". Errors name `flag`.
absl::StatusOr<std::vector<NamedValue>> ParseNamedValues(std::string_view flag,
                                                         const std::vector<std::string>& texts);
// Like ParseNamedValues, for pairs of column names as in "old=new".
absl::StatusOr<std::vector<std::pair<std::string, std::string>>> ParseNamePairs(
    std::string_view flag, const std::vector<std::string>& texts);

}  // namespace zipper::cli
