#include "model/lossless_conversion.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "model/column_type.h"
#include "model/decimal.h"
#include "model/error.h"
#include "model/time.h"

namespace zipper {
namespace {

// Every finite double has at most this many digits on each side of the point.
constexpr size_t kMaxDoubleDigits = 350;

bool IsTimeType(Type type) { return type == Type::kDate || type == Type::kTimestamp; }

// Such text is an identifier, like a postal code or a phone number, and its prefix is significant.
bool HasLeadingZeroOrPlus(std::string_view text) {
  if (text.starts_with('+')) return true;
  if (text.starts_with('-')) text.remove_prefix(1);
  return text.size() > 1 && text[0] == '0' && absl::ascii_isdigit(text[1]);
}

// Returns the number in `text` without an exponent or redundant zeros, or `text` if it is none.
std::string NormalizeNumber(std::string_view text) {
  const std::optional<Decimal> decimal = ParseDecimal(text, kMaxDoubleDigits);
  if (!decimal) return std::string(text);
  std::string normalized;
  AppendDecimal(*decimal, normalized);
  return normalized;
}

template <typename... Parts>
absl::Status MakeLossError(std::string_view text, const Parts&... parts) {
  return MakeError(Reason::kNotConvertible, "\"", ToPrintable(text), "\" ", parts...);
}

}  // namespace

absl::StatusOr<Value> LosslessConverter::ConvertType(Value value, Type from, Type to) {
  if (value.null || from == to) return value;
  if (from == Type::kBool && IsNumberType(to)) from = Type::kInt;
  text_.clear();
  AppendValue(from, value, zone_, text_);
  if (to == Type::kString) return Value::Text(text_);
  if (from != Type::kString && IsTimeType(from) != IsTimeType(to)) {
    return MakeLossError(text_, "has type ", ToAbsl(GetTypeName(from)),
                         ", which does not convert to ", ToAbsl(GetTypeName(to)));
  }
  if (from == Type::kTimestamp) {
    const Calendar calendar(Grain::kDay, zone_);
    const int64_t day = calendar.DayOf(Moment{value.number, true});
    if (calendar.MicrosOf({day, false}) == value.number) return Value::Int(day);
  }
  if (IsNumberType(to) && HasLeadingZeroOrPlus(text_)) {
    return MakeLossError(text_, "would lose its leading ", text_[0] == '+' ? "plus sign" : "zeros");
  }
  absl::StatusOr<Value> result = ParseValue(to, text_, zone_, scratch_);
  if (!result.ok() && IsNumberType(to)) {
    // An int is not parsed from "8.0" or "1e+06".
    const absl::StatusOr<Value> retried = ParseValue(to, NormalizeNumber(text_), zone_, scratch_);
    if (retried.ok()) result = retried;
  }
  if (result.ok() && to == Type::kDouble && std::isfinite(result->real())) {
    const std::string rounded = FormatValue(to, *result, zone_);
    if (rounded != text_ && NormalizeNumber(rounded) != NormalizeNumber(text_)) {
      return MakeLossError(text_, "would be rounded to ", rounded);
    }
  }
  return result;
}

absl::StatusOr<Value> LosslessConverter::Convert(Value value, Type from, const ColumnDef& to) {
  absl::StatusOr<Value> result = ConvertType(value, from, to.type);
  const absl::Status status = result.ok() ? CheckPrecision(to, *result) : result.status();
  if (!status.ok()) return MakeError(Reason::kNotConvertible, status.message());
  return result;
}

absl::StatusOr<Value> LosslessConverter::ConvertReversibly(Value value, Type from,
                                                           const ColumnDef& to) {
  ZIPPER_ASSIGN_OR_RETURN(const Value result, Convert(value, from, to));
  LosslessConverter reverse_converter(zone_);
  const absl::StatusOr<Value> reverted = reverse_converter.ConvertType(result, to.type, from);
  if (reverted.ok() && *reverted == value) return result;
  return MakeLossError(FormatValue(from, value, zone_), "would become ",
                       ToPrintable(FormatValue(to.type, result, zone_)),
                       ", and so could collide with another key");
}

}  // namespace zipper
