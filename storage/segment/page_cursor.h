#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "model/assert.h"
#include "model/bytes.h"
#include "storage/segment/page_directory.h"

namespace zipper::storage {

// Iterates over the versions in a directory's pages, without the overlay: by ascending business
// key, then descending start. A read error looks like the end of the data, so always check
// status(). Not thread-safe.
class PageCursor {
 public:
  // `directory` must outlive the cursor. With PageParts::kNarrow, rows must not be read.
  PageCursor(const PageDirectory& directory, CachePolicy policy, PageParts parts = PageParts::kAll)
      : directory_(directory), policy_(policy), parts_(parts) {}

  bool valid() const { return valid_; }
  bool IsAtKey(std::string_view key) const { return valid_ && key_ == key; }
  const absl::Status& status() const { return status_; }
  // These four REQUIRE valid().
  std::string_view key() const { return key_; }
  Time start() const { return start_; }
  const PageReader& page() const { return page_.reader(); }
  uint32_t row() const { return row_; }

  // In all seeks, `key` must not point into the cursor.
  // Positions at the first version of `key` with a start <= `time`, or else at the next key.
  void Seek(std::string_view key, Time time);
  // Like Seek, but never moves backward.
  void SeekForward(std::string_view key, Time time);
  // Positions at the earliest version of `key` with a start >= `time`. If there is none, the cursor
  // is invalid or at another key.
  void SeekEarliest(std::string_view key, Time time);

  // Makes the cursor decode all keys of a page at once, which is faster if it visits most of them.
  void ExpectSequentialAccess() { is_sequential_ = true; }

  void Next() {
    ZIPPER_ASSERT(valid_);
    if (++row_ == page().size()) return MoveToNextPage();
    DecodeRow();
  }

 private:
  const Segment& segment() const { return *directory_.entries()[entry_index_].segment; }
  // Pins the last page that starts at or before (`key`, `time`), or else the next one. Sets `row_`
  // to its first row at or after that position, which may be its size. Returns false without a
  // page.
  bool FindRow(std::string_view key, Time time);
  bool IsInPinnedPage(std::string_view key, Time time) const;
  bool PinPage(size_t entry_index, size_t page_index);
  void MoveToNextPage();
  void DecodeKeys();
  void DecodeRow() {
    if (key_ends_.empty()) DecodeKeys();
    key_ = key_ends_.empty() ? keys_.view()
                             : std::string_view(keys_.data() + key_ends_[row_],
                                                keys_.data() + key_ends_[row_ + 1]);
    start_ = page().GetStart(row_);
    valid_ = true;
  }

  const PageDirectory& directory_;
  const CachePolicy policy_;
  const PageParts parts_;
  absl::Status status_;
  bool is_sequential_ = false;
  bool has_sought_ = false;
  bool valid_ = false;
  bool has_page_ = false;
  size_t entry_index_ = 0;
  size_t page_index_ = 0;
  PinnedPage page_;
  uint32_t row_ = 0;
  ByteWriter keys_;  // The key of `row_`, or of every row if `key_ends_` is not empty.
  std::vector<uint32_t> key_ends_;  // 0, then the end of each row's key.
  std::vector<uint16_t> all_rows_;
  std::string_view key_;
  Time start_;
};

}  // namespace zipper::storage
