#include "client/sources/watermark_tracker.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "model/assert.h"

namespace zipper::sources {

TimeWatermarkTracker::TimeWatermarkTracker(const Watermark& start, int64_t now_micros)
    : now_micros_(now_micros) {
  if (start.high_mark) high_mark_ = std::min(*start.high_mark, now_micros);
}

// The watermark tracks row times instead of the clock, because a lagging replica has not yet
// applied all rows up to the current time.
void TimeWatermarkTracker::RecordLoaded(int64_t value) {
  if (value <= now_micros_) high_mark_ = std::max(high_mark_.value_or(value), value);
}

void TimeWatermarkTracker::RecordDeferred(int64_t value) {
  min_deferred_ = std::min(min_deferred_, value);
}

Watermark TimeWatermarkTracker::Finish() {
  if (!high_mark_) return {};
  return {.high_mark = std::min(*high_mark_, min_deferred_)};
}

IdWatermarkTracker::IdWatermarkTracker(Watermark start, int64_t now_micros, absl::Duration overlap)
    : now_micros_(now_micros),
      expiry_cutoff_(absl::ToUnixMicros(absl::FromUnixMicros(now_micros) - overlap)),
      previous_gaps_(std::move(start.gaps)),
      next_watermark_{.high_mark = start.high_mark} {}

void IdWatermarkTracker::RecordLoaded(int64_t value) {
  if (next_watermark_.high_mark && value <= *next_watermark_.high_mark) return;
  const int64_t next_id = next_watermark_.high_mark ? *next_watermark_.high_mark + 1
                                                    : std::numeric_limits<int64_t>::min();
  if (value > next_id) next_watermark_.gaps.push_back({next_id, value - 1, now_micros_});
  next_watermark_.high_mark = value;
  if (next_watermark_.gaps.size() >= 16 * kMaxGaps) MergeGaps();
}

// A deferred id above the high mark needs no record, because the next run reads it anyway.
void IdWatermarkTracker::RecordDeferred(int64_t value) {
  const auto gap = std::ranges::lower_bound(previous_gaps_, value, {}, &IdGap::last);
  if (gap != previous_gaps_.end()) gap->detected_at = std::numeric_limits<int64_t>::max();
}

Watermark IdWatermarkTracker::Finish() {
  std::erase_if(previous_gaps_,
                [&](const IdGap& gap) { return gap.detected_at <= expiry_cutoff_; });
  for (IdGap& gap : previous_gaps_) gap.detected_at = std::min(gap.detected_at, now_micros_);
  next_watermark_.gaps.insert(next_watermark_.gaps.begin(), previous_gaps_.begin(),
                              previous_gaps_.end());
  MergeGaps();
  return std::move(next_watermark_);
}

void IdWatermarkTracker::MergeGaps() {
  std::vector<IdGap>& gaps = next_watermark_.gaps;
  if (gaps.size() <= kMaxGaps) return;
  // Boundary i is the run of rows between gaps i - 1 and i; keep the kMaxGaps - 1 most significant.
  // Gaps of different runs are merged last: the older one would take the newer `detected_at` in
  // every run, and never expire.
  std::vector<size_t> boundaries(gaps.size() - 1);
  std::ranges::iota(boundaries, 1);
  std::ranges::nth_element(
      boundaries, boundaries.begin() + kMaxGaps - 1, std::ranges::greater(), [&](size_t i) {
        return std::pair(
            std::abs(gaps[i].detected_at - gaps[i - 1].detected_at),
            static_cast<uint64_t>(gaps[i].first) - static_cast<uint64_t>(gaps[i - 1].last));
      });
  boundaries.resize(kMaxGaps - 1);
  std::ranges::sort(boundaries);
  std::vector<IdGap> merged = {gaps[0]};
  for (size_t i = 1; i < gaps.size(); ++i) {
    if (std::ranges::binary_search(boundaries, i)) {
      merged.push_back(gaps[i]);
    } else {
      merged.back().last = gaps[i].last;
      merged.back().detected_at = std::max(merged.back().detected_at, gaps[i].detected_at);
    }
  }
  ZIPPER_ASSERT(merged.size() == kMaxGaps);
  gaps = std::move(merged);
}

absl::CivilSecond GetMinLocalTime(absl::Time since, absl::TimeZone zone) {
  const absl::CivilSecond local_time = zone.At(since).cs;
  absl::TimeZone::CivilTransition transition;
  return zone.NextTransition(since, &transition) ? std::min(local_time, transition.to) : local_time;
}

}  // namespace zipper::sources
