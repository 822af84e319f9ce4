#include "storage/engine/row_time_keys.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "storage/engine/metadata.h"

namespace zipper::storage {
namespace {

// A snapshot that is active before or after a transition.
struct TransitionSnapshot {
  Position position;
  std::string scope;  // Empty if erased.
  bool is_scope_erased = false;
  std::optional<Time> earliest_row_time;
  bool is_toggled = false;
  bool is_incoming = false;
};

absl::StatusOr<std::vector<TransitionSnapshot>> ReadTransitionSnapshots(
    const TableSnapshot& snapshot, const ActiveLoads& before, const ActiveLoads& after) {
  std::vector<TransitionSnapshot> snapshots;
  ZIPPER_RETURN_IF_ERROR(ForEachLoad(snapshot, [&](const StoredLoad& load) {
    const LoadNumber number{load.load()};
    if (!load.snapshot() || (!before.Contains(number) && !after.Contains(number))) return;
    const bool is_scope_erased = load.erased_scope_size() > 0;
    snapshots.push_back({.position = {Time{load.date()}, number},
                         .scope = is_scope_erased ? "" : load.scope(),
                         .is_scope_erased = is_scope_erased,
                         .earliest_row_time = load.has_earliest_row_time()
                                                  ? std::optional(Time{load.earliest_row_time()})
                                                  : std::nullopt,
                         .is_toggled = before.Contains(number) != after.Contains(number)});
  }));
  return snapshots;
}

}  // namespace

absl::Status AddKeysWithAffectedRowTimes(const TableSnapshot& snapshot, const ActiveLoads& before,
                                         const ActiveLoads& after, ExternalSorter& keys,
                                         std::optional<IncomingSnapshot> incoming) {
  if (!snapshot.state.has_row_times()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(std::vector<TransitionSnapshot> snapshots,
                          ReadTransitionSnapshots(snapshot, before, after));
  if (incoming) {
    snapshots.push_back({.position = {incoming->time, after.last_load},
                         .scope = std::string(incoming->scope),
                         .is_toggled = true,
                         .is_incoming = true});
  }
  std::ranges::sort(snapshots, {}, &TransitionSnapshot::position);

  const Time cutoff = snapshot.pruned_before();
  // The scopes of the toggled snapshots that no untoggled one has followed yet. The value is false
  // if only `incoming` has the scope.
  std::map<std::string_view, bool> toggled_scopes;
  // The scopes in which an untoggled snapshot makes later ones ignore all times before `cutoff`.
  std::set<std::string_view> covered_scopes;
  for (const TransitionSnapshot& entry : snapshots) {
    const std::string_view scope = entry.scope;
    bool is_affected = entry.is_toggled;
    bool needs_keys = false;
    if (entry.earliest_row_time && !entry.is_toggled) {
      for (const auto& [toggled_scope, is_stored] : toggled_scopes) {
        if (!scope.starts_with(toggled_scope) && !toggled_scope.starts_with(scope)) continue;
        is_affected = true;
        needs_keys |= is_stored;
      }
    }
    if (is_affected && entry.earliest_row_time.value_or(cutoff) < cutoff &&
        std::ranges::none_of(
            covered_scopes, [&](std::string_view covered) { return scope.starts_with(covered); })) {
      return MakeError(Reason::kPruned, "this would change the effect of the row times of load ",
                       Number(entry.position.load), ", which may be before ",
                       snapshot.layout->calendar.Format(cutoff),
                       ", the table's prune cutoff; if there is an archive, unarchive first");
    }
    if (needs_keys) ZIPPER_RETURN_IF_ERROR(AddTouchedKeys(snapshot, entry.position.load, keys));
    if (entry.is_toggled) {
      toggled_scopes[scope] |= !entry.is_incoming;
    } else if (!entry.is_scope_erased) {
      std::erase_if(toggled_scopes,
                    [&](const auto& toggled) { return toggled.first.starts_with(scope); });
      if (Time{entry.position.time.ticks + 1} >= cutoff) covered_scopes.insert(scope);
    }
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
