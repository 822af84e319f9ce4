#include "storage/page/integer_array_encoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "model/assert.h"
#include "storage/page/integer_array.h"
#include "storage/page/page_record.h"

namespace zipper::storage {
namespace {

// A table cannot save enough on narrower codes to pay for the search.
constexpr int kMinWidthForTable = 5;
constexpr size_t kOutlierSampleSize = 32;
// A dictionary is abandoned if more than 3/4 of this many leading values are distinct.
constexpr size_t kDictionaryProbeSize = 256;

int GetCodeWidth(uint64_t max_code) {
  const int width = std::bit_width(max_code);
  return width > IntegerArray::kMaxUnalignedWidth ? 64 : width;
}

template <typename GetCode>
void PackCodes(size_t count, int width, GetCode get_code, ByteWriter& out) {
  if (width == 0) return;
  char* next = out.Extend((((count * width) + 7) / 8) + sizeof(uint64_t));
  out.Truncate(out.size() - sizeof(uint64_t));
  if (width == 64) {
    for (size_t i = 0; i < count; ++i) StoreWord(get_code(i), next + (8 * i));
    return;
  }
  uint64_t pending = 0;
  size_t pending_bit_count = 0;
  for (size_t i = 0; i < count; ++i) {
    pending |= get_code(i) << pending_bit_count;
    pending_bit_count += width;
    StoreWord(pending, next);
    next += pending_bit_count / 8;
    pending >>= pending_bit_count & ~size_t{7};
    pending_bit_count %= 8;
  }
}

// Returns a range that excludes the outliers of `values`, if a sample predicts that storing them as
// exceptions takes clearly less than `width` bits per value.
std::optional<IntegerRange> FindFrameWithoutOutliers(std::span<const uint64_t> values,
                                                     uint64_t step, int width) {
  std::array<uint64_t, kOutlierSampleSize> sample{};
  for (size_t i = 0; i < sample.size(); ++i) {
    sample[i] = values[((2 * i) + 1) * values.size() / (2 * sample.size())] ^ kSignBit;
  }
  std::ranges::sort(sample);
  std::optional<IntegerRange> frame;
  size_t best_bit_count = sample.size() * width * 7 / 8;
  for (const size_t outlier_count : {0, 2, 4, 8, 12, 16}) {
    const size_t last = sample.size() - outlier_count - 1;
    size_t first = 0;
    for (size_t i = 1; i <= outlier_count; ++i) {
      if (sample[i + last] - sample[i] < sample[first + last] - sample[first]) first = i;
    }
    const uint64_t extent = sample[first + last] - sample[first];
    if (std::bit_width(extent) > IntegerArray::kMaxUnalignedWidth) continue;
    const uint64_t code_count = (extent / step) + (outlier_count * values.size() / sample.size());
    const size_t bit_count = (sample.size() * std::bit_width(code_count)) + (outlier_count * width);
    if (bit_count >= best_bit_count) continue;
    best_bit_count = bit_count;
    // The sample understates the extent of the other values.
    const uint64_t min = sample[first] - std::min(extent, sample[first]);
    const uint64_t max = sample[first + last] + std::min(extent, ~sample[first + last]);
    frame = {static_cast<int64_t>(min ^ kSignBit), static_cast<int64_t>(max ^ kSignBit)};
  }
  return frame;
}

}  // namespace

IntegerRange IntegerRange::Of(std::span<const uint64_t> values) {
  IntegerRange range{INT64_MAX, INT64_MIN};
  for (const uint64_t value : values) {
    range.min = std::min(range.min, static_cast<int64_t>(value));
    range.max = std::max(range.max, static_cast<int64_t>(value));
  }
  return range;
}

uint64_t GetCommonStep(std::span<const uint64_t> values, int64_t min) {
  uint64_t step = 0;
  for (size_t i = 0; i < values.size() && step != 1; ++i) {
    const uint64_t distance = values[i] - static_cast<uint64_t>(min);
    if (step == 0 || distance % step != 0) step = std::gcd(step, distance);
  }
  return std::max<uint64_t>(step, 1);
}

void IntegerArrayEncoder::TrySlope(std::span<const uint64_t> values, Parameters& best) {
  constexpr int kFractionBits = IntegerArray::kSlopeFractionBits;
  constexpr size_t kSlopeFieldBits = 32;
  const uint64_t rise = values.back() - values.front();
  if (rise == 0 || std::bit_width(rise) > 61 - kFractionBits) return;
  const uint64_t slope = (rise << kFractionBits) / (values.size() - 1);
  const auto get_residual = [&](size_t i) {
    return static_cast<int64_t>(values[i] - values.front() - ((slope * i) >> kFractionBits));
  };
  if (std::bit_width(EncodeZigZag(get_residual(values.size() / 2))) > best.width) return;
  IntegerRange residuals;
  for (size_t i = 0; i < values.size(); ++i) {
    residuals.min = std::min(residuals.min, get_residual(i));
    residuals.max = std::max(residuals.max, get_residual(i));
  }
  const int width = GetCodeWidth(residuals.extent());
  const size_t bit_count = (values.size() * width) + kSlopeFieldBits;
  if (bit_count >= best.bit_count) return;
  best = {.base = values.front() + static_cast<uint64_t>(residuals.min),
          .slope = slope,
          .width = width,
          .bit_count = bit_count};
}

void IntegerArrayEncoder::TryTable(std::span<const uint64_t> values,
                                   std::optional<IntegerRange> frame, uint64_t step,
                                   Parameters& best) {
  // A table slows down reads, so it must save an eighth.
  const size_t max_bit_count = best.has_table ? best.bit_count : best.bit_count * 7 / 8;
  distinct_.Reset(values.size());
  trial_table_.clear();
  trial_codes_.resize(values.size());
  IntegerRange inliers{INT64_MAX, INT64_MIN};
  IntegerRange outliers{INT64_MAX, INT64_MIN};
  const auto extend_range = [](IntegerRange& range, uint64_t value) {
    range.min = std::min(range.min, static_cast<int64_t>(value));
    range.max = std::max(range.max, static_cast<int64_t>(value));
  };
  const auto get_bit_count = [&](uint64_t max_code) {
    return (values.size() * GetCodeWidth(max_code)) +
           (trial_table_.size() * GetCodeWidth(outliers.extent()));
  };
  for (size_t i = 0; i < values.size(); ++i) {
    const uint64_t value = values[i];
    if (frame && frame->Contains(value)) {
      extend_range(inliers, value);
      continue;
    }
    trial_codes_[i] = distinct_.FindOrInsert(DistinctIndex::CombineHash(0, value),
                                             [&](size_t n) { return trial_table_[n] == value; });
    if (trial_codes_[i] < trial_table_.size()) continue;
    trial_table_.push_back(value);
    extend_range(outliers, value);
    if (get_bit_count(trial_table_.size() - 1) >= max_bit_count) return;
    if (i < kDictionaryProbeSize && trial_table_.size() > kDictionaryProbeSize * 3 / 4) return;
  }
  if (trial_table_.empty()) return;
  const uint64_t max_code = trial_table_.size() + (frame ? inliers.extent() / step : UINT64_MAX);
  if (get_bit_count(max_code) >= max_bit_count) return;
  best = {.width = GetCodeWidth(max_code), .has_table = true, .bit_count = get_bit_count(max_code)};
  if (frame) {
    const auto min = static_cast<uint64_t>(inliers.min);
    best.base = min - (trial_table_.size() * step);
    best.step = step;
    for (size_t i = 0; i < values.size(); ++i) {
      const uint64_t distance = values[i] - min;
      const uint64_t code = trial_table_.size() + (step == 1 ? distance : distance / step);
      trial_codes_[i] = distance <= inliers.extent() ? code : trial_codes_[i];
    }
  }
  table_.swap(trial_table_);
  codes_.swap(trial_codes_);
}

void IntegerArrayEncoder::Encode(std::span<const uint64_t> values, ByteWriter& out,
                                 bool allow_table) {
  ZIPPER_ASSERT(!values.empty() && values.size() <= kMaxPageRecords + 1);
  const IntegerRange range = IntegerRange::Of(values);
  const uint64_t step = range.extent() > 1 ? GetCommonStep(values, range.min) : 1;
  Parameters best{.base = static_cast<uint64_t>(range.min),
                  .step = step,
                  .width = GetCodeWidth(range.extent() / step)};
  best.bit_count = values.size() * best.width;
  if (best.width > 0) TrySlope(values, best);
  if (const int width = best.width; allow_table && width >= kMinWidthForTable && best.slope == 0) {
    TryTable(values, std::nullopt, 1, best);
    if (best.width >= kMinWidthForTable && values.size() >= 2 * kOutlierSampleSize) {
      if (const auto frame = FindFrameWithoutOutliers(values, step, width)) {
        TryTable(values, frame, step, best);
      }
    }
  }

  out.WriteByte(best.width);
  out.WriteByte(
      (best.base != 0 ? IntegerArray::kBase : 0) | (best.step != 1 ? IntegerArray::kStep : 0) |
      (best.slope != 0 ? IntegerArray::kSlope : 0) | (best.has_table ? IntegerArray::kTable : 0));
  if (best.base != 0) out.WriteVarint(EncodeZigZag(static_cast<int64_t>(best.base)));
  if (best.step != 1) out.WriteVarint(best.step);
  if (best.slope != 0) out.WriteVarint(best.slope);
  const auto pack = [&](auto get_code) { PackCodes(values.size(), best.width, get_code, out); };
  if (best.has_table) {
    const IntegerRange table_range = IntegerRange::Of(table_);
    const int table_width = GetCodeWidth(table_range.extent());
    out.WriteVarint(table_.size());
    out.WriteVarint(EncodeZigZag(table_range.min));
    out.WriteByte(table_width);
    PackCodes(
        table_.size(), table_width,
        [&](size_t i) { return table_[i] - static_cast<uint64_t>(table_range.min); }, out);
    pack([codes = codes_.data()](size_t i) { return codes[i]; });
  } else if (best.step != 1) {
    pack([=](size_t i) { return (values[i] - best.base) / best.step; });
  } else {
    pack([=](size_t i) {
      return values[i] - best.base - ((best.slope * i) >> IntegerArray::kSlopeFractionBits);
    });
  }
}

}  // namespace zipper::storage
