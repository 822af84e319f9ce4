// The dialects and decorations of database dumps and SQL clients.
#include <gmock/gmock.h>

#include "tests/formats/text_loader.h"

namespace zipper::formats {
namespace {

using std::string_literals::operator""s;

class DumpDialectTest : public testing::Test, public TextLoader {
 protected:
  // Expects an error at `line` that contains `hint`.
  void ExpectRejection(const std::string& text, int line, const std::string& hint) {
    EXPECT_THAT(ParseRows(text),
                testing::AllOf(testing::StartsWith("error: f:" + std::to_string(line) + ": "),
                               testing::HasSubstr(hint)))
        << text.substr(0, 200);
  }

  // Returns more rows than the window that detection examines.
  static std::string MakeFillerRows(char delimiter) {
    std::string rows;
    for (int i = 0; i < kFillerRowCount; ++i)
      rows += "0"s + delimiter + std::string(300, 'x') + delimiter + "0\n";
    return rows;
  }

  static constexpr int kFillerRowCount = 1000;
};

TEST_F(DumpDialectTest, NullWordInStringColumnIsAmbiguous) {
  ExpectRejection("id\tname\tsize\n1\tNULL\t1\n", 2, "--null NULL");
  ExpectRejection("1,null,1\n", 1, "--null null");
  ExpectRejection("NULL,a,1\n", 1, "--null NULL");
  ExpectRejection(MakeFillerRows(',') + "1,NULL,1\n", kFillerRowCount + 1, "--null NULL");
  EXPECT_EQ(ParseRows("1,Null,NULL\n2,\"NULL\",null\n3,nulls,3\n"),
            "1|Null|~\n2|NULL|~\n3|nulls|3\n");
  input_options = {.format = InputFormat::kHive};
  ExpectRejection("1\001null\0011\n", 1, "--null null");
  input_options = {.null_texts = {"0000-00-00"}};
  ExpectRejection("1,NULL,1\n", 1, "--null NULL");
  input_options = {.null_texts = {"NULL", "n/a"}};
  EXPECT_EQ(ParseRows("1,NULL,n/a\n2,null,2\n3,\"NULL\",3\n"), "1|~|~\n2|null|2\n3|NULL|3\n");
  input_options = {.null_texts = {"\\N"}};
  EXPECT_EQ(ParseRows("1\tNULL\tNULL\n"), "1|NULL|~\n");
}

TEST_F(DumpDialectTest, NullWordIsTextBesideAnotherMarker) {
  EXPECT_EQ(ParseRows("1\tNULL\t\\N\n"), "1|NULL|~\n");
  EXPECT_EQ(ParseRows("1,NULL,,2021-01-01,9999-12-31\n"), "1|NULL|~ @2021-01-01..~\n");
  ExpectRejection("1,NULL,1,2021-01-01,NULL\n", 1, "--null NULL");
  ExpectRejection("1,NULL,1,2021-01-01 00:00:00,9999-12-31 00:00:00\n", 1, "--null NULL");
  input_options.format = InputFormat::kTsv;
  EXPECT_EQ(ParseRows("1\tNULL\t1\n"), "1|NULL|1\n");
  ExpectRejection("1\tNULL\t1\n2\ta\tNULL\n", 2, "--null NULL");
}

TEST_F(DumpDialectTest, NullTextResolvesOnlyItsOwnAmbiguity) {
  schema = MakeSchema({"id", "a", "b"});
  const std::string text = "id,a,b\n1,NULL,\\N\n";
  input_options.null_texts = {"NULL"};
  ExpectRejection(text, 2, R"(--null '\N')");
  input_options.null_texts = {"NULL", "\\N"};
  EXPECT_EQ(ParseRows(text), "1|~|~\n");
  input_options.null_texts = {"NULL", ""};
  EXPECT_EQ(ParseRows(text), "1|~|\\N\n");
  input_options.null_texts = {"\\N"};
  EXPECT_EQ(ParseRows(text), "1|NULL|~\n");
  input_options.null_texts = row_options.values.null_texts = {""};
  ExpectRejection(text, 2, "--null NULL to read it as NULL, or pass --format csv");
  input_options.format = InputFormat::kCsv;
  EXPECT_EQ(ParseRows(text), "1|NULL|\\N\n");
}

TEST_F(DumpDialectTest, NullWordLeavesEmptyFieldsAmbiguous) {
  input_options.null_texts = {"NULL"};
  ExpectRejection("1\ta\t\n2\t\t2\n", 2, "--null ''");
  ExpectRejection("\"1\",\"a\",\"\"\n\"2\",\"\",\"2\"\n", 2, R"(--null '""')");
  EXPECT_EQ(ParseRows("1\tNULL\t1\r\n2\t\t2\r\n"), "1|~|1\n2||2\n");
  EXPECT_THAT(warnings, testing::SizeIs(1));
}

TEST_F(DumpDialectTest, ExportWithNullEndIsDetectedByItsStart) {
  EXPECT_EQ(ParseRows("1,NULL,1,2021-01-01,\n"), "1|NULL|1 @2021-01-01..~\n");
  EXPECT_EQ(ParseRows("1\001a\\nb\0011\0012021-01-01\001\\N\n"), "1|a\nb|1 @2021-01-01..~\n");
  ExpectRejection("1,NULL,1,2021-01-01 00:00:00,\n", 1, "--null NULL");
  ExpectRejection("1,NULL,1,\"2021-01-01\",\n", 1, "--null NULL");
  ExpectRejection("1,\"D:\\\\data\",1,2021-01-01,\\N\n", 1, "--escapes");
}

TEST_F(DumpDialectTest, CsvWithEscapesRequiresOption) {
  ExpectRejection("1,\\N,1\n", 1, "--escapes");
  ExpectRejection("1,\"D:\\\\data\",1\n", 1, "--escapes");
  ExpectRejection("1,\"a\\\nb\",1\n", 1, "--escapes");
  ExpectRejection("1,\"say \\\"hi\\\"\",1\n", 1, "--escapes");
  ExpectRejection("1,a,1\n2,a\\,b,1\n", 2, "--escapes");
  ExpectRejection(MakeFillerRows(',') + "1,a\\\\b,1\n", kFillerRowCount + 1, "--escapes");
  input_options.escapes = true;
  EXPECT_EQ(
      ParseRows("1,\\N,\\N\n2,\"\\\\N \\\"a,\\\nb\\\"\\0\\\\\",2\n3,a\\,b\rc,3\n4,\"\",4\n5,,5\n"),
      "1|~|~\n2|\\N \"a,\nb\"\0\\|2\n3|a,b\rc|3\n4||4\n5||5\n"s);
  ExpectRejection("1,\"a\\\nb\",1\n2,\"C:\\Users\",2\n", 3, "remove --escapes");
}

TEST_F(DumpDialectTest, OrdinaryCsvKeepsBackslashes) {
  EXPECT_EQ(ParseRows("id,name,size\n1,\\\\nas,1\n"), "1|\\\\nas|1\n");
  EXPECT_EQ(ParseRows("1,\\\\nas\\share,1\n2,C:\\,2\n"), "1|\\\\nas\\share|1\n2|C:\\|2\n");
  EXPECT_EQ(ParseRows("1,\"[\"\"a\\\\b\"\"]\",1\n"), "1|[\"a\\\\b\"]|1\n");
  input_options.null_texts = {""};
  EXPECT_EQ(ParseRows("1,\\N,1\n"), "1|\\N|1\n");
}

TEST_F(DumpDialectTest, TsvHasEscapedTerminatorsAndLiteralCarriageReturns) {
  EXPECT_EQ(ParseRows("1\ta\\\tb\\\nc\rd\\0\t\\N\n2\te\rf\t2\n"), "1|a\tb\nc\rd\0|~\n2|e\rf|2\n"s);
  ExpectRejection("1\t\\N\t1\n2\t\"a\"\t2\n3\t\"b\"\t3\n", 1, "--format csv --escapes");
  ExpectRejection("1\t\"a,b\"\t1\n2\t\"D:\\\\data\"\t2\n", 2, "--escapes");
  ExpectRejection("\"1\"\t\"a\\\nb\"\t\"1\"\n", 1, "--escapes");
  schema = MakeSchema({"id", "name"});
  ExpectRejection("1\ta\\\nb\n", 1, "--escapes");
}

TEST_F(DumpDialectTest, HiveTextHasEscapesOnlyWithEvidence) {
  input_options.format = InputFormat::kHive;
  EXPECT_EQ(ParseRows("1\001C:\\temp\\new\001\\N\n2\001\\\\nas\\reports\0012\n"),
            "1|C:\\temp\\new|~\n2|\\\\nas\\reports|2\n");
  EXPECT_EQ(ParseRows("1\001{\"a\":\"\\\"\\n\"}\0011\n"), "1|{\"a\":\"\\\"\\n\"}|1\n");
  EXPECT_EQ(ParseRows("1\001a\\\001b\\n\0011\n"), "1|a\001b\n|1\n");
  EXPECT_EQ(ParseRows("1\001a\\nb\0011\0012021-01-01\0019999-12-31\n"),
            "1|a\nb|1 @2021-01-01..~\n");
  ExpectRejection("1\001\\\\nas\\reports\0011\n", 1, "--no-escapes");
  ExpectRejection("1\001C:\\\\data\0011\n" + MakeFillerRows('\001') + "2\001C:\\temp\0012\n",
                  kFillerRowCount + 2, "--no-escapes");
  input_options.escapes = true;
  EXPECT_EQ(ParseRows("1\001a\\tb\0011\n"), "1|a\tb|1\n");
}

TEST_F(DumpDialectTest, BcpWritesEmptyStringAsNul) {
  const std::string text = "1\t\0\t\r\n2\t\t2\r\n3\t\"C:\\new\"\t3\r\n"s;
  ExpectRejection(text, 1, "--format plain");
  EXPECT_EQ(ParseRows("1,\0,\r\n2,,2\r\n"s), "1||~\n2|~|2\n");
  input_options.format = InputFormat::kPlain;
  EXPECT_EQ(ParseRows(text), "1||~\n2|~|2\n3|\"C:\\new\"|3\n");
}

TEST_F(DumpDialectTest, SkipsRulesAndFooters) {
  for (const char* text : {
           // sqlcmd, with and without -W and -s.
           "id,name,size\r\n--,----,----\r\nA1,Ann Lee,1\r\nB2,,22\r\n\r\n(2 rows affected)\r\n",
           "id\tname\tsize\r\n--\t----\t----\r\nA1\tAnn Lee\t1\r\nB2\t\t22\r\n",
           "id  ,name    ,size \n----,--------,-----\nA1  ,Ann Lee ,    1\nB2  ,        ,   22\n",
           "id   name     size \n---- -------- -----\nA1   Ann Lee      1\nB2               "
           "22\n\n(2 rows affected)\n",
           "A1,Ann Lee,1\nB2,,22\n\n(2 row(s) affected)\n",
           // psql, with and without -A.
           "id|name|size\nA1|Ann Lee|1\nB2||22\n(2 rows)\n",
           " id |  name   | size \n----+---------+------\n A1 | Ann Lee |    1\n B2 |         |   "
           "22\n(2 rows)\n\n",
           // mysql -t, and Markdown.
           "+----+---------+------+\n| id | name    | size |\n+----+---------+------+\n| A1 | Ann "
           "Lee |    1 |\n| B2 |         |   22 |\n+----+---------+------+\n2 rows in set (0.00 "
           "sec)\n",
           "| id | name | size |\n|---|---|--:|\n| A1 | Ann Lee | 1 |\n| B2 | | 22 |\n",
           // SQL*Plus, with pages and tabs, and with SET MARKUP CSV ON.
           "\nID NAME\t\t SIZE\n-- ---------- -------\nA1 Ann Lee\t    1\n\nID NAME\t\t SIZE\n-- "
           "---------- -------\nB2\t\t   22\n\n2 rows selected.\n\n",
           "\n\"ID\",\"NAME\",\"SIZE\"\n\"A1\",\"Ann Lee\",1\n\"B2\",,22\n\n2 rows selected.\n",
           // Db2.
           "\nID NAME     SIZE\n-- -------- ----\nA1 Ann Lee     1\nB2            22\n\n  2 "
           "record(s) selected.\n",
       }) {
    EXPECT_EQ(ParseRows(text), "A1|Ann Lee|1\nB2|~|22\n") << text;
  }
}

TEST_F(DumpDialectTest, RejectsInconsistentClientOutput) {
  ExpectRejection("id|name|size\n1|a|1\n(2 rows)\n", 3, "reports 2 rows, but 1 precede it");
  ExpectRejection("id|name|size\n1|a|1\n(1 row)\n2|b|2\n", 3, "is followed by more text");
  ExpectRejection("id|name|size\n1|\"a\"|1\n(1 row)\n", 3, "--format plain");
  ExpectRejection("id,name,size\n--,----,----\n1,\"a\",1\n", 3, "--format plain");
  ExpectRejection("id name size\n-- ---- ----\n1  Annie Lee 1\n", 3, "not aligned");
  ExpectRejection("id name size\n-- ---- ----\n1  张三 1\n", 3, "wide characters");
  input_options.format = InputFormat::kPlain;
  EXPECT_EQ(ParseRows("id|name|size\n1|\"a\"|1\n(1 row)\n"), "1|\"a\"|1\n");
}

TEST_F(DumpDialectTest, ValuesThatResembleDecorationsAreData) {
  schema = MakeSchema({"id", "name"});
  EXPECT_EQ(ParseRows("id,name\n--,--\n--,----\n"), "--|--\n--|----\n");
  schema = MakeSchema({"id"});
  EXPECT_EQ(ParseRows("id\na\nb\n(2 rows)\n"), "a\nb\n");
  EXPECT_EQ(ParseRows("id\n(0 rows)\na\n"), "(0 rows)\na\n");
  EXPECT_EQ(ParseRows("id\n(2 rows)\n"), "(2 rows)\n");
  EXPECT_EQ(ParseRows("id\n\"--\"\n\"(1 row)\"\n"), "--\n(1 row)\n");
  ExpectRejection("id\na\nb\n(1 row)\n", 4, "--format csv");
  input_options.format = InputFormat::kCsv;
  EXPECT_EQ(ParseRows("id\n--\n(1 row)\n"), "--\n(1 row)\n");
}

TEST_F(DumpDialectTest, NullTextsApplyToJson) {
  input_options.null_texts = {"n/a", "-1"};
  EXPECT_EQ(ParseRows(R"({"id":"1","name":"n/a","size":-1})"), "1|~|~\n");
}

}  // namespace
}  // namespace zipper::formats
