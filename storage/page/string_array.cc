#include "storage/page/string_array.h"

namespace zipper::storage {

bool StringArray::Parse(ByteReader& in, size_t count, SymbolTables tables) {
  table_index_ = in.ReadByte();
  data_ = in.ReadLengthPrefixed();
  return offsets_.Parse(in, count + 1) &&
         (table_index_ == kNoSymbolTable || table_index_ < tables.size());
}

}  // namespace zipper::storage
