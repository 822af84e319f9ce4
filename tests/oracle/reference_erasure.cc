// The members of ReferenceTable that erase a key, and apply erasures to later loads.
#include <algorithm>

#include "tests/oracle/reference_table.h"

namespace zipper::oracle {

void ReferenceTable::ApplyStep(const EraseStep& step, WriteOutcome& outcome) {
  outcome.receipt.dry_run = step.dry_run;
  std::set<int> keys(step.keys.begin(), step.keys.end());
  if (step.kind == ErasureKind::kLift) {
    std::erase_if(keys, [&](int key) { return !erasure_cutoffs_.contains(key); });
    for (const int key : keys) erasure_cutoffs_.erase(key);
  } else {
    for (const int key : keys) EraseKey(key, step.kind, outcome);
    for (const int key : keys) EraseEmptiedScope(config_.GetSourceIndex(key));
  }
  if (keys.empty()) return;
  erasures_.push_back({.kind = step.kind,
                       .keys = keys.size(),
                       .after_load = static_cast<LoadNumber>(loads_.size())});
  RecordCommit(step.kind == ErasureKind::kLift ? CommitKind::kLift : CommitKind::kErase);
}

void ReferenceTable::EraseKey(int key, ErasureKind kind, WriteOutcome& outcome) {
  Tick& cutoff = erasure_cutoffs_[key];
  cutoff = std::max(cutoff, kind == ErasureKind::kPermanent ? kOpenEnd : StartOfDay(kWallClockDay));
  for (const Statement& statement : GetActiveStatements(key)) {
    cutoff = std::max(cutoff, statement.time);
  }

  const auto has_key = [&](const auto& item) { return item.key == key; };
  for (ReferenceLoad& load : loads_) {
    std::erase_if(load.statements, has_key);
    std::erase_if(load.corrections, has_key);
    std::erase_if(load.original_changes.intervals, has_key);
    std::erase_if(load.last_changes.intervals, has_key);
  }
  KeyHistory& history = histories_.at(key);
  outcome.version_count += std::ranges::count_if(history.chain, [&](const Version& version) {
    return !IsPruned(version, /*permanently=*/true);
  });
  for (const Chain* chain : {&history.chain, &history.withdrawn}) {
    for (const Version& version : *chain) erased_surrogate_keys_.insert(version.surrogate_key);
  }
  history = {};
}

LoadStep ReferenceTable::DropErasedRows(LoadStep step) const {
  std::erase_if(step.rows, [&](const InputRow& input) {
    const auto cutoff = erasure_cutoffs_.find(input.key);
    if (cutoff == erasure_cutoffs_.end()) return false;
    const InputTime time = input.time.value_or(step.date.value_or(InputTime{}));
    return config_.TruncateToGrain(std::min(time.tick, input.updated.value_or(time).tick)) <=
           cutoff->second;
  });
  for (InputRow& input : step.rows) {
    if (erasure_cutoffs_.contains(input.key)) input.created.reset();
  }
  return step;
}

uint64_t ReferenceTable::CountReaddedKeys(const LoadStep& admitted_step) const {
  std::set<int> keys;
  for (const InputRow& input : admitted_step.rows) {
    if (erasure_cutoffs_.contains(input.key) && GetRetainedChain(input.key).empty()) {
      keys.insert(input.key);
    }
  }
  return keys.size();
}

bool ReferenceTable::HasKeyInScope(int scope, bool include_pruned) const {
  for (int key = 0; key < config_.key_count(); ++key) {
    if (config_.GetSourceIndex(key) != scope) continue;
    const bool has_surrogate_key = !history(key).chain.empty() || !history(key).withdrawn.empty();
    if (include_pruned ? has_surrogate_key : !GetRetainedChain(key).empty()) return true;
  }
  const auto get_stored_time = [&](const Statement& statement) {
    const auto& starts = history(statement.key).event_starts;
    const auto start = statement.event ? starts.find(statement.event->id) : starts.end();
    return start == starts.end() ? statement.time : start->second;
  };
  return std::ranges::any_of(loads_, [&](const ReferenceLoad& load) {
    const bool lists_pruned_keys =
        include_pruned && std::ranges::none_of(prunes_, [&](const PruneStep& prune) {
          return !prune.archive && !load.times.empty() && *load.times.begin() < prune.before;
        });
    const auto is_stored = [&](int key, Tick time) {
      return config_.GetSourceIndex(key) == scope && (lists_pruned_keys || time >= pruned_before());
    };
    return std::ranges::any_of(load.statements,
                               [&](const Statement& statement) {
                                 return is_stored(statement.key, get_stored_time(statement));
                               }) ||
           std::ranges::any_of(load.corrections, [&](const Correction& correction) {
             return is_stored(correction.key, correction.end);
           });
  });
}

void ReferenceTable::EraseEmptiedScope(int scope) {
  const bool is_emptied = !HasKeyInScope(scope, /*include_pruned=*/true);
  for (ReferenceLoad& load : loads_) {
    if (!is_emptied || load.step.scope != scope) continue;
    load.is_scope_erased = true;
    load.step.load_id.clear();
  }
  if (std::ranges::any_of(loads_, [](const ReferenceLoad& load) {
        return !load.is_scope_erased && !load.step.checkpoint.empty();
      })) {
    return;
  }
  for (ReferenceLoad& load : loads_) load.step.checkpoint.clear();
  checkpoint_ = {};
}

void ReferenceTable::EraseScopeOfEmptyLoad(ReferenceLoad& load, const Receipt& receipt) const {
  const std::optional<int> scope = load.step.scope;
  if (!scope || receipt.rows > receipt.dropped || HasKeyInScope(*scope, /*include_pruned=*/false)) {
    return;
  }
  load.is_scope_erased =
      receipt.dropped > 0 || std::ranges::any_of(loads_, [&](const ReferenceLoad& other) {
        return other.is_scope_erased && other.step.scope == scope;
      });
}

}  // namespace zipper::oracle
