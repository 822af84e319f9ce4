#include "storage/past/past_ledger.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "storage/engine/metadata.h"
#include "storage/engine/resources.h"
#include "storage/engine/row_time_keys.h"
#include "storage/format/unconvertible_cell.h"
#include "storage/past/commit_reader.h"

namespace zipper::storage {
namespace {

uint64_t ComputeLoadCommit(const LoadSequence& sequence, LoadNumber load) {
  return sequence.first_commit + (Number(load) - Number(sequence.first_load));
}

void AddLaterCommit(const CommitRecord& record, PastLedger& ledger) {
  const CommitEvent& event = record.event;
  if (ledger.surrogate_key_limit == 0) ledger.surrogate_key_limit = record.first_surrogate_key;
  if (event.receipt) {
    const Receipt& receipt = *event.receipt;
    if (event.kind == CommitKind::kLoad &&
        (ledger.later_loads.empty() ||
         ComputeLoadCommit(ledger.later_loads.back(), receipt.load) != event.commit)) {
      ledger.later_loads.push_back({receipt.load, event.commit});
    }
    for (const LoadNumber load : receipt.undone)
      ledger.repairs.push_back({load, event.commit, false});
    for (const LoadNumber load : receipt.redone)
      ledger.repairs.push_back({load, event.commit, true});
  }
  const bool is_retention =
      event.kind == CommitKind::kPrune || event.kind == CommitKind::kUnarchive;
  if (is_retention) ledger.retention_commits.push_back(event.commit);
  // A commit without a time is of release 0.1.0.
  const bool is_unlisted =
      event.kind == CommitKind::kErase || event.kind == CommitKind::kAlter || !event.at.has_value();
  if (is_unlisted && !ledger.unlisted_commit) ledger.unlisted_commit = event;
}

// Visits each load that a later commit toggled, in ascending order.
absl::Status ForEachToggledLoad(const TableSnapshot& snapshot, const PastLedger& ledger,
                                absl::FunctionRef<absl::Status(LoadNumber)> visit) {
  const LoadNumber last_load = ledger.active_loads.last_load;
  LoadNumber previous_load{};
  for (const LoadToggle& repair : ledger.repairs) {
    if (repair.load > last_load) break;
    if (std::exchange(previous_load, repair.load) == repair.load) continue;
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    ZIPPER_RETURN_IF_ERROR(visit(repair.load));
  }
  for (uint64_t load = Number(last_load) + 1; load <= snapshot.state.loads(); ++load) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    ZIPPER_RETURN_IF_ERROR(visit(LoadNumber{load}));
  }
  return absl::OkStatus();
}

// Adds `load`, which a later commit toggled.
void AddToggledLoad(const TableSnapshot& snapshot, const StoredLoad& load, PastLedger& ledger) {
  if (!load.has_span()) return;
  const LoadNumber load_number{load.load()};
  const Time first_time{load.span().first()};
  const bool was_active = ledger.active_loads.Contains(load_number);
  if (load.snapshot() && snapshot.state.has_row_times()) {
    ledger.AppendToggles(load_number, ledger.row_time_toggles);
  }
  ledger.has_unlisted_keys |= snapshot.state.has_touched_keys_from() &&
                              first_time < Time{snapshot.state.touched_keys_from()};
  if (was_active) {
    ledger.has_unconvertible_values |= load.has_unconvertible_values();
    if (load.has_unconvertible_keys())
      ledger.missing_keys_status.Update(CheckLoadIsConverted(load));
  }
  if (first_time >= snapshot.pruned_before()) {
    ledger.earliest_time = std::min(ledger.earliest_time, first_time);
    return;
  }
  // The rows do not depend on a load that was toggled back, but the surrogate keys do.
  ledger.surrogate_key_limit = 0;
  if (was_active == snapshot.active_loads.Contains(load_number)) return;
  ledger.pruned_status.Update(
      MakeError(Reason::kPruned, "load ", load.load(), " was ", was_active ? "undone" : "applied",
                " later and has statements before ",
                snapshot.layout->calendar.Format(snapshot.pruned_before()),
                ", the table's prune cutoff; if there is an archive, unarchive first"));
}

// REQUIRES: `ledger.row_time_toggles` is not empty.
absl::Status SetRowTimeLoads(const TableSnapshot& snapshot, PastLedger& ledger) {
  // A snapshot that was toggled back may have changed surrogate keys, so it counts too.
  ledger.row_time_loads_before = ledger.row_time_loads_after = snapshot.active_loads;
  for (const LoadToggle& toggle : ledger.row_time_toggles) {
    ApplyToggle({.load = toggle.load, .is_active = false}, ledger.row_time_loads_before);
    ApplyToggle({.load = toggle.load, .is_active = true}, ledger.row_time_loads_after);
  }
  if (!snapshot.state.has_pruned()) return absl::OkStatus();
  const auto check_row_times = [&] {
    ExternalSorter unused_keys = snapshot.resources().MakeSorter();
    return AddKeysWithAffectedRowTimes(snapshot, ledger.row_time_loads_before,
                                       ledger.row_time_loads_after, unused_keys);
  };
  absl::Status status = check_row_times();
  if (!HasReason(status, Reason::kPruned)) return status;
  ledger.surrogate_key_limit = 0;
  ledger.has_unlisted_keys = true;
  ledger.row_time_loads_before = ledger.active_loads;
  ledger.row_time_loads_after = snapshot.active_loads;
  status = check_row_times();
  if (!HasReason(status, Reason::kPruned)) return status;
  ledger.pruned_status.Update(status);
  return absl::OkStatus();
}

}  // namespace

void ApplyToggle(const LoadToggle& toggle, ActiveLoads& active_loads) {
  std::vector<LoadNumber>& undone = active_loads.undone;
  active_loads.last_load = std::max(active_loads.last_load, toggle.load);
  const auto position = std::ranges::lower_bound(undone, toggle.load);
  const bool is_undone = position != undone.end() && *position == toggle.load;
  if (is_undone && toggle.is_active) undone.erase(position);
  if (!is_undone && !toggle.is_active) undone.insert(position, toggle.load);
}

absl::StatusOr<PastLedger> PastLedger::Read(const TableSnapshot& snapshot, uint64_t commit_number) {
  PastLedger ledger{.active_loads = snapshot.active_loads};
  ZIPPER_RETURN_IF_ERROR(CommitReader(snapshot).ForEach(
      commit_number + 1, UINT64_MAX,
      [&](const CommitRecord& record) { AddLaterCommit(record, ledger); }));
  if (ledger.surrogate_key_limit == 0) {
    ledger.surrogate_key_limit = snapshot.state.next_surrogate_key();
  }
  // A conversion merges and splits versions without a toggle.
  if (snapshot.state.conversion_commit() > commit_number) ledger.surrogate_key_limit = 0;

  const LoadNumber last_load = ledger.later_loads.empty()
                                   ? snapshot.active_loads.last_load
                                   : LoadNumber{Number(ledger.later_loads.front().first_load) - 1};
  for (const LoadToggle& toggle : std::views::reverse(ledger.repairs)) {
    if (toggle.load > last_load) continue;
    ApplyToggle({.load = toggle.load, .is_active = !toggle.is_active}, ledger.active_loads);
  }
  ledger.active_loads.last_load = last_load;
  std::erase_if(ledger.active_loads.undone, [&](LoadNumber load) { return load > last_load; });

  std::ranges::stable_sort(ledger.repairs, {}, &LoadToggle::load);
  ZIPPER_RETURN_IF_ERROR(ForEachToggledLoad(snapshot, ledger, [&](LoadNumber load_number) {
    ZIPPER_ASSIGN_OR_RETURN(const StoredLoad load, ReadLoad(snapshot, load_number));
    AddToggledLoad(snapshot, load, ledger);
    return absl::OkStatus();
  }));
  if (!ledger.row_time_toggles.empty()) ZIPPER_RETURN_IF_ERROR(SetRowTimeLoads(snapshot, ledger));
  return ledger;
}

absl::Status PastLedger::AddChangedKeys(const TableSnapshot& snapshot, ExternalSorter& keys) const {
  ZIPPER_RETURN_IF_ERROR(ForEachToggledLoad(
      snapshot, *this, [&](LoadNumber load) { return AddTouchedKeys(snapshot, load, keys); }));
  if (row_time_toggles.empty()) return absl::OkStatus();
  return AddKeysWithAffectedRowTimes(snapshot, row_time_loads_before, row_time_loads_after, keys);
}

bool PastLedger::AppendToggles(LoadNumber load, std::vector<LoadToggle>& toggles) const {
  const size_t initial_count = toggles.size();
  const auto next = std::ranges::upper_bound(later_loads, load, {}, &LoadSequence::first_load);
  if (next != later_loads.begin()) {
    toggles.push_back({load, ComputeLoadCommit(*std::prev(next), load), true});
  }
  toggles.append_range(std::ranges::equal_range(repairs, load, {}, &LoadToggle::load));
  return toggles.size() > initial_count;
}

}  // namespace zipper::storage
