#include "model/decimal.h"

#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "model/error.h"

namespace zipper {

std::optional<Decimal> ParseDecimal(std::string_view text, size_t max_digits) {
  Decimal decimal;
  decimal.negative = text.starts_with('-');
  if (decimal.negative || text.starts_with('+')) text.remove_prefix(1);
  int64_t exponent = 0;
  if (const size_t exponent_offset = text.find_first_of("eE");
      exponent_offset != std::string_view::npos) {
    int32_t explicit_exponent = 0;
    if (!absl::SimpleAtoi(ToAbsl(text.substr(exponent_offset + 1)), &explicit_exponent))
      return std::nullopt;
    exponent = explicit_exponent;
    text = text.substr(0, exponent_offset);
  }
  bool seen_point = false;
  bool seen_digit = false;
  for (const char c : text) {
    if (c == '.' && !seen_point) {
      seen_point = true;
      continue;
    }
    if (!absl::ascii_isdigit(c)) return std::nullopt;
    seen_digit = true;
    if (c != '0' || !decimal.digits.empty()) {
      decimal.digits += c;
      if (!seen_point) ++exponent;
    } else if (seen_point) {
      --exponent;
    }
  }
  if (!seen_digit) return std::nullopt;
  decimal.digits.erase(decimal.digits.find_last_not_of('0') + 1);
  if (decimal.digits.empty()) return Decimal{};
  const auto limit = static_cast<int64_t>(max_digits);
  if (exponent > limit || std::ssize(decimal.digits) - exponent > limit) return std::nullopt;
  decimal.exponent = static_cast<int>(exponent);
  return decimal;
}

void AppendDecimal(const Decimal& decimal, std::string& out) {
  if (decimal.digits.empty()) {
    out += '0';
    return;
  }
  if (decimal.negative) out += '-';
  if (decimal.exponent <= 0) {
    out.append("0.").append(-decimal.exponent, '0').append(decimal.digits);
  } else if (decimal.exponent >= std::ssize(decimal.digits)) {
    out.append(decimal.digits).append(decimal.exponent - decimal.digits.size(), '0');
  } else {
    out.append(decimal.digits, 0, decimal.exponent)
        .append(".")
        .append(decimal.digits, decimal.exponent);
  }
}

}  // namespace zipper
