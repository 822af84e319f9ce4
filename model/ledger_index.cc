#include "model/ledger_index.h"

namespace zipper {

void SnapshotIndex::ScopeMap::Add(std::string_view scope_id, SnapshotLoad snapshot) {
  std::vector<SnapshotLoad>& snapshots = snapshots_by_scope_id[std::string(scope_id)];
  const auto insertion_point =
      std::ranges::upper_bound(snapshots, snapshot.position, {}, &SnapshotLoad::position);
  snapshots.insert(insertion_point, std::move(snapshot));
}

const SnapshotLoad* SnapshotIndex::ScopeMap::FindEarlier(std::string_view scope_id,
                                                         Position position,
                                                         const SnapshotLoad* earliest) const {
  const auto scope = snapshots_by_scope_id.find(scope_id);
  if (scope == snapshots_by_scope_id.end()) return earliest;
  const auto next = std::ranges::upper_bound(scope->second, position, {}, &SnapshotLoad::position);
  const bool is_earlier =
      next != scope->second.end() && (earliest == nullptr || next->position < earliest->position);
  return is_earlier ? &*next : earliest;
}

const SnapshotLoad* SnapshotIndex::SearchScopes(std::string_view key, Position position) const {
  const SnapshotLoad* earliest = nullptr;
  for (const size_t scope_size : plain_scope_sizes_) {
    earliest = plain_scopes_.FindEarlier(key.substr(0, scope_size), position, earliest);
  }
  if (!hash_scopes_) return earliest;
  for (const std::string& scope_hash : hash_scopes_(key)) {
    earliest = erased_scopes_.FindEarlier(scope_hash, position, earliest);
  }
  return earliest;
}

}  // namespace zipper
