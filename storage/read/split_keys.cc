// Divides a table's keys into ranges for a client's parallel scans.
#include <algorithm>
#include <utility>

#include "storage/engine/range_splitter.h"
#include "storage/engine/version_iterator.h"
#include "storage/read/column_predicate.h"
#include "storage/table_view.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

constexpr uint32_t kMaxSplitRanges = 1000;
// RangeSplitter's subranges are uneven, so each range is assembled from about this many.
constexpr uint64_t kSubrangesPerRange = 16;

// Returns ascending byte strings, which need not be keys, that divide `ranges` evenly.
absl::StatusOr<std::vector<std::string>> FindSplitPoints(const TableSnapshot& snapshot,
                                                         const std::vector<KeyRange>& ranges,
                                                         uint32_t max_ranges,
                                                         uint64_t min_range_bytes) {
  uint64_t total_bytes = 0;
  for (const KeyRange& range : ranges) total_bytes += EstimateRangeBytes(snapshot, range);
  const uint64_t range_count =
      std::min<uint64_t>(max_ranges, total_bytes / std::max<uint64_t>(min_range_bytes, 1));
  std::vector<std::string> split_points;
  if (range_count <= 1) return split_points;

  // Estimates in a memtable are not additive, so the subranges' own sum replaces `total_bytes`.
  std::vector<std::pair<std::string, uint64_t>> starts_with_preceding_bytes;
  uint64_t summed_bytes = 0;
  for (const KeyRange& range : ranges) {
    RangeSplitter splitter(snapshot, range, total_bytes / range_count / kSubrangesPerRange);
    for (size_t index = 0;; ++index) {
      ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
      ZIPPER_ASSIGN_OR_RETURN(const std::optional<KeyRange> subrange, splitter.GetSubrange(index));
      if (!subrange) break;
      starts_with_preceding_bytes.emplace_back(subrange->from, summed_bytes);
      summed_bytes += EstimateRangeBytes(snapshot, *subrange);
    }
  }
  uint64_t previous_range_index = 0;
  for (auto& [start, preceding_bytes] : starts_with_preceding_bytes) {
    const uint64_t range_index = preceding_bytes * range_count / (summed_bytes + 1);
    if (std::exchange(previous_range_index, range_index) < range_index) {
      split_points.push_back(std::move(start));
    }
  }
  return split_points;
}

absl::StatusOr<std::vector<std::vector<std::string>>> FindBoundaryKeys(
    const TableSnapshot& snapshot, const Selection& selection, uint32_t max_ranges,
    uint64_t min_range_bytes) {
  if (max_ranges == 0 || max_ranges > kMaxSplitRanges) {
    return WithDetail(MakeError(Reason::kBadRequest, "`max_ranges` is ", max_ranges,
                                ", but must be from 1 to ", kMaxSplitRanges),
                      kFieldDetail, "max_ranges");
  }
  const TableLayout& layout = *snapshot.layout;
  ZIPPER_ASSIGN_OR_RETURN(const auto predicates, ColumnPredicate::MakeAll(layout, selection));
  ZIPPER_ASSIGN_OR_RETURN(const SelectedKeys keys,
                          SelectedKeys::Make(layout, selection, predicates));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> split_points,
                          FindSplitPoints(snapshot, keys.ranges, max_ranges, min_range_bytes));
  std::vector<std::vector<std::string>> boundaries;
  const std::string end = keys.GetEnclosingRange().to;
  std::string previous_key;
  // Only a stored key is certain to have a text form, so each point moves up to the next one.
  for (const std::string& split_point : split_points) {
    if (split_point <= previous_key) continue;
    VersionIterator versions(snapshot, AccessPattern::kSequential, {split_point, end},
                             PageParts::kNarrow);
    versions.SeekToFirst();
    ZIPPER_RETURN_IF_ERROR(versions.status());
    if (!versions.valid()) break;
    previous_key = versions.key();
    std::vector<std::string>& boundary = boundaries.emplace_back();
    for (const NamedValue& value : layout.DecodePrefix(previous_key)) {
      boundary.push_back(value.value.value_or(""));
    }
  }
  return boundaries;
}

}  // namespace

absl::StatusOr<std::vector<std::vector<std::string>>> TableView::SplitKeys(
    const Selection& selection, uint32_t max_ranges, uint64_t min_range_bytes) const {
  auto boundaries = FindBoundaryKeys(*snapshot_, selection, max_ranges, min_range_bytes);
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(snapshot_->table_name, boundaries.status()));
  return boundaries;
}

}  // namespace zipper::storage
