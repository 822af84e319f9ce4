// Typed values and their canonical text. Lenient input formats are handled in client/formats.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace zipper {

enum class Type { kString, kInt, kDecimal, kDouble, kBool, kDate, kTimestamp, kJson };

std::string_view GetTypeName(Type type);
absl::StatusOr<Type> ParseType(std::string_view name);
constexpr bool IsText(Type type) {
  return type == Type::kString || type == Type::kDecimal || type == Type::kJson;
}

// A non-owning view of one cell. Its type is stored in the column.
struct Value {
  bool null = true;
  // An int; 0 or 1; days or microseconds since 1970; the bits of a double.
  int64_t number = 0;
  // A string, a decimal or a JSON value.
  std::string_view text;

  static Value Null() { return {}; }
  static Value Int(int64_t number) { return {false, number, {}}; }
  static Value Double(double real) { return Int(std::bit_cast<int64_t>(real)); }
  static Value Text(std::string_view text) { return {false, 0, text}; }
  double real() const { return std::bit_cast<double>(number); }
  friend bool operator==(const Value&, const Value&) = default;
};

// Parses `text` into a canonical value of `type`, so that equal values compare equal as `Value`s.
// The result may point into `text` or `scratch`. An error names the value and the cause, but not
// the location. The JSON value null parses as NULL.
absl::StatusOr<Value> ParseValue(Type type, std::string_view text, absl::TimeZone zone,
                                 std::string& scratch);

// Validates `value`, which has type `from`, and converts it to a canonical value of type `to`. A
// string converts to any type, an int to decimal or double, and a date to a timestamp.
absl::StatusOr<Value> ConvertValue(Value value, Type from, Type to, absl::TimeZone zone,
                                   std::string& scratch);

// Appends text that ParseValue parses back to `value`. Appends nothing for NULL.
void AppendValue(Type type, Value value, absl::TimeZone zone, std::string& out);
std::string FormatValue(Type type, Value value, absl::TimeZone zone);

}  // namespace zipper
