#include "model/event_placement.h"

#include <algorithm>
#include <ranges>
#include <tuple>

namespace zipper {
namespace {

using Action = ReplayStep::Action;

// A sort key is the rank of the event's start, then a byte above those that start an order value,
// then the event's index in the key's order.
constexpr uint8_t kEventIndexMarker = 0xFF;
constexpr size_t kEventIndexBytes = 1 + sizeof(uint64_t);

std::string_view CopyToHeap(std::string_view bytes, Arena& arena) {
  char* copy = arena.Allocate(bytes.size());
  std::ranges::copy(bytes, copy);
  return {copy, bytes.size()};
}

}  // namespace

std::string_view GetStartRank(std::string_view sort_key) {
  return sort_key.substr(0, sort_key.size() - kEventIndexBytes);
}

void EventPlacer::Plan(std::span<const Statement> stored,
                       std::span<const IncomingStatement> incoming, const ActiveLoads& active_loads,
                       Time pruned_before, Arena& arena) {
  steps_.clear();
  events_.clear();
  earliest_moved_time_ = Time::Open();
  crosses_cutoff_ = false;
  for (const Statement& statement : stored) {
    arena.RecordRead(statement.row);
    AddStep({statement}, Action::kKeep, active_loads);
  }
  for (const IncomingStatement& entry : incoming) AddStep(entry, Action::kApply, active_loads);
  OrderEvents(events_);
  AssignSortKeys(arena);
  ApplyCutoff(pruned_before);

  const auto get_position = [](const OrderedEvent& event) {
    return Position{event.start.time, event.load};
  };
  std::ranges::sort(events_, {}, [&](const OrderedEvent& event) {
    return std::pair(get_position(event), steps_[event.tag].sequence);
  });
  uint64_t alias_index = 0;
  for (size_t i = 0; i < events_.size(); ++i) {
    const OrderedEvent& event = events_[i];
    const bool is_superseded =
        i + 1 < events_.size() && get_position(events_[i + 1]) == get_position(event);
    alias_index = is_superseded ? alias_index + 1 : 0;
    PlaceEvent(event, MakeLoadAlias(event.load, alias_index), arena);
  }
  std::ranges::sort(steps_, {}, [](const ReplayStep& step) {
    const Statement& statement = step.entry.statement;
    const bool is_last_of_load =
        !statement.has_load_alias() && step.entry.role != IncomingStatement::Role::kSuperseded;
    return std::tuple(statement.time, ResolveLoadAlias(statement.load),
                      step.action != Action::kRemove, is_last_of_load, statement.load,
                      step.sequence);
  });
}

void EventPlacer::AddStep(const IncomingStatement& entry, Action action,
                          const ActiveLoads& active_loads) {
  const Statement& statement = entry.statement;
  const LoadNumber load = ResolveLoadAlias(statement.load);
  if (IsLogEventRank(statement.rank) && active_loads.Contains(load)) {
    events_.push_back({DecodeLogEvent(statement.rank, statement.time), load, steps_.size()});
  }
  steps_.push_back({entry, action, statement.rank, steps_.size()});
}

void EventPlacer::AssignSortKeys(Arena& arena) {
  for (size_t index = 0; index < events_.size(); ++index) {
    const OrderedEvent& event = events_[index];
    scratch_.Clear();
    scratch_.WriteByte(kExactTimeRank);
    AppendTimeOfDay(event.event.grain, event.start, scratch_);
    scratch_.WriteByte(kEventIndexMarker);
    scratch_.WriteBigEndian(index);
    steps_[event.tag].sort_key = CopyToHeap(scratch_.view(), arena);
    steps_[event.tag].sequence = index;
  }
}

// Removes from `events_` those that are stored before `pruned_before`, or would start before it.
void EventPlacer::ApplyCutoff(Time pruned_before) {
  std::erase_if(events_, [&](const OrderedEvent& event) {
    const Time stored_time = steps_[event.tag].entry.statement.time;
    // The event that delayed the last statement before the cutoff may have been pruned.
    const bool is_pruned = stored_time < pruned_before;
    const bool crosses_cutoff =
        is_pruned ? event.start.time > stored_time : event.start.time < pruned_before;
    crosses_cutoff_ |= crosses_cutoff;
    return is_pruned || crosses_cutoff;
  });
}

// Stores `event` at its start, under `load`, which may be an alias.
void EventPlacer::PlaceEvent(const OrderedEvent& event, LoadNumber load, Arena& arena) {
  ReplayStep& step = steps_[event.tag];
  const Statement& old_statement = step.entry.statement;
  ReplayStep placed = step;
  Statement& statement = placed.entry.statement;
  statement.time = event.start.time;
  statement.load = load;
  LogEvent updated = event.event;
  updated.is_delayed = event.start > event.event.time;
  if (statement.time != old_statement.time || updated.is_delayed != event.event.is_delayed) {
    scratch_.Clear();
    AppendLogEventRank(updated, statement.time, scratch_);
    statement.rank = CopyToHeap(scratch_.view(), arena);
  }
  if (statement.position() == old_statement.position() || step.action == Action::kApply) {
    step = placed;
    return;
  }
  step.action = Action::kRemove;
  earliest_moved_time_ = std::min({earliest_moved_time_, old_statement.time, statement.time});
  placed.action = Action::kInsert;
  steps_.push_back(placed);
}

}  // namespace zipper
