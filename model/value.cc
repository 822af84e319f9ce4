#include "model/value.h"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "model/decimal.h"
#include "model/error.h"
#include "model/json.h"
#include "model/limits.h"
#include "model/time.h"
#include "model/utf8.h"

namespace zipper {
namespace {

constexpr std::array<std::string_view, 8> kTypeNames = {"string", "int",  "decimal",   "double",
                                                        "bool",   "date", "timestamp", "json"};

absl::Status MakeInvalidValueError(std::string_view text, absl::string_view expected) {
  return MakeError(Reason::kBadRow, "\"", ToPrintable(text), "\" is not ", expected);
}

template <typename Number>
bool ParseNumber(std::string_view text, Number& number) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const char* end = text.data() + text.size();
  const auto [parsed_end, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && parsed_end == end;
}

template <typename Number>
void AppendNumber(Number number, std::string& out) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.data(), text.data() + text.size(), number).ptr;
  out.append(text.data(), end - text.data());
}

Value CanonicalizeDouble(double real) {
  if (std::isnan(real)) return Value::Double(std::numeric_limits<double>::quiet_NaN());
  return Value::Double(real == 0 ? 0.0 : real);
}

absl::StatusOr<Value> CheckTimestamp(int64_t micros, absl::TimeZone zone) {
  if (micros <= (kFirstDay + 1) * kMicrosPerDay || micros >= (kLastDay - 1) * kMicrosPerDay) {
    const int64_t day = Calendar(Grain::kDay, zone).DayOf(Moment{micros, true});
    if (day < kFirstDay || day > kLastDay) {
      return MakeError(Reason::kBadRow, "the timestamp ", micros,
                       " (microseconds since 1970) is outside the years 1 to 9999");
    }
  }
  return Value::Int(micros);
}

absl::StatusOr<Value> CheckValue(Type type, Value value, absl::TimeZone zone) {
  if (type == Type::kDouble) return CanonicalizeDouble(value.real());
  if (type == Type::kTimestamp) return CheckTimestamp(value.number, zone);
  if (type == Type::kBool && value.number != 0 && value.number != 1) {
    return MakeInvalidValueError(absl::StrCat(value.number), "a bool; send 0 or 1");
  }
  if (type == Type::kDate && (value.number < kFirstDay || value.number > kLastDay)) {
    return MakeError(Reason::kBadRow, "the date ", value.number,
                     " (days since 1970) is outside the years 1 to 9999");
  }
  return value;
}

absl::StatusOr<Value> ParseTimeValue(Type type, std::string_view text, absl::TimeZone zone) {
  const absl::StatusOr<Moment> moment = ParseMoment(text, zone);
  if (!moment.ok()) return MakeError(Reason::kBadRow, moment.status().message());
  if (type == Type::kTimestamp) {
    return CheckTimestamp(Calendar(Grain::kTimestamp, zone).MicrosOf(*moment), zone);
  }
  if (moment->exact) return MakeInvalidValueError(text, "a date: it has a time of day");
  return Value::Int(moment->value);
}

}  // namespace

std::string_view GetTypeName(Type type) { return kTypeNames.at(std::to_underlying(type)); }

absl::StatusOr<Type> ParseType(std::string_view name) {
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    if (absl::EqualsIgnoreCase(ToAbsl(name), ToAbsl(kTypeNames[i]))) return static_cast<Type>(i);
  }
  return MakeError(Reason::kBadSchema, "unknown type \"", ToPrintable(name),
                   "\"; use string, int, decimal, double, bool, date, timestamp or json");
}

absl::StatusOr<Value> ParseValue(Type type, std::string_view text, absl::TimeZone zone,
                                 std::string& scratch) {
  switch (type) {
    case Type::kString:
      if (!IsUtf8(text)) return MakeInvalidValueError(text, "UTF-8");
      return Value::Text(text);
    case Type::kInt:
      if (int64_t number = 0; ParseNumber(text, number)) return Value::Int(number);
      return MakeInvalidValueError(text, "an int of at most 64 bits");
    case Type::kDecimal:
      if (const std::optional<Decimal> decimal = ParseDecimal(text)) {
        scratch.clear();
        AppendDecimal(*decimal, scratch);
        return Value::Text(scratch);
      }
      return MakeInvalidValueError(text, absl::StrCat("a decimal of at most ", kMaxDecimalDigits,
                                                      " digits on each side of the point"));
    case Type::kDouble:
      if (double real = 0; ParseNumber(text, real)) return CanonicalizeDouble(real);
      return MakeInvalidValueError(text, "a double");
    case Type::kBool:
      if (text == "1" || absl::EqualsIgnoreCase(ToAbsl(text), "true")) return Value::Int(1);
      if (text == "0" || absl::EqualsIgnoreCase(ToAbsl(text), "false")) return Value::Int(0);
      return MakeInvalidValueError(text, "true or false");
    case Type::kDate:
    case Type::kTimestamp:
      return ParseTimeValue(type, text, zone);
    case Type::kJson:
      scratch.clear();
      ZIPPER_RETURN_IF_ERROR(AppendCanonicalJson(text, scratch));
      return scratch == "null" ? Value::Null() : Value::Text(scratch);
  }
  return MakeError(Reason::kInternal, "unknown type");
}

absl::StatusOr<Value> ConvertValue(Value value, Type from, Type to, absl::TimeZone zone,
                                   std::string& scratch) {
  if (value.null) return value;
  if (from == Type::kString || (IsText(from) && to == from)) {
    return ParseValue(to, value.text, zone, scratch);
  }
  ZIPPER_ASSIGN_OR_RETURN(value, CheckValue(from, value, zone));
  if (from == to) return value;
  if ((from == Type::kInt && (to == Type::kDecimal || to == Type::kDouble)) ||
      (from == Type::kDate && to == Type::kTimestamp)) {
    return ParseValue(to, FormatValue(from, value, zone), zone, scratch);
  }
  return MakeError(Reason::kBadRow, "cannot convert a value of type ", ToAbsl(GetTypeName(from)),
                   " to type ", ToAbsl(GetTypeName(to)));
}

void AppendValue(Type type, Value value, absl::TimeZone zone, std::string& out) {
  if (value.null) return;
  switch (type) {
    case Type::kString:
    case Type::kDecimal:
    case Type::kJson:
      out.append(value.text);
      break;
    case Type::kInt:
      AppendNumber(value.number, out);
      break;
    case Type::kDouble:
      // JSON libraries, PostgreSQL, DuckDB and Spark all parse these literals.
      if (std::isnan(value.real())) {
        out.append("NaN");
      } else if (std::isinf(value.real())) {
        out.append(value.real() < 0 ? "-Infinity" : "Infinity");
      } else {
        AppendNumber(value.real(), out);
      }
      break;
    case Type::kBool:
      out.append(value.number != 0 ? "true" : "false");
      break;
    case Type::kDate:
      AppendDate(value.number, out);
      break;
    case Type::kTimestamp:
      AppendTimestamp(value.number, zone, out);
      break;
  }
}

std::string FormatValue(Type type, Value value, absl::TimeZone zone) {
  std::string text;
  AppendValue(type, value, zone, text);
  return text;
}

}  // namespace zipper
