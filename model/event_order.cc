#include "model/event_order.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>
#include <tuple>

namespace zipper {
namespace {

using EventSpan = std::span<OrderedEvent>;

bool IsReplay(const OrderedEvent& event) { return event.first_arrival != event.arrival(); }

// Returns the maximal runs of `events` for which `get_key` returns equal values.
template <typename GetKey>
auto GroupBy(EventSpan events, GetKey get_key) {
  return std::views::chunk_by(events, [get_key](const OrderedEvent& a, const OrderedEvent& b) {
    return get_key(a) == get_key(b);
  });
}

// Sets `first_arrival` in `ties`: events that differ only in their hashes, in arrival order. Each
// load's events are matched in order, so that the last event of A, B, A is not a replay.
void MatchReplays(EventSpan ties) {
  auto last_match = ties.begin();
  for (auto event = ties.begin(); event != ties.end(); ++event) {
    if (event != ties.begin() && event->load != (event - 1)->load) last_match = ties.begin();
    last_match = std::find_if(last_match, event, [&](const OrderedEvent& earlier) {
      return earlier.event.hash == event->event.hash && !IsReplay(earlier);
    });
    event->first_arrival = last_match->arrival();
  }
}

// Raises the start of each of `changes` that follows the snapshot row `row` to the row's start.
// REQUIRES: `changes` have one log, and are sorted by position and then by first arrival.
void ApplySnapshotRow(const OrderedEvent& row, EventSpan changes) {
  const std::string_view log = changes.front().event.log;
  const bool is_same_log = log == row.event.log;
  if (!is_same_log && !(row.event.has_log_prefix() && log.starts_with(row.event.log))) return;
  bool arrived_later = true;  // Than `row`, for this change and all with higher positions.
  // The first load with a change that has a higher position than this one, yet precedes `row`.
  LoadNumber preceding_load{UINT64_MAX};
  for (OrderedEvent& change : std::views::reverse(changes)) {
    arrived_later &= change.first_arrival > row.first_arrival;
    const LoadNumber load = change.first_arrival.first;
    const int64_t lag_micros = row.event.time.micros - change.event.time.micros;
    const bool follows_by_arrival = arrived_later && lag_micros <= kMaxSnapshotDurationMicros;
    bool follows_row = false;
    if (change.event.position.empty() || row.event.position.empty()) {
      follows_row = follows_by_arrival;
    } else if (change.event.position >= row.event.position) {
      follows_row = is_same_log || follows_by_arrival || lag_micros <= kMaxSnapshotLagMicros;
    } else if (change.event.has_lower_bound) {
      // A load after both events is ignored, because HistoryDemand assumes that it lowers no start.
      follows_row = !is_same_log && preceding_load > std::max(load, row.first_arrival.first) &&
                    (follows_by_arrival || lag_micros <= kMaxOpenTransactionLagMicros);
    } else {
      preceding_load = std::min(preceding_load, load);
    }
    if (follows_row) change.start = std::max(change.start, row.start);
  }
}

// Sets the starts of `changes`, which have one log, and either all have positions or none does.
void ComputeStarts(EventSpan changes, EventSpan snapshot_rows) {
  std::ranges::sort(changes, {}, [](const OrderedEvent& change) {
    return std::tie(change.event.position, change.first_arrival);
  });
  for (const OrderedEvent& row : snapshot_rows) ApplySnapshotRow(row, changes);
  if (!changes.front().event.position.empty()) {
    for (size_t i = 1; i < changes.size(); ++i) {
      changes[i].start = std::max(changes[i].start, changes[i - 1].start);
    }
    return;
  }
  const auto is_earlier = [](const ExactTime& a, const ExactTime& b) {
    return a.micros < b.micros;
  };
  std::set<ExactTime, decltype(is_earlier)> earlier_starts;
  for (OrderedEvent& change : changes) {
    const auto too_late =
        earlier_starts.upper_bound({.micros = change.event.time.micros + kMaxLockWaitMicros});
    if (too_late != earlier_starts.begin()) {
      change.start = std::max(change.start, *std::prev(too_late));
    }
    earlier_starts.insert(change.start);
  }
}

// Sorts `ties`, which have one start and one log, and are in order of first arrival.
void SortByPosition(EventSpan ties) {
  std::string_view highest_position;
  for (OrderedEvent& entry : ties) {
    const std::string_view position = entry.event.position;
    highest_position = std::max(highest_position, position);
    entry.effective_position = position.empty() ? highest_position : position;
  }
  std::ranges::sort(ties, {}, [](const OrderedEvent& entry) {
    // A snapshot's position is that of the first change after it.
    const bool is_before_position = entry.event.is_snapshot_row && !entry.event.position.empty();
    return std::tuple(entry.effective_position, !is_before_position, entry.first_arrival,
                      !IsReplay(entry), entry.arrival());
  });
}

}  // namespace

void OrderEvents(EventSpan events) {
  for (OrderedEvent& entry : events) entry.start = entry.event.time;
  const auto get_identity = [](const OrderedEvent& entry) {
    const LogEvent& event = entry.event;
    return std::tie(event.is_snapshot_row, event.log, event.position, event.time);
  };
  std::ranges::sort(events, {}, [&](const OrderedEvent& entry) {
    return std::pair(get_identity(entry), entry.arrival());
  });
  for (const auto ties : GroupBy(events, get_identity)) MatchReplays(ties);

  const auto first_snapshot_row = std::ranges::partition_point(
      events, [](const OrderedEvent& entry) { return !entry.event.is_snapshot_row; });
  const auto get_sequence = [](const OrderedEvent& entry) {
    return std::pair(entry.event.log, entry.event.position.empty());
  };
  for (const auto changes : GroupBy({events.begin(), first_snapshot_row}, get_sequence)) {
    ComputeStarts(changes, {first_snapshot_row, events.end()});
  }

  const auto get_start_and_log = [](const OrderedEvent& entry) {
    return std::tie(entry.start, entry.event.log);
  };
  std::ranges::sort(events, {}, [&](const OrderedEvent& entry) {
    return std::pair(get_start_and_log(entry), entry.first_arrival);
  });
  for (const auto ties : GroupBy(events, get_start_and_log)) SortByPosition(ties);
}

}  // namespace zipper
