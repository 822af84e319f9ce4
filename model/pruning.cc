#include "model/pruning.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "model/row_time.h"
#include "model/surrogate_keys.h"

namespace zipper {
namespace {

// Returns the index of the row in effect just before `cutoff`. A prune keeps it, because later
// folds start from it.
uint32_t FindBaseIndex(const History& history, std::span<const uint32_t> winning_indexes,
                       Time cutoff) {
  uint32_t base_index = Version::kNoStatement;
  for (const uint32_t index : winning_indexes) {
    const Statement& statement = history.statements[index];
    if (statement.time >= cutoff) break;
    base_index = statement.kind == Statement::Kind::kRow ? index : Version::kNoStatement;
  }
  return base_index;
}

}  // namespace

bool CoversMonthEnd(const Calendar& calendar, Time start, Time end) {
  const absl::CivilMonth month(ToCivilDay(calendar.DayOf(start)));
  const int64_t last_day = ToEpochDay(absl::CivilDay(month + 1)) - 1;
  return calendar.ToTime({last_day, false}) < end;
}

bool IsReadableAfterPrune(const Calendar& calendar, Time time, std::optional<Time> pruned_before,
                          std::optional<Time> month_ends_from) {
  if (!pruned_before || time >= *pruned_before) return true;
  return month_ends_from && time >= *month_ends_from &&
         CoversMonthEnd(calendar, time, {time.ticks + 1});
}

void SplitHistory(const PruneRule& rule, const History& history,
                  std::span<const uint32_t> winning_indexes, History& kept, History& removed) {
  kept.Clear();
  removed.Clear();
  kept.arena = removed.arena = history.arena;
  const uint32_t base_index = FindBaseIndex(history, winning_indexes, rule.before);
  for (uint32_t i = 0; i < history.statements.size(); ++i) {
    const Statement& statement = history.statements[i];
    (statement.time >= rule.before || i == base_index ? kept : removed)
        .statements.push_back(statement);
  }
  for (Version version : history.versions) {
    if (version.end >= rule.before) {
      uint32_t& index = version.statement_index;
      if (index != Version::kNoStatement) {
        index = index == base_index ? 0 : index - static_cast<uint32_t>(removed.statements.size());
      }
      kept.versions.push_back(version);
      continue;
    }
    version.statement_index = Version::kNoStatement;
    const bool keep =
        rule.keep_month_ends && CoversMonthEnd(rule.calendar, version.start, version.end);
    (keep ? kept : removed).versions.push_back(version);
  }
  for (const WithdrawnSurrogateKey& withdrawn : history.withdrawn) {
    (withdrawn.start >= rule.before ? kept : removed).withdrawn.push_back(withdrawn);
  }
  // A correction of an overwrite column applies to the whole version that it overlaps.
  const Version* first_version = history.FindVersionAt({rule.before.ticks - 1});
  const Time first_time = first_version != nullptr ? first_version->start : rule.before;
  for (const Correction& correction : history.corrections) {
    (correction.end > first_time ? kept : removed).corrections.push_back(correction);
  }
}

std::optional<Statement> FindStatementToMaterialize(const FoldContext& context,
                                                    std::string_view key, const FoldResult& folded,
                                                    Time cutoff, Arena& arena) {
  const std::vector<Statement>& statements = folded.history.statements;
  const auto first_kept = std::ranges::lower_bound(statements, cutoff, {}, &Statement::time);
  const auto source = std::find_if_not(std::reverse_iterator(first_kept), statements.rend(),
                                       std::mem_fn(&Statement::has_load_alias));
  if (source == statements.rend()) return std::nullopt;
  const std::optional<RowTime> row_time = FindRowTime(*source);
  const uint32_t base_index = FindBaseIndex(folded.history, folded.winning_indexes, cutoff);
  if (row_time ==
      (base_index == Version::kNoStatement ? std::nullopt : FindRowTime(statements[base_index]))) {
    return std::nullopt;
  }
  const SnapshotLoad* snapshot = context.snapshots.FindNext(key, {cutoff});
  if (snapshot == nullptr ||
      (first_kept != statements.end() && first_kept->position() <= snapshot->position)) {
    return std::nullopt;
  }
  return MakeSnapshotStatement(snapshot->position, snapshot->rank, source->content(), row_time,
                               arena);
}

void MergeHistory(const FoldContext& context, std::string_view key, const History& kept,
                  const History& removed, Time split_time, Arena& arena, FoldResult& result) {
  History merged = kept;
  merged.versions.insert(merged.versions.end(), removed.versions.begin(), removed.versions.end());
  std::ranges::sort(merged.versions, {}, &Version::start);
  merged.withdrawn.insert(merged.withdrawn.end(), removed.withdrawn.begin(),
                          removed.withdrawn.end());
  SortWithdrawn(merged);
  merged.corrections.insert(merged.corrections.end(), removed.corrections.begin(),
                            removed.corrections.end());
  std::ranges::sort(merged.corrections, {}, &Correction::position);

  // Replay the removed statements as incoming ones, because the implicit statements after the split
  // take their content only from `kept`.
  std::vector<IncomingStatement> incoming;
  incoming.reserve(removed.statements.size());
  for (const Statement& statement : removed.statements) {
    incoming.push_back({statement, IncomingStatement::Role::kUncounted});
  }
  ChangeCounts unused_counts;
  FoldHistory(context, key, merged, incoming, split_time, arena, result, unused_counts);
  InheritSurrogateKeys(context.row_rules, merged, 0, result.history);
}

}  // namespace zipper
