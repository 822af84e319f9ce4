// Maps strings of decimal digits, such as phone numbers, to integers and back. The integer is the
// number that the digits denote after a leading 1, which preserves leading zeros.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/bytes.h"
#include "storage/page/unaligned.h"

namespace zipper::storage {

inline constexpr size_t kMaxPackedDigits = 18;
// The capacity that UnpackDigits requires.
inline constexpr size_t kUnpackedDigitsCapacity = 32;
inline constexpr uint64_t kAsciiZeros = 0x3030'3030'3030'3030;
inline constexpr uint64_t kTenToTheEighth = 100'000'000;

// Returns nullopt unless `text` consists of at most kMaxPackedDigits digits.
inline std::optional<uint64_t> PackDigits(std::string_view text) {
  if (text.size() > kMaxPackedDigits) return std::nullopt;
  uint64_t number = 1;
  for (; text.size() >= 8; text.remove_prefix(8)) {
    uint64_t lanes = LoadWord(text.data()) ^ kAsciiZeros;
    if (((lanes | (lanes + 0x0606'0606'0606'0606)) & 0xF0F0'F0F0'F0F0'F0F0) != 0)
      return std::nullopt;
    lanes = ((lanes * 10) + (lanes >> 8)) & 0x00FF'00FF'00FF'00FF;
    lanes = ((lanes * 100) + (lanes >> 16)) & 0x0000'FFFF'0000'FFFF;
    number = (number * kTenToTheEighth) + (((lanes * 10'000) + (lanes >> 32)) & 0xFFFF'FFFF);
  }
  for (const char c : text) {
    if (c < '0' || c > '9') return std::nullopt;
    number = (number * 10) + (c - '0');
  }
  return number;
}

// Returns the eight digits of `number`, one per byte, the most significant in the lowest byte.
// REQUIRES: `number` < 10^8.
inline uint64_t SplitIntoDigits(uint64_t number) {
  uint64_t lanes = (number / 10'000) | ((number % 10'000) << 32);
  // Each multiplication and shift divides every lane at once: by 100, then by 10.
  uint64_t quotients = ((lanes * 5243) >> 19) & 0x0000'007F'0000'007F;
  lanes = quotients | ((lanes - (quotients * 100)) << 16);
  quotients = ((lanes * 103) >> 10) & 0x000F'000F'000F'000F;
  return quotients | ((lanes - (quotients * 10)) << 8);
}

// The inverse of PackDigits. Returns the end of the output.
inline char* UnpackDigits(uint64_t number, char* out) {
  const auto write_leading_group = [&](uint64_t group) {
    const uint64_t digits = SplitIntoDigits(group);
    const int zero_count = std::countr_zero(digits | kSignBit) / 8;
    StoreWord((digits | kAsciiZeros) >> (8 * zero_count) >> 8, out);
    out += 7 - zero_count;
  };
  const auto write_group = [&](uint64_t group) {
    StoreWord(SplitIntoDigits(group) | kAsciiZeros, out);
    out += 8;
  };
  const uint64_t high = number / kTenToTheEighth;
  if (high == 0) {
    write_leading_group(number);
    return out;
  }
  if (high < kTenToTheEighth) {
    write_leading_group(high);
  } else {
    write_leading_group(high / kTenToTheEighth);
    write_group(high % kTenToTheEighth);
  }
  write_group(number % kTenToTheEighth);
  return out;
}

}  // namespace zipper::storage
