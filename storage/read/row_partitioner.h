#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "storage/page/cell_column.h"
#include "storage/page/page_record.h"

namespace zipper::storage {

// Partitions rows of a page into classes with equal cells, by their codes and without decoding
// them, so that a filter or a group is computed once per class. Rows with equal cells may still be
// in different classes. Not thread-safe.
class RowPartitioner {
 public:
  // Puts `rows` in one class. REQUIRES: `rows` is not empty, and outlives its use here.
  void Reset(PageRows rows, uint32_t page_size);
  // Splits the classes so that the rows of each have equal cells in `column`.
  void Refine(const CellColumn& column);
  // Gives each row its own class.
  void SplitAll() { is_split_ = true; }

  // The index of the class of each row, parallel to `rows`.
  std::span<const uint16_t> class_indexes() const {
    return is_split_ ? GetAllRows(rows_.size()) : std::span(class_indexes_);
  }
  // The first row of each class.
  PageRows representatives() const { return is_split_ ? rows_ : PageRows(representatives_); }

 private:
  PageRows rows_;
  uint32_t page_size_ = 0;
  bool is_split_ = false;
  std::vector<uint16_t> class_indexes_;
  std::vector<uint16_t> representatives_;
  std::vector<uint16_t> codes_;
  std::vector<uint16_t> new_classes_;  // By old class and code: a class index plus one, or 0.
};

}  // namespace zipper::storage
