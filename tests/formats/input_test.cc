#include <gmock/gmock.h>
#include <zlib.h>
#include <zstd.h>

#include "client/formats/io/input_limits.h"
#include "model/json.h"
#include "model/limits.h"
#include "tests/formats/text_loader.h"

namespace zipper::formats {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using namespace std::string_literals;

class ByteSourceTest : public testing::Test, public TextLoader {};
using InputLimitsTest = ByteSourceTest;

std::string CompressGzip(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string compressed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = compressed.size();
  deflate(&stream, Z_FINISH);
  compressed.resize(stream.total_out);
  deflateEnd(&stream);
  return compressed;
}

std::string CompressZstd(std::string text) {
  std::string compressed(ZSTD_compressBound(text.size()), '\0');
  compressed.resize(
      ZSTD_compress(compressed.data(), compressed.size(), text.data(), text.size(), 1));
  return compressed;
}

std::string RepeatText(const std::string& text, size_t count) {
  std::string result;
  for (size_t i = 0; i < count; ++i) result += text;
  return result;
}

TEST_F(ByteSourceTest, CompressedFileIsReadCompletelyOrRejected) {
  std::string text;
  for (int i = 0; i < 50'000; ++i) absl::StrAppend(&text, i, ",好", i * 7919, ",1\n");
  const std::string expected = ParseRows(text + "x,y,2\n");
  ASSERT_THAT(expected, StartsWith("0|好0|1\n1|"));
  for (const auto compress : {CompressGzip, CompressZstd}) {
    const std::string compressed = compress(text);
    EXPECT_TRUE(ParseRows(compressed + compress("x,y,2\n")) == expected);
    EXPECT_THAT(ParseRows(compressed.substr(0, compressed.size() - 1)), HasSubstr("truncated"));
    EXPECT_THAT(ParseRows(compressed.substr(0, compressed.size() / 2)), HasSubstr("truncated"));
    EXPECT_THAT(ParseRows(compressed + "trailing bytes"), StartsWith("error: f:50001: "));
  }
}

TEST_F(ByteSourceTest, NonUtf8InputRequiresEncodingOption) {
  const std::string gbk = "id,name,size\n1,a,1\n2,\xB1\xB1\xBE\xA9,2\n";
  EXPECT_THAT(ParseRows(gbk), AllOf(StartsWith("error: f:3: "), HasSubstr("--encoding")));
  const std::string utf16 = "\xFF\xFE\x31\0\t\0\x7D\x59\t\0\x32\0\r\0\n\0"s;
  EXPECT_THAT(ParseRows(utf16), AllOf(StartsWith("error: f:1: "), HasSubstr("--encoding")));
  EXPECT_THAT(ParseRows("1\0,\0a\0,\0\x32\0"s), HasSubstr("--encoding utf-16le"));
  input_options.encoding = "gbk";
  EXPECT_EQ(ParseRows(CompressGzip(gbk)), "1|a|1\n2|北京|2\n");
  EXPECT_THAT(ParseRows(gbk + "3,\xB1"), HasSubstr("f:4: the text is not valid gbk"));
  input_options.encoding = "big5";
  EXPECT_EQ(ParseRows("1,\xB3\x5C,1\n"), "1|許|1\n");
  input_options.encoding = "utf-16";
  EXPECT_EQ(ParseRows(utf16), "1|好|2\n");
  input_options.encoding = "no-such-encoding";
  EXPECT_THAT(ParseRows(gbk), HasSubstr("unknown --encoding"));
}

TEST_F(ByteSourceTest, InvalidUtf8ErrorReportsLineInLargeFile) {
  EXPECT_THAT(ParseRows(RepeatText("1,好,1\n", 100'000) + "1,\xE5\xA5,1\n"),
              StartsWith("error: f:100001: "));
}

TEST_F(ByteSourceTest, ErrorNamesUnsupportedBinaryFormat) {
  EXPECT_THAT(ParseRows("PAR1\x15\x04\x15"), HasSubstr("Parquet"));
  EXPECT_THAT(ParseRows("PK\x03\x04\x14"), HasSubstr("workbook"));
}

TEST_F(InputLimitsTest, AcceptsRowOfOneMebibyte) {
  const std::string lines = RepeatText("a\n", 512 << 10);
  const std::string expected = "1|" + lines + "|2\n";
  EXPECT_TRUE(ParseRows("1,\"" + lines + "\",2\n") == expected);
  EXPECT_TRUE(ParseRows("id,name,size\n1,\"" + lines + "\",2\n") == expected);
  EXPECT_TRUE(ParseRows("1\t\"" + lines + "\"\t2\n") == expected);
  EXPECT_TRUE(ParseRows(R"({"id":1,"size":2,"name":")" + RepeatText("\\u0061\\n", 512 << 10) +
                        "\"}") == expected);
}

TEST_F(InputLimitsTest, RejectsOversizedRows) {
  const std::string header = "id,name,size\n1,a,1\n";
  EXPECT_THAT(ParseRows(header + "2," + std::string(kMaxRowBytes + 100, 'a') + ",1\n"),
              HasSubstr("f:3: the row has"));
  const std::string oversized_field(2 * kMaxRecordBytes, 'a');
  EXPECT_THAT(ParseRows(header + "2,\"" + oversized_field),
              HasSubstr("f:3: the row is longer than 16 MiB"));
  EXPECT_THAT(ParseRows(oversized_field), HasSubstr("f:1: the row is longer than 16 MiB"));
  EXPECT_THAT(ParseRows("{\"id\":\"" + oversized_field),
              HasSubstr("f:1: the row is longer than 16 MiB"));
  EXPECT_THAT(ParseRows(header + std::string(kMaxFields, ',') + "\n"),
              HasSubstr("more than 4096 fields"));
}

TEST_F(InputLimitsTest, RejectsDeeplyNestedJson) {
  const auto make_nested_json = [](size_t depth) {
    return R"({"id":1,"size":1,"name":)" + std::string(depth, '[') + std::string(depth, ']') + "}";
  };
  EXPECT_THAT(ParseRows(make_nested_json(kMaxJsonDepth - 1)), StartsWith("1|[["));
  EXPECT_THAT(ParseRows(make_nested_json(kMaxJsonDepth)), HasSubstr("deeper than 64"));
  EXPECT_THAT(ParseRows(make_nested_json(1'000'000)), HasSubstr("deeper than 64"));
  EXPECT_THAT(ParseRows(std::string(1'000'000, '[')), HasSubstr("expected a JSON object"));
}

TEST_F(InputLimitsTest, RejectsCompressionBomb) {
  const std::string blank_lines = RepeatText(std::string(4095, ' ') + "\n", 4096);
  EXPECT_THAT(
      ParseRows(CompressZstd("1,a,1\n2,b,2\n") + RepeatText(CompressZstd(blank_lines), 1000)),
      HasSubstr("500 times its size"));
  const std::string bomb = RepeatText(CompressGzip(std::string(size_t{8} << 20, ' ')), 200);
  EXPECT_THAT(ParseRows(CompressGzip("[{\"id\":1,\"name\":1,\"size\":1}") + bomb),
              HasSubstr("500 times its size"));
}

}  // namespace
}  // namespace zipper::formats
