// Removes erased keys from the ledger's scopes and checkpoints.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// A set of encoded scopes.
class ScopeSet {
 public:
  bool empty() const { return scopes_.empty(); }
  bool Contains(std::string_view scope) const { return scopes_.contains(scope); }
  void Add(std::string_view scope);
  void RemovePrefixesOf(std::string_view key);

 private:
  std::set<std::string, std::less<>> scopes_;
  std::set<size_t> scope_sizes_;
};

// Returns the ledger's scopes that contain one of the sorted `keys`, and no other stored key.
absl::StatusOr<ScopeSet> FindEmptiedScopes(const TableSnapshot& base,
                                           std::span<const std::string> keys);

// Erases `scopes` from their loads, deletes the checkpoints that only those loads have set, and
// clears the checkpoint values that contain one of `keys` as text.
absl::Status EraseFromLedger(std::span<const std::string> keys, const ScopeSet& scopes,
                             CommitBuilder& builder);

}  // namespace zipper::storage
