#include "model/value.h"

#include "model/error.h"
#include "model/time.h"

#include <gtest/gtest.h>

namespace zipper {
namespace {

// Converts `value` and returns its canonical text. Returns the reason on an error.
std::string ConvertAndFormat(Value value, Type from, Type to) {
  const absl::TimeZone zone = absl::UTCTimeZone();
  std::string scratch;
  const absl::StatusOr<Value> converted = ConvertValue(value, from, to, zone, scratch);
  return converted.ok() ? FormatValue(to, *converted, zone) : ReasonOf(converted.status());
}

struct ParseCase {
  Type type;
  std::string text;
  std::string expected;
};

TEST(ValueTest, ParsesToCanonicalTextOrRejects) {
  using enum Type;
  const std::vector<ParseCase> cases = {
      {kString, "008", "008"},
      {kString, "\xFF", "BAD_ROW"},
      {kInt, "+008", "8"},
      {kInt, "-9223372036854775808", "-9223372036854775808"},
      {kInt, "9223372036854775808", "BAD_ROW"},
      {kInt, "+-1", "BAD_ROW"},
      {kInt, "1.0", "BAD_ROW"},
      {kDecimal, "01.50", "1.5"},
      {kDecimal, "-0.00", "0"},
      {kDecimal, "-1.2e-3", "-0.0012"},
      {kDecimal, "1e99", "1" + std::string(99, '0')},
      {kDecimal, "1e100", "BAD_ROW"},
      {kDecimal, "1e-100", "0." + std::string(99, '0') + "1"},
      {kDecimal, "1e-101", "BAD_ROW"},
      {kDecimal, ".", "BAD_ROW"},
      {kDecimal, "1.2.3", "BAD_ROW"},
      {kDouble, "-0", "0"},
      {kDouble, "0.1", "0.1"},
      {kDouble, "-inf", "-Infinity"},
      {kDouble, "nan", "NaN"},
      {kBool, "TRUE", "true"},
      {kBool, "0", "false"},
      {kBool, "yes", "BAD_ROW"},
      {kDate, "2021-01-02", "2021-01-02"},
      {kDate, "2021-01-02T00:00:00", "BAD_ROW"},
      {kTimestamp, "2021-01-02", "2021-01-02T00:00:00Z"},
      {kTimestamp, "9999-12-31T23:00:00-02:00", "BAD_ROW"},
  };
  for (const auto& [type, text, expected] : cases) {
    EXPECT_EQ(ConvertAndFormat(Value::Text(text), kString, type), expected) << text;
  }
}

TEST(ValueTest, AllNaNsAreEqual) {
  std::string scratch;
  EXPECT_EQ(ParseValue(Type::kDouble, "-nan", {}, scratch).value(),
            ParseValue(Type::kDouble, "NaN", {}, scratch).value());
}

TEST(ValueTest, AllowsOnlyWideningConversions) {
  EXPECT_EQ(ConvertAndFormat(Value::Int(7), Type::kInt, Type::kDecimal), "7");
  EXPECT_EQ(ConvertAndFormat(Value::Int(7), Type::kInt, Type::kDouble), "7");
  EXPECT_EQ(ConvertAndFormat(Value::Int(1), Type::kDate, Type::kTimestamp), "1970-01-02T00:00:00Z");
  EXPECT_EQ(ConvertAndFormat(Value::Int(7), Type::kInt, Type::kString), "BAD_ROW");
  EXPECT_EQ(ConvertAndFormat(Value::Double(7), Type::kDouble, Type::kInt), "BAD_ROW");
  EXPECT_EQ(ConvertAndFormat(Value::Null(), Type::kDouble, Type::kInt), "");
}

TEST(ValueTest, RejectsOutOfRangeBinaryValues) {
  EXPECT_EQ(ConvertAndFormat(Value::Int(2), Type::kBool, Type::kBool), "BAD_ROW");
  EXPECT_EQ(ConvertAndFormat(Value::Int(kLastDay + 1), Type::kDate, Type::kDate), "BAD_ROW");
  EXPECT_EQ(ConvertAndFormat(Value::Int(INT64_MIN), Type::kTimestamp, Type::kTimestamp), "BAD_ROW");
}

}  // namespace
}  // namespace zipper
