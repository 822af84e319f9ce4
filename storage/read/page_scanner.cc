#include "storage/read/page_scanner.h"

#include <cstring>
#include <utility>

#include "model/error.h"
#include "storage/engine/past_view.h"

namespace zipper::storage {
namespace {

// Merges one key's overlay records with its rows in a page, latest version first. Unlike
// VersionIterator, it never moves the overlay past the next key, or searches for a page.
class OverlayChainIterator {
 public:
  // Starts at the latest version of `key` with a start <= `time`.
  // REQUIRES: `overlay` is at `key`, whose rows in `page` are [`row`, `end_row`).
  OverlayChainIterator(OverlayCursor& overlay, std::string_view key, const PageReader& page,
                       uint32_t row, uint32_t end_row, Time time, ByteWriter& buffer)
      : overlay_(overlay), key_(key), page_(page), row_(row), end_row_(end_row), buffer_(buffer) {
    if (overlay_.suffix().time() > time) overlay_.SeekForward(key, time);
    while (row_ < end_row_ && page_.GetStart(row_) > time) ++row_;
    SelectSource();
  }

  bool IsAtKey(std::string_view /*key*/) const { return is_in_overlay_ || row_ < end_row_; }
  absl::Status status() const { return overlay_.status(); }

  bool ReadVersion(Version& version) {
    if (is_in_overlay_) {
      StoredVersion stored;
      const bool is_valid = DecodeVersion(overlay_.suffix().time(), overlay_.value(), stored);
      version = stored.version;
      return is_valid;
    }
    buffer_.Clear();
    page_.AppendRow(row_, buffer_);
    version = {page_.GetStart(row_), page_.GetEnd(row_), page_.GetSurrogateKey(row_),
               buffer_.view()};
    return true;
  }

  void Next() {
    if (is_in_overlay_) {
      overlay_.Next();
    } else {
      ++row_;
    }
    SelectSource();
  }

 private:
  void SelectSource() {
    for (is_in_overlay_ = false; overlay_.IsAtKey(key_); overlay_.Next()) {
      if (row_ < end_row_) {
        const Time page_start = page_.GetStart(row_);
        if (page_start > overlay_.suffix().time()) return;
        if (page_start == overlay_.suffix().time()) ++row_;
      }
      is_in_overlay_ = !IsTombstone(overlay_.value());
      if (is_in_overlay_) return;
    }
    // The records that a read error hides might replace the remaining rows.
    if (!overlay_.valid() && !overlay_.status().ok()) row_ = end_row_;
  }

  OverlayCursor& overlay_;
  const std::string_view key_;
  const PageReader& page_;
  uint32_t row_;
  const uint32_t end_row_;
  ByteWriter& buffer_;
  bool is_in_overlay_ = false;
};

// Returns the number of `rows` below `row`, by a binary search without unpredictable branches.
// REQUIRES: `rows` is sorted by key, and a key starts at `row`.
size_t CountRowsBefore(PageRows rows, uint32_t row) {
  if (rows.empty()) return 0;
  size_t count = 0;
  for (size_t length = rows.size(); length > 1; length -= length / 2) {
    count += (length / 2) & (0 - static_cast<size_t>(rows[count + (length / 2) - 1] < row));
  }
  return count + static_cast<size_t>(rows[count] < row);
}

}  // namespace

PageScanner::PageScanner(const TableSnapshot& snapshot, VersionScanner scanner, TimeSpan span,
                         VersionConsumer& consumer)
    : snapshot_(snapshot),
      scanner_(std::move(scanner)),
      span_(span),
      consumer_(consumer),
      selector_(*snapshot.layout, scanner_.predicates()) {}

absl::Status PageScanner::Scan(const KeyRange& range) {
  if (scanner_.is_single_key() || !snapshot_.pages->has_pages()) return ScanRowByRow(range);
  return scanner_.ForEachSelectedRange(
      range, [&](const KeyRange& selected) { return ScanSelectedRange(selected); });
}

absl::Status PageScanner::ScanRowByRow(const KeyRange& range) {
  return scanner_.Scan(range, span_, [&](std::string_view key, const Version& version) {
    return consumer_.AddVersion(key, version);
  });
}

absl::Status PageScanner::ScanSelectedRange(const KeyRange& range) {
  overlay_.reset();
  if (GetVersionShadow(snapshot_) != nullptr || snapshot_.pages->MayHaveOverlay(range)) {
    overlay_.emplace(snapshot_, AccessPattern::kSequential, range);
    overlay_->SeekToFirst();
    ZIPPER_RETURN_IF_ERROR(overlay_->status());
  }
  for (const PageDirectory::Entry& entry : snapshot_.pages->FindEntries(range)) {
    ZIPPER_RETURN_IF_ERROR(ScanSegment(entry, range));
  }
  return ScanOverlayBefore({});
}

absl::Status PageScanner::ScanSegment(const PageDirectory::Entry& entry, const KeyRange& range) {
  const Segment& segment = *entry.segment;
  const std::span<const PageInfo> pages = segment.pages();
  size_t index = segment.FindPage(range.from);
  if (index + 1 < pages.size() && pages[index + 1].first_key == range.from &&
      pages[index].first_key != range.from) {
    ++index;
  }
  while (index < pages.size() && !range.EndsAtOrBefore(pages[index].first_key)) {
    ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
    const std::string& first_key = pages[index].first_key;
    size_t next_index = index + 1;
    while (next_index < pages.size() && pages[next_index].first_key == first_key) ++next_index;
    if (next_index == index + 1 && (index == 0 || pages[index - 1].first_key != first_key)) {
      ZIPPER_RETURN_IF_ERROR(ScanPage(
          segment, index, next_index < pages.size() ? pages[next_index].first_key : entry.range.to,
          range));
    } else if (first_key >= range.from) {
      // These pages hold only the chain of `first_key`.
      ZIPPER_RETURN_IF_ERROR(ScanOverlayBefore(first_key));
      ZIPPER_RETURN_IF_ERROR(ScanRowByRow(KeyRange::WithPrefix(first_key)));
      if (overlay_) overlay_->SkipKey(first_key);
      ZIPPER_RETURN_IF_ERROR(CheckOverlayStatus());
    }
    index = next_index;
  }
  return absl::OkStatus();
}

absl::Status PageScanner::ScanPage(const Segment& segment, size_t page_index,
                                   std::string_view end_key, const KeyRange& range) {
  const PageInfo& info = segment.pages()[page_index];
  if (!span_.Overlaps(info.bounds.min_start, info.bounds.max_end)) {
    return ScanOverlayBefore(end_key);
  }
  const auto read_page = [&](bool with_wide_part) {
    return segment.ReadPage(page_index, with_wide_part ? PageParts::kAll : PageParts::kNarrow,
                            CachePolicy::kIfSpace, page_);
  };
  // With filters on narrow columns only, the wide part is read after a row has matched.
  const bool consumer_reads_wide_part = consumer_.ReadsWidePart(segment.codec());
  const bool has_wide_part = scanner_.predicates().empty()
                                 ? consumer_reads_wide_part
                                 : selector_.ReadsWidePart(segment.codec());
  ZIPPER_RETURN_IF_ERROR(read_page(has_wide_part));
  const PageReader& page = page_.reader();
  if (HasOverlayBefore(end_key)) page.keys().PrefetchKeyIndexes();
  const uint32_t begin = range.from > info.first_key ? page.LowerBound(range.from) : 0;
  const bool ends_in_page = !range.to.empty() && (end_key.empty() || range.to < end_key);
  const uint32_t end = ends_in_page ? page.LowerBound(range.to, begin) : page.size();
  const std::span<uint16_t> rows = selector_.SelectRows(page, begin, end, span_);
  if (consumer_reads_wide_part && !has_wide_part && !rows.empty()) {
    ZIPPER_RETURN_IF_ERROR(read_page(true));
  }
  return SendRows(info, rows, end_key);
}

absl::Status PageScanner::SendRows(const PageInfo& info, std::span<uint16_t> rows,
                                   std::string_view end_key) {
  const PageReader& page = page_.reader();
  // The rows that no overlay key replaces, and that are not yet sent, move to the front of `rows`.
  size_t pending_count = 0;
  const auto send_pending_rows = [&] {
    if (pending_count == 0) return absl::OkStatus();
    return consumer_.AddBatch(
        {page, selector_.times(), rows.first(std::exchange(pending_count, 0)), info.record_bytes});
  };
  std::span<uint16_t> remaining = rows;
  const auto keep_rows = [&](std::span<uint16_t> kept) {
    if (kept.empty()) return;
    std::memmove(&rows[pending_count], kept.data(), kept.size_bytes());
    pending_count += kept.size();
  };
  while (HasOverlayBefore(end_key)) {
    const auto [begin, is_match] = page.FindKey(overlay_->key());
    uint32_t end = begin + static_cast<uint32_t>(is_match);
    while (is_match && end < page.size() && !page.StartsKey(end)) ++end;
    const size_t preceding_count = CountRowsBefore(remaining, begin);
    keep_rows(remaining.first(preceding_count));
    remaining = remaining.subspan(preceding_count);
    while (!remaining.empty() && remaining.front() < end) remaining = remaining.subspan(1);
    if (consumer_.RequiresKeyOrder()) ZIPPER_RETURN_IF_ERROR(send_pending_rows());
    ZIPPER_RETURN_IF_ERROR(ScanOverlayKey(begin, end));
  }
  keep_rows(remaining);
  return send_pending_rows();
}

absl::Status PageScanner::ScanOverlayBefore(std::string_view end_key) {
  while (HasOverlayBefore(end_key)) ZIPPER_RETURN_IF_ERROR(ScanOverlayKey(0, 0));
  return absl::OkStatus();
}

absl::Status PageScanner::ScanOverlayKey(uint32_t begin, uint32_t end) {
  ZIPPER_RETURN_IF_ERROR(snapshot_.CheckNotAborted());
  key_.Clear();
  key_.WriteBytes(overlay_->key());
  const std::string_view key = key_.view();
  OverlayChainIterator chain(*overlay_, key, page_.reader(), begin, end, span_.to, row_);
  const auto add_if_matching = [&](std::string_view /*key*/, const Version& version) {
    return scanner_.MatchesFilters(key, version.row) ? consumer_.AddVersion(key, version)
                                                     : absl::OkStatus();
  };
  ZIPPER_ASSIGN_OR_RETURN(const bool is_visited,
                          chain_reverser_.TryVisitChain(chain, key, span_, add_if_matching));
  if (!is_visited) ZIPPER_RETURN_IF_ERROR(ScanRowByRow(KeyRange::WithPrefix(key)));
  overlay_->SkipKey(key);
  return overlay_->status();
}

}  // namespace zipper::storage
