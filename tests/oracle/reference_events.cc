#include "tests/oracle/reference_events.h"

#include <algorithm>
#include <tuple>

namespace zipper::oracle {
namespace {

constexpr int64_t kHourMicros = int64_t{3600} * 1'000'000;
// Above every order value.
constexpr int kFirstEventOrder = 1000;

struct OrderedEvent : Event {
  size_t arrival = 0;  // The index of its statement.
  size_t first_arrival = 0;
  Tick start = 0;
  int first_load = 0;  // The load of `first_arrival`.
};
using Events = std::vector<OrderedEvent>;

int64_t ToMicros(Tick tick) {
  return (int64_t{tick / kTicksPerDay} * 24 * kHourMicros) +
         kTickOffsetsMicros.at(tick % kTicksPerDay);
}

// Returns the arrival of the event that `event` replays, or else its own.
size_t FindFirstArrival(const OrderedEvent& event, const Events& earlier_events) {
  Events ties = earlier_events;
  std::erase_if(ties, [&](const OrderedEvent& other) {
    return other.source.log != event.source.log || other.source.position != event.source.position ||
           other.source.is_snapshot_row != event.source.is_snapshot_row || other.time != event.time;
  });
  const bool continues_load = !ties.empty() && ties.back().id.first == event.id.first;
  for (const OrderedEvent& other : ties) {
    if (other.arrival == other.first_arrival &&
        (!continues_load || other.arrival >= ties.back().first_arrival) &&
        other.sent_row == event.sent_row) {
      return other.arrival;
    }
  }
  return event.arrival;
}

bool AreInOneSequence(const OrderedEvent& a, const OrderedEvent& b) {
  return !a.source.is_snapshot_row && !b.source.is_snapshot_row && a.source.log == b.source.log &&
         a.source.position.has_value() == b.source.position.has_value();
}

// Whether the change `a` is `b`, or precedes it in their sequence.
bool IsAtOrBefore(const OrderedEvent& a, const OrderedEvent& b) {
  return AreInOneSequence(a, b) && std::tie(a.source.position, a.first_arrival) <=
                                       std::tie(b.source.position, b.first_arrival);
}

bool FollowsSnapshotRow(const OrderedEvent& change, const OrderedEvent& row, const Events& events) {
  const bool is_same_log = change.source.log == row.source.log;
  const bool matches_prefix =
      row.source.log == 0 || (row.source.log == kPrefixLog && change.source.log > kPrefixLog);
  if (!row.source.is_snapshot_row || !(is_same_log || matches_prefix)) return false;
  const int64_t lag_micros = ToMicros(row.time) - ToMicros(change.time);
  const bool follows_by_arrival =
      lag_micros <= 24 * kHourMicros && std::ranges::none_of(events, [&](const auto& other) {
        return IsAtOrBefore(change, other) && other.first_arrival < row.first_arrival;
      });
  if (!change.source.position || !row.source.position) return follows_by_arrival;
  if (change.source.position >= row.source.position) {
    return is_same_log || follows_by_arrival || lag_micros <= kHourMicros / 6;
  }
  const auto is_between = [&](const OrderedEvent& other) {
    return IsAtOrBefore(change, other) && !other.source.has_lower_bound &&
           other.source.position < row.source.position &&
           other.first_load <= std::max(change.first_load, row.first_load);
  };
  return change.source.has_lower_bound && !is_same_log &&
         std::ranges::none_of(events, is_between) &&
         (follows_by_arrival || lag_micros <= kHourMicros / 60);
}

// Raises the start of `change` to that of each event that it follows. Returns whether it changed.
bool RaiseStart(OrderedEvent& change, const Events& events) {
  const Tick old_start = change.start;
  for (const OrderedEvent& other : events) {
    const bool is_backfill =
        !change.source.position && ToMicros(other.start) - ToMicros(change.time) > kHourMicros;
    if ((IsAtOrBefore(other, change) && !is_backfill) ||
        FollowsSnapshotRow(change, other, events)) {
      change.start = std::max(change.start, other.start);
    }
  }
  return change.start != old_start;
}

auto GetSortKey(const OrderedEvent& event, const Events& events) {
  std::optional<int> position = event.source.position;
  for (const OrderedEvent& other : events) {
    if (!event.source.position && other.start == event.start &&
        other.source.log == event.source.log && other.first_arrival < event.first_arrival) {
      position = std::max(position, other.source.position);
    }
  }
  return std::tuple(event.start, event.source.log, position,
                    !(event.source.is_snapshot_row && event.source.position), event.first_arrival,
                    event.first_arrival == event.arrival, event.arrival);
}

}  // namespace

std::vector<Statement> OrderEvents(std::vector<Statement> statements, const TableConfig& config) {
  Events events;
  for (size_t index = 0; index < statements.size(); ++index) {
    const std::optional<Event>& event = statements[index].event;
    if (!event) continue;
    OrderedEvent ordered{*event, index, index, event->time};
    ordered.first_arrival = FindFirstArrival(ordered, events);
    ordered.first_load = statements[ordered.first_arrival].event.value().id.first;
    events.push_back(ordered);
  }
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (OrderedEvent& event : events) {
      if (!event.source.is_snapshot_row) has_changed |= RaiseStart(event, events);
    }
  }
  std::vector<decltype(GetSortKey(events[0], events))> sort_keys;
  for (const OrderedEvent& event : events) sort_keys.push_back(GetSortKey(event, events));
  for (size_t i = 0; i < events.size(); ++i) {
    const auto earlier_count = std::ranges::count_if(
        sort_keys, [&](const auto& sort_key) { return sort_key < sort_keys[i]; });
    Statement& statement = statements[events[i].arrival];
    statement.time = config.TruncateToGrain(events[i].start);
    statement.rank = {events[i].start, kFirstEventOrder + static_cast<int>(earlier_count)};
  }
  for (auto begin = statements.begin(); begin != statements.end();) {
    const auto end = std::find_if(begin + 1, statements.end(), [&](const Statement& other) {
      return !begin->event || !other.event || other.load != begin->load;
    });
    std::ranges::sort(begin, end, {}, &Statement::rank);
    begin = end;
  }
  return statements;
}

}  // namespace zipper::oracle
