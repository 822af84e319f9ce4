#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "model/assert.h"
#include "model/bytes.h"
#include "storage/engine/cursor.h"
#include "storage/segment/page_cursor.h"

namespace zipper::storage {

class VersionShadow;

// Iterates over a snapshot's versions, by ascending business key and then descending start. It
// merges the pages with the overlay, whose records replace or hide those of the pages. Except with
// AccessPattern::kSequential, it sees only the key of the last seek. A read error looks like the
// end of the data, so always check status(). Not thread-safe.
class VersionIterator {
 public:
  // With PageParts::kNarrow, only the times and the surrogate key of a version may be read.
  VersionIterator(const TableSnapshot& snapshot, AccessPattern access_pattern, KeyRange range = {},
                  PageParts parts = PageParts::kAll);

  bool valid() const { return source_ != Source::kNone; }
  bool IsAtKey(std::string_view key) const { return valid() && this->key() == key; }
  const absl::Status& status() const { return status_; }

  // These REQUIRE valid(). Their results are valid until the iterator moves or another is called.
  std::string_view key() const { return is_in_page() ? pages_.key() : overlay_.key(); }
  Time start() const { return is_in_page() ? pages_.start() : overlay_.suffix().time(); }
  RecordSuffix suffix() const { return {EncodeTime(start())}; }
  // The value of the version's record.
  std::string_view value();
  // These two return false if the record is malformed.
  bool ReadStoredVersion(StoredVersion& stored);
  // Sets `version.row` only if `with_row` is true.
  bool ReadVersion(Version& version, bool with_row = true);

  // In all seeks, `key` must not point into the iterator.
  // Positions at the latest version of `key` with a start <= `time`, or else at the next key.
  void Seek(std::string_view key, Time time);
  // Like Seek, but with a sequential access pattern it never moves backward.
  void SeekForward(std::string_view key, Time time = Time::Open());
  // These two are for AccessPattern::kSequential.
  void SeekToFirst() { Seek(range_.from, Time::Open()); }
  void SkipKey(std::string_view key) { SeekForward(key, Time::Beginning()); }
  // Positions at the earliest version of `key` with a start >= `time`, or else makes the iterator
  // invalid. Only Seek or SeekEarliest may move it next.
  void SeekEarliest(std::string_view key, Time time = Time::Beginning());

  void Next() {
    ZIPPER_ASSERT(valid());
    if (source_ != Source::kOverlay) pages_.Next();
    if (source_ != Source::kPages) overlay_.Next();
    SelectSource();
  }

 private:
  enum class Source : uint8_t {
    kNone,
    kPages,
    kOverlay,
    kBoth,  // The overlay's record replaces the page's.
  };

  bool is_in_page() const { return source_ == Source::kPages; }
  bool MayOverlayHaveKey(std::string_view key);
  void SelectSource() {
    if (uses_overlay_) return MergeSources();
    source_ = IsPageInRange() ? Source::kPages : Source::kNone;
    if (!pages_.valid()) status_.Update(pages_.status());
  }
  bool IsPageInRange() const { return pages_.valid() && !range_.EndsAtOrBefore(pages_.key()); }
  void MergeSources();

  const PageDirectory& directory_;
  const VersionShadow* const shadow_;  // Null unless the snapshot is of an earlier commit.
  const AccessPattern access_pattern_;
  const KeyRange range_;
  OverlayCursor overlay_;
  PageCursor pages_;
  const PageDirectory::Entry* entry_ = nullptr;  // Of the last key that was sought.
  bool has_sought_ = false;
  bool uses_overlay_ = false;  // Whether `overlay_` may have records from the position on.
  Source source_ = Source::kNone;
  absl::Status status_;
  ByteWriter buffer_;
};

}  // namespace zipper::storage
