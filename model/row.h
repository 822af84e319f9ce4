// The row encoding: the non-key cells in the order that their columns were added, without trailing
// NULLs. Equal rows therefore have equal bytes, and adding a column changes no stored row.
#pragma once

#include <bit>
#include <optional>
#include <string_view>
#include <vector>

#include "model/arena.h"
#include "model/bytes.h"
#include "model/schema.h"
#include "model/value.h"

namespace zipper {

// The bytes of a cell, without the length prefix; nullopt for NULL.
using EncodedCell = std::optional<std::string_view>;

// Appends one encoded row to a buffer. Each cell is a varint (its length plus one, or 0 for NULL)
// followed by its bytes.
class RowEncoder {
 public:
  explicit RowEncoder(ByteWriter& out) : out_(out) {}

  void Add(EncodedCell cell) {
    if (!cell) {
      ++pending_null_count_;
      return;
    }
    for (; pending_null_count_ > 0; --pending_null_count_) out_.WriteByte(0);
    out_.WriteVarint(cell->size() + 1);
    out_.WriteBytes(*cell);
  }

  // REQUIRES: `value` is canonical.
  void Add(Type type, Value value) {
    if (value.null || IsText(type)) {
      Add(value.null ? EncodedCell() : EncodedCell(value.text));
      return;
    }
    // High zero bytes are omitted, and a double's zeros are in its low bytes, so it is
    // byte-swapped.
    const uint64_t bits = type == Type::kDouble ? std::byteswap(static_cast<uint64_t>(value.number))
                                                : EncodeZigZag(value.number);
    Add(std::string_view(reinterpret_cast<const char*>(&bits), (std::bit_width(bits) + 7) / 8));
  }

 private:
  ByteWriter& out_;
  size_t pending_null_count_ = 0;
};

// Iterates over the cells of an encoded row. Next returns NULL past the end.
class RowDecoder {
 public:
  explicit RowDecoder(std::string_view row) : reader_(row) {}

  EncodedCell Next() {
    if (reader_.done()) return std::nullopt;
    const uint64_t size = reader_.ReadVarint();
    return size == 0 ? EncodedCell() : EncodedCell(reader_.ReadBytes(size - 1));
  }
  // Whether the whole row has been read and no cell was truncated.
  bool finished() const { return reader_.ok() && reader_.done(); }

 private:
  ByteReader reader_;
};

inline Value DecodeCell(Type type, EncodedCell cell) {
  if (!cell) return Value::Null();
  if (IsText(type)) return Value::Text(*cell);
  uint64_t bits = 0;
  for (size_t i = cell->size(); i > 0; --i) bits = bits << 8 | static_cast<uint8_t>((*cell)[i - 1]);
  return Value::Int(type == Type::kDouble ? static_cast<int64_t>(std::byteswap(bits))
                                          : DecodeZigZag(bits));
}

// Returns the cell at index `slot` of the encoded `row`.
EncodedCell GetCell(std::string_view row, size_t slot);

// Compares and completes encoded rows according to a table's column policies. Thread-safe.
class RowRules {
 public:
  explicit RowRules(const Schema& schema);

  // The non-key columns, in cell order. A slot is an index into this vector.
  const std::vector<ColumnDef>& slots() const { return slots_; }
  // The slots of the fixed columns that are not dropped, in ascending order.
  const std::vector<size_t>& fixed_slots() const { return fixed_slots_; }
  bool has_fixed_columns() const { return !fixed_slots_.empty(); }
  bool has_untracked_columns() const { return has_untracked_columns_; }

  bool HaveSameTrackedValues(std::string_view a, std::string_view b) const {
    return a == b || (has_untracked_columns_ && !FindFirstDifference(a, b, Policy::kTracked));
  }
  // Returns the first slot with `policy` in which `a` and `b` differ. Dropped fixed columns are
  // ignored.
  std::optional<size_t> FindFirstDifference(std::string_view a, std::string_view b,
                                            Policy policy) const;

  // Whether a column was dropped before `load`, so that its rows inherit cells.
  bool HasInheritedCells(LoadNumber load) const {
    return min_dropped_from_ && load >= *min_dropped_from_;
  }
  bool IsInherited(size_t slot, LoadNumber load) const {
    return slots_[slot].dropped() && load >= slots_[slot].dropped_from;
  }
  // Returns a copy of `row` in `arena`, with the cells of the columns dropped before `load` taken
  // from `previous_row`.
  std::string_view InheritCells(std::string_view row, LoadNumber load,
                                std::string_view previous_row, Arena& arena) const;

 private:
  std::vector<ColumnDef> slots_;
  std::vector<size_t> fixed_slots_;
  bool has_untracked_columns_ = false;
  std::optional<LoadNumber> min_dropped_from_;
};

}  // namespace zipper
