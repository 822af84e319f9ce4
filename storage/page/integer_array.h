#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "model/bytes.h"
#include "storage/page/unaligned.h"

namespace zipper::storage {

// A view of bit-packed 64-bit integers. Element `i` has a code of a fixed width. A code below the
// size of the table selects a table entry; any other stands for base + code * step + slope * i,
// modulo 2^64. That one form covers constants, frame of reference with exceptions, dictionaries
// and nearly linear sequences. A default-constructed array has any number of zeros.
class IntegerArray {
 public:
  static constexpr int kSlopeFractionBits = 16;
  // A wider code could span nine bytes, so the next width is 64.
  static constexpr int kMaxUnalignedWidth = 56;
  // Four such codes fit in one unaligned load.
  static constexpr int kMaxBulkWidth = kMaxUnalignedWidth / 4;
  // The first byte is the code width. The second has these flags, for the fields that follow.
  enum Field : uint8_t { kBase = 1, kStep = 2, kSlope = 4, kTable = 8 };

  // Reads an array of `count` elements. Returns false if it is malformed.
  // REQUIRES: the buffer of `in` is padded, and outlives the array.
  bool Parse(ByteReader& in, size_t count);

  [[gnu::always_inline]] uint64_t Get(size_t index) const {
    return DecodeCode(GetCode(index)) + GetTrend(index);
  }
  // Approximates Get without reading a code, if has_slope().
  uint64_t Estimate(size_t index) const { return base_ + GetTrend(index); }
  // Stores the elements at `indexes` in `out`.
  void Gather(std::span<const uint16_t> indexes, uint64_t* out) const;
  // As Gather, and also stores the element after each in `next_out`.
  void GatherPairs(std::span<const uint16_t> indexes, uint64_t* out, uint64_t* next_out) const;
  void Prefetch(size_t index) const { __builtin_prefetch(codes_ + (index * width_ / 8)); }

  // Returns the first index below `count` whose element is >= `value`, or else `count`.
  // REQUIRES: the elements are in ascending order and below 2^63.
  uint32_t LowerBound(uint64_t value, uint32_t count) const;

  // Unless has_slope(), element `i` is DecodeCode(GetCode(i)).
  bool has_slope() const { return slope_ != 0; }
  int code_width() const { return width_; }
  // Whether each element equals its code.
  bool has_identity_codes() const {
    return base_ == 0 && step_ == 1 && slope_ == 0 && table_size_ == 0;
  }
  bool is_constant() const { return width_ == 0 && slope_ == 0; }
  uint64_t GetCode(size_t index) const { return Unpack(codes_, index, width_); }
  // Stores the first `count` codes in `out`, and arbitrary values up to the next multiple of 4.
  // REQUIRES: code_width() <= kMaxBulkWidth.
  void UnpackCodes(size_t count, uint16_t* out) const;
  uint64_t DecodeCode(uint64_t code) const {
    if (code < table_size_) return table_base_ + Unpack(codes_ - table_bytes_, code, table_width_);
    return base_ + (code * step_);
  }

 private:
  static constexpr char kZeros[kPagePaddingBytes] = {};

  static constexpr auto kMasksByWidth = [] {
    std::array<uint64_t, 65> masks{};
    for (size_t width = 0; width < masks.size(); ++width) masks[width] = GetLowBitMask(width);
    return masks;
  }();

  static uint64_t Unpack(const char* packed, size_t index, size_t width) {
    const size_t bit = index * width;
    return (LoadWord(packed + (bit / 8)) >> (bit % 8)) & kMasksByWidth[width];
  }
  uint64_t GetTrend(size_t index) const { return (slope_ * index) >> kSlopeFractionBits; }

  const char* codes_ = kZeros;  // The packed table precedes the codes.
  uint64_t base_ = 0;
  uint64_t step_ = 1;
  uint64_t slope_ = 0;
  uint64_t table_base_ = 0;
  uint16_t table_bytes_ = 0;
  uint16_t table_size_ = 0;
  uint8_t table_width_ = 0;
  uint8_t width_ = 0;
};

}  // namespace zipper::storage
