// Converts the cells of order columns, and the sub-microsecond digits of times, for a RowBlock.
#pragma once

#include <string_view>

#include "client/formats/mapping/cell_parser.h"
#include "model/load.h"
#include "model/order_column.h"

namespace zipper::formats {

// Appends `cell` to the order values of `block` at `order_index`, as text. Times and numbers are
// normalized; the server infers and checks the column's type. `table_type` is the type of the table
// column that also stores the cell, or kString. Returns the number of bytes that the block gains.
absl::StatusOr<size_t> AppendOrderCell(const Cell& cell, const OrderColumn& column, Type table_type,
                                       size_t order_index, CellParser& parser, RowBlock& block);

// Records `nanos` for the last row of `block`. Returns the number of bytes that the block gains.
// REQUIRES: `block.rows` already counts that row.
inline size_t SetTimeNanos(int nanos, RowBlock& block) {
  if (nanos == 0 && block.time_nanos.empty()) return 0;
  block.time_nanos.resize(block.rows);
  block.time_nanos.back() = static_cast<uint16_t>(nanos);
  return sizeof(uint16_t);
}

}  // namespace zipper::formats
