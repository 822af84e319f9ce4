// The rank of a statement that is an event of a change feed.
//
// Unlike other ranks, it does not compare bytewise: it records where the event is in its source's
// log, from which EventOrderer derives the order and the starts of a key's events.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

#include "model/bytes.h"
#include "model/time.h"

namespace zipper {

// Ends a position that is sent as untyped text, to set `LogEvent::has_lower_bound`.
inline constexpr char kLowerBoundSuffix = '+';

// The first byte of a rank.
enum RankKind : uint8_t { kDateOnlyRank = 1, kExactTimeRank = 2, kLogEventRank = 3 };

// A time at a table's grain, and the instant that it represents.
struct ExactTime {
  friend auto operator<=>(const ExactTime&, const ExactTime&) = default;

  Time time;
  int64_t micros = 0;
};

// Appends the part of a rank that orders `time` among the instants of its day. Appends nothing at
// timestamp grain, where the instant is the statement's time.
void AppendTimeOfDay(Grain grain, ExactTime time, ByteWriter& out);

struct LogEvent {
  // Whether this is a snapshot row whose `log` is a prefix that matches several logs.
  bool has_log_prefix() const { return is_snapshot_row && (log.empty() || log.ends_with('/')); }

  Grain grain = Grain::kDay;
  ExactTime time;  // As sent. The statement's time is the event's start, which may be later.
  bool is_delayed = false;  // The start is after `time.micros`.
  bool is_snapshot_row = false;
  // The change's transaction committed at an unknown position at or after `position`.
  bool has_lower_bound = false;
  uint32_t arrival_index = 0;  // Among the events of its key and load.
  uint32_t hash = 0;           // Of the row. Equal in a replay.
  std::string_view log;
  std::string_view position;  // Compared bytewise. Empty if missing.
};

inline bool IsLogEventRank(std::string_view rank) { return rank.starts_with(kLogEventRank); }

// Appends the rank of `event` for a statement at `start`.
// REQUIRES: `start` >= `event.time.time`.
void AppendLogEventRank(const LogEvent& event, Time start, ByteWriter& out);
// Decodes the `rank` of a statement at `start`.
// REQUIRES: IsLogEventRank(rank).
LogEvent DecodeLogEvent(std::string_view rank, Time start);

}  // namespace zipper
