// The members of ReferenceTable that record commits, and reconstruct the table at a past one.
#include <algorithm>
#include <ranges>
#include <span>

#include "tests/oracle/reference_table.h"

namespace zipper::oracle {

void ReferenceTable::RecordCommit(CommitKind kind, const std::optional<Receipt>& receipt,
                                  bool is_conversion) {
  ReferenceCommit commit{.kind = kind,
                         .receipt = receipt,
                         .is_conversion = is_conversion,
                         .active_loads = committed_active_loads_,
                         .next_surrogate_key = next_surrogate_key_};
  for (const int key : keys_) {
    for (const Version& version : history(key).chain) {
      commit.surrogate_keys[{key, version.start}] = version.surrogate_key;
    }
  }
  commits_.push_back(std::make_shared<const ReferenceCommit>(std::move(commit)));
}

ReferenceTable ReferenceTable::GetPastTable(int commit_number) const {
  const ReferenceCommit& past_commit = commit(commit_number);
  ReferenceTable table = *this;
  table.next_surrogate_key_ = past_commit.next_surrogate_key;
  for (int load = 1; load <= std::ssize(loads_); ++load) {
    table.loads_[load - 1].undone = !past_commit.active_loads.contains(load);
  }
  const bool has_surrogate_keys = HasTraceableSurrogateKeys(commit_number);
  for (const int key : keys_) {
    table.histories_[key] = table.FoldKey(key);
    if (!has_surrogate_keys) continue;
    for (Version& version : table.histories_[key].chain) {
      version.surrogate_key = past_commit.surrogate_keys.at({key, version.start});
    }
  }
  return table;
}

bool ReferenceTable::HasTraceableSurrogateKeys(int commit_number) const {
  return !HasConversionAfter(commit_number) &&
         std::ranges::all_of(
             std::span(commits_).subspan(commit_number - 1),
             [&](const auto& later) { return HasSamePrunedLoads(later->active_loads); });
}

bool ReferenceTable::HasConversionAfter(int commit_number) const {
  return std::ranges::any_of(std::span(commits_).subspan(commit_number),
                             &ReferenceCommit::is_conversion);
}

bool ReferenceTable::HasSamePrunedLoads(const std::set<int>& active_loads) const {
  for (int load_number = 1; load_number <= std::ssize(loads_); ++load_number) {
    const ReferenceLoad& load = loads_[load_number - 1];
    if (!load.times.empty() && *load.times.begin() < pruned_before() &&
        active_loads.contains(load_number) == load.undone) {
      return false;
    }
  }
  return true;
}

bool ReferenceTable::MayAffectPrunedRowTimes(const std::set<int>& active_loads) const {
  const auto get_order = [&](int load_number) {
    return std::pair(config_.TruncateToGrain(loads_[load_number - 1].step.date.value().tick),
                     load_number);
  };
  std::vector<int> snapshots;
  std::vector<int> toggled_snapshots;
  for (int load_number = 1; load_number <= std::ssize(loads_); ++load_number) {
    const ReferenceLoad& load = loads_[load_number - 1];
    if (!load.step.snapshot) continue;
    snapshots.push_back(load_number);
    if (active_loads.contains(load_number) == load.undone) toggled_snapshots.push_back(load_number);
  }
  return std::ranges::any_of(snapshots, [&](int snapshot) {
    const ReferenceLoad& load = loads_[snapshot - 1];
    const auto is_at_or_before = [&](int other) { return get_order(other) <= get_order(snapshot); };
    const auto always_hides_row_times = [&](int other) {
      const ReferenceLoad& other_load = loads_[other - 1];
      return !other_load.undone && active_loads.contains(other) &&
             get_order(other) < get_order(snapshot) && get_order(other).first >= pruned_before() &&
             (!other_load.step.scope || other_load.step.scope == load.step.scope);
    };
    return load.first_row_time < pruned_before() &&
           std::ranges::any_of(toggled_snapshots, is_at_or_before) &&
           std::ranges::none_of(snapshots, always_hides_row_times);
  });
}

}  // namespace zipper::oracle
