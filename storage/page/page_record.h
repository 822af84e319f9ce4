#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <string_view>

#include "model/time.h"

namespace zipper::storage {

inline constexpr uint32_t kMaxPageRecords = 4096;

// Row indexes within one page, in any order.
using PageRows = std::span<const uint16_t>;

// Returns the rows 0 to `row_count` - 1. REQUIRES: `row_count` <= kMaxPageRecords.
inline PageRows GetAllRows(uint32_t row_count) {
  static constexpr auto kAllRows = [] {
    std::array<uint16_t, kMaxPageRecords> rows{};
    std::ranges::iota(rows, uint16_t{0});
    return rows;
  }();
  return std::span(kAllRows).first(row_count);
}

// One version, as the `versions` column family stores it.
struct PageRecord {
  std::string_view key;  // The encoded business key.
  Time start;
  std::string_view value;  // A version record, as DecodeVersion reads it.
};

// The extremes of the starts and the exclusive ends of a page's versions.
struct PageBounds {
  friend bool operator==(const PageBounds&, const PageBounds&) = default;

  Time min_start;
  Time max_start;
  Time min_end;
  Time max_end;
};

}  // namespace zipper::storage
