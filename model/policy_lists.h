// Selects the policies of new columns from lists of names, for `create`, `alter` and `sync`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"

namespace zipper {

// Returns true if `names` is {"all"}, which stands for every column that the other list omits.
bool IsAllColumns(const std::vector<std::string>& names);

struct PolicyLists {
  // Returns the policy of the non-key column `name`: that of the list that contains it, else that
  // of the list that is {"all"}, else kTracked. Names match case-insensitively. If both lists
  // contain `name`, `fixed` wins; if both are {"all"}, `overwrite` wins.
  Policy GetPolicy(std::string_view name) const;

  std::vector<std::string> overwrite;
  std::vector<std::string> fixed;
};

}  // namespace zipper
