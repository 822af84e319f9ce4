#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "model/bytes.h"
#include "storage/page/symbol_table.h"
#include "storage/page/unaligned.h"

namespace zipper::storage {

// Compresses strings with a symbol table, by greedy longest match without data-dependent branches.
// Symbols are grouped by length. Each group has a collision-free hash table on the leading bytes
// that all its symbols have, so a match takes one probe per group.
class SymbolEncoder {
 public:
  SymbolEncoder();
  // Symbols of `table` that collide with an earlier one are not used.
  explicit SymbolEncoder(const SymbolTable& table);

  // Assigns `code` to the symbol. Returns false if it collides with another, or is a duplicate.
  bool TryAddSymbol(uint8_t code, uint64_t symbol, size_t length);

  // Returns the code of the longest symbol that is a prefix of `word` and has at most `max_length`
  // bytes, or else kEscapeCode, in the low byte, and above it the number of bytes consumed.
  uint32_t Match(uint64_t word, size_t max_length) const {
    uint32_t match = single_byte_codes_[word & 0xFF] | (1U << 8);
#pragma GCC unroll 3
    for (size_t group = 0; group < kPrefixLengths.size(); ++group) {
      const uint8_t code = buckets_[group][GetBucket(group, word)];
      const uint32_t candidate = matches_[code];
      const uint64_t mismatch = ((word & masks_[code]) ^ symbols_[code]) |
                                static_cast<uint64_t>((candidate >> 8) > max_length);
      match = std::max(match, candidate & (0 - static_cast<uint32_t>(mismatch == 0)));
    }
    return match;
  }

  // Replaces the contents of `out` with the codes of `strings`, and stores the end offset of each
  // in `ends`. REQUIRES: each of `strings` that is not empty is followed by padding.
  void Encode(std::span<const std::string_view> strings, ByteWriter& out, uint64_t* ends) const;

 private:
  // The minimum symbol length of each group.
  static constexpr std::array<size_t, 3> kPrefixLengths = {2, 3, 6};
  static constexpr int kBucketBits = 12;

  static size_t GetBucket(size_t group, uint64_t word) {
    // The shift discards the bytes after the prefix.
    return (word * (0x9E37'79B9'7F4A'7C15 << (64 - (8 * kPrefixLengths[group])))) >>
           (64 - kBucketBits);
  }

  std::array<uint64_t, 256> symbols_{};
  std::array<uint64_t, 256> masks_{};
  std::array<uint16_t, 256> matches_{};  // The result of Match for each code; 0 if unassigned.
  std::array<uint8_t, 256> single_byte_codes_{};
  std::array<std::array<uint8_t, size_t{1} << kBucketBits>, kPrefixLengths.size()> buckets_{};
};

}  // namespace zipper::storage
