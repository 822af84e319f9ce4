// FoldHistory, which runs the passes that a history needs: usually one of HistoryReplayer.
#include <algorithm>

#include "model/assert.h"
#include "model/corrections.h"
#include "model/fold.h"
#include "model/history_replayer.h"
#include "model/row_time.h"

namespace zipper {
namespace {

Position GetIncomingPosition(const IncomingStatement& incoming) {
  return incoming.statement.position();
}

bool IsRestoredEvent(const IncomingStatement& incoming) {
  return incoming.role == IncomingStatement::Role::kUncounted &&
         IsLogEventRank(incoming.statement.rank);
}

void FoldWithEvents(const FoldContext& context, std::string_view key, const History& stored,
                    std::span<const IncomingStatement> incoming, Time from, Arena& arena,
                    FoldResult& result, ChangeCounts& counts) {
  EventPlacer& placer = result.event_placer;
  placer.Plan(stored.statements, incoming, context.active_loads, context.pruned_before, arena);
  result.moves_event_across_cutoff = placer.crosses_cutoff();
  from = std::min(from, placer.earliest_moved_time());
  HistoryReplayer(context, key, stored, from, arena, result, counts).Replay(placer.steps());
}

void FoldStatements(const FoldContext& context, std::string_view key, const History& stored,
                    std::span<const IncomingStatement> incoming, Time from, Arena& arena,
                    FoldResult& result, ChangeCounts& counts) {
  result.materialized_loads.clear();
  result.moves_event_across_cutoff = false;
  const auto needs_plan = [](const Statement& statement) {
    return IsLogEventRank(statement.rank) || statement.has_load_alias();
  };
  if (std::ranges::none_of(stored.statements, needs_plan) &&
      std::ranges::none_of(incoming, needs_plan, &IncomingStatement::statement)) {
    ZIPPER_ASSERT(std::ranges::is_sorted(incoming, {}, GetIncomingPosition));
    HistoryReplayer(context, key, stored, from, arena, result, counts).Replay(incoming);
  } else if (std::ranges::none_of(incoming, IsRestoredEvent)) {
    FoldWithEvents(context, key, stored, incoming, from, arena, result, counts);
  } else {
    // An archived event may have to move, but the implicit statements after it depend on its old
    // position. So it is first restored there, with a cutoff that lets no event move.
    EventPlacer& placer = result.event_placer;
    placer.Plan(stored.statements, incoming, context.active_loads, Time::Open(), arena);
    HistoryReplayer(context, key, stored, from, arena, result, counts).Replay(placer.steps());
    const History restored{.statements = std::move(result.history.statements),
                           .versions = stored.versions};
    FoldWithEvents(context, key, restored, {}, context.pruned_before, arena, result, counts);
  }
}

// Returns the statements that `folded` lacks at row times that are no longer ignored.
std::vector<IncomingStatement> FindMissingRowTimeStatements(const FoldContext& context,
                                                            std::string_view key,
                                                            const History& folded, Time from,
                                                            Arena& arena) {
  std::vector<IncomingStatement> missing;
  for (const Statement& statement : folded.statements) {
    if (!IsRowTimeAffected(statement, from)) continue;
    const Time row_time = GetRowTime(statement).time;
    if (row_time < statement.time && row_time >= context.pruned_before &&
        context.active_loads.Contains(statement.load) &&
        !IsRowTimeIgnored(context, key, statement.position(), row_time) &&
        !std::ranges::binary_search(folded.statements, Position{row_time, statement.load}, {},
                                    &Statement::position)) {
      missing.push_back(
          {MakeStatementAtRowTime(statement, arena), IncomingStatement::Role::kDerived});
    }
  }
  return missing;
}

// Like FoldStatements, if a statement of `stored` satisfies IsRowTimeAffected.
void FoldWithRowTimes(const FoldContext& context, std::string_view key, const History& stored,
                      std::span<const IncomingStatement> incoming, Time from, Arena& arena,
                      FoldResult& result, ChangeCounts& counts) {
  Time earliest_time = from;
  for (const Statement& statement : stored.statements) {
    if (!IsRowTimeAffected(statement, from)) continue;
    earliest_time = std::min(earliest_time, GetRowTime(statement).time);
  }
  const ChangeCounts initial_counts = counts;
  FoldStatements(context, key, stored, incoming, earliest_time, arena, result, counts);
  std::vector<IncomingStatement> statements =
      FindMissingRowTimeStatements(context, key, result.history, from, arena);
  if (statements.empty()) return;
  statements.insert(statements.end(), incoming.begin(), incoming.end());
  std::ranges::stable_sort(statements, {}, GetIncomingPosition);
  counts = initial_counts;
  FoldStatements(context, key, stored, statements, earliest_time, arena, result, counts);
}

}  // namespace

void FoldHistory(const FoldContext& context, std::string_view key, const History& stored,
                 std::span<const IncomingStatement> incoming, Time from, Arena& arena,
                 FoldResult& result, ChangeCounts& counts) {
  ZIPPER_ASSERT(std::ranges::is_sorted(stored.statements, {}, &Statement::position));
  // Only an unarchive adds statements before `from`, and it changes no snapshot.
  result.has_affected_row_time =
      (incoming.empty() || incoming.front().statement.time >= from) &&
      std::ranges::any_of(stored.statements, [&](const Statement& statement) {
        return IsRowTimeAffected(statement, from);
      });
  if (result.has_affected_row_time && context.incoming_snapshot) {
    // The snapshot is counted against the rows before it makes later snapshots ignore row times.
    FoldContext context_before = context;
    context_before.incoming_snapshot.reset();
    FoldWithRowTimes(context_before, key, stored, incoming, from, arena, result, counts);
    ChangeCounts unused_counts;
    FoldWithRowTimes(context, key, stored, incoming, from, arena, result, unused_counts);
  } else if (result.has_affected_row_time) {
    FoldWithRowTimes(context, key, stored, incoming, from, arena, result, counts);
  } else {
    FoldStatements(context, key, stored, incoming, from, arena, result, counts);
  }
  if (stored.corrections.empty()) return;
  result.history.corrections = stored.corrections;
  ApplyCorrections(context, arena, result);
}

}  // namespace zipper
