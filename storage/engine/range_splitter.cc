#include "storage/engine/range_splitter.h"

#include "model/limits.h"
#include "storage/engine/cursor.h"
#include "storage/engine/database.h"

namespace zipper::storage {
namespace {

// Returns the smallest value in [`low`, `high`) that satisfies `predicate`, or else `high`.
// REQUIRES: `predicate` is monotonic.
size_t BinarySearch(size_t low, size_t high, absl::FunctionRef<bool(size_t)> predicate) {
  while (low < high) {
    if (const size_t middle = (low + high) / 2; predicate(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

uint64_t EstimateOverlayBytes(const TableSnapshot& snapshot, const std::string& from,
                              const std::string& to) {
  const rocksdb::Range bounds(from, to);
  uint64_t bytes = 0;
  const Database& database = *snapshot.database;
  // A wrong estimate only makes the subranges uneven; reading them reports any corruption.
  database.db()
      .GetApproximateSizes({.include_memtables = true},
                           database.family_handle(ColumnFamily::kVersions), &bounds, 1, &bytes)
      .PermitUncheckedError();
  return bytes;
}

}  // namespace

uint64_t EstimateRangeBytes(const TableSnapshot& snapshot, const KeyRange& range) {
  uint64_t bytes = 0;
  if (snapshot.pages->MayHaveOverlay(range)) {
    bytes = EstimateOverlayBytes(
        snapshot, range.from, range.to.empty() ? std::string(kMaxKeyBytes + 1, '\xFF') : range.to);
  }
  if (!snapshot.pages->has_pages()) return bytes;
  for (const PageDirectory::Entry& entry : snapshot.pages->FindEntries(range)) {
    const Segment& segment = *entry.segment;
    for (const PageInfo& page : segment.pages().subspan(segment.FindPage(range.from))) {
      if (range.EndsAtOrBefore(page.first_key)) break;
      if (page.first_key >= range.from) bytes += page.record_bytes;
    }
  }
  return bytes;
}

absl::StatusOr<std::optional<KeyRange>> RangeSplitter::GetSubrange(size_t index) {
  const MutexLock lock(mutex_);
  while (subrange_ends_.size() <= index) {
    if (!subrange_ends_.empty() && subrange_ends_.back() == range_.to) return std::nullopt;
    ZIPPER_ASSIGN_OR_RETURN(
        std::string end,
        FindSubrangeEnd(subrange_ends_.empty() ? range_.from : subrange_ends_.back()));
    subrange_ends_.push_back(std::move(end));
  }
  return KeyRange{index == 0 ? range_.from : subrange_ends_[index - 1], subrange_ends_[index]};
}

absl::StatusOr<std::string> RangeSplitter::FindSubrangeEnd(const std::string& from) const {
  if (range_.EndsAtOrBefore(from)) return range_.to;
  KeyRange subrange{from, range_.to};
  subrange.to = FindEndInPages(subrange);
  if (!snapshot_.pages->MayHaveOverlay(subrange)) return std::move(subrange.to);
  return FindEndInOverlay(subrange);
}

std::string RangeSplitter::FindEndInPages(const KeyRange& range) const {
  if (!snapshot_.pages->has_pages()) return range.to;
  uint64_t bytes = 0;
  for (const PageDirectory::Entry& entry : snapshot_.pages->FindEntries(range)) {
    const Segment& segment = *entry.segment;
    for (const PageInfo& page : segment.pages().subspan(segment.FindPage(range.from))) {
      if (range.EndsAtOrBefore(page.first_key)) return range.to;
      if (bytes >= max_bytes_ && page.first_key > range.from) return page.first_key;
      bytes += page.record_bytes;
    }
  }
  return range.to;
}

// The end differs from a prefix of the subrange's first key only in its last byte. No key is a
// prefix of another, so the end cannot fall between two versions of one key.
absl::StatusOr<std::string> RangeSplitter::FindEndInOverlay(const KeyRange& range) const {
  OverlayCursor cursor(snapshot_, AccessPattern::kSequential, range);
  cursor.SeekToFirst();
  ZIPPER_RETURN_IF_ERROR(cursor.status());
  if (!cursor.valid()) return range.to;
  const std::string first_key(cursor.key());

  std::string prefix = first_key;
  prefix.resize(BinarySearch(0, first_key.size(), [&](size_t size) {
    return IsWithinSizeLimit(range, first_key, first_key.substr(0, size));
  }));
  if (prefix.empty()) return range.to;
  const size_t first_excluded_byte =
      BinarySearch(static_cast<uint8_t>(prefix.back()) + 1, 256, [&](size_t byte) {
        prefix.back() = static_cast<char>(byte);
        return !IsWithinSizeLimit(range, first_key, prefix);
      });
  prefix.back() = static_cast<char>(first_excluded_byte - 1);
  return KeyRange::WithPrefix(prefix).Intersect(range).to;
}

bool RangeSplitter::IsWithinSizeLimit(const KeyRange& range, const std::string& first_key,
                                      std::string_view last_prefix) const {
  std::string end = KeyRange::WithPrefix(last_prefix).Intersect(range).to;
  if (end.empty()) end.assign(first_key.size() + 1, '\xFF');
  return EstimateOverlayBytes(snapshot_, first_key, end) <= max_bytes_;
}

}  // namespace zipper::storage
