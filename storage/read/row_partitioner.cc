#include "storage/read/row_partitioner.h"

#include "model/assert.h"

namespace zipper::storage {

void RowPartitioner::Reset(PageRows rows, uint32_t page_size) {
  ZIPPER_ASSERT(!rows.empty());
  rows_ = rows;
  page_size_ = page_size;
  is_split_ = false;
  class_indexes_.assign(rows.size(), 0);
  representatives_.assign(1, rows.front());
}

void RowPartitioner::Refine(const CellColumn& column) {
  // With more combinations of class and code per row, few rows would share a class.
  constexpr size_t kMaxCombinationsPerRow = 8;
  const IntegerArray& integers = column.integers();
  const int width = integers.code_width();
  if (is_split_ || column.encoding() == CellColumn::Encoding::kPlain || integers.has_slope() ||
      width > IntegerArray::kMaxBulkWidth ||
      (representatives_.size() << width) > kMaxCombinationsPerRow * rows_.size()) {
    return SplitAll();
  }
  if (width == 0) return;
  codes_.resize(page_size_ + 3);
  integers.UnpackCodes(page_size_, codes_.data());
  new_classes_.assign(representatives_.size() << width, 0);
  representatives_.clear();
  const uint16_t* const codes = codes_.data();
  uint16_t* const new_classes = new_classes_.data();
  for (uint16_t* class_index = class_indexes_.data(); const uint16_t row : rows_) {
    uint16_t& new_class = new_classes[(size_t{*class_index} << width) | codes[row]];
    if (new_class == 0) [[unlikely]] {
      representatives_.push_back(row);
      new_class = representatives_.size();
    }
    *class_index++ = new_class - 1;
  }
}

}  // namespace zipper::storage
