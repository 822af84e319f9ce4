#include "storage/page/cell_column.h"

namespace zipper::storage {

bool CellColumn::Parse(ByteReader& in, uint32_t row_count, SymbolTables tables) {
  const uint8_t tag = in.ReadByte();
  encoding_ = static_cast<Encoding>(tag & ~kHasNullsFlag);
  if (encoding_ == Encoding::kNull) return in.ok();
  has_nulls_ = (tag & kHasNullsFlag) != 0;
  if (has_nulls_) null_value_ = DecodeZigZag(in.ReadVarint());
  if (encoding_ > Encoding::kPlain || !integers_.Parse(in, row_count)) return false;
  if (encoding_ < Encoding::kDictionary) return true;
  const uint64_t string_count = encoding_ == Encoding::kPlain ? row_count : in.ReadVarint();
  if (string_count == 0 || string_count > row_count) return false;
  max_string_index_ = string_count - 1;
  return strings_.Parse(in, string_count, tables);
}

}  // namespace zipper::storage
