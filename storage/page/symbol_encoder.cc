#include "storage/page/symbol_encoder.h"

#include <cstring>

namespace zipper::storage {

SymbolEncoder::SymbolEncoder() {
  single_byte_codes_.fill(SymbolTable::kEscapeCode);
  for (auto& buckets : buckets_) buckets.fill(SymbolTable::kEscapeCode);
}

SymbolEncoder::SymbolEncoder(const SymbolTable& table) : SymbolEncoder() {
  for (size_t code = 0; code < table.size(); ++code) {
    TryAddSymbol(code, table.GetSymbol(code), table.GetLength(code));
  }
}

bool SymbolEncoder::TryAddSymbol(uint8_t code, uint64_t symbol, size_t length) {
  uint8_t* bucket = &single_byte_codes_[symbol & 0xFF];
  for (size_t group = 0; group < kPrefixLengths.size(); ++group) {
    if (length >= kPrefixLengths[group]) bucket = &buckets_[group][GetBucket(group, symbol)];
  }
  if (*bucket != SymbolTable::kEscapeCode) return false;
  *bucket = code;
  symbols_[code] = symbol;
  masks_[code] = GetLowBitMask(8 * length);
  matches_[code] = static_cast<uint16_t>(code | (length << 8));
  return true;
}

[[gnu::flatten]] void SymbolEncoder::Encode(std::span<const std::string_view> strings,
                                            ByteWriter& out, uint64_t* ends) const {
  const auto encode_symbol = [this](std::string_view& text, char*& next) {
    const uint64_t word = LoadWord(text.data());
    const uint32_t match = Match(word, text.size());
    next[0] = static_cast<char>(match);
    next[1] = static_cast<char>(word);
    next += (match & 0xFF) == SymbolTable::kEscapeCode ? 2 : 1;
    text.remove_prefix(match >> 8);
  };
  // Each match depends on the length of the previous one. To overlap these latencies, the two
  // halves of `strings` are encoded in lockstep, to separate regions of `out`.
  const size_t half = strings.size() / 2;
  size_t first_capacity = 0;
  size_t capacity = 0;
  for (size_t i = 0; i < strings.size(); ++i) {
    if (i == half) first_capacity = capacity;
    capacity += 2 * strings[i].size();
  }
  out.Clear();
  char* const first_begin = out.Extend(capacity);
  char* const second_begin = first_begin + first_capacity;
  char* first_next = first_begin;
  char* second_next = second_begin;
  for (size_t i = 0; half + i < strings.size(); ++i) {
    std::string_view first = i < half ? strings[i] : std::string_view();
    std::string_view second = strings[half + i];
    while (!first.empty() && !second.empty()) {
      encode_symbol(first, first_next);
      encode_symbol(second, second_next);
    }
    while (!first.empty()) encode_symbol(first, first_next);
    while (!second.empty()) encode_symbol(second, second_next);
    if (i < half) ends[i] = first_next - first_begin;
    ends[half + i] = second_next - second_begin;
  }
  const size_t first_size = first_next - first_begin;
  std::memmove(first_next, second_begin, second_next - second_begin);
  out.Truncate(first_size + (second_next - second_begin));
  for (size_t i = half; i < strings.size(); ++i) ends[i] += first_size;
}

}  // namespace zipper::storage
