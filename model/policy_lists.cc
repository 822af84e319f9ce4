#include "model/policy_lists.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "model/error.h"

namespace zipper {

bool IsAllColumns(const std::vector<std::string>& names) {
  return names.size() == 1 && names.front() == "all";
}

Policy PolicyLists::GetPolicy(std::string_view name) const {
  const auto contains_name = [&](const std::vector<std::string>& names) {
    return !IsAllColumns(names) && std::ranges::any_of(names, [&](const std::string& other_name) {
      return absl::EqualsIgnoreCase(other_name, ToAbsl(name));
    });
  };
  if (contains_name(fixed)) return Policy::kFixed;
  if (contains_name(overwrite) || IsAllColumns(overwrite)) return Policy::kOverwrite;
  return IsAllColumns(fixed) ? Policy::kFixed : Policy::kTracked;
}

}  // namespace zipper
