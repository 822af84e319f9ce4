#include "storage/page/integer_array.h"

#include <algorithm>
#include <cstring>

#include "storage/page/page_record.h"

namespace zipper::storage {

bool IntegerArray::Parse(ByteReader& in, size_t count) {
  const auto is_valid_width = [](int width) { return width <= kMaxUnalignedWidth || width == 64; };
  *this = {};
  width_ = in.ReadByte();
  const uint8_t fields = in.ReadByte();
  if ((fields & kBase) != 0) base_ = DecodeZigZag(in.ReadVarint());
  if ((fields & kStep) != 0) step_ = in.ReadVarint();
  if ((fields & kSlope) != 0) slope_ = in.ReadVarint();
  if ((fields & kTable) != 0) {
    const uint64_t table_size = in.ReadVarint();
    table_base_ = DecodeZigZag(in.ReadVarint());
    table_width_ = in.ReadByte();
    if (table_size > kMaxPageRecords + 1 || !is_valid_width(table_width_)) return false;
    table_size_ = table_size;
    table_bytes_ = ((table_size * table_width_) + 7) / 8;
    in.ReadBytes(table_bytes_);
  }
  codes_ = in.ReadBytes(((count * width_) + 7) / 8).data();
  return in.ok() && is_valid_width(width_);
}

[[gnu::flatten]] void IntegerArray::Gather(std::span<const uint16_t> indexes, uint64_t* out) const {
  // The stores to `out` cannot alias a copy, so its members stay in registers.
  const IntegerArray array = *this;
  if (array.is_constant()) {
    std::fill_n(out, indexes.size(), array.Get(0));
  } else if (array.table_size_ == 0 && array.slope_ == 0) {
    for (const size_t index : indexes) *out++ = array.base_ + (array.GetCode(index) * array.step_);
  } else {
    for (const size_t index : indexes) *out++ = array.Get(index);
  }
}

[[gnu::flatten]] void IntegerArray::GatherPairs(std::span<const uint16_t> indexes, uint64_t* out,
                                                uint64_t* next_out) const {
  const IntegerArray array = *this;
  if (array.table_size_ != 0 || array.step_ != 1 || array.width_ > kMaxUnalignedWidth / 2) {
    for (const size_t index : indexes) {
      *out++ = array.Get(index);
      *next_out++ = array.Get(index + 1);
    }
    return;
  }
  // One load has both codes.
  const uint64_t mask = GetLowBitMask(array.width_);
  for (const size_t index : indexes) {
    const size_t bit = index * array.width_;
    const uint64_t codes = LoadWord(array.codes_ + (bit / 8)) >> (bit % 8);
    *out++ = array.Estimate(index) + (codes & mask);
    *next_out++ = array.Estimate(index + 1) + ((codes >> array.width_) & mask);
  }
}

void IntegerArray::UnpackCodes(size_t count, uint16_t* out) const {
  const char* const codes = codes_;
  const size_t width = width_;
  const uint64_t pair_mask = GetLowBitMask(2 * width);
  const uint64_t lane_mask = GetLowBitMask(width) * 0x1'0000'0001;
  for (size_t i = 0, bit = 0; i < count; i += 4, bit += 4 * width) {
    // Spreads four codes over two 32-bit lanes, and then over four 16-bit lanes.
    uint64_t lanes = LoadWord(codes + (bit / 8)) >> (bit % 8);
    lanes = (lanes & pair_mask) | (((lanes >> (2 * width)) & pair_mask) << 32);
    lanes = (lanes & lane_mask) | (((lanes >> width) & lane_mask) << 16);
    std::memcpy(out + i, &lanes, sizeof lanes);
  }
}

uint32_t IntegerArray::LowerBound(uint64_t value, uint32_t count) const {
  // The result is in [begin, begin + length].
  size_t begin = 0;
  size_t length = count;
  if (slope_ != 0 && table_size_ == 0) {
    // Each element is between its trend and that plus `spread`, which leaves few candidates.
    const uint64_t spread = GetLowBitMask(width_) * step_;
    const uint64_t offset = value - base_;
    if (static_cast<int64_t>(offset) <= 0) return 0;
    if (offset > GetTrend(count) + spread) return count;
    if (offset < (uint64_t{1} << (63 - kSlopeFractionBits))) {
      const auto get_first_index_reaching = [&](uint64_t trend) {
        return std::min<uint64_t>(((trend << kSlopeFractionBits) + slope_ - 1) / slope_, count);
      };
      const size_t end = get_first_index_reaching(offset);
      begin = offset > spread ? std::min(end, get_first_index_reaching(offset - spread)) : 0;
      length = end - begin;
    }
  }
  if (length == 0) return begin;
  while (length > 1) {
    const size_t half = length / 2;
    begin += half & (0 - static_cast<size_t>(Get(begin + half - 1) < value));
    length -= half;
  }
  return begin + static_cast<size_t>(Get(begin) < value);
}

}  // namespace zipper::storage
