#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "storage/page/page_reader.h"
#include "storage/read/column_predicate.h"
#include "storage/read/page_projector.h"
#include "storage/read/time_span.h"

namespace zipper::storage {

// The validity intervals of a page's rows, decoded. Many rows share an entry.
struct PageTimes {
  std::vector<uint16_t> entry_by_row;
  std::vector<Time> starts;  // By entry, like `ends`.
  std::vector<Time> ends;
};

// Finds the rows of a page that overlap a time span and match column predicates. Not thread-safe.
class PageRowSelector {
 public:
  // `layout` and `predicates` must outlive the selector.
  PageRowSelector(const TableLayout& layout, std::span<const ColumnPredicate> predicates);

  bool ReadsWidePart(const SegmentCodec& codec) const;
  // Returns the selected rows among [`begin`, `end`), by ascending key and then ascending start.
  // They and times() are valid until the next call.
  std::span<uint16_t> SelectRows(const PageReader& page, uint32_t begin, uint32_t end,
                                 TimeSpan span);
  const PageTimes& times() const { return times_; }

 private:
  struct ColumnFilterState {
    const ColumnPredicate* predicate;
    PageProjector projector;
    Block values;
  };

  void SelectByTime(const PageReader& page, uint32_t begin, uint32_t end, TimeSpan span);
  void ApplyFilter(const PageReader& page, ColumnFilterState& filter);
  void ReverseChains(const PageReader& page);

  std::vector<ColumnFilterState> filters_;
  PageTimes times_;
  std::vector<uint16_t> rows_;
  std::vector<uint8_t> matches_;  // By entry, or by class.
  std::vector<uint64_t> key_indexes_;
};

}  // namespace zipper::storage
