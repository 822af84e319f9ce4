#include <gmock/gmock.h>

#include <random>

#include "client/formats/output/block_writer.h"
#include "tests/formats/text_loader.h"

namespace zipper::formats {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kTwoRows = "008|Ann Lee|1\n009|Bob|22\n";

class DelimitedReaderTest : public testing::Test, public TextLoader {};

auto IsRejectedAt(const std::string& location, const std::string& cause) {
  return AllOf(StartsWith("error: " + location + ": "), HasSubstr(cause));
}

TEST_F(DelimitedReaderTest, CommonDialectsYieldSameRows) {
  for (const char* text : {
           "id,name,size\n008,Ann Lee,1\n009,Bob,22\n",
           "id,name,size\r\n008,Ann Lee,1\r\n009,Bob,22",
           "id,name,size\r008,Ann Lee,1\r009,Bob,22\r",
           "\xEF\xBB\xBFid;name;size\n008;Ann Lee;1\n009;Bob;22\n",
           "sep=;\r\nid;name;size\r\n008;Ann Lee;1\r\n009;Bob;22\r\n",
           "id\tname\tsize\n008\tAnn Lee\t1\n009\tBob\t22\n",
           "\"id\"\t\"name\"\t\"size\"\n\"008\"\t\"Ann Lee\"\t1\n\"009\"\t\"Bob\"\t22\n",
           "id | name    | size\n008 | Ann Lee | 1\n009 | Bob     | 22\n",
           "id   name       size\n008  \"Ann Lee\"  1\n 009  Bob\t22  \n",
           " SIZE ,Name,I_D\n1,Ann Lee,008\n22.0,Bob,009\n",
           "ｉｄ,name,size\n008,Ann Lee,1\n009,Bob,２２\n",
           "id, name, size\n008, \"Ann Lee\", 1\n009, Bob, 22\n",
           "Users by name\nExported,2021-01-02\n\nid,name,size\n008,Ann Lee,1\n009,Bob,22\n",
           "Name,,\n,,\nid,name,size\n008,Ann Lee,1\n\n  \n009,Bob,22\n,,\n,,\n",
           "# id, name, and size, by day\nid,name,size\n008,Ann Lee,1\n009,Bob,22\n",
           "id,name,size,\n008,Ann Lee,1,\n009,Bob,22,\n",
           "id,name,size\n008,Ann Lee,1,\n009,Bob,22,\n",
           "008,Ann Lee,1\n009,Bob,22\n",
           "\"008\"\t\"Ann Lee\"\t\"1\"\n\"009\"\t\"Bob\"\t\"22\"\n",
           "008|Ann Lee|1|\n009|Bob|22|\n",
           "008\001Ann Lee\0011\n009\001Bob\00122\n",
       }) {
    EXPECT_EQ(ParseRows(text), kTwoRows) << text;
  }
}

TEST_F(DelimitedReaderTest, QuotedFieldsContainDelimitersQuotesAndLineBreaks) {
  EXPECT_EQ(ParseRows("id,name,size\n1,\"a,\"\"b\"\"\r\nc\",1\n2,5\" disk,2\n"),
            "1|a,\"b\"\r\nc|1\n2|5\" disk|2\n");
  EXPECT_THAT(ParseRows("id,name,size\n1,\"a\nb\",1\n2,c,x\n"), IsRejectedAt("f:4", "column size"));
  EXPECT_THAT(ParseRows("id,name,size\n1,a,1\n2,\"b,2\n3,c,3\n"),
              IsRejectedAt("f:3", "never closed"));
  EXPECT_THAT(ParseRows("id,name,size\n1,\"a\"b,1\n"),
              IsRejectedAt("f:2", "after the closing quote"));
}

TEST_F(DelimitedReaderTest, NullDiffersFromEmpty) {
  EXPECT_EQ(ParseRows("1,,\n2,\"\",\"\"\n3,\"\\N\",NULL\n"), "1|~|~\n2||~\n3|\\N|~\n");
  EXPECT_EQ(ParseRows("1\t\\N\t\\N\n2\t\t\n"), "1|~|~\n2||~\n");
  EXPECT_THAT(warnings, testing::IsEmpty());
  EXPECT_EQ(ParseRows("1\ta\t\r\n2\t\t2\r\n"), "1|a|~\n2|~|2\n");
  EXPECT_THAT(ParseRows("1\ta\t\n2\t\t2\n"), IsRejectedAt("f:2", "--null ''"));
  EXPECT_EQ(ParseRows("1\ta\t1\n2\t\t2\n"), "1|a|1\n2||2\n");
  EXPECT_THAT(warnings, testing::ElementsAre(AllOf(StartsWith("f:2"), HasSubstr("--format csv"))));
  EXPECT_EQ(ParseRows("\"1\"\t\"\\N\"\t\"1\"\n"), "1|~|1\n");
  input_options.null_texts = {""};
  EXPECT_EQ(ParseRows("1\ta\t\n2\t\t2\n"), "1|a|~\n2|~|2\n");
  input_options.null_texts = {"\\N"};
  EXPECT_EQ(ParseRows("1\ta\t\n2\t\t2\n"), "1|a|~\n2||2\n");
  input_options.null_texts = {"NA"};
  EXPECT_EQ(ParseRows("1,NA,NA\n2,\"NA\",2\n"), "1|~|~\n2|NA|2\n");
}

TEST_F(DelimitedReaderTest, WarnsOfEmptyStringsWhenEveryFieldIsQuoted) {
  const std::string text = "\"1\",\"a\",\"1\"\n\"2\",\"\",\"2\"\n";
  EXPECT_THAT(ParseRows(text + "\"3\",\"c\",\"\"\n"), IsRejectedAt("f:3", "--null '\"\"'"));
  EXPECT_EQ(ParseRows(text), "1|a|1\n2||2\n");
  EXPECT_THAT(warnings, testing::ElementsAre(AllOf(StartsWith("f:2"), HasSubstr("--null"))));
  EXPECT_EQ(ParseRows(text + "\"3\",,\"3\"\n"), "1|a|1\n2||2\n3|~|3\n");
  EXPECT_THAT(warnings, testing::IsEmpty());
  input_options.null_texts = {"\"\""};
  EXPECT_EQ(ParseRows(text), "1|a|1\n2|~|2\n");
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(DelimitedReaderTest, NonNumericValueErrorSuggestsNullFlag) {
  EXPECT_THAT(ParseRows("id,name,size\n1,a,n/a\n"), IsRejectedAt("f:2", "pass it to --null"));
}

TEST_F(DelimitedReaderTest, NeverPadsTruncatesOrDropsRows) {
  EXPECT_THAT(ParseRows("id,name,size\n1,a,1\n2,b\n"),
              IsRejectedAt("f:3", "2 fields where the header has 3"));
  EXPECT_THAT(ParseRows("id,size,name\n1,1,Lee,\n"), IsRejectedAt("f:2", "4 fields"));
  EXPECT_THAT(ParseRows("id,name,size,\n1,a,1,x\n"), IsRejectedAt("f:2", "--ignore column_4"));
  EXPECT_THAT(ParseRows("id,name,size\n1,a,1\nid,name,size\n"),
              IsRejectedAt("f:3", "header is repeated"));
  EXPECT_THAT(ParseRows("id,name,size\n1,a,1\nTotal,,1\n\n"), IsRejectedAt("f:3", "totals"));
  EXPECT_THAT(ParseRows("1,a,1,2021-01-01,\nTotal,,1,,\n"), IsRejectedAt("f:2", "totals"));
  EXPECT_EQ(ParseRows("Total,,1,2021-01-01,\n"), "Total|~|1 @2021-01-01..~\n");
  EXPECT_EQ(ParseRows("id,name,size\nTotal,,1\n1,a,1\n"), "Total|~|1\n1|a|1\n");
}

TEST_F(DelimitedReaderTest, MalformedFirstRowIsNotSkippedAsTitle) {
  EXPECT_THAT(ParseRows("007,Al\n008,Ann Lee,1\n009,Bob,22\n"), StartsWith("error: f:1: "));
  EXPECT_THAT(ParseRows("007\n008,Ann Lee,1\n009,Bob,22\n"), StartsWith("error: f:1: "));
  EXPECT_THAT(ParseRows("u7,Al\nu8,Ann Lee,x\nu9,Bob,y\n"), StartsWith("error: f:1: "));
  EXPECT_THAT(ParseRows("id,name,size\n007\n008,Ann Lee,1\n"), IsRejectedAt("f:2", "1 field"));
  EXPECT_THAT(ParseRows("007,Al\nid,name,size\n008,Ann Lee,1\n"),
              IsRejectedAt("f:1", "--skip-lines 1"));
  input_options.skip_lines = 1;
  EXPECT_EQ(ParseRows("007,Al\n008,Ann Lee,1\n009,Bob,22\n"), kTwoRows);
}

TEST_F(DelimitedReaderTest, DataRowContainingColumnNameIsNotHeader) {
  EXPECT_EQ(ParseRows("1,name,5\n2,size,6\n"), "1|name|5\n2|size|6\n");
}

TEST_F(DelimitedReaderTest, HeaderWithUnknownNamesIsNotReadAsData) {
  schema = MakeSchema({"id", "name"});
  EXPECT_THAT(ParseRows("编号,姓名\n008,Ann\n009,Bob\n"), IsRejectedAt("f:1", "may be a header"));
  EXPECT_THAT(ParseRows("编号,姓名\n008,Ann\n"), IsRejectedAt("f:1", "may be a header"));
  column_options.map = {{"编号", "id"}, {"姓名", "name"}};
  EXPECT_EQ(ParseRows("编号,姓名\n008,Ann\n"), "008|Ann\n");
}

TEST_F(DelimitedReaderTest, FileColumnsOptionNamesHeaderlessColumns) {
  input_options.file_columns = {"size", "id", "name"};
  EXPECT_EQ(ParseRows("1,id,name\n"), "id|name|1\n");
  EXPECT_THAT(ParseRows("size,id,name\n1,a,b\n"), IsRejectedAt("f:1", "--skip-lines 1"));
}

TEST_F(DelimitedReaderTest, RejectsAmbiguousDelimiter) {
  schema = MakeSchema({"id", "name"});
  EXPECT_THAT(ParseRows("1;a,b\n2;c,d\n"), IsRejectedAt("f:1", "--delimiter"));
  EXPECT_EQ(ParseRows("1;a,b\n2;c\n"), "1|a,b\n2|c\n");
  input_options.delimiter = ',';
  EXPECT_EQ(ParseRows("1;a,b\n2;c,d\n"), "1;a|b\n2;c|d\n");
}

TEST_F(DelimitedReaderTest, SingleColumnFilePreservesSpacesAndSemicolons) {
  schema = MakeSchema({"id"});
  EXPECT_EQ(ParseRows("id\na b\nc;d\n\"\"\n\n"), "a b\nc;d\n\n");
}

TEST_F(DelimitedReaderTest, PreservesSurroundingSpacesWithWarning) {
  EXPECT_EQ(ParseRows("id,name,size\n1, a , 5 \n"), "1| a |5\n");
  EXPECT_THAT(warnings, testing::ElementsAre(AllOf(StartsWith("f:2"), HasSubstr("--trim"))));
  EXPECT_THAT(ParseRows("id,name,size\n1 ,a,5\n"), IsRejectedAt("f:2", "--trim"));
  EXPECT_THAT(ParseRows("1 \ta\t5\n"), IsRejectedAt("f:1", "--trim"));
  input_options.trim = true;
  EXPECT_EQ(ParseRows("id,name,size\n1 , a ,5\n2,\" b \",6\n"), "1|a|5\n2| b |6\n");
}

TEST_F(DelimitedReaderTest, DatabaseTsvUsesEscapes) {
  EXPECT_EQ(ParseRows("1\ta\\tb\\nc\t\\N\n2\t\"x\"\t2\n"), "1|a\tb\nc|~\n2|\"x\"|2\n");
  EXPECT_EQ(ParseRows("1\t\\\\N\t1\n"), "1|\\N|1\n");
  EXPECT_EQ(ParseRows("1\t\"Big\" Al\t1\n"), "1|\"Big\" Al|1\n");
}

TEST_F(DelimitedReaderTest, SpreadsheetTsvUsesQuotes) {
  EXPECT_EQ(ParseRows("1\t\"a, \"\"b\"\"\nc\"\t1\r\n2\tC:\\temp\t2\r\n"),
            "1|a, \"b\"\nc|1\n2|C:\\temp|2\n");
  EXPECT_EQ(ParseRows("1\tC:\\temp\t1\n2\tC:\\Users\\\t2\n"), "1|C:\\temp|1\n2|C:\\Users\\|2\n");
}

TEST_F(DelimitedReaderTest, RejectsAmbiguousTsvDialect) {
  const std::string path = "1\tC:\\temp\t1\n";
  EXPECT_THAT(ParseRows(path), IsRejectedAt("f:1", "--escapes or --no-escapes"));
  EXPECT_THAT(ParseRows("1\t\"a\"\t1\n"), IsRejectedAt("f:1", "--format csv"));
  EXPECT_THAT(ParseRows("1\t\"a\t1\n2\tb\"\t2\n"), IsRejectedAt("f:1", "--format tsv"));
  EXPECT_THAT(ParseRows("1\001CORP\\ned\001\\N\n"), IsRejectedAt("f:1", "--no-escapes"));
  input_options.format = InputFormat::kTsv;
  EXPECT_EQ(ParseRows(path), "1|C:\temp|1\n");
  EXPECT_THAT(ParseRows("1\tC:\\Users\t1\n"), IsRejectedAt("f:1", "--no-escapes"));
  input_options.no_escapes = true;
  EXPECT_EQ(ParseRows(path), "1|C:\\temp|1\n");
  input_options = {.format = InputFormat::kCsv};
  EXPECT_EQ(ParseRows(path), "1|C:\\temp|1\n");
}

TEST_F(DelimitedReaderTest, EmptyFilesHaveNoRows) {
  for (const char* text : {"", "\n\n", "\xEF\xBB\xBF", "id,name,size", "id,name,size\r\n"}) {
    EXPECT_EQ(ParseRows(text), "") << text;
  }
}

// The first file spans several TextInput windows, so rows, characters and escapes cross window
// boundaries.
TEST_F(DelimitedReaderTest, EveryOutputFormatRoundTrips) {
  schema = MakeSchema({"id", "name"});
  const std::vector<std::string> fragments = {
      "a",    "007", ",",    ";",    "|",  "\t",       " ", "\"",
      "\n",   "\r",  "\\",   "\x01", "N",  "=",        "{", "好",
      "name", "😀",  "NULL", "null", "--", "(2 rows)", "0", std::string(1, '\0')};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int iteration = 0; iteration < 300; ++iteration) {
    Block block = {Column(), Column(), Column(Type::kDate), Column(Type::kDate)};
    std::string expected;
    for (int row = iteration == 0 ? -20'000 : 0; row < iteration % 4; ++row) {
      for (size_t column = 0; column < 2; ++column) {
        std::string text;
        for (size_t count = random() % 5; count > 0; --count) {
          text += fragments[random() % fragments.size()];
        }
        const bool is_null = column == 1 && random() % 8 == 0;
        block[column].Append(is_null ? Value::Null() : Value::Text(text));
        expected += (is_null ? "~" : text) + (column == 0 ? "|" : " @1970-01-02..~\n");
      }
      block[2].Append(Value::Int(1));
      block[3].Append(Value::Int(kLastDay));
    }
    for (const OutputFormat format : {OutputFormat::kCsv, OutputFormat::kTsv, OutputFormat::kHive,
                                      OutputFormat::kJson, OutputFormat::kExcel}) {
      std::string text;
      const auto writer = MakeBlockWriter(
          {{"id"}, {"name"}, {"start_date", Type::kDate}, {"end_date", Type::kDate}},
          {.format = format}, [&](std::string_view chunk) {
            text += chunk;
            return absl::OkStatus();
          });
      ASSERT_TRUE(writer->WriteBlock(block).ok() && writer->Finish().ok());
      const std::string actual = ParseRows(text);
      ASSERT_TRUE(actual == expected) << text.substr(0, 300) << "\n" << actual.substr(0, 300);
    }
  }
}

}  // namespace
}  // namespace zipper::formats
