// Resolves a scope, which restricts a load or a read to the keys with given leading columns.
#pragma once

#include <optional>
#include <vector>

#include "model/load.h"
#include "model/schema.h"

namespace zipper {

// Returns `scope` in the order of `schema.key`. Returns nullopt unless `scope` names each of the
// first scope.size() key columns.
std::optional<std::vector<NamedValue>> SortScopeByKey(const Schema& schema,
                                                      const std::vector<NamedValue>& scope);

}  // namespace zipper
