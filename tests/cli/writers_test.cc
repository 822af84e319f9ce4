#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "client/formats/output/block_writer.h"
#include "client/formats/output/partition_writer.h"
#include "tests/support/temp_dir.h"

namespace zipper {
namespace {

using enum formats::OutputFormat;

formats::TextSink MakeStringSink(std::string& out) {
  return [&out](std::string_view text) {
    out += text;
    return absl::OkStatus();
  };
}

// Returns the output for `values` as one column, written in blocks of `rows_per_block` rows.
std::string WriteColumn(formats::OutputFormat format, Type type, const std::vector<Value>& values,
                        size_t rows_per_block = 100'000) {
  std::string out;
  const auto writer =
      formats::MakeBlockWriter({{"c", type}}, {.format = format}, MakeStringSink(out));
  for (size_t row = 0; row < values.size(); row += rows_per_block) {
    Block block = {Column(type)};
    for (size_t i = row; i < std::min(row + rows_per_block, values.size()); ++i) {
      block[0].Append(values[i]);
    }
    EXPECT_TRUE(writer->WriteBlock(block).ok());
  }
  EXPECT_TRUE(writer->Finish().ok());
  return out;
}

std::vector<Value> MakeTextValues(const std::vector<std::string_view>& texts) {
  std::vector<Value> values;
  values.reserve(texts.size());
  for (const std::string_view text : texts) values.push_back(Value::Text(text));
  return values;
}

TEST(Writers, EveryFormatDistinguishesNullEmptyAndSeparators) {
  std::vector<Value> values = MakeTextValues({"", "\\N", "a,\t\1\r\n", "\"q\"", " x"});
  values.push_back(Value::Null());
  EXPECT_EQ(WriteColumn(kCsv, Type::kString, values),
            "c\n\"\"\n\"\\N\"\n\"a,\t\1\r\n\"\n\"\"\"q\"\"\"\n\" x\"\n\n");
  EXPECT_EQ(WriteColumn(kTsv, Type::kString, values),
            "c\n\n\\\\N\na,\\t\1\\r\\n\n\\\"q\"\n x\n\\N\n");
  EXPECT_EQ(WriteColumn(kHive, Type::kString, values), "\n\\\\N\na,\t\\\1\\r\\n\n\"q\"\n x\n\\N\n");
  EXPECT_EQ(WriteColumn(kJson, Type::kString, values), R"({"c":""}
{"c":"\\N"}
{"c":"a,\t\u0001\r\n"}
{"c":"\"q\""}
{"c":" x"}
{"c":null}
)");
}

TEST(Writers, HiveWritesUtcOffsetForAmbiguousLocalTimes) {
  absl::TimeZone zone;
  ASSERT_TRUE(absl::LoadTimeZone("America/New_York", &zone));
  Block block = {Column(Type::kTimestamp)};
  for (int64_t hour = 0; hour < 4; ++hour) {
    block[0].Append(Value::Int((1'636'259'400 + (hour * 3600)) * 1'000'000));
  }
  std::string out;
  const auto writer = formats::MakeBlockWriter(
      {{"c", Type::kTimestamp}}, {.format = kHive, .zone = zone}, MakeStringSink(out));
  ASSERT_TRUE(writer->WriteBlock(block).ok() && writer->Finish().ok());
  EXPECT_EQ(out,
            "2021-11-07 00:30:00\n2021-11-07 01:30:00-04:00\n2021-11-07 01:30:00-05:00\n2021-11-07 "
            "02:30:00\n");
}

TEST(Writers, JsonQuotesNanAndLargeIntegers) {
  EXPECT_EQ(WriteColumn(kJson, Type::kInt, {Value::Int((1LL << 53) - 1), Value::Int(1LL << 53)}),
            "{\"c\":9007199254740991}\n{\"c\":\"9007199254740992\"}\n");
  EXPECT_EQ(WriteColumn(kJson, Type::kDouble, {Value::Double(0.5), Value::Double(NAN)}),
            "{\"c\":0.5}\n{\"c\":\"NaN\"}\n");
}

TEST(Writers, ExcelEscapesFormulasAndNumericText) {
  const std::string header = "\xEF\xBB\xBF\"\tc\"\r\n";
  for (const char* text : {"=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", " =1", "＝1", "008", "1e5",
                           "(5)", "$5", "#N/A", "TRUE", "March1", "'x"}) {
    EXPECT_EQ(WriteColumn(kExcel, Type::kString, MakeTextValues({text})),
              header + "\"\t" + text + "\"\r\n");
  }
  EXPECT_EQ(WriteColumn(kExcel, Type::kString, MakeTextValues({"u008", "北京", "March", "a;=1"})),
            header + "u008\r\n北京\r\nMarch\r\n\"a;=1\"\r\n");
  EXPECT_EQ(WriteColumn(kExcel, Type::kInt, {Value::Int(-5), Value::Int(1234567890123456)}),
            header + "-5\r\n\"\t1234567890123456\"\r\n");
  EXPECT_EQ(WriteColumn(kExcel, Type::kDecimal, MakeTextValues({"-1.5", "0.1234567890123456"})),
            header + "-1.5\r\n\"\t0.1234567890123456\"\r\n");
}

// Covers the fast paths for blocks without special bytes, short cells and repeated dates.
TEST(Writers, OutputIsIndependentOfBlockSize) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
  constexpr std::string_view kSpecialCharacters = ",\"\n\r\t\\\1 ";
  std::vector<std::string> texts(3000);
  std::vector<Value> strings;
  std::vector<Value> days;
  for (std::string& text : texts) {
    text.assign(random() % 140, 'x');
    if (!text.empty() && random() % 8 == 0) {
      text[random() % text.size()] = kSpecialCharacters[random() % 8];
    }
    strings.push_back(random() % 20 == 0 ? Value::Null() : Value::Text(text));
    days.push_back(Value::Int(static_cast<int64_t>(random() % 2000)));
  }
  for (const formats::OutputFormat format : {kCsv, kTsv, kHive, kJson, kExcel}) {
    for (const size_t rows_per_block : {1, 3}) {
      EXPECT_EQ(WriteColumn(format, Type::kString, strings, rows_per_block),
                WriteColumn(format, Type::kString, strings));
    }
  }
  std::string dates = "c\n";
  for (const Value day : days) dates += FormatValue(Type::kDate, day, {}) + "\n";
  EXPECT_EQ(WriteColumn(kCsv, Type::kDate, days), dates);
}

TEST(TableWriter, AlignsWideCharactersAndEscapesControlCharacters) {
  std::string out;
  const auto writer = formats::MakeBlockWriter({{"name"}, {"n", Type::kInt}}, {.format = kTable},
                                               MakeStringSink(out));
  Block block = {Column(Type::kString), Column(Type::kInt)};
  // NOLINTNEXTLINE(misc-misleading-bidirectional): the override is what is tested.
  for (const Value name :
       MakeTextValues({"北京市", "e\u0301", "\x1b[2J\n", "\xE2\x80\xAE", "\xC2\x9B\xFF", "NULL"})) {
    block[0].Append(name);
    block[1].Append(block[1].empty() ? Value::Null() : Value::Int(10));
  }
  ASSERT_TRUE(writer->WriteBlock(block).ok());
  ASSERT_TRUE(writer->Finish().ok());
  EXPECT_EQ(out,
            "name           n\n"
            "──────────  ────\n"
            "北京市      NULL\n"
            "e\u0301             10\n"
            "\\x1b[2J\\n     10\n"
            "\\u202e        10\n"
            "\\u009b\\xff    10\n"
            "\"NULL\"        10\n");
}

TEST(TableWriter, FlushesFullPagesAndRepeatsHeaderWhenColumnsWiden) {
  std::string out;
  const auto writer =
      formats::MakeBlockWriter({{"n", Type::kInt}}, {.format = kTable}, MakeStringSink(out));
  Block block = {Column(Type::kInt)};
  for (int i = 0; i <= 1000; ++i) block[0].Append(Value::Int(i));
  ASSERT_TRUE(writer->WriteBlock(block).ok());
  EXPECT_THAT(out, testing::EndsWith("\n999\n"));
  ASSERT_TRUE(writer->Finish().ok());
  EXPECT_THAT(out, testing::EndsWith("\n999\n\n   n\n────\n1000\n"));
}

TEST(PartitionWriter, PartitionsAreInvisibleUntilPublished) {
  const test::TempDir dir;
  const auto writer = formats::PartitionWriter::Open({dir.path(), {"a", "b"}, "part", "head\n"}, 4);
  ASSERT_TRUE(writer.ok());
  for (size_t i = 0; i < 6; ++i) {
    ASSERT_TRUE((*writer)->Append(i % 2, std::to_string(i) + "\n").ok());
  }
  EXPECT_FALSE(std::filesystem::exists(dir / "a"));
  // A second writer must not delete the first writer's staging directory as abandoned.
  ASSERT_TRUE(formats::PartitionWriter::Open({dir.path(), {"c"}, "part", ""}).ok());
  ASSERT_TRUE((*writer)->Publish().ok());
  EXPECT_EQ(test::ReadFile(dir / "a/part"), "head\n0\n2\n4\n");
  EXPECT_EQ(test::ReadFile(dir / "b/part"), "head\n1\n3\n5\n");
}

}  // namespace
}  // namespace zipper
