// Chooses the DECIMAL(P,S) of Parquet, Hive or DuckDB that holds a decimal column without rounding.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "model/schema.h"

namespace zipper::formats {

// The maximum precision in Spark, Hive, DuckDB and Polars.
inline constexpr size_t kMaxEnginePrecision = 38;

// The maximum number of digits on each side of the point among a column's values.
struct DecimalDigits {
  // REQUIRES: `text` is a canonical decimal, or empty.
  void Add(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of("-0"), text.size()));
    const size_t point = std::min(text.find('.'), text.size());
    integer = std::max(integer, point);
    if (point < text.size()) fraction = std::max(fraction, text.size() - point - 1);
  }
  bool FitsEngines() const { return integer + fraction <= kMaxEnginePrecision; }

  size_t integer = 0;
  size_t fraction = 0;
};

// Returns whether `column` is a decimal whose declared type the engines lack.
inline bool NeedsMeasuredScale(const ColumnDef& column) {
  return column.type == Type::kDecimal &&
         (column.precision == 0 || column.precision > kMaxEnginePrecision);
}

// A measured scale is 18 where the values allow it, so that it seldom differs between exports.
// REQUIRES: `column` is a decimal, and `digits.FitsEngines()`.
inline std::string FormatDecimalSqlType(const ColumnDef& column, DecimalDigits digits) {
  constexpr size_t kPreferredScale = 18;
  if (!NeedsMeasuredScale(column)) {
    return absl::StrCat("DECIMAL(", column.precision, ",", column.scale, ")");
  }
  return absl::StrCat(
      "DECIMAL(", kMaxEnginePrecision, ",",
      std::clamp(kPreferredScale, digits.fraction, kMaxEnginePrecision - digits.integer), ")");
}

}  // namespace zipper::formats
