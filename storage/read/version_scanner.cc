#include "storage/read/version_scanner.h"

#include <algorithm>

#include "model/assert.h"
#include "storage/engine/past_view.h"
#include "storage/engine/resources.h"
#include "storage/engine/version_iterator.h"

namespace zipper::storage {
namespace {

// Visits the versions of one key that overlap a time span, in ascending order of start.
class ChainReader {
 public:
  ChainReader(const TableSnapshot& snapshot, VersionIterator& cursor, TimeSpan span,
              VersionVisitor visitor)
      : snapshot_(snapshot), cursor_(cursor), span_(span), visitor_(visitor) {}

  // REQUIRES: the cursor is at the latest version of `key` with start <= `span_.to`, or past `key`.
  absl::Status ReadChain(std::string_view key) {
    ZIPPER_ASSERT(!cursor_.IsAtKey(key) || cursor_.suffix().time() <= span_.to);
    ZIPPER_ASSIGN_OR_RETURN(const bool is_visited,
                            chain_reverser_.TryVisitChain(cursor_, key, span_, visitor_));
    return is_visited ? absl::OkStatus() : ReadChainBackward(key);
  }

 private:
  // Slower than ChainReverser, but in constant memory.
  absl::Status ReadChainBackward(std::string_view key) {
    cursor_.Seek(key, span_.from);
    ZIPPER_RETURN_IF_ERROR(cursor_.status());
    if (!cursor_.IsAtKey(key)) cursor_.SeekEarliest(key, span_.from);
    for (; cursor_.IsAtKey(key) && cursor_.suffix().time() <= span_.to;
         cursor_.SeekEarliest(key, {cursor_.start().ticks + 1})) {
      ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
      Version version;
      if (!cursor_.ReadVersion(version)) return MakeCorruptRecordError("version");
      if (span_.Overlaps(version.start, version.end))
        ZIPPER_RETURN_IF_ERROR(visitor_(key, version));
    }
    ZIPPER_RETURN_IF_ERROR(cursor_.status());
    cursor_.Seek(key, Time::Beginning());
    return absl::OkStatus();
  }

  const TableSnapshot& snapshot_;
  VersionIterator& cursor_;
  TimeSpan span_;
  VersionVisitor visitor_;
  ChainReverser chain_reverser_;
};

}  // namespace

absl::StatusOr<VersionScanner> VersionScanner::Make(const TableSnapshot& snapshot,
                                                    const Selection& selection) {
  const TableLayout& layout = *snapshot.layout;
  Filters filters;
  ZIPPER_ASSIGN_OR_RETURN(filters.predicates, ColumnPredicate::MakeAll(layout, selection));
  ZIPPER_ASSIGN_OR_RETURN(filters.keys, SelectedKeys::Make(layout, selection, filters.predicates));
  std::vector<std::string> filter_columns;
  filter_columns.reserve(filters.predicates.size());
  for (const ColumnPredicate& predicate : filters.predicates) {
    filter_columns.push_back(predicate.column_name());
  }
  ZIPPER_ASSIGN_OR_RETURN(Projector filter_projector, Projector::Make(layout, filter_columns));
  return VersionScanner(snapshot, std::move(filters), std::move(filter_projector));
}

RangeSplitter VersionScanner::MakeRangeSplitter() const {
  return {GetStoredSnapshot(*snapshot_), filters_->keys.GetEnclosingRange(),
          snapshot_->resources().memory_budget().chunk_bytes()};
}

bool VersionScanner::MatchesFilters(std::string_view key, std::string_view row) {
  return predicates().empty() ||
         std::ranges::equal(filters_->predicates, filter_projector_.DecodeValues(key, row),
                            &ColumnPredicate::Matches);
}

absl::Status VersionScanner::ForEachSelectedRange(
    const KeyRange& range, absl::FunctionRef<absl::Status(const KeyRange&)> callback) const {
  const std::vector<KeyRange>& selected_ranges = filters_->keys.ranges;
  auto selected = std::ranges::partition_point(
      selected_ranges, [&](const KeyRange& other) { return other.EndsAtOrBefore(range.from); });
  for (; selected != selected_ranges.end() && !range.EndsAtOrBefore(selected->from); ++selected) {
    ZIPPER_RETURN_IF_ERROR(snapshot_->CheckNotAborted());
    const KeyRange part = selected->Intersect(range);
    if (!part.EndsAtOrBefore(part.from)) ZIPPER_RETURN_IF_ERROR(callback(part));
  }
  return absl::OkStatus();
}

absl::Status VersionScanner::Scan(const KeyRange& range, TimeSpan span, VersionVisitor visitor) {
  return ForEachSelectedRange(range,
                              [&](const KeyRange& part) { return ScanRange(part, span, visitor); });
}

absl::Status VersionScanner::ScanRange(const KeyRange& range, TimeSpan span,
                                       VersionVisitor visitor) {
  const auto visit_matching = [&](std::string_view key, const Version& version) {
    return MatchesFilters(key, version.row) ? visitor(key, version) : absl::OkStatus();
  };
  VersionIterator cursor(
      *snapshot_, is_single_key() ? AccessPattern::kRandomCached : AccessPattern::kSequential,
      range);
  ChainReader chain_reader(*snapshot_, cursor, span,
                           filters_->predicates.empty() ? visitor : VersionVisitor(visit_matching));
  if (is_single_key()) {
    const std::string& only_key = filters_->keys.ranges.front().from;
    cursor.SeekForward(only_key, span.to);
    return chain_reader.ReadChain(only_key);
  }
  ByteWriter key;
  for (cursor.SeekToFirst(); cursor.valid(); cursor.SkipKey(key.view())) {
    ZIPPER_RETURN_IF_ERROR(snapshot_->CheckNotAborted());
    key.Clear();
    key.WriteBytes(cursor.key());
    if (cursor.suffix().time() > span.to) cursor.SeekForward(key.view(), span.to);
    ZIPPER_RETURN_IF_ERROR(chain_reader.ReadChain(key.view()));
  }
  return cursor.status();
}

}  // namespace zipper::storage
