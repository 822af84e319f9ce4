// The batch path of scans and counts: reads the selected versions page by page.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "storage/engine/cursor.h"
#include "storage/read/chain_reverser.h"
#include "storage/read/page_row_selector.h"
#include "storage/read/version_scanner.h"
#include "storage/segment/page_directory.h"
#include "storage/segment/segment.h"

namespace zipper::storage {

// Selected rows of one page, by ascending key and then ascending start.
struct PageBatch {
  const PageReader& page;
  const PageTimes& times;
  PageRows rows;            // Not empty.
  uint64_t max_text_bytes;  // An upper bound on the size of their keys and cells.
};

// Receives the result of a PageScanner. The versions of one key arrive in ascending order of start:
// either all in one batch, or in consecutive calls of AddVersion.
class VersionConsumer {
 public:
  virtual ~VersionConsumer() = default;

  // If false, keys may arrive out of order, which allows larger batches.
  virtual bool RequiresKeyOrder() const = 0;
  // If false, the wide slots of `codec` may read as NULL.
  virtual bool ReadsWidePart(const SegmentCodec& codec) const = 0;
  virtual absl::Status AddBatch(const PageBatch& batch) = 0;
  virtual absl::Status AddVersion(std::string_view key, const Version& version) = 0;
};

// Selects the same versions as a VersionScanner. Only the keys that have overlay records, or more
// versions than fit in a page, are read one version at a time. Not thread-safe.
class PageScanner {
 public:
  // `snapshot` and `consumer` must outlive the scanner.
  PageScanner(const TableSnapshot& snapshot, VersionScanner scanner, TimeSpan span,
              VersionConsumer& consumer);

  // Sends the selected versions in `range` that are live at some time in the span.
  absl::Status Scan(const KeyRange& range);

 private:
  absl::Status ScanSelectedRange(const KeyRange& range);
  absl::Status ScanSegment(const PageDirectory::Entry& entry, const KeyRange& range);
  // Also scans the overlay up to `end_key`, where the next page begins; if empty, to its end.
  absl::Status ScanPage(const Segment& segment, size_t page_index, std::string_view end_key,
                        const KeyRange& range);
  // Merges `rows` of `page_` with the overlay up to `end_key`.
  absl::Status SendRows(const PageInfo& info, std::span<uint16_t> rows, std::string_view end_key);
  bool HasOverlayBefore(std::string_view end_key) const {
    return overlay_ && overlay_->valid() && (end_key.empty() || overlay_->key() < end_key);
  }
  absl::Status CheckOverlayStatus() const {
    return overlay_ ? overlay_->status() : absl::OkStatus();
  }
  // Scans overlay keys that have no selected version in a page.
  absl::Status ScanOverlayBefore(std::string_view end_key);
  // Merges the overlay's current key with its rows [`begin`, `end`) in `page_`, and skips it.
  absl::Status ScanOverlayKey(uint32_t begin, uint32_t end);
  absl::Status ScanRowByRow(const KeyRange& range);

  const TableSnapshot& snapshot_;
  VersionScanner scanner_;
  const TimeSpan span_;
  VersionConsumer& consumer_;
  PageRowSelector selector_;
  ChainReverser chain_reverser_;
  std::optional<OverlayCursor> overlay_;  // Unset if the range has no overlay records.
  PinnedPage page_;
  ByteWriter key_;
  ByteWriter row_;
};

}  // namespace zipper::storage
