// Word-at-a-time access to byte strings.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace zipper::storage {

// The number of readable bytes that follow every buffer that the page codec reads, so that a
// word or a short string can be loaded without a bounds check.
inline constexpr size_t kPagePaddingBytes = 16;

inline uint64_t LoadWord(const char* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

inline void StoreWord(uint64_t word, char* out) { std::memcpy(out, &word, sizeof word); }

// As ByteWriter::WriteVarint, to a buffer with enough capacity. Returns the end of the output.
inline char* StoreVarint(uint64_t number, char* out) {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out = static_cast<char>(number);
  return out + 1;
}

// REQUIRES: `bit_count` <= 64.
constexpr uint64_t GetLowBitMask(size_t bit_count) {
  return bit_count >= 64 ? UINT64_MAX : (uint64_t{1} << bit_count) - 1;
}

// The size of `word` without its high zero bytes.
constexpr size_t CountSignificantBytes(uint64_t word) { return (std::bit_width(word) + 7) / 8; }

// Copies `size` bytes. Reads and writes up to kPagePaddingBytes beyond them.
inline void CopyPadded(const char* source, size_t size, char* out) {
  if (size <= kPagePaddingBytes) {
    std::memcpy(out, source, kPagePaddingBytes);
  } else if (size <= 4 * kPagePaddingBytes) {
    for (size_t offset = 0; offset < size; offset += kPagePaddingBytes) {
      std::memcpy(out + offset, source + offset, kPagePaddingBytes);
    }
  } else {
    std::memcpy(out, source, size);
  }
}

}  // namespace zipper::storage
