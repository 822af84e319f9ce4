#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "model/bytes.h"
#include "storage/page/integer_array.h"
#include "storage/page/symbol_table.h"

namespace zipper::storage {

// A view of concatenated byte strings, either raw or compressed with one symbol table. A
// default-constructed array has any number of empty strings.
class StringArray {
 public:
  // Reads an array of `count` strings. Returns false if it is malformed.
  // REQUIRES: the buffer of `in` is padded, and outlives the array.
  bool Parse(ByteReader& in, size_t count, SymbolTables tables);

  bool has_only_empty_strings() const { return data_.empty(); }
  // Returns null if the strings are raw.
  const SymbolTable* GetTable(SymbolTables tables) const {
    return table_index_ == kNoSymbolTable ? nullptr : &tables[table_index_];
  }
  // Returns the stored form of a string. It is followed by padding.
  std::string_view GetStored(size_t index) const {
    return GetStoredRange(offsets_.Get(index), offsets_.Get(index + 1));
  }
  // As GetStored, given elements `index` and `index` + 1 of offsets().
  std::string_view GetStoredRange(uint64_t begin, uint64_t end) const {
    end = std::min<uint64_t>(end, data_.size());
    begin = std::min(begin, end);
    return {data_.data() + begin, end - begin};
  }
  const IntegerArray& offsets() const { return offsets_; }
  void Prefetch(size_t index) const {
    offsets_.Prefetch(index);
    const uint64_t offset = offsets_.Estimate(index);
    __builtin_prefetch(GetStoredRange(offset, offset).data());
    __builtin_prefetch(GetStoredRange(offset + 64, offset + 64).data());
  }

  // The capacity that Decode requires for `stored`.
  size_t GetDecodeCapacity(std::string_view stored) const {
    return (table_index_ == kNoSymbolTable ? 1 : SymbolTable::kMaxSymbolBytes) * stored.size() +
           kPagePaddingBytes;
  }
  // Decodes a result of GetStored to `out`, and returns the end of the output.
  char* Decode(std::string_view stored, SymbolTables tables, char* out) const {
    if (const SymbolTable* table = GetTable(tables)) return table->Decode(stored, out);
    CopyPadded(stored.data(), stored.size(), out);
    return out + stored.size();
  }
  void AppendString(size_t index, SymbolTables tables, ByteWriter& out) const {
    const std::string_view stored = GetStored(index);
    const char* end = Decode(stored, tables, out.Extend(GetDecodeCapacity(stored)));
    out.Truncate(end - out.data());
  }

 private:
  static constexpr char kPadding[kPagePaddingBytes] = {};

  IntegerArray offsets_;              // One more than there are strings.
  std::string_view data_ = kPadding;  // Empty, but padded like any other.
  uint8_t table_index_ = kNoSymbolTable;
};

}  // namespace zipper::storage
