#include "storage/alter/table_refold.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>
#include <vector>

#include "model/limits.h"
#include "model/surrogate_keys.h"
#include "storage/alter/key_errors.h"
#include "storage/engine/erasure_markers.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/range_splitter.h"
#include "storage/util/ordered_tasks.h"

namespace zipper::storage {
namespace {

// Refolds one key at a time, and accumulates the mutations and the errors. Not thread-safe.
class KeyRefolder {
 public:
  KeyRefolder(const TableSnapshot& base, const TableState& state, const TableLayout& layout,
              const ErasureMarkers& old_erasures, const ErasureMarkers& new_erasures,
              const DefaultedSlots& defaulted_slots)
      : base_(base),
        commit_number_(state.commit()),
        // The fold gets the old key, which the scopes of `base` match.
        context_{layout.row_rules, base.ledger->snapshots, base.active_loads, base.pruned_before()},
        old_erasures_(old_erasures),
        new_erasures_(new_erasures),
        converter_(state, base.state.commit(), layout, base.active_loads, defaulted_slots) {}

  // Adds an error of the key itself to errors(), and then returns OK.
  absl::Status RefoldKey(std::string_view key, const StoredHistory& stored, Arena& arena) {
    absl::Status status = RewriteKey(key, stored, arena);
    if (status.ok() || !(HasReason(status, Reason::kNotConvertible) ||
                         HasReason(status, Reason::kFixedColumnChanged))) {
      return status;
    }
    errors_.Add(AddErrorContext("key " + base_.layout->FormatKey(key), status));
    return absl::OkStatus();
  }

  MutationBuffer& mutations() { return mutations_; }
  KeyErrors& errors() { return errors_; }
  const UnconvertedLoads& unconverted_loads() const { return converter_.unconverted_loads(); }

 private:
  absl::Status RewriteKey(std::string_view key, const StoredHistory& stored, Arena& arena) {
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<std::string_view> new_key,
                            converter_.ConvertKey(key, stored.history));
    if (converter_.changes_keys()) mutations_.RewriteHistory(key, stored, {});
    if (!new_key) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const History* const converted,
                            converter_.ConvertRows(stored.history, arena));
    ChangeCounts unused_counts;
    FoldHistory(context_, key, *converted, {}, context_.pruned_before, arena, folded_,
                unused_counts);
    ZIPPER_RETURN_IF_ERROR(CheckFoldResult());
    InheritSurrogateKeys(context_.row_rules, *converted, commit_number_, folded_.history);
    MergeRetainedVersions(context_, commit_number_, folded_.history);
    if (converter_.changes_keys()) {
      ZIPPER_RETURN_IF_ERROR(CheckNoErasedKeyCollides(key, *new_key));
      mutations_.RewriteHistory(*new_key, {.history = {.arena = &arena}}, folded_.history);
    } else {
      mutations_.RewriteHistory(key, stored, folded_.history);
    }
    for (const LoadNumber load : folded_.materialized_loads) {
      mutations_.AddTouchedKey(*new_key, load);
    }
    return arena.status();
  }

  absl::Status CheckFoldResult() const {
    if (folded_.conflict) {
      return MakeError(Reason::kFixedColumnChanged, "column ",
                       context_.row_rules.slots()[folded_.conflict->slot].name,
                       " cannot be fixed, because its value changes or is corrected");
    }
    if (folded_.has_oversized_row) {
      return MakeError(Reason::kNotConvertible, "a row would be larger than ", kMaxRowBytes,
                       " bytes");
    }
    if (!folded_.moves_event_across_cutoff) return absl::OkStatus();
    return MakeError(Reason::kNotConvertible,
                     "a change-feed event would move across the table's prune cutoff");
  }

  // Otherwise the erasure of "008" would drop the rows of the stored key 8.
  absl::Status CheckNoErasedKeyCollides(std::string_view old_key, std::string_view new_key) const {
    if (folded_.history.versions.empty()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const auto new_markers, new_erasures_.FindActive(new_key));
    if (new_markers.empty()) return absl::OkStatus();
    // A later row may have added an erased key again.
    ZIPPER_ASSIGN_OR_RETURN(const auto old_markers, old_erasures_.FindActive(old_key));
    if (std::ranges::includes(old_markers | std::views::keys, new_markers | std::views::keys)) {
      return absl::OkStatus();
    }
    return MakeError(Reason::kNotConvertible,
                     "it would collide with an erased key that is another spelling of its value, "
                     "unless that erasure is lifted");
  }

  const TableSnapshot& base_;
  const uint64_t commit_number_;
  const FoldContext context_;
  // For keys of the old and of the new types.
  const ErasureMarkers& old_erasures_;
  const ErasureMarkers& new_erasures_;
  HistoryConverter converter_;
  FoldResult folded_;
  MutationBuffer mutations_;
  KeyErrors errors_;
};

absl::StatusOr<std::vector<KeyRange>> SplitTable(const TableSnapshot& base) {
  RangeSplitter splitter(base, {}, base.resources().memory_budget().chunk_bytes() / 2);
  std::vector<KeyRange> ranges;
  while (true) {
    ZIPPER_ASSIGN_OR_RETURN(std::optional<KeyRange> range, splitter.GetSubrange(ranges.size()));
    if (!range) return ranges;
    ranges.push_back(*std::move(range));
  }
}

}  // namespace

absl::StatusOr<UnconvertedLoads> RefoldTable(const TableLayout& layout, CommitBuilder& builder) {
  const TableSnapshot& base = builder.base();
  const MemoryBudget& budget = base.resources().memory_budget();
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers erasures,
                          ErasureMarkers::Open(base, base.state.versions()));
  const ErasureMarkers new_erasures = erasures.WithKeyTypesOf(builder.state());
  ZIPPER_ASSIGN_OR_RETURN(const DefaultedSlots defaulted_slots, ReadDefaultedSlots(base));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<KeyRange> ranges, SplitTable(base));
  // One worker more than `thread_count` keeps the cores busy while a worker waits for its turn.
  std::deque<KeyRefolder> refolders;
  while (refolders.size() < std::min<size_t>(budget.thread_count() + 1, ranges.size())) {
    refolders.emplace_back(base, builder.state(), layout, erasures, new_erasures, defaulted_slots);
  }

  KeyErrors errors;
  const auto flush = [&](const OrderedTask& task, KeyRefolder& refolder) {
    ZIPPER_RETURN_IF_ERROR(task.wait_for_predecessors());
    errors.Add(std::exchange(refolder.errors(), {}));
    if (errors.empty()) return builder.DrainBuffer(refolder.mutations());
    refolder.mutations().Clear();
    return absl::OkStatus();
  };
  const auto refold_range = [&](const OrderedTask& task) {
    KeyRefolder& refolder = refolders[task.worker_index];
    const auto refold_key = [&](std::string_view key, StoredHistory& stored, Arena& arena) {
      ZIPPER_RETURN_IF_ERROR(refolder.RefoldKey(key, stored, arena));
      const bool is_full = refolder.mutations().size_bytes() > 2 * budget.chunk_bytes();
      return is_full ? flush(task, refolder) : absl::OkStatus();
    };
    ZIPPER_RETURN_IF_ERROR(ForEachHistory(base, refold_key, ranges[task.index]));
    return flush(task, refolder);
  };
  ZIPPER_RETURN_IF_ERROR(RunOrderedTasks(ranges.size(), refolders.size(), refold_range));
  ZIPPER_RETURN_IF_ERROR(errors.ToStatus());

  UnconvertedLoads unconverted;
  for (const KeyRefolder& refolder : refolders) {
    unconverted.with_keys.insert_range(refolder.unconverted_loads().with_keys);
    unconverted.with_values.insert_range(refolder.unconverted_loads().with_values);
  }
  return unconverted;
}

}  // namespace zipper::storage
