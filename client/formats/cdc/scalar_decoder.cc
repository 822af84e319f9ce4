#include "client/formats/cdc/scalar_decoder.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "model/decimal.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/time.h"

namespace zipper::formats {
namespace {

constexpr Cell kInvalidTime{"the encoded date or time is not within the years 1 to 9999",
                            Cell::kUnavailable};
constexpr Cell kInvalidDecimal{"the encoded decimal is corrupt or too long", Cell::kUnavailable};
constexpr Cell kInvalidBytes{
    "the binary or bit value is not in the feed's default encoding; to load it as it is written, "
    "pass --source-type COLUMN=raw",
    Cell::kUnavailable};
constexpr Cell kInfinity{"infinity", Cell::kText};
constexpr Cell kNegativeInfinity{"-infinity", Cell::kText};

// Formats `bytes` * 10^-`scale` into the empty string `out`. `bytes` is a big-endian two's
// complement integer, and is overwritten. Returns false if it is empty or out of range.
bool FormatScaledInteger(std::string& bytes, int scale, std::string& out) {
  if (bytes.empty() || bytes.size() > kMaxDecimalDigits) return false;
  const bool negative = (bytes[0] & 0x80) != 0;
  if (negative) {
    for (char& byte : bytes) byte = static_cast<char>(~byte);
    for (size_t i = bytes.size(); i-- > 0;) {
      bytes[i] = static_cast<char>(static_cast<uint8_t>(bytes[i]) + 1);
      if (bytes[i] != 0) break;
    }
  }
  do {
    unsigned remainder = 0;
    for (char& byte : bytes) {
      remainder = (remainder << 8) | static_cast<uint8_t>(byte);
      byte = static_cast<char>(remainder / 10);
      remainder %= 10;
    }
    out += static_cast<char>('0' + remainder);
  } while (bytes.find_first_not_of('\0') != std::string::npos);
  if (negative) out += '-';
  std::ranges::reverse(out);
  absl::StrAppend(&out, "e", -int64_t{scale});
  const std::optional<Decimal> decimal = ParseDecimal(out);
  out.clear();
  if (decimal) AppendDecimal(*decimal, out);
  return decimal.has_value();
}

// A MySQL TIME may be negative or exceed 24 hours.
void AppendTimeOfDay(absl::Duration time, std::string& out) {
  if (time < absl::ZeroDuration()) out += '-';
  time = absl::AbsDuration(time);
  const int64_t seconds = absl::IDivDuration(time, absl::Seconds(1), &time);
  absl::StrAppend(&out, absl::Dec(seconds / 3600, absl::kZeroPad2), ":",
                  absl::Dec(seconds / 60 % 60, absl::kZeroPad2), ":",
                  absl::Dec(seconds % 60, absl::kZeroPad2));
  if (time == absl::ZeroDuration()) return;
  absl::StrAppend(&out, ".", absl::Dec(absl::ToInt64Nanoseconds(time), absl::kZeroPad9));
  while (out.back() == '0') out.pop_back();
}

// Decodes a kDate, a kTimestamp or a kTime.
Cell DecodeNumericTime(const ValueEncoding& encoding, const Cell& cell, std::string& text) {
  int64_t count = 0;
  if (!absl::SimpleAtoi(ToAbsl(cell.text), &count)) return kInvalidTime;
  // PostgreSQL's infinities are near the limits of the integer type, and vary between versions.
  const int64_t min_infinity =
      encoding.kind == ValueEncoding::kDate ? 2'146'000'000 : 9'223'372'036'825'200'000;
  if (count >= min_infinity) return kInfinity;
  if (count <= -min_infinity) return kNegativeInfinity;
  absl::Duration time = absl::Nanoseconds(encoding.unit_nanos) * count;
  if (encoding.kind != ValueEncoding::kTime) {
    const absl::Duration one_day = absl::Hours(24);
    int64_t day = count;
    if (encoding.kind == ValueEncoding::kTimestamp) day = absl::Floor(time, one_day) / one_day;
    if (day < kFirstDay || day > kLastDay) return kInvalidTime;
    AppendDate(day, text);
    if (encoding.kind == ValueEncoding::kDate) return {text, Cell::kText};
    text += ' ';
    time -= one_day * day;
  }
  AppendTimeOfDay(time, text);
  return {text, Cell::kText};
}

Cell DecodeLocalTime(const Cell& cell, std::string& text) {
  if (!cell.text.ends_with('Z')) return cell;
  // The years of PostgreSQL's infinite dates and timestamps.
  if (cell.text.starts_with("+5877611-") || cell.text.starts_with("+292278994-")) return kInfinity;
  if (cell.text.starts_with("-5877611-") || cell.text.starts_with("-292275055-")) {
    return kNegativeInfinity;
  }
  text = cell.text.substr(0, cell.text.size() - 1);
  std::ranges::replace(text, 'T', ' ');
  return {text, Cell::kText};
}

// Stores each character of `utf8` in `bytes` as one byte. Returns false if one is above U+00FF.
bool EncodeLatin1(std::string_view utf8, std::string& bytes) {
  bytes.clear();
  for (size_t i = 0; i < utf8.size(); ++i) {
    unsigned code_point = static_cast<uint8_t>(utf8[i]);
    if (code_point >= 0x80) {
      if (code_point > 0xC3 || ++i == utf8.size()) return false;
      code_point = (code_point << 6) | (static_cast<uint8_t>(utf8[i]) & 0x3F);
    }
    bytes += static_cast<char>(code_point);
  }
  return true;
}

}  // namespace

Cell ScalarDecoder::Decode(const ValueEncoding& encoding, const Cell& cell, std::string& text) {
  switch (encoding.kind) {
    case ValueEncoding::kRaw:
      break;
    case ValueEncoding::kDate:
    case ValueEncoding::kTimestamp:
    case ValueEncoding::kTime:
      return cell.kind == Cell::kLiteral ? DecodeNumericTime(encoding, cell, text) : cell;
    case ValueEncoding::kLocalTime:
      return DecodeLocalTime(cell, text);
    case ValueEncoding::kUtcTime:
      if (cell.kind != Cell::kText || cell.text.starts_with("0000-00-00")) break;
      return {text.assign(cell.text).append("+00"), Cell::kText};
    case ValueEncoding::kDecimal:
      return DecodeDecimal(encoding.scale, cell, text);
    case ValueEncoding::kBinary:
      return cell.kind == Cell::kText ? DecodeBinary(encoding.length, cell, text) : cell;
    case ValueEncoding::kBitNumber:
    case ValueEncoding::kBitString:
      return format_ == InputFormat::kDebezium ? DecodeBits(encoding, cell, text) : cell;
  }
  return cell;
}

Cell ScalarDecoder::DecodeDecimal(int scale, const Cell& cell, std::string& text) {
  Cell value = cell;
  if (cell.kind == Cell::kNested) {
    if (cell.text[0] != '{' || !decimal_.Parse(cell.text).ok() || decimal_.members().size() != 2 ||
        !absl::SimpleAtoi(ToAbsl(decimal_["scale"].text), &scale)) {
      return cell;
    }
    value = decimal_["value"];
  }
  if (value.kind != Cell::kText) return cell;
  const bool is_valid =
      absl::Base64Unescape(ToAbsl(value.text), &bytes_) && FormatScaledInteger(bytes_, scale, text);
  return is_valid ? Cell{text, Cell::kLiteral} : kInvalidDecimal;
}

Cell ScalarDecoder::DecodeBinary(size_t length, const Cell& cell, std::string& text) {
  const bool is_valid = format_ == InputFormat::kCanal
                            ? EncodeLatin1(cell.text, bytes_)
                            : absl::Base64Unescape(ToAbsl(cell.text), &bytes_);
  if (!is_valid) return kInvalidBytes;
  bytes_.resize(std::max(bytes_.size(), length));
  text = absl::BytesToHexString(bytes_);
  return {text, Cell::kText};
}

Cell ScalarDecoder::DecodeBits(const ValueEncoding& encoding, const Cell& cell, std::string& text) {
  const bool is_number = encoding.kind == ValueEncoding::kBitNumber;
  // A single bit is a boolean.
  if (cell.kind == Cell::kLiteral && (cell.text == "true" || cell.text == "false")) {
    return {cell.text == "true" ? "1" : "0", is_number ? Cell::kLiteral : Cell::kText};
  }
  if (cell.kind != Cell::kText) return cell;
  if (!absl::Base64Unescape(ToAbsl(cell.text), &bytes_)) return kInvalidBytes;
  if (is_number) {
    bytes_ += '\0';  // The sign.
    std::ranges::reverse(bytes_);
    return FormatScaledInteger(bytes_, 0, text) ? Cell{text, Cell::kLiteral} : kInvalidBytes;
  }
  for (const char byte : bytes_) {
    for (int bit = 0; bit < 8; ++bit) text += (static_cast<uint8_t>(byte) >> bit) & 1 ? '1' : '0';
  }
  text.resize(std::max(text.rfind('1') + 1, encoding.length), '0');
  std::ranges::reverse(text);
  return {text, Cell::kText};
}

}  // namespace zipper::formats
