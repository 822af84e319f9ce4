// The fold: computes a key's chain from its statements. See docs/semantics.md.
//
// A snapshot makes a statement about every key in its scope, but most of these are implicit (not
// stored). An implicit statement has the content of the preceding materialized statement, whether
// or not that one's load is active, or is absent if there is none. The fold maintains three
// invariants for each implicit statement:
//   - it equals the content in effect just before it,
//   - no materialized statement follows it at the same time, and
//   - if it takes a row time from the preceding statement, the fold does not skip that one.
// An implicit statement therefore never affects a chain, active or not, and undoing or redoing a
// snapshot visits only the keys for which it has a materialized statement, and those whose row
// times it makes the next snapshot ignore.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/arena.h"
#include "model/event_placement.h"
#include "model/fixed_columns.h"
#include "model/fold_context.h"
#include "model/history.h"

namespace zipper {

// The number of incoming statements by effect, as reported in a receipt.
struct ChangeCounts {
  uint64_t CountChanges() const { return inserted + changed + deleted; }

  uint64_t inserted = 0;
  uint64_t changed = 0;
  uint64_t deleted = 0;
  uint64_t unchanged = 0;
};

struct FoldResult {
  // Only versions retained by a prune have surrogate keys; see InheritSurrogateKeys.
  History history;
  std::vector<LoadNumber> materialized_loads;  // The load of each newly materialized statement.
  std::vector<uint32_t> winning_indexes;       // For each time, the index of the winning statement.
  std::optional<FixedColumnConflict> conflict;
  bool moves_event_across_cutoff = false;  // The fold would have changed pruned history.
  bool has_oversized_row = false;  // Patches or corrections add up to more than kMaxRowBytes.
  // The chain may have changed without a new statement; see IsRowTimeAffected.
  bool has_affected_row_time = false;
  EventPlacer event_placer;  // Only a buffer.
};

// Merges `stored` and `incoming` into `result`, applies the active corrections of `stored` to the
// chain, and adds the effects of `incoming` to `counts`. New rows are allocated in `arena`.
// REQUIRES: `incoming` is sorted by time, and by load if it has no alias.
// REQUIRES: before `from`, the active statements are those that produced the chain in `stored`.
// REQUIRES: `stored` includes every change-feed event that moves; see HistoryDemand.
void FoldHistory(const FoldContext& context, std::string_view key, const History& stored,
                 std::span<const IncomingStatement> incoming, Time from, Arena& arena,
                 FoldResult& result, ChangeCounts& counts);

}  // namespace zipper
