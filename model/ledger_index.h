// In-memory indexes over a table's ledger, as the fold needs them.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/history.h"

namespace zipper {

// The set of active loads: those up to `last_load` that are not undone.
struct ActiveLoads {
  bool Contains(LoadNumber load) const {
    return load <= last_load && !std::ranges::binary_search(undone, load);
  }

  LoadNumber last_load{};
  std::vector<LoadNumber> undone;  // Sorted.
};

struct SnapshotLoad {
  Position position;
  std::string rank;
};

// All snapshot loads of a ledger, including undone ones, by scope and position.
class SnapshotIndex {
 public:
  // Returns the hash of each non-empty scope that contains `key`.
  using ScopeHasher = std::function<std::vector<std::string>(std::string_view key)>;

  // `scope` is the common prefix of the encoded keys that `snapshot` covers.
  void Add(std::string_view scope, SnapshotLoad snapshot) {
    max_position_ = std::max(max_position_, snapshot.position);
    plain_scope_sizes_.insert(scope.size());
    plain_scopes_.Add(scope, std::move(snapshot));
  }
  // Adds a snapshot whose scope was erased: only its hash is known.
  // REQUIRES: `hash_scopes` is thread-safe, and the same function in every call.
  void AddErased(std::string_view scope_hash, SnapshotLoad snapshot, ScopeHasher hash_scopes) {
    max_position_ = std::max(max_position_, snapshot.position);
    erased_scopes_.Add(scope_hash, std::move(snapshot));
    hash_scopes_ = std::move(hash_scopes);
  }

  // Returns the first snapshot after `position` whose scope covers `key`, or null.
  const SnapshotLoad* FindNext(std::string_view key, Position position) const {
    return position < max_position_ ? SearchScopes(key, position) : nullptr;
  }

 private:
  // Snapshots by scope id, which is the scope or its hash.
  struct ScopeMap {
    void Add(std::string_view scope_id, SnapshotLoad snapshot);
    // Returns the earlier of `earliest` and the first snapshot of `scope_id` after `position`.
    const SnapshotLoad* FindEarlier(std::string_view scope_id, Position position,
                                    const SnapshotLoad* earliest) const;

    std::map<std::string, std::vector<SnapshotLoad>, std::less<>> snapshots_by_scope_id;
  };

  const SnapshotLoad* SearchScopes(std::string_view key, Position position) const;

  ScopeMap plain_scopes_;
  std::set<size_t> plain_scope_sizes_;
  ScopeMap erased_scopes_;
  ScopeHasher hash_scopes_;
  Position max_position_{Time::Beginning()};
};

}  // namespace zipper
