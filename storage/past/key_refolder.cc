#include "storage/past/key_refolder.h"

#include <algorithm>
#include <utility>

#include "model/row_time.h"
#include "model/surrogate_keys.h"
#include "storage/format/unconvertible_cell.h"

namespace zipper::storage {
namespace {

// Tracing folds a history once for each commit that changed it. It gives up after this many
// statements in all, but not within the first kMinTracedCommits commits.
constexpr size_t kMaxTracedStatements = size_t{1} << 16;
constexpr size_t kMinTracedCommits = 8;

// The key of the version at `index` until it is traced.
SurrogateKey MakePlaceholderKey(size_t index) {
  return SurrogateKey{-1 - static_cast<int64_t>(index)};
}

// Returns the surrogate key that `commit_number` withdrew from `start`, unless it was reclaimed.
std::optional<SurrogateKey> FindWithdrawnKey(const History& history, Time start,
                                             uint64_t commit_number) {
  for (const WithdrawnSurrogateKey& withdrawn :
       std::ranges::equal_range(history.withdrawn, start, {}, &WithdrawnSurrogateKey::start)) {
    if (withdrawn.commit_number == commit_number) return withdrawn.surrogate_key;
  }
  return std::nullopt;
}

}  // namespace

absl::Status KeyRefolder::Read(std::string_view key, Time from) {
  ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
  arena_.Reset();
  return reader_.Read(key, from, arena_, stored_);
}

absl::Status KeyRefolder::Refold(std::string_view key) {
  const Time toggled_time = CollectToggles();
  if (toggles_.empty()) return absl::OkStatus();
  const auto add_key = [&](const absl::Status& error) {
    return AddErrorContext("key " + snapshot_.layout->FormatKey(key), error);
  };
  Fold(key, ledger_.active_loads, past_);
  if (past_.moves_event_across_cutoff) {
    return add_key(MakeError(Reason::kPruned,
                             "one of its change-feed events has since moved across the prune "
                             "cutoff; if there is an archive, unarchive first"));
  }
  std::vector<Version>& versions = past_.history.versions;
  for (size_t i = 0; i < versions.size(); ++i) {
    versions[i].surrogate_key = MakePlaceholderKey(i);
    if (!ledger_.has_unconvertible_values) continue;
    const absl::Status status = CheckRowIsConverted(snapshot_.layout->row_rules, versions[i].row);
    if (!status.ok()) return add_key(status);
  }
  if (ledger_.surrogate_key_limit == 0) return arena_.status();

  // An undo can move a statement of another load to an earlier time and back, but new loads cannot.
  const bool has_only_new_loads = std::ranges::all_of(toggles_, [&](const LoadToggle& toggle) {
    return toggle.is_active && toggle.load > ledger_.active_loads.last_load;
  });
  const size_t stable_count = has_only_new_loads ? CopyStableSurrogateKeys(toggled_time) : 0;
  if (stable_count < versions.size()) TraceSurrogateKeys(key, versions.size() - stable_count);
  return arena_.status();
}

Time KeyRefolder::CollectToggles() {
  toggles_.clear();
  Time earliest_time = Time::Open();
  const auto add_load = [&](LoadNumber load, Time time) {
    if ((!toggles_.empty() && toggles_.back().load == load) ||
        ledger_.AppendToggles(load, toggles_)) {
      earliest_time = std::min(earliest_time, time);
    }
  };
  bool has_affected_row_time = false;
  for (const Statement& statement : stored_.history.statements) {
    add_load(ResolveLoadAlias(statement.load), statement.time);
    has_affected_row_time |= IsRowTimeAffected(statement, ledger_.earliest_time);
  }
  for (const Correction& correction : stored_.history.corrections) {
    add_load(correction.load, correction.start);
  }
  if (has_affected_row_time) toggles_.append_range(ledger_.row_time_toggles);
  const auto get_order = [](const LoadToggle& toggle) {
    return std::pair(toggle.commit_number, toggle.load);
  };
  std::ranges::sort(toggles_, {}, get_order);
  toggles_.erase(std::ranges::unique(toggles_, {}, get_order).begin(), toggles_.end());
  return earliest_time;
}

void KeyRefolder::Fold(std::string_view key, const ActiveLoads& active_loads, FoldResult& result) {
  ChangeCounts unused_counts;
  FoldHistory(snapshot_.MakeFoldRules(active_loads), key, stored_.history, {},
              ledger_.earliest_time, arena_, result, unused_counts);
}

size_t KeyRefolder::CopyStableSurrogateKeys(Time time) {
  std::vector<Version>& versions = past_.history.versions;
  const std::span<const Version> current = current_versions();
  size_t index = 0;
  for (; index < std::min(versions.size(), current.size()); ++index) {
    Version& version = versions[index];
    arena_.RecordRead(version.row);
    if (version.start >= time || version.start != current[index].start ||
        !snapshot_.layout->row_rules.HaveSameTrackedValues(version.row, current[index].row)) {
      break;
    }
    version.surrogate_key = current[index].surrogate_key;
  }
  return index;
}

// Repeats what each later commit did to the surrogate keys. Only `toggles_` are applied, since no
// other load affects the key's chain; see fold.h.
void KeyRefolder::TraceSurrogateKeys(std::string_view key, size_t untraced_count) {
  std::vector<Version>& versions = past_.history.versions;
  const auto resolve = [&](SurrogateKey placeholder, SurrogateKey surrogate_key) {
    if (Number(placeholder) >= 0) return;
    versions[-1 - Number(placeholder)].surrogate_key = surrogate_key;
    --untraced_count;
  };
  // Any positive key will do for a version that began later.
  constexpr SurrogateKey kLaterKey{1};
  const size_t max_commit_count =
      std::max(kMinTracedCommits, kMaxTracedStatements / (stored_.history.statements.size() + 1));
  ActiveLoads active_loads = ledger_.active_loads;
  History before{.versions = versions};
  History& after = step_.history;
  auto toggle = toggles_.begin();
  for (size_t i = 0; i < max_commit_count && untraced_count > 0 && toggle != toggles_.end(); ++i) {
    const uint64_t commit_number = toggle->commit_number;
    for (; toggle != toggles_.end() && toggle->commit_number == commit_number; ++toggle) {
      ApplyToggle(*toggle, active_loads);
    }
    const bool is_last = toggle == toggles_.end();
    if (is_last) {
      after.versions = stored_.history.versions;
    } else {
      Fold(key, active_loads, step_);
      if (step_.moves_event_across_cutoff) return;
    }
    before.arena = &arena_;
    InheritSurrogateKeys(snapshot_.layout->row_rules, before, commit_number, after);
    for (size_t index = 0; index < after.versions.size(); ++index) {
      SurrogateKey& surrogate_key = after.versions[index].surrogate_key;
      if (is_last) resolve(surrogate_key, current_versions()[index].surrogate_key);
      if (surrogate_key == SurrogateKey{}) surrogate_key = kLaterKey;
    }
    // A key that is still withdrawn was never reclaimed.
    std::erase_if(after.withdrawn, [&](const WithdrawnSurrogateKey& withdrawn) {
      if (withdrawn.commit_number != commit_number) return false;
      const auto stored_key = FindWithdrawnKey(stored_.history, withdrawn.start, commit_number);
      if (stored_key) resolve(withdrawn.surrogate_key, *stored_key);
      return stored_key.has_value();
    });
    before.versions.swap(after.versions);
    before.withdrawn.swap(after.withdrawn);
  }
}

}  // namespace zipper::storage
