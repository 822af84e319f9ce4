#include "storage/page/key_column_encoder.h"

#include <algorithm>

#include "model/assert.h"

namespace zipper::storage {
namespace {

constexpr uint64_t kMaxHeadCount = uint64_t{1} << 55;

size_t GetCommonPrefixSize(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

uint8_t GetByteOrZero(std::string_view key, size_t index) {
  return index < key.size() ? static_cast<uint8_t>(key[index]) : 0;
}

}  // namespace

KeyLayout KeyLayout::Choose(std::span<const std::string_view> keys) {
  KeyLayout layout{.prefix_size = GetCommonPrefixSize(keys.front(), keys.back())};
  const size_t max_suffix_size =
      std::ranges::max(keys, {}, &std::string_view::size).size() - layout.prefix_size;
  for (uint64_t head_count = 1;
       layout.head_size < std::min(max_suffix_size, KeyColumn::kMaxHeadBytes); ++layout.head_size) {
    uint8_t min_byte = 0xFF;
    uint8_t max_byte = 0;
    for (const std::string_view key : keys) {
      const uint8_t byte = GetByteOrZero(key, layout.prefix_size + layout.head_size);
      min_byte = std::min(min_byte, byte);
      max_byte = std::max(max_byte, byte);
    }
    layout.min_bytes[layout.head_size] = min_byte;
    layout.max_bytes[layout.head_size] = max_byte;
    head_count *= layout.GetRadix(layout.head_size);
    if (head_count > kMaxHeadCount) break;
  }
  if (layout.head_size == max_suffix_size) return layout;
  // There are tails in any case, and they compress better than heads do. So the head needs only the
  // bytes that distinguish three of four keys from their predecessors.
  std::array<size_t, KeyColumn::kMaxHeadBytes + 1> counts_by_first_difference{};
  for (size_t i = 1; i < keys.size(); ++i) {
    ++counts_by_first_difference[GetCommonPrefixSize(
        keys[i - 1].substr(layout.prefix_size, layout.head_size),
        keys[i].substr(layout.prefix_size, layout.head_size))];
  }
  size_t head_size = 0;
  for (size_t distinguished_count = 0;
       head_size < layout.head_size && 4 * distinguished_count < 3 * keys.size(); ++head_size) {
    distinguished_count += counts_by_first_difference[head_size];
  }
  layout.head_size = head_size;
  return layout;
}

void KeyColumnEncoder::Encode(std::span<const std::string_view> keys, uint8_t table_index,
                              ByteWriter& out) {
  distinct_keys_.resize(keys.size());
  key_indexes_.resize(keys.size());
  size_t key_count = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    ZIPPER_ASSERT(i == 0 || keys[i - 1] <= keys[i]);
    distinct_keys_[key_count] = keys[i];
    key_count += static_cast<size_t>(i == 0 || keys[i] != keys[i - 1]);
    key_indexes_[i] = key_count - 1;
  }
  distinct_keys_.resize(key_count);

  const KeyLayout layout = KeyLayout::Choose(distinct_keys_);
  out.WriteVarint(key_count);
  out.WriteLengthPrefixed(keys.front().substr(0, layout.prefix_size));
  out.WriteVarint(2 * layout.head_size);
  heads_.assign(key_count, 0);
  for (size_t position = 0; position < layout.head_size; ++position) {
    const uint64_t radix = layout.GetRadix(position);
    const uint8_t min_byte = layout.min_bytes[position];
    out.WriteByte(min_byte);
    out.WriteByte(radix - 1);
    const size_t byte_index = layout.prefix_size + position;
    for (size_t i = 0; radix > 1 && i < key_count; ++i) {
      heads_[i] = (heads_[i] * radix) + GetByteOrZero(distinct_keys_[i], byte_index) - min_byte;
    }
  }
  head_lengths_.resize(key_count);
  for (size_t i = 0; i < key_count; ++i) {
    head_lengths_[i] = std::min(distinct_keys_[i].size() - layout.prefix_size, layout.head_size);
    distinct_keys_[i] = layout.GetTail(distinct_keys_[i]);
  }
  integer_encoder_.Encode(heads_, out);
  integer_encoder_.Encode(head_lengths_, out);
  integer_encoder_.Encode(key_indexes_, out);
  string_encoder_.Encode(distinct_keys_, table_index, out);
}

}  // namespace zipper::storage
