#include "client/formats/parquet/field_decoder.h"

#include <charconv>
#include <format>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "model/error.h"
#include "model/time.h"
#include "model/utf8.h"

namespace zipper::formats {
namespace {

// Spells the value as Zipper prints it. Data frames store an integer column that has NULLs as
// doubles, and in a string key, 1.0 would differ from 1.
Cell DecodeDouble(std::string_view field) {
  if (field.ends_with("nan")) return {"NaN", Cell::kText};
  if (field.ends_with("inf")) return {field[0] == '-' ? "-Infinity" : "Infinity", Cell::kText};
  if (field.ends_with(".0")) field.remove_suffix(2);
  return {field, Cell::kLiteral};
}

// Returns `dividend` modulo `divisor`, from 0 to `divisor` - 1.
template <typename Integer>
int GetFloorRemainder(Integer dividend, int divisor) {
  return static_cast<int>(((dividend % divisor) + divisor) % divisor);
}

}  // namespace

Cell FieldDecoder::Decode(std::string_view field) {
  switch (encoding_) {
    case FieldEncoding::kText:
      return {field, Cell::kText};
    case FieldEncoding::kBool:
      return {field, Cell::kLiteral};
    case FieldEncoding::kInteger:
      return {field, Cell::kExactNumber};
    case FieldEncoding::kDecimal:
      if (const size_t sign_size = field[0] == '-' ? 1 : 0; field[sign_size] == '.') {
        field = text_.assign(field).insert(sign_size, "0");
      }
      return {field, Cell::kExactNumber};
    case FieldEncoding::kDouble:
      return DecodeDouble(field);
    case FieldEncoding::kLocalTime:
      return {field, Cell::kExactTime};
    case FieldEncoding::kEpochMicros:
    case FieldEncoding::kEpochNanos:
      return {FormatInstant(field), Cell::kExactTime};
    case FieldEncoding::kHex:
      text_ = absl::HexStringToBytes(ToAbsl(field));
      return {text_, IsUtf8(text_) ? Cell::kText : Cell::kBinary};
    case FieldEncoding::kJson:
      return {field, Cell::kNested};
    case FieldEncoding::kInt96Json:
      if (!field.empty()) return {field, Cell::kNested};
      return {
          "a nested INT96 timestamp has nanoseconds, which would be lost; store it as a "
          "nanosecond timestamp, or round it to microseconds",
          Cell::kUnavailable};
    case FieldEncoding::kRenamedJson:
      return {
          "a Parquet struct whose field names are equal or differ only in case cannot be read; "
          "rename a field, or write the column as JSON",
          Cell::kUnavailable};
    case FieldEncoding::kWideDecimal:
      return {
          "a Parquet decimal of over 38 digits cannot be read without rounding; write the "
          "column with a lower precision, or as strings",
          Cell::kUnavailable};
  }
  std::unreachable();
}

std::string_view FieldDecoder::FormatInstant(std::string_view field) {
  if (field == "9223372036854775807" || field == "-9223372036854775807") {
    return field[0] == '-' ? "-infinity" : "infinity";
  }
  int64_t micros = 0;
  int nanos = 0;
  if (absl::int128 epoch_nanos = 0; encoding_ == FieldEncoding::kEpochMicros) {
    std::from_chars(field.data(), field.data() + field.size(), micros);
  } else if (absl::SimpleAtoi(ToAbsl(field), &epoch_nanos)) {
    nanos = GetFloorRemainder(epoch_nanos, 1000);
    micros = static_cast<int64_t>((epoch_nanos - nanos) / 1000);
  }
  if (micros <= (kFirstDay + 1) * kMicrosPerDay || micros >= (kLastDay - 1) * kMicrosPerDay) {
    // AppendTimestamp writes only the years 1 to 9999.
    const absl::Time time = absl::FromUnixMicros(micros);
    if (const absl::civil_year_t year = zone_.At(time).cs.year(); year < 1 || year > 9999) {
      return text_ = absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*S%E*z", time, zone_);
    }
  }
  text_.clear();
  if (nanos == 0 && !full_fractions_) {
    AppendTimestamp(micros, zone_, text_);
    return text_;
  }
  const int fraction = GetFloorRemainder(micros, 1'000'000);
  AppendTimestamp(micros - fraction, zone_, text_);
  return text_.insert(
      std::string_view("2021-01-02T15:04:05").size(),
      nanos == 0 ? std::format(".{:06}", fraction) : std::format(".{:06}{:03}", fraction, nanos));
}

}  // namespace zipper::formats
