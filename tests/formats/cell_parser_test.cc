#include <gmock/gmock.h>

#include "client/formats/mapping/cell_parser.h"

namespace zipper::formats {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class CellParserTest : public testing::Test {
 protected:
  // Parses `texts` as the cells of one file, and returns the last value or the first error.
  std::string ParseCells(Type type, std::initializer_list<std::string_view> texts) const {
    CellParser parser(options_, zone_, delimiter_);
    Column column(type);
    for (const std::string_view text : texts) {
      const absl::Status status = parser.Append({text, Cell::kUnquoted}, column);
      if (!status.ok()) return "error: " + std::string(status.message());
    }
    const Value last = column[column.size() - 1];
    return last.null ? "~" : FormatValue(type, last, zone_);
  }

  ValueOptions options_;
  absl::TimeZone zone_ = absl::FixedTimeZone(8 * 3600);
  char delimiter_ = ',';
};

TEST_F(CellParserTest, ParsesEveryDateFormat) {
  for (const char* text : {"2021-01-02", "2021/1/2", "2021.01.02", "2021-1-2", "20210102",
                           "2021年1月2日", "２０２１年０１月０２日", "2 Jan 2021", "02-JAN-2021",
                           "January 2nd, 2021", " 2021-01-02 00:00:00 ", "2021년 1월 2일"}) {
    EXPECT_EQ(ParseCells(Type::kDate, {text}), "2021-01-02") << text;
  }
  EXPECT_EQ(ParseCells(Type::kDate, {"31.01.2021"}), "2021-01-31");
  EXPECT_EQ(ParseCells(Type::kDate, {"1/31/2021"}), "2021-01-31");
  EXPECT_EQ(ParseCells(Type::kDate, {"2/2/2021"}), "2021-02-02");
}

TEST_F(CellParserTest, ParsesEveryTimestampFormat) {
  for (const char* text : {"2021/1/2 21:05", "2 Jan 2021 9:05:00 PM", "20210102210500",
                           "20210102T130500Z", "2021-01-02 13:05:00 UTC", "2021年1月2日 下午9:05",
                           "2021年1月2日21时5分", "2021/01/02 14:05:00.000+01:00"}) {
    EXPECT_EQ(ParseCells(Type::kTimestamp, {text}), "2021-01-02T21:05:00+08:00") << text;
  }
  EXPECT_EQ(ParseCells(Type::kTimestamp, {"2021/1/2 12:05 AM"}), "2021-01-02T00:05:00+08:00");
}

TEST_F(CellParserTest, ParsesOracleAndDb2Timestamps) {
  for (const char* text :
       {"02-JAN-2021 09.05.00.000000000 PM", "02-JAN-2021 02.05.00 PM +01:00",
        "02.01.2021 21:05:00,000000", "2021-01-02-21.05.00.000000", "2021-01-02-21.05.00",
        "2021-01-02-21.05.00.000000000000", "2021-01-02-14.05.00.000000+01:00",
        "Jan  2 2021  9:05PM", "2021-01-02 14:05:00.0000000 +01:00"}) {
    options_.date_order = DateOrder::kDayFirst;
    EXPECT_EQ(ParseCells(Type::kTimestamp, {text}), "2021-01-02T21:05:00+08:00") << text;
  }
  for (const char* text : {"2021-01-02-05:00", "2021-01-02 21.05", "02-JAN-21 09.05.00 PM"}) {
    EXPECT_THAT(ParseCells(Type::kTimestamp, {text}), StartsWith("error")) << text;
  }
}

TEST_F(CellParserTest, KeepsDigitsAfterMicrosecondsSeparately) {
  options_.column_epoch_unit_nanos = {{"at", 1}};
  CellParser parser(options_, absl::UTCTimeZone(), ',');
  const auto parse_time = [&](std::string_view text) {
    const PreciseTime time =
        parser.ParsePreciseTime({text, Cell::kText}, "AT")->value_or(PreciseTime{});
    return std::pair(time.moment.value, time.nanos);
  };
  EXPECT_THAT(parse_time("1970-01-01 00:00:00.4182736"), testing::Pair(418'273, 600));
  EXPECT_THAT(parse_time("1970-01-01T01:00:00.999999999+01:00"), testing::Pair(999'999, 999));
  EXPECT_THAT(parse_time("418273601"), testing::Pair(418'273, 601));
  EXPECT_THAT(parse_time("-1"), testing::Pair(-1, 999));
}

TEST_F(CellParserTest, ColumnEpochUnitOverridesDefault) {
  options_.epoch_unit_nanos = 1'000'000'000;
  options_.column_epoch_unit_nanos = {{"created", 1'000'000}};
  CellParser parser(options_, zone_, ',');
  EXPECT_EQ(parser.Parse(Type::kTimestamp, {"5", Cell::kText}, "created")->number, 5'000);
  EXPECT_EQ(parser.Parse(Type::kTimestamp, {"5", Cell::kText}, "updated")->number, 5'000'000);
}

TEST_F(CellParserTest, TimePlaceholdersRequireNullOption) {
  for (const std::string text :
       {"0000-00-00", "0000-00-00 00:00:00", "2021-00-00", "infinity", "-infinity"}) {
    EXPECT_THAT(ParseCells(Type::kTimestamp, {text}), HasSubstr("--null '" + text + "'"));
    options_.null_texts.push_back(text);
    EXPECT_EQ(ParseCells(Type::kTimestamp, {text}), "~");
  }
}

TEST_F(CellParserTest, AmbiguousDatesRequireDateOrder) {
  EXPECT_THAT(ParseCells(Type::kDate, {"31/01/2021", "01/02/2021"}), HasSubstr("--date-order"));
  options_.date_order = DateOrder::kDayFirst;
  EXPECT_EQ(ParseCells(Type::kDate, {"01/02/2021"}), "2021-02-01");
  EXPECT_THAT(ParseCells(Type::kDate, {"01/31/2021"}), StartsWith("error"));
  options_.date_order = DateOrder::kMonthFirst;
  EXPECT_EQ(ParseCells(Type::kDate, {"01/02/2021"}), "2021-01-02");
}

TEST_F(CellParserTest, RejectsInvalidDates) {
  for (const char* text : {"21/1/2", "2021-02-30", "2021-01", "44198", "2021-01-02 09:00",
                           "2021-01-02x", "0000-00-00", "2021/1/2 25:00"}) {
    EXPECT_THAT(ParseCells(Type::kDate, {text}), StartsWith("error")) << text;
  }
}

TEST_F(CellParserTest, EpochTimesRequireUnit) {
  EXPECT_THAT(ParseCells(Type::kTimestamp, {"1609592700"}), HasSubstr("--epoch-unit"));
  options_.epoch_unit_nanos = 1'000'000'000;
  EXPECT_EQ(ParseCells(Type::kTimestamp, {"1609592700.25"}), "2021-01-02T21:05:00.25+08:00");
  EXPECT_EQ(ParseCells(Type::kTimestamp, {"-0.5"}), "1970-01-01T07:59:59.5+08:00");
  EXPECT_THAT(ParseCells(Type::kTimestamp, {"1609592700000"}), HasSubstr("--epoch-unit"));
}

TEST_F(CellParserTest, ParsesEveryIntegerFormat) {
  for (const char* text : {"-1234000", " -1234000.0 ", "-1.234E+06", "-1,234,000", "-1 234 000",
                           "-1'234'000", "−１２３４０００", "-1.234.000", "-1,234,000.00"}) {
    EXPECT_EQ(ParseCells(Type::kInt, {text}), "-1234000") << text;
  }
  for (const char* text : {"1.5", "12 kg", "1,23,4", "12 34", "2²", "(5)", "$5", "n/a", "-", "."}) {
    EXPECT_THAT(ParseCells(Type::kInt, {text}), StartsWith("error")) << text;
  }
  EXPECT_THAT(ParseCells(Type::kInt, {"1.23457E+17"}), HasSubstr("lost digits"));
}

TEST_F(CellParserTest, ParsesDecimalCommas) {
  delimiter_ = ';';
  EXPECT_EQ(ParseCells(Type::kDecimal, {"12,50"}), "12.5");
  EXPECT_EQ(ParseCells(Type::kDecimal, {"0,125"}), "0.125");
  EXPECT_EQ(ParseCells(Type::kDecimal, {"1.234,5"}), "1234.5");
  EXPECT_EQ(ParseCells(Type::kDouble, {"1\u00A0234,5"}), "1234.5");
  EXPECT_EQ(ParseCells(Type::kDouble, {"1,25E+02"}), "125");
  EXPECT_EQ(ParseCells(Type::kDouble, {"-Infinity"}), "-Infinity");
}

TEST_F(CellParserTest, AmbiguousSeparatorsRequireDecimalMark) {
  EXPECT_THAT(ParseCells(Type::kDecimal, {"1,234"}), HasSubstr("--decimal-mark"));
  EXPECT_EQ(ParseCells(Type::kDecimal, {"1.234"}), "1.234");
  delimiter_ = '\t';
  EXPECT_EQ(ParseCells(Type::kDecimal, {"1.234"}), "1.234");
  EXPECT_THAT(ParseCells(Type::kDecimal, {"1.234", "2,5"}), HasSubstr("\"1.234\" is ambiguous"));
  EXPECT_THAT(ParseCells(Type::kInt, {"12.000"}), HasSubstr("--decimal-mark"));
  delimiter_ = ';';
  EXPECT_THAT(ParseCells(Type::kDecimal, {"1.234"}), HasSubstr("--decimal-mark"));
  options_.decimal_mark = ',';
  EXPECT_EQ(ParseCells(Type::kDecimal, {"1.234"}), "1234");
  EXPECT_EQ(ParseCells(Type::kDecimal, {"1,234"}), "1.234");
  EXPECT_THAT(ParseCells(Type::kDecimal, {"1.5"}), StartsWith("error"));
  options_.decimal_mark = '.';
  EXPECT_EQ(ParseCells(Type::kInt, {"1,234"}), "1234");
}

TEST_F(CellParserTest, ParsesBoolsAndNulls) {
  for (const char* text : {"TRUE", "t", "Yes", "1", "是"}) {
    EXPECT_EQ(ParseCells(Type::kBool, {text}), "true");
  }
  for (const char* text : {"False", "f", "N", "0"}) {
    EXPECT_EQ(ParseCells(Type::kBool, {text}), "false");
  }
  EXPECT_THAT(ParseCells(Type::kBool, {"2"}), StartsWith("error"));
  for (const char* text : {" ", "NULL", "\\N"}) EXPECT_EQ(ParseCells(Type::kDate, {text}), "~");
  EXPECT_EQ(ParseCells(Type::kString, {"NULL"}), "NULL");
}

}  // namespace
}  // namespace zipper::formats
