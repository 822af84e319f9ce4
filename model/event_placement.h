// Plans the fold of a history that has load aliases, or change-feed events, whose statements it may
// have to move.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/arena.h"
#include "model/event_order.h"
#include "model/history.h"
#include "model/ledger_index.h"

namespace zipper {

struct ReplayStep {
  enum class Action : uint8_t {
    kRemove,  // A stored statement leaves its position.
    kKeep,    // A stored statement stays.
    kInsert,  // A statement that needs no count, such as a moved one, takes this position.
    kApply,   // An incoming statement.
  };

  IncomingStatement entry;
  Action action = Action::kKeep;
  std::string_view sort_key;  // Stands for the statement's rank, and compares bytewise.
  size_t sequence = 0;        // Orders the steps of one position.
};

// Returns the prefix of an event's `sort_key` that is the rank of its start.
std::string_view GetStartRank(std::string_view sort_key);

// Keeps its buffers between keys. Not thread-safe.
class EventPlacer {
 public:
  // Plans the steps that merge `stored` and `incoming` with each active event at its start. New
  // ranks are allocated in `arena`. No event moves to or from a time before `pruned_before`.
  void Plan(std::span<const Statement> stored, std::span<const IncomingStatement> incoming,
            const ActiveLoads& active_loads, Time pruned_before, Arena& arena);

  // Sorted by time and load. A load's removals come first, and then its aliases.
  std::span<const ReplayStep> steps() const { return steps_; }
  // The earliest time from which or to which a stored statement moves, or Time::Open().
  Time earliest_moved_time() const { return earliest_moved_time_; }
  // Whether an event would have moved across `pruned_before`.
  bool crosses_cutoff() const { return crosses_cutoff_; }

 private:
  void AddStep(const IncomingStatement& entry, ReplayStep::Action action,
               const ActiveLoads& active_loads);
  void AssignSortKeys(Arena& arena);
  void ApplyCutoff(Time pruned_before);
  void PlaceEvent(const OrderedEvent& event, LoadNumber load, Arena& arena);

  std::vector<ReplayStep> steps_;
  std::vector<OrderedEvent> events_;  // Each one's tag is an index into `steps_`.
  ByteWriter scratch_;
  Time earliest_moved_time_;
  bool crosses_cutoff_ = false;
};

}  // namespace zipper
