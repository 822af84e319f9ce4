#pragma once

#include <algorithm>
#include <cstdint>

#include "model/bytes.h"
#include "storage/page/digit_string.h"
#include "storage/page/integer_array.h"
#include "storage/page/string_array.h"

namespace zipper::storage {

// A view of the cells of one slot in a page. Each row has an integer, which is `null_value` for
// NULL and otherwise interpreted according to the encoding. A default-constructed column has only
// NULLs.
class CellColumn {
 public:
  enum class Encoding : uint8_t {
    kNull,
    kInteger,     // The cell is the integer in zigzag encoding, without its high zero bytes.
    kDigits,      // The cell is UnpackDigits of the integer.
    kDictionary,  // The integer is an index into the strings.
    kPlain,       // The integer is 0, and the row is the index into the strings.
  };
  // Set in the encoding byte if `null_value` follows.
  static constexpr uint8_t kHasNullsFlag = 0x80;

  // Returns false if the column in `in` is malformed.
  // REQUIRES: the buffer of `in` is padded, and outlives the column.
  bool Parse(ByteReader& in, uint32_t row_count, SymbolTables tables);

  Encoding encoding() const { return encoding_; }
  bool has_nulls() const { return has_nulls_; }
  const IntegerArray& integers() const { return integers_; }
  const StringArray& strings() const { return strings_; }

  // The following take `integer` = integers().Get(`row`).
  bool IsNull(uint64_t integer) const { return has_nulls_ && integer == null_value_; }
  // REQUIRES: the encoding is kDictionary or kPlain.
  uint16_t GetStringIndex(uint32_t row, uint64_t integer) const {
    return encoding_ == Encoding::kPlain ? row : std::min<uint64_t>(integer, max_string_index_);
  }
  // Writes the cell to `out`, and returns its end.
  // REQUIRES: the encoding is kInteger or kDigits, and `out` has kUnpackedDigitsCapacity.
  char* DecodeInteger(uint64_t integer, char* out) const {
    if (encoding_ == Encoding::kDigits) return UnpackDigits(integer, out);
    const uint64_t bits = EncodeZigZag(static_cast<int64_t>(integer));
    StoreWord(bits, out);
    return out + CountSignificantBytes(bits);
  }
  // Appends the bytes of the cell, without a length. REQUIRES: !IsNull(`integer`).
  void AppendCell(uint32_t row, uint64_t integer, SymbolTables tables, ByteWriter& out) const {
    if (encoding_ >= Encoding::kDictionary) {
      strings_.AppendString(GetStringIndex(row, integer), tables, out);
    } else {
      const char* end = DecodeInteger(integer, out.Extend(kUnpackedDigitsCapacity));
      out.Truncate(end - out.data());
    }
  }

  // Each cell has one stored form in a column, so this decodes nothing.
  bool HaveEqualCells(uint32_t row, uint32_t other_row) const {
    return integers_.Get(row) == integers_.Get(other_row) &&
           (encoding_ != Encoding::kPlain ||
            strings_.GetStored(row) == strings_.GetStored(other_row));
  }

  void Prefetch(uint32_t row) const {
    integers_.Prefetch(row);
    if (encoding_ == Encoding::kPlain) strings_.Prefetch(row);
  }

 private:
  Encoding encoding_ = Encoding::kNull;
  bool has_nulls_ = true;
  uint16_t max_string_index_ = 0;
  uint64_t null_value_ = 0;
  IntegerArray integers_;
  StringArray strings_;
};

}  // namespace zipper::storage
