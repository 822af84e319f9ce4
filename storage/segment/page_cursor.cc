#include "storage/segment/page_cursor.h"

#include <numeric>

namespace zipper::storage {

bool PageCursor::PinPage(size_t entry_index, size_t page_index) {
  if (has_page_ && entry_index == entry_index_ && page_index == page_index_) return true;
  entry_index_ = entry_index;
  page_index_ = page_index;
  key_ends_.clear();
  status_ = segment().ReadPage(page_index, parts_, policy_, page_);
  has_page_ = status_.ok();
  return has_page_;
}

bool PageCursor::IsInPinnedPage(std::string_view key, Time time) const {
  if (!has_page_) return false;
  const std::span<const PageInfo> pages = segment().pages();
  const bool precedes_next_page =
      page_index_ + 1 < pages.size()
          ? StartsAfter(pages[page_index_ + 1], key, time)
          : !directory_.entries()[entry_index_].range.EndsAtOrBefore(key);
  return precedes_next_page && !StartsAfter(pages[page_index_], key, time);
}

bool PageCursor::FindRow(std::string_view key, Time time) {
  has_sought_ = true;
  valid_ = false;
  if (!directory_.has_pages() || !status_.ok()) return false;
  if (!IsInPinnedPage(key, time)) {
    const size_t entry_index = directory_.FindEntryIndex(key);
    const Segment& found = *directory_.entries()[entry_index].segment;
    if (!PinPage(entry_index, found.FindPage(key, time))) return false;
  }
  const KeyColumn::SearchResult found = page().FindKey(key);
  row_ = found.row;
  if (found.is_match) {
    start_ = page().GetStart(row_);
    while (start_ > time) {
      ++row_;
      if (row_ == page().size() || page().StartsKey(row_)) break;
      start_ = page().GetStart(row_);
    }
  }
  if (row_ == page().size()) return true;
  if (found.is_match && start_ <= time && key_ends_.empty()) {
    keys_.Clear();
    keys_.WriteBytes(key);
    key_ = keys_.view();
    valid_ = true;
  } else {
    DecodeRow();
  }
  return true;
}

void PageCursor::DecodeKeys() {
  keys_.Clear();
  if (!is_sequential_) {
    page().AppendKey(row_, keys_);
    return;
  }
  all_rows_.resize(page().size());
  std::ranges::iota(all_rows_, uint16_t{0});
  key_ends_.resize(page().size() + 1);
  page().keys().AppendKeys(all_rows_, page().tables(), keys_, &key_ends_[1]);
}

void PageCursor::Seek(std::string_view key, Time time) {
  if (FindRow(key, time) && row_ == page().size()) MoveToNextPage();
}

void PageCursor::SeekForward(std::string_view key, Time time) {
  // A seek costs about as much as this many calls of Next.
  constexpr int kStepsBeforeSeek = 6;
  for (int remaining_steps = is_sequential_ ? kStepsBeforeSeek : 0; has_sought_;
       --remaining_steps, Next()) {
    if (!valid_) return;
    const int comparison = key_.compare(key);
    if (comparison > 0 || (comparison == 0 && start_ <= time)) return;
    if (remaining_steps == 0) break;
  }
  Seek(key, time);
}

void PageCursor::SeekEarliest(std::string_view key, Time time) {
  if (!FindRow(key, time)) return;
  if (row_ < page().size() && key_ == key && start_ == time) return;
  // At row 0, the page starts after the target, so no version of `key` precedes it.
  valid_ = row_ > 0;
  if (!valid_) return;
  --row_;
  DecodeRow();
}

void PageCursor::MoveToNextPage() {
  const bool is_last_page = page_index_ + 1 == segment().pages().size();
  valid_ = is_last_page
               ? entry_index_ + 1 < directory_.entries().size() && PinPage(entry_index_ + 1, 0)
               : PinPage(entry_index_, page_index_ + 1);
  row_ = 0;
  if (valid_) DecodeRow();
}

}  // namespace zipper::storage
