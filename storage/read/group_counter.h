#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "storage/read/page_projector.h"
#include "storage/read/page_scanner.h"
#include "storage/read/projector.h"

namespace zipper::storage {

// The counts of one group at one sample time. `total` is absolute at the first sample time, and the
// difference from the previous one at later times.
struct SampleCounts {
  int64_t total = 0;
  uint64_t inserted = 0;
  uint64_t changed = 0;
  uint64_t deleted = 0;
};

// The times at which a count is evaluated.
struct SampleTimes {
  TimeSpan span() const { return {baseline.value_or(times.front()), times.back()}; }

  std::vector<Time> times;  // Ascending, and not empty.
  // If set, the changes since the previous sample time are counted too, and this is the time that
  // the first one is compared with.
  std::optional<Time> baseline;
};

// Counts versions by group, on one thread. A group's map key is its column values in key encoding,
// each preceded by a NULL flag.
class GroupCounter final : public VersionConsumer {
 public:
  using GroupMap = absl::flat_hash_map<std::string, std::vector<SampleCounts>>;

  // `samples` must outlive the counter.
  GroupCounter(const TableSnapshot& snapshot, Projector group_by, const SampleTimes& samples);

  bool RequiresKeyOrder() const override { return false; }
  bool ReadsWidePart(const SegmentCodec& codec) const override;
  absl::Status AddBatch(const PageBatch& batch) override;
  absl::Status AddVersion(std::string_view key, const Version& version) override;

  GroupMap& groups() { return groups_; }

 private:
  // The indexes [begin, end) of the sample times at which a version is live. -1 is the baseline.
  struct LiveRange {
    bool empty() const { return begin == end; }

    int32_t begin = 0;
    int32_t end = 0;
  };

  LiveRange FindLiveRange(Time start, Time end) const;
  // Counts `version_count` versions towards the totals. REQUIRES: `range` is not empty.
  void CountTotal(SampleCounts* counts, LiveRange range, int64_t version_count = 1) const;
  // Counts the insertion, change and deletion of a version. The callbacks compare it with the last
  // version that was passed here. REQUIRES: `range` is not empty.
  template <typename HasSameKey, typename HasSameRow>
  void CountChanges(SampleCounts* counts, LiveRange range, HasSameKey has_same_key,
                    HasSameRow has_same_row);
  // Returns the counts, by sample time, of the group whose value in column `i` is `get_value(i)`;
  // null if `memory_limit_` is exceeded.
  template <typename GetValue>
  SampleCounts* FindOrAddGroup(GetValue get_value);

  const SampleTimes& samples_;
  const int32_t sample_count_;
  Projector group_by_;
  PageProjector page_group_by_;
  Block group_values_;
  const size_t memory_limit_;
  size_t used_bytes_ = 0;
  GroupMap groups_;
  ByteWriter group_key_;
  std::vector<LiveRange> ranges_by_entry_;
  std::vector<SampleCounts*> counts_by_class_;
  std::vector<uint16_t> class_sizes_;
  // The previous version, which counts as deleted unless the next version is contiguous with it.
  SampleCounts* previous_end_counts_ = nullptr;
  int32_t previous_end_ = 0;
  std::string previous_key_;
  std::string previous_row_;
};

}  // namespace zipper::storage
