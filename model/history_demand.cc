#include "model/history_demand.h"

#include <algorithm>

#include "model/event_order.h"

namespace zipper {

void HistoryDemand::AddEvent(const LogEvent& event) {
  has_events_ = true;
  if (event.is_snapshot_row || event.position.empty()) {
    earliest_instant_ = std::min(earliest_instant_, event.time.micros);
  }
  if (event.position.empty()) return;
  if (event.has_log_prefix()) {
    earliest_instant_ = std::min(earliest_instant_, event.time.micros - kMaxSnapshotLagMicros);
    const int64_t lag_ticks = event.grain == Grain::kDay ? 1 : kMaxSnapshotLagMicros;
    from_ = std::min(from_, Time{event.time.time.ticks - lag_ticks});
  }
  const auto bound = std::ranges::find(bounds_, event.log, &LogBound::log);
  if (bound == bounds_.end()) {
    bounds_.push_back({event.log, event.position});
  } else {
    bound->position = std::min(bound->position, event.position);
  }
}

void HistoryDemand::VisitEvent(const Statement& statement) {
  const LogEvent event = DecodeLogEvent(statement.rank, statement.time);
  const auto bound = std::ranges::find(bounds_, event.log, &LogBound::log);
  if (bound == bounds_.end() || statement.time < bound->found_time) return;
  if (bound->IsAbove(event)) {
    bound->found_time = statement.time;
  } else if (!event.is_snapshot_row && !event.position.empty()) {
    from_ = std::min(from_, statement.time);
  }
}

bool HistoryDemand::AreBoundsFound(const std::optional<LogEvent>& event) const {
  return std::ranges::all_of(bounds_, [&](const LogBound& bound) {
    return bound.found_time || (event && bound.IsAbove(*event));
  });
}

bool HistoryDemand::NeedsOnlyWinnerAmongEvents(const Statement& winner) const {
  if (!IsLogEventRank(winner.rank)) return winner.time < from_ && IsFinal();
  const LogEvent event = DecodeLogEvent(winner.rank, winner.time);
  // The start of a delayed event depends on another statement of its time.
  return !event.is_delayed && AreBoundsFound(event) &&
         (winner.time < from_ || event.time.micros < earliest_instant_);
}

}  // namespace zipper
