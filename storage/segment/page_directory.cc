#include "storage/segment/page_directory.h"

#include <algorithm>

#include "model/assert.h"

namespace zipper::storage {

PageDirectory::PageDirectory(std::vector<std::shared_ptr<const Segment>> segments,
                             const PageDirectory* previous, const KeyRange& reset_range,
                             Quota& memory) {
  if (segments.empty()) segments.emplace_back();
  for (size_t i = 0; i < segments.size(); ++i) {
    Entry& entry = entries_.emplace_back(Entry{.segment = segments[i]});
    if (i > 0) entry.range.from = segments[i]->first_key();
    if (i + 1 < segments.size()) entry.range.to = segments[i + 1]->first_key();
    ZIPPER_ASSERT(i == 0 || segments[i - 1]->last_key() < entry.range.from);
    const Entry* old = previous != nullptr ? &previous->FindEntry(entry.range.from) : nullptr;
    const bool is_unchanged =
        old != nullptr && old->segment == entry.segment && old->range.from == entry.range.from &&
        old->range.to == entry.range.to && entry.range.Intersect(reset_range).empty();
    entry.overlay =
        is_unchanged ? old->overlay : std::make_shared<OverlayIndex>(entry.version_count(), memory);
  }
}

std::vector<std::shared_ptr<const Segment>> PageDirectory::GetSegments() const {
  std::vector<std::shared_ptr<const Segment>> segments;
  for (const Entry& entry : entries_) {
    if (entry.segment != nullptr) segments.push_back(entry.segment);
  }
  return segments;
}

size_t PageDirectory::FindEntryIndex(std::string_view key) const {
  return std::ranges::partition_point(
             entries_, [&](const Entry& entry) { return entry.range.EndsAtOrBefore(key); }) -
         entries_.begin();
}

std::span<const PageDirectory::Entry> PageDirectory::FindEntries(const KeyRange& range) const {
  const std::span<const Entry> tail = entries().subspan(FindEntryIndex(range.from));
  const auto end = std::ranges::partition_point(
      tail.subspan(1), [&](const Entry& entry) { return !range.EndsAtOrBefore(entry.range.from); });
  return {tail.begin(), end};
}

bool PageDirectory::MayHaveOverlay(const KeyRange& range) const {
  return !std::ranges::all_of(FindEntries(range),
                              [](const Entry& entry) { return entry.overlay->IsEmpty(); });
}

}  // namespace zipper::storage
