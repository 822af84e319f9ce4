// Computes the next watermark from the rows that a run reads. Times are microseconds since the Unix
// epoch.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "absl/time/time.h"
#include "client/sources/sync_position.h"

namespace zipper::sources {

// The maximum size of Watermark::gaps.
inline constexpr size_t kMaxGaps = 64;

// Tracks the values of the cursor column, times or ids, during one run.
class WatermarkTracker {
 public:
  virtual ~WatermarkTracker() = default;

  // Records the cursor value of a row that is loaded.
  virtual void RecordLoaded(int64_t value) = 0;
  // Records the cursor value of a row that is deferred, so that the next run reads it again.
  virtual void RecordDeferred(int64_t value) = 0;
  // Returns the watermark for the next run.
  virtual Watermark Finish() = 0;
};

// The watermark is the latest loaded time, but never after `now_micros` or a deferred row.
class TimeWatermarkTracker : public WatermarkTracker {
 public:
  TimeWatermarkTracker(const Watermark& start, int64_t now_micros);

  void RecordLoaded(int64_t value) override;
  void RecordDeferred(int64_t value) override;
  Watermark Finish() override;

 private:
  const int64_t now_micros_;
  std::optional<int64_t> high_mark_;
  int64_t min_deferred_ = std::numeric_limits<int64_t>::max();
};

// An id is allocated before its transaction commits, so skipped ids are recorded as gaps and
// queried again until a run finds them missing for longer than `overlap`.
// REQUIRES: ids are recorded in ascending order.
class IdWatermarkTracker : public WatermarkTracker {
 public:
  IdWatermarkTracker(Watermark start, int64_t now_micros, absl::Duration overlap);

  void RecordLoaded(int64_t value) override;
  void RecordDeferred(int64_t value) override;
  Watermark Finish() override;

 private:
  // Merges the gaps with the fewest rows between them, until kMaxGaps remain.
  void MergeGaps();

  const int64_t now_micros_;
  const int64_t expiry_cutoff_;  // Gaps detected by this time are read for the last time.
  std::vector<IdGap> previous_gaps_;
  Watermark next_watermark_;
};

// Returns the minimum local time in `zone` of any instant at or after `since`. It precedes the
// local time of `since` if clocks are about to be set back.
absl::CivilSecond GetMinLocalTime(absl::Time since, absl::TimeZone zone);

}  // namespace zipper::sources
