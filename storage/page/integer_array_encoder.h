#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/bytes.h"
#include "storage/page/distinct_index.h"

namespace zipper::storage {

// A closed interval of integers in signed order.
struct IntegerRange {
  // REQUIRES: `values` is not empty.
  static IntegerRange Of(std::span<const uint64_t> values);

  uint64_t extent() const { return static_cast<uint64_t>(max) - static_cast<uint64_t>(min); }
  bool Contains(uint64_t value) const { return value - static_cast<uint64_t>(min) <= extent(); }

  int64_t min = 0;
  int64_t max = 0;
};

// Returns the greatest common divisor of the distances of `values` from `min`, or 1 if all are 0.
uint64_t GetCommonStep(std::span<const uint64_t> values, int64_t min);

// Writes the format that IntegerArray reads, with the parameters that make it smallest.
class IntegerArrayEncoder {
 public:
  // REQUIRES: `values` has 1 to kMaxPageRecords + 1 elements.
  // `allow_table` is false for values that already are indexes into a dictionary.
  void Encode(std::span<const uint64_t> values, ByteWriter& out, bool allow_table = true);

 private:
  struct Parameters {
    uint64_t base = 0;
    uint64_t step = 1;
    uint64_t slope = 0;
    int width = 0;
    bool has_table = false;
    size_t bit_count = 0;
  };

  // Each of these replaces `best` if its encoding is smaller.
  static void TrySlope(std::span<const uint64_t> values, Parameters& best);
  // Moves the values outside `frame`, or all of them without one, to a table. Fills `codes_`.
  void TryTable(std::span<const uint64_t> values, std::optional<IntegerRange> frame, uint64_t step,
                Parameters& best);

  DistinctIndex distinct_;
  std::vector<uint64_t> table_;
  std::vector<uint64_t> codes_;
  std::vector<uint64_t> trial_table_;
  std::vector<uint64_t> trial_codes_;
};

}  // namespace zipper::storage
