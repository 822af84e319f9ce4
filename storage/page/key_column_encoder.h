#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "model/bytes.h"
#include "storage/page/integer_array_encoder.h"
#include "storage/page/key_column.h"
#include "storage/page/string_array_encoder.h"

namespace zipper::storage {

// The division of a page's distinct keys into prefix, head and tail. See KeyColumn.
struct KeyLayout {
  // REQUIRES: `keys` is sorted, distinct and not empty.
  static KeyLayout Choose(std::span<const std::string_view> keys);

  std::string_view GetTail(std::string_view key) const {
    return key.substr(std::min(key.size(), prefix_size + head_size));
  }
  uint64_t GetRadix(size_t position) const { return max_bytes[position] - min_bytes[position] + 1; }

  size_t prefix_size = 0;
  size_t head_size = 0;
  std::array<uint8_t, KeyColumn::kMaxHeadBytes> min_bytes{};
  std::array<uint8_t, KeyColumn::kMaxHeadBytes> max_bytes{};
};

// Writes the format that KeyColumn reads.
class KeyColumnEncoder {
 public:
  // `string_encoder` must outlive the encoder.
  explicit KeyColumnEncoder(StringArrayEncoder& string_encoder) : string_encoder_(string_encoder) {}

  // REQUIRES: there are 1 to kMaxPageRecords sorted `keys`, each followed by padding.
  void Encode(std::span<const std::string_view> keys, uint8_t table_index, ByteWriter& out);

 private:
  StringArrayEncoder& string_encoder_;
  IntegerArrayEncoder integer_encoder_;
  std::vector<std::string_view> distinct_keys_;
  std::vector<uint64_t> key_indexes_;
  std::vector<uint64_t> heads_;
  std::vector<uint64_t> head_lengths_;
};

}  // namespace zipper::storage
