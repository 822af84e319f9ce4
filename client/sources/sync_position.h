// The state that a sync stores in its checkpoint, and its encoding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/time.h"

namespace zipper::sources {

// An inclusive range of ids below the watermark, some of which have not been read. An uncommitted
// transaction may still hold them.
struct IdGap {
  int64_t first = 0;
  int64_t last = 0;
  int64_t detected_at = 0;  // Microseconds, by the source's clock.
  friend bool operator==(const IdGap&, const IdGap&) = default;
};

struct Watermark {
  // A time in microseconds, or an id. If absent, a run reads all rows.
  std::optional<int64_t> high_mark;
  std::vector<IdGap> gaps;  // In ascending order.
  friend bool operator==(const Watermark&, const Watermark&) = default;
};

struct SyncPosition {
  // The latest --date of any run, or prune cutoff that a run moved rows to.
  Time latest_date = Time::Beginning();
  uint64_t plan_fingerprint = 0;  // The SyncPlan::fingerprint that `watermark` is valid for.
  Watermark watermark;
  uint64_t updated_column_hash = 0;             // HashName of the last --updated-column of any run.
  std::vector<uint64_t> ignored_column_hashes;  // HashName of each column of the last --ignore.
  friend bool operator==(const SyncPosition&, const SyncPosition&) = default;
};

// Hashes a load id or a column name. Returns 0 only for an empty `name`.
uint64_t HashName(std::string_view name);

// Returns the checkpoint value for a load that moved from `start` to `end`. If `load_id` is not
// empty, the value also holds `start`, so that a retry of that load reads the same rows.
// `run_time_micros`, if set, only makes the value differ from that of every other run.
std::string EncodePosition(const SyncPosition& start, const SyncPosition& end,
                           std::string_view load_id,
                           std::optional<int64_t> run_time_micros = std::nullopt);

// Returns the start position of the load `load_id`, which may be empty: the stored `start` for a
// retry, and otherwise the stored `end`.
absl::StatusOr<SyncPosition> DecodePosition(std::string_view value, std::string_view load_id);

}  // namespace zipper::sources
