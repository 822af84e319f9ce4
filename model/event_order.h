// Orders the change-feed events of one key, and computes their starts. See docs/semantics.md.
//
// An event's statement is stored at its start, so a load, an undo or a redo can move the statements
// of other loads. The events that determine a start have that same start. The order can therefore
// be computed from any suffix of a history that includes all statements of its first time.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "model/log_event.h"
#include "model/schema.h"

namespace zipper {

// Where positions cannot order two events, these limit how much earlier the time of the following
// one can be. An event that is earlier still is a backfill, or is from the log before a failover.
// For a change without a position, after a change that arrived before it:
inline constexpr int64_t kMaxLockWaitMicros = kMicrosPerDay / 24;
// For a change after a snapshot row that arrived before it:
inline constexpr int64_t kMaxSnapshotDurationMicros = kMicrosPerDay;
// For a change after a snapshot row that arrived later, with a lower position and a log prefix:
inline constexpr int64_t kMaxSnapshotLagMicros = kMaxLockWaitMicros / 6;
// The same, if the snapshot row's position is higher, but the change's is only a lower bound:
inline constexpr int64_t kMaxOpenTransactionLagMicros = kMaxSnapshotLagMicros / 10;

struct OrderedEvent {
  std::pair<LoadNumber, uint32_t> arrival() const { return {load, event.arrival_index}; }

  LogEvent event;
  LoadNumber load{};
  size_t tag = 0;  // Opaque to OrderEvents.

  // The remaining members are set by OrderEvents.
  ExactTime start;
  // The arrival of the event that this one replays, or else its own.
  std::pair<LoadNumber, uint32_t> first_arrival;
  // If the event has no position, the highest one that arrived before it with its start and log.
  std::string_view effective_position;
};

// Sorts `events`, the active events of one key, so that each supersedes those before it, and sets
// their starts. A replay directly precedes the event that it repeats.
void OrderEvents(std::span<OrderedEvent> events);

}  // namespace zipper
