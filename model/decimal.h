// Decimal parsing and formatting. Decimals are stored as canonical text, so equal numbers have
// equal bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/limits.h"

namespace zipper {

// The number 0.`digits` * 10^`exponent`. `digits` is empty for zero, and otherwise has no leading
// or trailing '0'.
struct Decimal {
  bool negative = false;
  int exponent = 0;
  std::string digits;
};

// Parses [sign] digits [. digits] [e [sign] digits]. Returns nullopt if `text` is malformed or has
// more than `max_digits` digits on either side of the point.
std::optional<Decimal> ParseDecimal(std::string_view text, size_t max_digits = kMaxDecimalDigits);

// Appends the shortest representation without an exponent to `out`.
void AppendDecimal(const Decimal& decimal, std::string& out);

}  // namespace zipper
