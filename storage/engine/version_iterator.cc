#include "storage/engine/version_iterator.h"

#include <compare>
#include <utility>

#include "storage/engine/past_view.h"

namespace zipper::storage {

VersionIterator::VersionIterator(const TableSnapshot& snapshot, AccessPattern access_pattern,
                                 KeyRange range, PageParts parts)
    : directory_(*snapshot.pages),
      shadow_(GetVersionShadow(snapshot)),
      access_pattern_(access_pattern),
      range_(std::move(range)),
      overlay_(snapshot, access_pattern, range_),
      pages_(directory_,
             access_pattern == AccessPattern::kRandomCached ? CachePolicy::kAlways
                                                            : CachePolicy::kIfSpace,
             parts) {
  if (access_pattern == AccessPattern::kSequential) pages_.ExpectSequentialAccess();
}

std::string_view VersionIterator::value() {
  if (!is_in_page()) return overlay_.value();
  buffer_.Clear();
  pages_.page().AppendRecordValue(pages_.row(), buffer_);
  return buffer_.view();
}

bool VersionIterator::ReadStoredVersion(StoredVersion& stored) {
  if (!is_in_page()) return DecodeVersion(start(), overlay_.value(), stored);
  pages_.page().ReadVersion(pages_.row(), buffer_, stored);
  return true;
}

bool VersionIterator::ReadVersion(Version& version, bool with_row) {
  if (!is_in_page()) {
    StoredVersion stored;
    if (!DecodeVersion(start(), overlay_.value(), stored)) return false;
    version = stored.version;
    if (!with_row) version.row = {};
    return true;
  }
  const PageReader& page = pages_.page();
  buffer_.Clear();
  if (with_row) page.AppendRow(pages_.row(), buffer_);
  version = {.start = pages_.start(),
             .end = page.GetEnd(pages_.row()),
             .surrogate_key = page.GetSurrogateKey(pages_.row()),
             .row = buffer_.view()};
  return true;
}

bool VersionIterator::MayOverlayHaveKey(std::string_view key) {
  if (access_pattern_ == AccessPattern::kSequential) {
    return shadow_ != nullptr || directory_.MayHaveOverlay(range_);
  }
  if (entry_ == nullptr || key < entry_->range.from || entry_->range.EndsAtOrBefore(key)) {
    entry_ = &directory_.FindEntry(key);
  }
  return entry_->overlay->MayContain(key) || (shadow_ != nullptr && shadow_->MayContain(key));
}

void VersionIterator::Seek(std::string_view key, Time time) {
  has_sought_ = true;
  uses_overlay_ = MayOverlayHaveKey(key);
  if (uses_overlay_) overlay_.Seek(key, time);
  pages_.Seek(key, time);
  SelectSource();
}

void VersionIterator::SeekForward(std::string_view key, Time time) {
  if (access_pattern_ == AccessPattern::kSequential && has_sought_) {
    if (uses_overlay_) overlay_.SeekForward(key, time);
    pages_.SeekForward(key, time);
  } else {
    has_sought_ = true;
    uses_overlay_ = MayOverlayHaveKey(key);
    if (uses_overlay_) overlay_.SeekForward(key, time);
    // If the overlay cannot return to a tombstone, the pages must not return to what it hides.
    if (access_pattern_ == AccessPattern::kSkipSequential) {
      pages_.SeekForward(key, time);
    } else {
      pages_.Seek(key, time);
    }
  }
  SelectSource();
}

void VersionIterator::MergeSources() {
  for (source_ = Source::kNone; status_.ok();) {
    if (!overlay_.valid()) {
      uses_overlay_ = false;
      status_ = overlay_.status();
      if (status_.ok()) SelectSource();
      return;
    }
    std::strong_ordering page_order = std::strong_ordering::greater;
    if (pages_.valid()) {
      page_order = pages_.key() <=> overlay_.key();
      if (std::is_eq(page_order)) page_order = overlay_.suffix().time() <=> pages_.start();
    } else if (status_ = pages_.status(); !status_.ok()) {
      return;
    }
    if (std::is_lt(page_order)) {
      source_ = Source::kPages;
      return;
    }
    if (!IsTombstone(overlay_.value())) {
      source_ = std::is_eq(page_order) ? Source::kBoth : Source::kOverlay;
      return;
    }
    if (std::is_eq(page_order)) pages_.Next();
    overlay_.Next();
  }
}

void VersionIterator::SeekEarliest(std::string_view key, Time time) {
  const bool may_have_overlay = MayOverlayHaveKey(key);
  for (source_ = Source::kNone;; time = {overlay_.suffix().time().ticks + 1}) {
    pages_.SeekEarliest(key, time);
    status_.Update(pages_.status());
    if (may_have_overlay) {
      overlay_.SeekEarliest(key, time);
      status_.Update(overlay_.status());
    }
    if (!status_.ok()) return;
    const bool has_page_version = pages_.IsAtKey(key);
    if (!may_have_overlay || !overlay_.IsAtKey(key) ||
        (has_page_version && pages_.start() < overlay_.suffix().time())) {
      if (has_page_version) source_ = Source::kPages;
      return;
    }
    if (!IsTombstone(overlay_.value())) {
      source_ = Source::kOverlay;
      return;
    }
  }
}

}  // namespace zipper::storage
