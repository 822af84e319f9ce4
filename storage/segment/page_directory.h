#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/format/key_codec.h"
#include "storage/segment/overlay_index.h"
#include "storage/segment/segment.h"

namespace zipper::storage {

// A table's segments, in key order. Each owns the business keys from its first key up to the next
// segment's; the first also owns all lower keys. Immutable and thread-safe.
class PageDirectory {
 public:
  struct Entry {
    uint64_t version_count() const { return segment != nullptr ? segment->version_count() : 0; }

    KeyRange range;
    std::shared_ptr<const Segment> segment;  // Null in the only entry of a table without pages.
    std::shared_ptr<OverlayIndex> overlay;   // Of `range`.
  };

  // An entry keeps the overlay index that it has in `previous`, if its segment and range are the
  // same there and it is outside `reset_range`. Every other index is new and incomplete. `previous`
  // may be null.
  PageDirectory(std::vector<std::shared_ptr<const Segment>> segments, const PageDirectory* previous,
                const KeyRange& reset_range, Quota& memory);

  std::span<const Entry> entries() const { return entries_; }
  bool has_pages() const { return entries_.front().segment != nullptr; }
  std::vector<std::shared_ptr<const Segment>> GetSegments() const;

  // Returns the index of the entry whose range contains `key`.
  size_t FindEntryIndex(std::string_view key) const;
  const Entry& FindEntry(std::string_view key) const { return entries_[FindEntryIndex(key)]; }
  // Returns the entries whose ranges overlap `range`; at least one.
  std::span<const Entry> FindEntries(const KeyRange& range) const;
  // If false, the pages alone have the versions of `range`.
  bool MayHaveOverlay(const KeyRange& range) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace zipper::storage
