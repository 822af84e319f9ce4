#include "storage/page/key_column.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace zipper::storage {

bool KeyColumn::Parse(ByteReader& in, uint32_t row_count, SymbolTables tables) {
  const uint64_t key_count = in.ReadVarint();
  if (key_count == 0 || key_count > row_count) return false;
  row_count_ = row_count;
  key_count_ = key_count;
  prefix_ = in.ReadLengthPrefixed();
  byte_ranges_ = in.ReadLengthPrefixed();
  return head_size() <= kMaxHeadBytes && heads_.Parse(in, key_count) &&
         head_lengths_.Parse(in, key_count) && key_indexes_.Parse(in, row_count) &&
         tails_.Parse(in, key_count, tables);
}

int KeyColumn::CompareAfterHead(size_t key_index, std::string_view suffix,
                                SymbolTables tables) const {
  const size_t head_length = GetHeadLength(key_index);
  if (const size_t length = std::min(suffix.size(), head_size()); head_length != length) {
    return head_length < length ? -1 : 1;
  }
  suffix.remove_prefix(head_length);
  if (tails_.has_only_empty_strings()) return suffix.empty() ? 0 : -1;
  const std::string_view stored = tails_.GetStored(key_index);
  const SymbolTable* table = tails_.GetTable(tables);
  if (table == nullptr) return stored.compare(suffix);
  constexpr size_t kMaxCodesOnStack = 64;
  if (stored.size() > kMaxCodesOnStack) {
    ByteWriter tail;
    tails_.AppendString(key_index, tables, tail);
    return tail.view().compare(suffix);
  }
  std::array<char, kMaxCodesOnStack * SymbolTable::kMaxSymbolBytes> tail;
  return std::string_view(tail.data(), table->Decode(stored, tail.data())).compare(suffix);
}

KeyColumn::SearchResult KeyColumn::FindKeyIndex(std::string_view suffix,
                                                SymbolTables tables) const {
  uint64_t head = 0;
  for (size_t position = 0; position < head_size(); ++position) {
    const uint64_t byte = position < suffix.size() ? static_cast<uint8_t>(suffix[position]) : 0;
    const uint64_t digit = byte - GetMinByte(position);
    if (digit >= GetRadix(position)) [[unlikely]] {
      // No key has this byte here, so `suffix` precedes or follows all that match it so far.
      if (byte >= GetMinByte(position)) ++head;
      for (; position < head_size(); ++position) head *= GetRadix(position);
      return {.row = heads_.LowerBound(head, key_count_)};
    }
    head = (head * GetRadix(position)) + digit;
  }
  uint32_t begin = heads_.LowerBound(head, key_count_);
  if (begin == key_count_ || heads_.Get(begin) != head) return {.row = begin};
  if (const int order = CompareAfterHead(begin, suffix, tables); order >= 0) {
    return {.row = begin, .is_match = order == 0};
  }
  ++begin;
  for (uint32_t end = heads_.LowerBound(head + 1, key_count_); begin < end;) {
    const uint32_t middle = (begin + end) / 2;
    const int order = CompareAfterHead(middle, suffix, tables);
    if (order == 0) return {.row = middle, .is_match = true};
    if (order < 0) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return {.row = begin};
}

KeyColumn::SearchResult KeyColumn::Find(std::string_view key, SymbolTables tables) const {
  if (const int order = key.substr(0, prefix_.size()).compare(prefix_); order != 0) {
    return {.row = order < 0 ? 0 : row_count_};
  }
  SearchResult result = FindKeyIndex(key.substr(prefix_.size()), tables);
  if (key_count_ != row_count_) {
    result.row = key_indexes_.LowerBound(result.row, row_count_);
    result.is_match = result.is_match && result.row < row_count_;
  }
  return result;
}

void KeyColumn::DecodeHead(uint64_t head, char* out) const {
  for (size_t position = head_size(); position-- > 0;) {
    uint64_t digit = 0;
    if (const uint64_t radix = GetRadix(position); position == 0) {
      digit = head;
    } else if (radix > 1) {
      digit = head % radix;
      head /= radix;
    }
    out[position] = static_cast<char>(GetMinByte(position) + digit);
  }
}

void KeyColumn::AppendKey(uint32_t row, SymbolTables tables, ByteWriter& out) const {
  const size_t key_index = GetKeyIndex(row);
  const size_t key_begin = out.size();
  char* key = out.Extend(prefix_.size() + head_size() + kPagePaddingBytes);
  CopyPadded(prefix_.data(), prefix_.size(), key);
  DecodeHead(heads_.Get(key_index), key + prefix_.size());
  out.Truncate(key_begin + prefix_.size() + GetHeadLength(key_index));
  if (!tails_.has_only_empty_strings()) tails_.AppendString(key_index, tables, out);
}

[[gnu::flatten]] void KeyColumn::AppendKeys(PageRows rows, SymbolTables tables, ByteWriter& out,
                                            uint32_t* ends) const {
  // Stores of characters cannot alias a copy.
  const KeyColumn column = *this;
  // A head that differs from the last decoded one only in its last digit needs no division.
  size_t last_digit = head_size();
  for (size_t position = 0; position < head_size(); ++position) {
    if (GetRadix(position) > 1) last_digit = position;
  }
  std::array<char, kMaxHeadBytes + 1> decoded{};
  uint64_t decoded_head = 0;
  uint64_t increment_limit = 0;
  const size_t prefix_size = prefix_.size();
  const size_t max_size_without_tail = prefix_size + decoded.size();
  const bool has_tails = !tails_.has_only_empty_strings();
  const bool has_constant_length = head_lengths_.is_constant();
  const size_t first_length = GetHeadLength(0);
  char* data = out.data();
  size_t size = out.size();
  size_t capacity = size;
  for (const uint32_t row : rows) {
    const size_t key_index = column.GetKeyIndex(row);
    const uint64_t head = column.heads_.Get(key_index);
    if (head - decoded_head >= increment_limit) {
      DecodeHead(head, decoded.data());
      decoded_head = head;
      increment_limit = last_digit == head_size() ? 1
                                                  : GetMinByte(last_digit) + GetRadix(last_digit) -
                                                        static_cast<uint8_t>(decoded[last_digit]);
    }
    const std::string_view tail = has_tails ? column.tails_.GetStored(key_index) : "";
    const size_t max_size = max_size_without_tail + column.tails_.GetDecodeCapacity(tail);
    if (size + max_size > capacity) [[unlikely]] {
      out.Extend(std::max<size_t>(max_size, 4096));
      data = out.data();
      capacity = out.size();
    }
    CopyPadded(column.prefix_.data(), prefix_size, data + size);
    char* const head_bytes = data + size + prefix_size;
    std::memcpy(head_bytes, decoded.data(), kMaxHeadBytes);
    head_bytes[last_digit] = static_cast<char>(decoded[last_digit] + (head - decoded_head));
    size += prefix_size + (has_constant_length ? first_length : column.GetHeadLength(key_index));
    if (has_tails) size = column.tails_.Decode(tail, tables, data + size) - data;
    *ends++ = size;
  }
  out.Truncate(size);
}

}  // namespace zipper::storage
