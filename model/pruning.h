// Splits one key's history for a prune, and merges it again for an unarchive.
#pragma once

#include <optional>
#include <span>

#include "model/fold.h"
#include "model/history.h"
#include "model/time.h"

namespace zipper {

// Whether [start, end) overlaps the last day of a month.
bool CoversMonthEnd(const Calendar& calendar, Time start, Time end);

// Whether a table still has every version that covers `time`. `pruned_before` and `month_ends_from`
// are as in TableInfo.
bool IsReadableAfterPrune(const Calendar& calendar, Time time, std::optional<Time> pruned_before,
                          std::optional<Time> month_ends_from);

struct PruneRule {
  Calendar calendar;
  Time before;
  bool keep_month_ends = false;
};

// Splits `history`, a key's complete history, into `kept` and `removed`. `winning_indexes` is
// `FoldResult::winning_indexes` for that history.
void SplitHistory(const PruneRule& rule, const History& history,
                  std::span<const uint32_t> winning_indexes, History& kept, History& removed);

// Returns the first implicit statement from `cutoff` on, if a split there would change the row time
// that it takes from the preceding statement. `folded` is the fold of the complete history of
// `key`.
std::optional<Statement> FindStatementToMaterialize(const FoldContext& context,
                                                    std::string_view key, const FoldResult& folded,
                                                    Time cutoff, Arena& arena);

// The inverse of SplitHistory at `split_time`; `kept` may have changed since the split.
// `context.pruned_before` is the value from before that prune.
void MergeHistory(const FoldContext& context, std::string_view key, const History& kept,
                  const History& removed, Time split_time, Arena& arena, FoldResult& result);

}  // namespace zipper
