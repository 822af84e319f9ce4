#include "model/scope.h"

#include <algorithm>

namespace zipper {

std::optional<std::vector<NamedValue>> SortScopeByKey(const Schema& schema,
                                                      const std::vector<NamedValue>& scope) {
  if (scope.size() > schema.key.size()) return std::nullopt;
  std::vector<NamedValue> sorted_scope;
  for (size_t i = 0; i < scope.size(); ++i) {
    const auto scope_value = std::ranges::find(scope, schema.key[i], &NamedValue::column);
    if (scope_value == scope.end()) return std::nullopt;
    sorted_scope.push_back(*scope_value);
  }
  return sorted_scope;
}

}  // namespace zipper
