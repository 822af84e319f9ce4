#include "storage/read/page_row_selector.h"

#include <algorithm>

namespace zipper::storage {

PageRowSelector::PageRowSelector(const TableLayout& layout,
                                 std::span<const ColumnPredicate> predicates) {
  for (const ColumnPredicate& predicate : predicates) {
    const PageProjector projector(layout, {predicate.location()});
    filters_.push_back({&predicate, projector, projector.MakeBlock()});
  }
}

bool PageRowSelector::ReadsWidePart(const SegmentCodec& codec) const {
  return std::ranges::any_of(filters_, [&](const ColumnFilterState& filter) {
    return filter.projector.ReadsWidePart(codec);
  });
}

void PageRowSelector::SelectByTime(const PageReader& page, uint32_t begin, uint32_t end,
                                   TimeSpan span) {
  const VersionColumns versions = page.versions();
  versions.DecodeEntries(page.size(), times_.entry_by_row);
  times_.starts.resize(versions.entry_count());
  times_.ends.resize(versions.entry_count());
  matches_.resize(versions.entry_count());
  for (uint32_t entry = 0; entry < versions.entry_count(); ++entry) {
    times_.starts[entry] = versions.GetStart(entry);
    times_.ends[entry] = versions.GetEnd(entry);
    matches_[entry] = static_cast<uint8_t>(span.Overlaps(times_.starts[entry], times_.ends[entry]));
  }
  rows_.resize(end - begin);
  uint16_t* next = rows_.data();
#pragma GCC unroll 4
  for (uint32_t row = begin; row < end; ++row) {
    *next = row;
    next += matches_[times_.entry_by_row[row]];
  }
  rows_.resize(next - rows_.data());
}

void PageRowSelector::ApplyFilter(const PageReader& page, ColumnFilterState& filter) {
  const RowPartitioner& classes = filter.projector.PartitionRows(page, rows_);
  Column& values = filter.values.front();
  values.Clear();
  filter.projector.AppendRows(page, classes.representatives(), filter.values);
  matches_.resize(values.size());
  for (size_t i = 0; i < matches_.size(); ++i) {
    matches_[i] = static_cast<uint8_t>(filter.predicate->Matches(values[i]));
  }
  uint16_t* next = rows_.data();
  for (const uint16_t* class_index = classes.class_indexes().data(); const uint16_t row : rows_) {
    *next = row;
    next += matches_[*class_index++];
  }
  rows_.resize(next - rows_.data());
}

void PageRowSelector::ReverseChains(const PageReader& page) {
  key_indexes_.resize(rows_.size());
  page.keys().key_indexes().Gather(rows_, key_indexes_.data());
  for (size_t begin = 0, end = 1; end <= rows_.size(); ++end) {
    if (end < rows_.size() && key_indexes_[end] == key_indexes_[begin]) continue;
    std::ranges::reverse(std::span(rows_).subspan(begin, end - begin));
    begin = end;
  }
}

std::span<uint16_t> PageRowSelector::SelectRows(const PageReader& page, uint32_t begin,
                                                uint32_t end, TimeSpan span) {
  SelectByTime(page, begin, end, span);
  for (ColumnFilterState& filter : filters_) {
    if (!rows_.empty()) ApplyFilter(page, filter);
  }
  // At one time, a key has at most one version.
  if (span.from != span.to) ReverseChains(page);
  return rows_;
}

}  // namespace zipper::storage
