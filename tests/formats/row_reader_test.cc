#include <gmock/gmock.h>

#include "absl/strings/substitute.h"
#include "tests/formats/text_loader.h"

namespace zipper::formats {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class ColumnMappingTest : public testing::Test, public TextLoader {};
using TimeRangeTest = ColumnMappingTest;
using JsonReaderTest = ColumnMappingTest;

TEST_F(ColumnMappingTest, MismatchErrorListsEveryRemedy) {
  const std::string text = "id,full name,size\n1,a,2\n";
  EXPECT_THAT(ParseRows(text),
              AllOf(StartsWith("error: f:1: "), HasSubstr("--ignore 'full name'"),
                    HasSubstr("zipper alter t --add 'full name'"), HasSubstr("--missing name"),
                    HasSubstr("zipper alter t --drop name"), HasSubstr("--map 'full name=name'"),
                    HasSubstr("zipper alter t --rename 'name=full name'")));
  column_options = {.map = {{"Full Name", "name"}}};
  EXPECT_EQ(ParseRows(text), "1|a|2\n");
  column_options = {.ignore = {"full name"}, .missing = {"name"}};
  EXPECT_EQ(ParseRows(text), "1|~|2\n");
}

TEST_F(ColumnMappingTest, ValidatesHeaderWithoutRows) {
  EXPECT_THAT(ParseRows("id,name,size,tier\n"), HasSubstr("--add tier"));
  EXPECT_THAT(ParseRows("id,name,size,ID\n"), HasSubstr("both map to id"));
}

TEST_F(ColumnMappingTest, FileColumnOverridesMissingOption) {
  column_options.missing = {"size"};
  EXPECT_EQ(ParseRows("id,name,size\n1,a,2\n"), "1|a|2\n");
  EXPECT_EQ(ParseRows("1,a\n"), "1|a|~\n");
  column_options.missing = {"id"};
  EXPECT_THAT(ParseRows("a,2\n"), HasSubstr("cannot be NULL"));
}

TEST_F(ColumnMappingTest, MapCanSwapTwoColumns) {
  column_options.map = {{"id", "name"}, {"name", "id"}};
  EXPECT_EQ(ParseRows("id,name,size\na,1,2\n"), "1|a|2\n");
}

TEST_F(ColumnMappingTest, ScopeFillsItsColumn) {
  schema = MakeSchema({"source", "id:int", "name"}, 2);
  EXPECT_THAT(ParseRows("id,name\n1,Chen\n"), HasSubstr("--scope source=VALUE"));
  column_options.scope = {{"source", "finance"}};
  for (const char* text : {"id,name\n1,Chen\n", "1,Chen\n", "finance,1,Chen\n"}) {
    EXPECT_EQ(ParseRows(text), "finance|1|Chen\n") << text;
  }
}

TEST_F(ColumnMappingTest, RowsRequireTime) {
  row_options.has_default_time = false;
  EXPECT_THAT(ParseRows("1,a,2\n"), HasSubstr("--date or --time-column"));
  column_options.time_column = "at";
  EXPECT_EQ(ParseRows("id,name,size,at\n1,a,2,2021/1/2\n1,b,2,2021-01-02 9:05\n"),
            "1|a|2 @2021-01-02\n1|b|2 @2021-01-02T09:05:00Z\n");
  EXPECT_THAT(ParseRows("id,name,size,at\n1,a,2,\n"),
              HasSubstr("f:2: column at: the row has no time"));
  EXPECT_THAT(ParseRows("id,name,size\n1,a,2\n"),
              HasSubstr("--time-column: the file has no column"));
}

TEST_F(ColumnMappingTest, DeleteNeedsOnlyItsKey) {
  column_options.delete_column = "gone";
  EXPECT_EQ(ParseRows("id,name,size,gone\n1,a,n/a,yes\n2,b,2,\n"), "-1|~|~\n2|b|2\n");
  EXPECT_EQ(ParseRows("id,gone\n1,true\n"), "-1|~|~\n");
  EXPECT_THAT(ParseRows("id,gone\n1,true\n2,false\n"),
              AllOf(StartsWith("error: f:3: "), HasSubstr("--missing name,size")));
  EXPECT_EQ(ParseRows(R"({"id":1,"gone":true} {"id":2,"name":"b","size":2})"), "-1|~|~\n2|b|2\n");
}

TEST_F(ColumnMappingTest, OrderValuesAreNormalized) {
  column_options.order_column = "n";
  EXPECT_EQ(
      ParseRows("id;name;size;n\n1;a;1;2021/1/10\n1;b;1;9,5\n1;c;1; 12 \n1;d;1;log.7\n1;e;1;\n"),
      "1|a|1 #2021-01-10\n1|b|1 #9.5\n1|c|1 #12\n1|d|1 #log.7\n1|e|1 #~\n");
}

TEST_F(TimeRangeTest, ImportsStartsEndsAndSurrogateKeys) {
  column_options.surrogate_key_column = "sk";
  EXPECT_EQ(ParseRows("1 a 1 2021-01-01 2021-01-04 7\n1 b 1 2021-01-05 9999-12-31 9\n"),
            "1|a|1 @2021-01-01..2021-01-04 $7\n1|b|1 @2021-01-05..~ $9\n");
}

TEST_F(TimeRangeTest, RecognizesOpenEndMarkers) {
  for (const char* end : {"", "9999-12-31", "9999-12-31 23:59:59.9999999", "infinity", "Infinity",
                          "9999-99-99", "99999999", "99991231", "10000-01-01 07:59:59+08"}) {
    EXPECT_EQ(ParseRows(std::string("1,a,1,2021-01-01,") + end), "1|a|1 @2021-01-01..~\n") << end;
  }
  EXPECT_EQ(ParseRows("1,a,1,-infinity,2021-01-01\n"), "1|a|1 @0001-01-01..2021-01-01\n");
}

TEST_F(TimeRangeTest, CustomOpenEndMayBeLateOrEarly) {
  const std::string closed_row = "1,a,1,2021-01-01,2021-01-05\n";
  const std::string expected = "1|a|1 @2021-01-01..2021-01-05\n2|a|1 @2021-01-01..~\n";
  row_options.open_end = ParseMoment("2199-12-31", {}).value();
  EXPECT_EQ(ParseRows(closed_row + "2,a,1,2021-01-01,2200-01-01\n"), expected);
  row_options.open_end = ParseMoment("1900-01-01", {}).value();
  EXPECT_EQ(ParseRows(closed_row + "2,a,1,2021-01-01,1900-01-01\n"), expected);
}

TEST_F(ColumnMappingTest, DeleteColumnMatchesOperationCodes) {
  const std::string text = "id,name,size,op\n1,a,1,I\n2,,,d\n3,,,X\n4,b,2,\n";
  column_options.delete_column = "op=D,X";
  EXPECT_EQ(ParseRows(text), "1|a|1\n-2|~|~\n-3|~|~\n4|b|2\n");
  EXPECT_EQ(ParseRows("2,,,D\n"), "-2|~|~\n");
  column_options.delete_column = "op";
  EXPECT_THAT(ParseRows(text), HasSubstr("pass --delete-column op=CODE"));
  column_options.delete_column = "op=";
  EXPECT_THAT(ParseRows(text), HasSubstr("COLUMN=VALUE"));
  column_options.delete_column = "a=b";
  EXPECT_EQ(ParseRows("id,name,size,a=b\n1,a,1,true\n"), "-1|~|~\n");
}

TEST_F(ColumnMappingTest, TimeColumnFallsBackToLaterColumns) {
  row_options.has_default_time = false;
  column_options.time_column = "modified,created";
  const std::string expected = "1|a|1 @2021-03-01\n2|b|2 @2021-03-04\n";
  EXPECT_EQ(ParseRows("id,name,size,created,modified\n1,a,1,2021-03-01,\n"
                      "2,b,2,2021-03-01,2021-03-04\n"),
            expected);
  EXPECT_EQ(ParseRows(R"({"id":1,"name":"a","size":1,"created":"2021-03-01"}
      {"id":2,"name":"b","size":2,"created":"2021-03-01","modified":"2021-03-04"})"),
            expected);
  EXPECT_THAT(ParseRows("id,name,size,created\n1,a,1,2021-03-01\n"),
              HasSubstr("no column \"modified\""));
  EXPECT_THAT(ParseRows("id,name,size,created,modified\n1,a,1,,\n"), HasSubstr("has no time"));
}

TEST_F(ColumnMappingTest, ErrorCountsAllInvalidRows) {
  std::string text = "id,name,size\n";
  for (int i = 0; i < 30; ++i) text += "1,a,1\n2,b,x\n3,c\n";
  EXPECT_THAT(ParseRows(text), AllOf(StartsWith("error: f:3: "), HasSubstr("\nf:4: "),
                                     HasSubstr("\n60 rows are invalid, of which 10 are listed")));
  EXPECT_THAT(ParseRows("id,name,size\n1,a,x\n2,\"b,1\n3,c,x\n"),
              HasSubstr("\nat least 2 rows are invalid"));
}

TEST_F(JsonReaderTest, JsonLinesAndArraysYieldSameRows) {
  for (const char* text : {
           "{\"id\":\"008\",\"name\":\"\\u597d\",\"size\":1}\r\n\n{\"size\":2.0,\"name\":null,"
           "\"id\":9}",
           "\xEF\xBB\xBF [\n {\"ID\": \"008\",\n \"name\": \"好\", \"size\": \"1\"},\n"
           " {\"ID\": 9, \"name\": null, \"size\": 2e0}\n]\n",
       }) {
    EXPECT_EQ(ParseRows(text), "008|好|1\n9|~|2\n") << text;
  }
  EXPECT_EQ(ParseRows("[]"), "");
}

TEST_F(JsonReaderTest, NumbersKeepFullPrecision) {
  schema = MakeSchema({"id:int", "price:decimal", "note"});
  EXPECT_EQ(
      ParseRows(R"({"id":9007199254740993,"price":0.12345678901234567890123,"note":[1, {"a":2}]})"),
      "9007199254740993|0.12345678901234567890123|[1, {\"a\":2}]\n");
}

TEST_F(JsonReaderTest, EveryObjectMustMatchTableColumns) {
  const std::string first_row = "{\"id\":1,\"name\":\"a\",\"size\":1}\n";
  EXPECT_THAT(ParseRows(first_row + R"({"id":2,"name":"b"})"),
              AllOf(StartsWith("error: f:2: "), HasSubstr("--missing size")));
  std::string many_rows;
  for (int i = 0; i < 2000; ++i) many_rows += first_row;
  EXPECT_THAT(ParseRows(many_rows + R"({"id":2,"name":"b","size":1,"tier":1})"),
              AllOf(StartsWith("error: f:2001: "), HasSubstr("--ignore tier")));
  column_options.missing = {"size"};
  EXPECT_EQ(ParseRows(R"({"id":2,"name":"b"})"), "2|b|~\n");
}

TEST_F(JsonReaderTest, MalformedJsonErrorReportsLine) {
  const std::string row = R"({"id":1,"name":"a","size":1})";
  for (const char* pattern :
       {"$0\n{\"id\":1,\"name\":\"a\"", "$0\n{\"id\":12x,\"name\":\"a\",\"size\":1}",
        "$0\n{\"id\":1,\"id\":2,\"name\":\"a\",\"size\":1}", "$0\n{\"id\":nil}",
        "$0\n{\"id\":\"a\n$0", "$0\nnull", "$0\n17", "[$0,\n]", "[$0\n$0]", "[$0,\n$0",
        "$0\n{\"id\":1,}"}) {
    EXPECT_THAT(ParseRows(absl::Substitute(pattern, row)), StartsWith("error: f:2: ")) << pattern;
  }
}

TEST_F(JsonReaderTest, KeyInBracesIsNotDetectedAsJson) {
  EXPECT_EQ(ParseRows("{3F25},a,1\n"), "{3F25}|a|1\n");
}

}  // namespace
}  // namespace zipper::formats
