#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "model/bytes.h"
#include "storage/page/integer_array.h"
#include "storage/page/page_record.h"
#include "storage/page/string_array.h"

namespace zipper::storage {

// A view of the sorted keys of a page. Each distinct key is stored once, in three pieces:
// - the prefix that all keys share;
// - the head: the next few bytes, padded with zeros, as a mixed-radix number whose digits span the
//   range of bytes at each position. Heads sort as the keys do, so a search compares integers, and
//   consecutive integers or numerals have consecutive heads;
// - the tail: any remaining bytes.
class KeyColumn {
 public:
  static constexpr size_t kMaxHeadBytes = 32;

  struct SearchResult {
    uint32_t row = 0;       // The first row whose key is not less, or the row count.
    bool is_match = false;  // Whether the key of `row` is equal.
  };

  // Returns false if the column in `in` is malformed.
  // REQUIRES: the buffer of `in` is padded, and outlives the column.
  bool Parse(ByteReader& in, uint32_t row_count, SymbolTables tables);

  SearchResult Find(std::string_view key, SymbolTables tables) const;
  void AppendKey(uint32_t row, SymbolTables tables, ByteWriter& out) const;
  // Appends the keys of `rows` to `out`, and stores the size of `out` after each in `ends`.
  void AppendKeys(PageRows rows, SymbolTables tables, ByteWriter& out, uint32_t* ends) const;
  bool StartsKey(uint32_t row) const {
    return row == 0 || key_indexes_.Get(row) != key_indexes_.Get(row - 1);
  }
  // Prepares for several calls of Find.
  void PrefetchKeyIndexes() const {
    constexpr uint32_t kRowsPerPrefetch = 64;
    for (uint32_t row = 0; row < row_count_; row += kRowsPerPrefetch) key_indexes_.Prefetch(row);
  }
  // For each row, the index of its key among the distinct keys.
  const IntegerArray& key_indexes() const { return key_indexes_; }

 private:
  size_t head_size() const { return byte_ranges_.size() / 2; }
  uint64_t GetMinByte(size_t position) const {
    return static_cast<uint8_t>(byte_ranges_[2 * position]);
  }
  uint64_t GetRadix(size_t position) const {
    return static_cast<uint8_t>(byte_ranges_[(2 * position) + 1]) + uint64_t{1};
  }
  size_t GetHeadLength(size_t key_index) const {
    return std::min<uint64_t>(head_lengths_.Get(key_index), head_size());
  }
  size_t GetKeyIndex(uint32_t row) const {
    return std::min<uint64_t>(key_indexes_.Get(row), key_count_ - 1);
  }
  // Writes the head_size() bytes of `head` to `out`.
  void DecodeHead(uint64_t head, char* out) const;
  // As Find, but the result's `row` is a key index. `suffix` is the key without `prefix_`.
  SearchResult FindKeyIndex(std::string_view suffix, SymbolTables tables) const;
  // Compares the key at `key_index` with `suffix`. REQUIRES: their heads are equal.
  int CompareAfterHead(size_t key_index, std::string_view suffix, SymbolTables tables) const;

  uint32_t row_count_ = 0;
  uint32_t key_count_ = 0;
  std::string_view prefix_;
  std::string_view byte_ranges_;  // For each head position, its minimum byte and its radix - 1.
  IntegerArray key_indexes_;
  IntegerArray heads_;
  IntegerArray head_lengths_;  // Without the padding.
  StringArray tails_;
};

}  // namespace zipper::storage
