#include "storage/read/group_counter.h"

#include <algorithm>
#include <utility>

#include "model/error.h"
#include "storage/engine/resources.h"
#include "storage/format/key_codec.h"

namespace zipper::storage {
namespace {

absl::Status MakeGroupMemoryError() {
  return MakeError(Reason::kTooLarge,
                   "the groups exceed the memory limit of a count; group by other columns, "
                   "count over fewer days, or export the table");
}

}  // namespace

GroupCounter::GroupCounter(const TableSnapshot& snapshot, Projector group_by,
                           const SampleTimes& samples)
    : samples_(samples),
      sample_count_(static_cast<int32_t>(samples.times.size())),
      group_by_(std::move(group_by)),
      page_group_by_(*snapshot.layout, group_by_.GetLocations()),
      group_values_(group_by_.MakeBlock()),
      memory_limit_(2 * snapshot.resources().memory_budget().max_thread_bytes() /
                    snapshot.resources().options().thread_count) {}

bool GroupCounter::ReadsWidePart(const SegmentCodec& codec) const {
  // Counting changes compares whole rows.
  return samples_.baseline || page_group_by_.ReadsWidePart(codec);
}

GroupCounter::LiveRange GroupCounter::FindLiveRange(Time start, Time end) const {
  const auto find_first_sample_from = [&](Time time) {
    if (samples_.baseline && time <= *samples_.baseline) return -1;
    if (time > samples_.times.back()) return sample_count_;
    return static_cast<int32_t>(std::ranges::lower_bound(samples_.times, time) -
                                samples_.times.begin());
  };
  const int32_t begin = find_first_sample_from(start);
  return {begin, std::max(begin, find_first_sample_from(end))};
}

void GroupCounter::CountTotal(SampleCounts* counts, LiveRange range, int64_t version_count) const {
  counts[std::max(range.begin, 0)].total += version_count;
  if (range.end < sample_count_) counts[range.end].total -= version_count;
}

template <typename HasSameKey, typename HasSameRow>
void GroupCounter::CountChanges(SampleCounts* counts, LiveRange range, HasSameKey has_same_key,
                                HasSameRow has_same_row) {
  if (previous_end_counts_ != nullptr && previous_end_ == range.begin && has_same_key()) {
    --previous_end_counts_->deleted;
    if (!has_same_row()) ++counts[range.begin].changed;
  } else if (range.begin >= 0) {
    ++counts[range.begin].inserted;
  }
  previous_end_counts_ = range.end < sample_count_ ? &counts[range.end] : nullptr;
  if (previous_end_counts_ == nullptr) return;
  ++previous_end_counts_->deleted;
  previous_end_ = range.end;
}

template <typename GetValue>
SampleCounts* GroupCounter::FindOrAddGroup(GetValue get_value) {
  group_key_.Clear();
  for (size_t i = 0; i < group_values_.size(); ++i) {
    const Value value = get_value(i);
    group_key_.WriteByte(static_cast<uint8_t>(value.null));
    if (!value.null) AppendKeyValue(group_values_[i].type, value, group_key_);
  }
  std::vector<SampleCounts>& counts = groups_[ToAbsl(group_key_.view())];
  if (counts.empty()) {
    counts.resize(sample_count_);
    used_bytes_ += (2 * sizeof(GroupMap::value_type)) + group_key_.size() +
                   (counts.size() * sizeof(SampleCounts));
  }
  return used_bytes_ > memory_limit_ ? nullptr : counts.data();
}

absl::Status GroupCounter::AddVersion(std::string_view key, const Version& version) {
  const LiveRange range = FindLiveRange(version.start, version.end);
  if (range.empty()) return absl::OkStatus();
  const std::vector<Value>& values = group_by_.DecodeValues(key, version.row);
  SampleCounts* counts = FindOrAddGroup([&](size_t i) { return values[i]; });
  if (counts == nullptr) return MakeGroupMemoryError();
  CountTotal(counts, range);
  if (!samples_.baseline) return absl::OkStatus();
  CountChanges(
      counts, range, [&] { return previous_key_ == key; },
      [&] { return previous_row_ == version.row; });
  if (previous_end_counts_ != nullptr) {
    previous_key_ = key;
    previous_row_ = version.row;
  }
  return absl::OkStatus();
}

[[gnu::flatten]] absl::Status GroupCounter::AddBatch(const PageBatch& batch) {
  const PageReader& page = batch.page;
  const RowPartitioner& classes = page_group_by_.PartitionRows(page, batch.rows);
  const std::span<const uint16_t> class_indexes = classes.class_indexes();
  const size_t class_count = classes.representatives().size();
  for (Column& column : group_values_) column.Clear();
  page_group_by_.AppendRows(page, classes.representatives(), group_values_);
  const auto find_group = [&](size_t class_index) {
    return FindOrAddGroup([&](size_t i) { return group_values_[i][class_index]; });
  };

  if (sample_count_ == 1 && !samples_.baseline) {
    // Every selected row is live at the only sample time.
    class_sizes_.assign(class_count, class_count == 1 ? batch.rows.size() : 0);
    if (class_count > 1) {
      for (const uint16_t class_index : class_indexes) ++class_sizes_[class_index];
    }
    for (size_t class_index = 0; class_index < class_count; ++class_index) {
      SampleCounts* counts = find_group(class_index);
      if (counts == nullptr) return MakeGroupMemoryError();
      CountTotal(counts, {0, 1}, class_sizes_[class_index]);
    }
    return absl::OkStatus();
  }

  const PageTimes& times = batch.times;
  ranges_by_entry_.resize(times.starts.size());
  for (size_t entry = 0; entry < ranges_by_entry_.size(); ++entry) {
    ranges_by_entry_[entry] = FindLiveRange(times.starts[entry], times.ends[entry]);
  }
  counts_by_class_.assign(class_count, nullptr);
  // No key continues into or out of a batch.
  previous_end_counts_ = nullptr;
  uint32_t previous_row = 0;
  const IntegerArray& key_indexes = page.keys().key_indexes();
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    const uint32_t row = batch.rows[i];
    const LiveRange range = ranges_by_entry_[times.entry_by_row[row]];
    if (range.empty()) continue;
    SampleCounts*& counts = counts_by_class_[class_indexes[i]];
    if (counts == nullptr) [[unlikely]] {
      counts = find_group(class_indexes[i]);
      if (counts == nullptr) return MakeGroupMemoryError();
    }
    CountTotal(counts, range);
    if (!samples_.baseline) continue;
    CountChanges(
        counts, range, [&] { return key_indexes.Get(row) == key_indexes.Get(previous_row); },
        [&] { return page.HaveEqualRows(row, previous_row); });
    previous_row = row;
  }
  previous_end_counts_ = nullptr;
  return absl::OkStatus();
}

}  // namespace zipper::storage
