// Tests --order-column and --file-order.
#include "absl/strings/str_cat.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::HasSubstr;

class OrderColumnTest : public CliTest {
 protected:
  void SetUp() override { RunCliOk("create t --key id --columns id:int,city"); }

  // `rows` have the columns id, city and `extra_columns`.
  ProcessResult Apply(const std::string& flags, const std::string& extra_columns,
                      const std::string& rows) const {
    return RunCli("apply t - --format csv " + flags,
                  absl::StrCat("id,city,", extra_columns, "\n", rows));
  }
  ProcessResult ApplyOrdered(const std::string& order_column, const std::string& rows) const {
    return Apply("--date 2021-01-01 --order-column " + order_column,
                 order_column.substr(0, order_column.find(':')), rows);
  }
  std::string ExportCities() const {
    return RunCliWithoutHeader("export t --current --columns id,city");
  }
};

TEST_F(OrderColumnTest, InferredTypesOrderWithinAndAcrossLoads) {
  const std::vector<std::pair<std::string, std::string>> ascending_pairs = {
      {"9", "10"},
      {"-1.5", "0.25"},
      {"0000003100000A500002", "00000031000012400002"},
      {"00000031000012990002", "00000031000012a00002"},
      {"00000031000012E00002", "00000031000013000002"},
      {"0xFF", "0x100"},
      {"F/FFFFFF", "10/9A0"},
      {"16/9A0", "16/B374D848"},
      {"00000031:00000a50:0002", "00000031:00001240:0001"},
      {"binlog.000007:950", "binlog.000007:1200"},
      {"2021/1/2", "2021/1/10"},
      {"2021-03-01 08:00:00.4182736", "2021-03-01 08:00:00.4182737"},
      {"apple", "fig"}};
  std::string expected;
  int id = 0;
  for (const auto& [older, newer] : ascending_pairs) {
    const std::string column = absl::StrCat("position", id);
    const auto apply = [&](const std::string& rows) {
      const ProcessResult result = ApplyOrdered(column, rows);
      EXPECT_EQ(result.exit_code, 0) << rows << result.err;
    };
    apply(absl::StrCat(id, ",older,", older, "\n", id + 1, ",newer,", newer, "\n"));
    apply(absl::StrCat(id, ",newer,", newer, "\n", id + 2, ",newer,", newer, "\n", id + 2,
                       ",older,", older, "\n"));
    apply(absl::StrCat(id + 1, ",older,", older, "\n"));
    for (int i = 0; i < 3; ++i) absl::StrAppend(&expected, id++, ",newer\n");
  }
  EXPECT_EQ(ExportCities(), expected);
}

TEST_F(OrderColumnTest, IntegersOfAnEarlierLoadMayTurnOutHexadecimal) {
  EXPECT_EQ(ApplyOrdered("lsn", "1,newer,1300\n2,older,1299\n").exit_code, 0);
  EXPECT_EQ(ApplyOrdered("lsn", "1,older,12FF\n2,newer,129A\n").exit_code, 0);
  EXPECT_EQ(ExportCities(), "1,newer\n2,newer\n");
}

TEST_F(OrderColumnTest, AmbiguousValuesNameATypeThatWorks) {
  struct Case {
    std::string older;
    std::string newer;
    std::string type;
  };
  std::string expected;
  int id = 0;
  for (const auto& [older, newer, type] : {Case{"000007.950", "000007.1200", "binlog"},
                                           {"v9", "v10", "binlog"},
                                           {"9E9", "A00", "hex"},
                                           {"FF", "100", "hex"},
                                           {"10:00:00.25", "10:00:00.5", "text"},
                                           {"10:00:00", "10:00:00.5", "text"},
                                           {"a1", "g0", "text"}}) {
    const std::string column = absl::StrCat("position", ++id);
    const std::string rows = absl::StrCat(id, ",older,", older, "\n", id, ",newer,", newer, "\n");
    const ProcessResult result = ApplyOrdered(column, rows);
    EXPECT_EQ(result.exit_code, 2) << rows;
    EXPECT_THAT(result.err, HasSubstr(absl::StrCat("pass --order-column ", column, ":", type)));
    EXPECT_EQ(ApplyOrdered(absl::StrCat(column, ":", type), rows).exit_code, 0);
    EXPECT_EQ(ApplyOrdered(column, absl::StrCat(id, ",older,", older, "\n")).exit_code, 0);
    absl::StrAppend(&expected, id, ",newer\n");
  }
  EXPECT_EQ(ExportCities(), expected);
}

TEST_F(OrderColumnTest, ExponentIsANumberIfAnotherValueIsNotHexadecimal) {
  EXPECT_EQ(ApplyOrdered("a", "1,older,9.5\n1,newer,1e2\n").exit_code, 0);
  const std::string rows = "2,newer,1e2\n2,older,9.5\n";
  EXPECT_THAT(ApplyOrdered("b", rows).err, HasSubstr("--order-column b:hex or b:number"));
  EXPECT_EQ(ApplyOrdered("b:number", rows).exit_code, 0);
  EXPECT_EQ(ExportCities(), "1,newer\n2,newer\n");
}

TEST_F(OrderColumnTest, HintOmitsTypesThatCannotReadEarlierValues) {
  EXPECT_THAT(ApplyOrdered("a", "1,x,zz\n1,y,FF\n1,z,100\n").err,
              HasSubstr("--order-column a:binlog"));
}

TEST_F(OrderColumnTest, RejectsValuesThatNoTypeOrders) {
  for (const auto& [older, newer] :
       {std::pair("12/31/21", "1/2/22"), std::pair("12/31/21", "01/02/22"),
        std::pair("31.12.21", "02.01.22"), std::pair("11:00 AM", "01:00 PM"),
        std::pair("9:00:00.25", "10:00:00.5"), std::pair("1.5", "abc"),
        std::pair("12/2021", "1/2022")}) {
    const ProcessResult result =
        ApplyOrdered("a", absl::StrCat("1,older,", older, "\n1,newer,", newer, "\n"));
    EXPECT_EQ(result.exit_code, 2) << older;
    EXPECT_THAT(result.err, HasSubstr("rewrite the values, or pass --order-column a:TYPE"));
  }
}

TEST_F(OrderColumnTest, TypeIsFixedWhileALoadThatUsesItIsActive) {
  EXPECT_EQ(ApplyOrdered("position", "1,Lyon,7.950\n").exit_code, 0);
  EXPECT_THAT(ApplyOrdered("position", "1,Metz,16/9A0\n").err,
              HasSubstr("stdin:2: key 1: order column position: \"16/9A0\" has type lsn"));
  EXPECT_THAT(ApplyOrdered("position:binlog", "1,Metz,7.1200\n").err,
              HasSubstr("has type binlog, but earlier values have type number"));
  RunCliOk("undo t 1");
  EXPECT_EQ(ApplyOrdered("position:binlog", "1,Metz,7.1200\n1,Lyon,7.950\n").exit_code, 0);
  EXPECT_THAT(RunCliExpectingError("redo t 1"), HasSubstr("order column position"));
  EXPECT_EQ(ExportCities(), "1,Metz\n");
}

TEST_F(OrderColumnTest, LaterColumnsBreakTies) {
  EXPECT_EQ(Apply("--date 2021-01-01 --order-column file:text,offset", "file,offset",
                  "1,newer,b,4\n1,older,a,950\n2,newer,a,1200\n2,older,a,950\n"
                  "3,newer,aa,1\n3,older,a,2\n4,newer,a,\n4,older,,9\n")
                .exit_code,
            0);
  EXPECT_EQ(ExportCities(), "1,newer\n2,newer\n3,newer\n4,newer\n");
}

TEST_F(OrderColumnTest, FileOrderResolvesEqualOrderValues) {
  const std::string rows = "1,Lyon,5\n1,Metz,5\n1,Lyon,5\n1,Nice,4\n";
  EXPECT_THAT(ApplyOrdered("position", rows).err,
              HasSubstr("order values are equal; to let the later row win, pass --file-order"));
  EXPECT_EQ(
      Apply("--date 2021-01-01 --order-column position --file-order", "position", rows).exit_code,
      0);
  EXPECT_EQ(Apply("--date 2021-01-01 --file-order --ignore x", "x", "2,Lyon,\n2,Metz,\n").exit_code,
            0);
  EXPECT_EQ(ExportCities(), "1,Lyon\n2,Metz\n");
}

TEST_F(OrderColumnTest, SeventhDigitOfTimeOrdersRows) {
  EXPECT_EQ(Apply("--time-column at", "at",
                  "1,newer,2021-03-01 08:00:00.4182737\n1,older,2021-03-01 08:00:00.4182730\n")
                .exit_code,
            0);
  EXPECT_EQ(Apply("--time-column at", "at", "1,older,2021-03-01 08:00:00.4182736\n").exit_code, 0);
  EXPECT_EQ(ExportCities(), "1,newer\n");
}

}  // namespace
}  // namespace zipper::test
