#include <gmock/gmock.h>

#include "model/json.h"
#include "model/limits.h"
#include "model/value.h"

namespace zipper {
namespace {

std::string CanonicalizeJson(std::string_view text) {
  std::string scratch;
  const absl::StatusOr<Value> value = ParseValue(Type::kJson, text, {}, scratch);
  if (!value.ok()) return "error: " + std::string(value.status().message());
  return value->null ? "~" : std::string(value->text);
}

TEST(JsonValueTest, IgnoresMemberOrderWhitespaceAndEscapes) {
  EXPECT_EQ(
      CanonicalizeJson(" {\"b\" : [ 2, 1, {\"y\":null, \"x\":true} ],\r\n\"a\":{ }, \"\":[]} "),
      R"({"":[],"a":{},"b":[2,1,{"x":true,"y":null}]})");
  EXPECT_EQ(CanonicalizeJson(R"({"\u0062":"\u00e9\/\ud83d\ude00\u000a\b\u0000\"\\","a":1})"),
            R"({"a":1,"b":"é/😀\n\u0008\u0000\"\\"})");
  EXPECT_EQ(CanonicalizeJson(R"({"a":1,"a":2})"), R"({"a":2})");
}

TEST(JsonValueTest, NumbersHaveOneExactSpelling) {
  EXPECT_EQ(CanonicalizeJson("[1.50,15e-1,0.15E+1,-0,0.0e5,1e2,100.0]"),
            "[1.5,1.5,1.5,0,0,100,100]");
  EXPECT_EQ(CanonicalizeJson("[10e399,0.01e-398,-25e99]"), "[1e400,1e-400,-2.5e100]");
  for (const char* text : {"9007199254740993", "0.1000000000000000000000000000000000000000001",
                           "-123456789012345678901234567890123456789012345678901"}) {
    EXPECT_EQ(CanonicalizeJson(text), text);
  }
}

TEST(JsonValueTest, TopLevelNullIsNull) {
  EXPECT_EQ(CanonicalizeJson(" null "), "~");
  EXPECT_EQ(CanonicalizeJson(R"("null")"), R"("null")");
  EXPECT_EQ(CanonicalizeJson("false"), "false");
}

TEST(JsonValueTest, RejectsInvalidText) {
  for (const char* text : {"",         " ",           "abc",        "nul",           "truex",
                           "{",        "[1",          "1]",         "1,2",           "1],[2",
                           "1][",      "{} {}",       "[1,]",       "[1 2]",         "[}",
                           "{]",       R"({"a":1,})", R"({"a" 1})", "{a:1}",         "01",
                           "+1",       ".5",          "1.",         "1.e1",          "1e",
                           "-",        "1x",          "NaN",        "1e99999999999", "'a'",
                           "\"a",      "\"\n\"",      R"("\x")",    R"("\ud800")",   "\"\xFF\"",
                           R"("a":1)", R"(["a":1])"}) {
    EXPECT_THAT(CanonicalizeJson(text), testing::HasSubstr("is not a JSON value")) << text;
  }
}

TEST(JsonValueTest, LimitsDepthAndSize) {
  const std::string deepest = std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']');
  EXPECT_EQ(CanonicalizeJson(deepest), deepest);
  EXPECT_THAT(CanonicalizeJson("[" + deepest + "]"), testing::HasSubstr("deeper than 64"));
  std::string expanding = "[0";
  for (size_t i = 0; i < kMaxRowBytes / 30; ++i) expanding += ",1e30";
  EXPECT_THAT(CanonicalizeJson(expanding + "]"), testing::HasSubstr("is larger than"));
}

}  // namespace
}  // namespace zipper
