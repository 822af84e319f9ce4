// Columnar row batches: the representation of bulk data in file readers, RPCs and storage.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "model/value.h"

namespace zipper {

// The size of one element of `Column::ends` in a protobuf message.
inline constexpr size_t kTextOffsetBytes = 4;
// An upper bound on the size of a cell of any type in a protobuf message, excluding its text.
inline constexpr size_t kMaxCellOverheadBytes = 12;

// The cells of one column. A NULL also occupies an element: empty text, or 0.
struct Column {
  Column() = default;
  explicit Column(Type column_type) : type(column_type) {}

  size_t size() const { return IsText(type) ? ends.size() : numbers.size(); }
  bool empty() const { return size() == 0; }
  // The column's approximate size in a protobuf message.
  size_t bytes() const {
    return text.size() + (ends.size() * kTextOffsetBytes) +
           (numbers.size() * kMaxCellOverheadBytes);
  }

  Value operator[](size_t row) const {
    if (row < nulls.size() && nulls[row] != 0) return Value::Null();
    if (!IsText(type)) return Value::Int(numbers[row]);
    const uint32_t begin = row == 0 ? 0 : ends[row - 1];
    return Value::Text({text.data() + begin, ends[row] - begin});
  }

  void Append(Value value) {
    if (value.null) {
      nulls.resize(size());
      nulls.push_back(1);
    }
    if (IsText(type)) {
      text.append(value.text);
      ends.push_back(static_cast<uint32_t>(text.size()));
    } else {
      numbers.push_back(value.number);
    }
  }

  // Removes all cells. Keeps `type` and the allocated capacity.
  void Clear();
  // Checks that the column has `row_count` cells and that `ends` partitions `text`.
  absl::Status CheckShape(size_t row_count) const;

  Type type = Type::kString;
  std::string text;              // Strings, decimals and JSON values, concatenated.
  std::vector<uint32_t> ends;    // The end offset of each cell in `text`.
  std::vector<int64_t> numbers;  // Every other type, as in `Value::number`.
  std::vector<uint8_t> nulls;    // 1 for NULL. Rows from `nulls.size()` on are not NULL.
};

// Columns of equal length.
using Block = std::vector<Column>;

// Returns the sum of `Column::bytes()` over `block`.
size_t GetBlockBytes(const Block& block);

}  // namespace zipper
