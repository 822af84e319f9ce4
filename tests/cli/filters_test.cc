// --where and count --month-ends.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::HasSubstr;

class FiltersTest : public CliTest {
 protected:
  // Returns the `id` of each version that `flags` select, separated by spaces.
  std::string ExportIds(const std::string& table, const std::string& flags) const {
    const std::string output = RunCliWithoutHeader("export " + table + " --columns id " + flags);
    const std::vector<std::string> ids = absl::StrSplit(output, '\n', absl::SkipEmpty());
    EXPECT_EQ(RunCliWithoutHeader("count " + table + " " + flags), absl::StrCat(ids.size(), "\n"));
    return absl::StrJoin(ids, " ");
  }
};

TEST_F(FiltersTest, MatchesAnyConditionOfEachColumn) {
  RunCliOk("create t --key id --columns id:int,city,age:int");
  RunCliOk("apply t - --date 2021-01-01",
           "id,city,age\n1,sh,9\n2,sz,10\n3,bj,30\n4,,40\n5,shanghai,\n");
  for (const auto& [flags, expected] : std::vector<std::pair<std::string, std::string>>{
           {"--where city=sh", "1"},
           {"--where city=sh --where city=sh", "1"},
           {"--where city=sh --where city=bj", "1 3"},
           {"--where city=sh --where-null city", "1 4"},
           {"--where city^=sh", "1 5"},
           {"--where city^=", "1 2 3 5"},
           {"--where city^=sh --where city=bj", "1 3 5"},
           {"--where city^=s --where age>9", "2"},
           {"--where age<=30", "1 2 3"},
           {"--where age>=10 --where age<40", "2 3"},
           {"--where age>10 --where age=9 --where-null age", "1 3 4 5"},
           {"--where id=5 --where id=1 --where id=7", "1 5"},
           {"--where id=5 --where id=1 --key-from 2", "5"},
           {"--where id=1 --where id=2 --key-from 3", ""},
           {"--where id>=2 --where id=3 --key-to 5", "2 3 4"},
           {"--where-null id", ""}}) {
    EXPECT_EQ(ExportIds("t", flags), expected) << flags;
  }
}

// A key column is filtered by seeking in the key encoding, and must agree with any other column.
TEST_F(FiltersTest, ComparesRangesByType) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> ascending_values = {
      {"decimal", {"-100", "-9.5", "-9", "-0.5", "0", "0.05", "0.5", "9", "9.5", "10"}},
      {"double", {"-Infinity", "-10", "-9", "0", "1e-9", "10", "Infinity", "NaN"}},
      {"int", {"-9223372036854775808", "-1", "9", "10", "9223372036854775807"}},
      {"timestamp", {"1969-12-31", "2021-01-01T09:00:00+08:00", "2021-01-01T02:00:00Z"}},
      {"string", {"10", "9", "Z", "a", "ab", "上海"}}};
  for (const auto& [type, values] : ascending_values) {
    const std::string table = "t_" + type;
    RunCliOk(absl::StrCat("create ", table, " --key k --columns k:", type, ",v:", type, ",id:int"));
    std::string rows = "k,v,id\n";
    for (size_t i = 0; i < values.size(); ++i) {
      absl::StrAppend(&rows, values[i], ",", values[i], ",", i, "\n");
    }
    RunCliOk("apply " + table + " - --date 2021-01-01", rows);
    for (const char* column : {"k", "v"}) {
      for (size_t i = 0; i + 1 < values.size(); ++i) {
        const std::string flags = absl::StrCat("--columns id --where ", column, ">", values[i],
                                               " --where ", column, "<=", values[i + 1]);
        EXPECT_EQ(RunCliWithoutHeader(absl::StrCat("export ", table, " ", flags)),
                  absl::StrCat(i + 1, "\n"))
            << type << " " << flags;
      }
    }
  }
}

TEST_F(FiltersTest, FiltersEachColumnOfCompositeKey) {
  RunCliOk("create t --key region,n --columns region,n:int,id");
  RunCliOk("apply t - --date 2021-01-01",
           "region,n,id\ne,1,a\neast,1,b\neast,2,c\neast,3,d\nwest,2,e\n");
  EXPECT_EQ(ExportIds("t", "--where region=east --where n>=2"), "c d");
  EXPECT_EQ(ExportIds("t", "--scope region=east --where n<3"), "b c");
  EXPECT_EQ(ExportIds("t", "--where region=e --where region=west"), "a e");
  EXPECT_EQ(ExportIds("t", "--where region^=e --where region^=ea --where n=1"), "a b");
  EXPECT_EQ(ExportIds("t", "--where n=2 --where region=east"), "c");
  EXPECT_EQ(ExportIds("t", "--where n=2 --where n=3"), "c d e");
  EXPECT_EQ(ExportIds("t", "--scope region=east --where region>east"), "");
}

TEST_F(FiltersTest, EqualityAcceptsOperatorCharacters) {
  RunCliOk("create t --key id --columns id,a,a>");
  RunCliOk("apply t - --date 2021-01-01", "id,a,a>\n1,>5,x\n2,\"b=c,d\",y\n3,=,y\n");
  EXPECT_EQ(ExportIds("t", "--where a=>5"), "1");
  EXPECT_EQ(ExportIds("t", "--where a=b=c,d"), "2");
  EXPECT_EQ(ExportIds("t", "--where a=="), "3");
  EXPECT_EQ(ExportIds("t", "--where a>=x"), "1");
  EXPECT_EQ(ExportIds("t", "--where a>>x"), "2 3");
  EXPECT_EQ(ExportIds("t", "--where a<b=c"), "1 3");
}

TEST_F(FiltersTest, RejectsInvalidConditions) {
  LoadStaff();
  for (const auto& [flags, expected] : std::vector<std::pair<std::string, std::string>>{
           {"--where id", "takes column=value"},
           {"--where age>=1", "no column \"age\""},
           {"--where id<>1", "no operator <>;"},
           {"--where id<=>1", "no operator <=>;"},
           {"--where id>x", "column id: \"x\" is not an int"},
           {"--where id^=1", "requires type string"},
           {"--where id>1 --where id>=2", "two lower bounds"},
           {"--where id>10 --where id<2", "lower bound 10 exceeds the upper bound 2"}}) {
    EXPECT_THAT(RunCliExpectingError("count staff " + flags), HasSubstr(expected));
  }
}

TEST_F(FiltersTest, CountsMonthEndsBeforeAndAfterPrune) {
  LoadStaff();
  const std::string command = "count staff --daily 2018-04-30..2018-08-30 --month-ends";
  const std::string totals = "day,total\n2018-04-30,0\n2018-05-31,1\n2018-06-30,2\n2018-07-31,1\n";
  EXPECT_EQ(RunCliOk(command), totals);
  EXPECT_EQ(RunCliWithoutHeader(command + " --by dept --where dept^=dept"),
            "2018-05-31,dept2,1\n2018-06-30,dept1,1\n2018-07-31,dept1,1\n");
  EXPECT_THAT(RunCliExpectingError("count staff --daily 2018-05-01..2018-05-30 --month-ends"),
              HasSubstr("no month end"));

  RunCliOk("prune staff --yes --before 2018-06-20 --keep month-end");
  EXPECT_EQ(RunCliOk(command), totals);
  RunCliOk("prune staff --yes --before 2018-07-01");
  EXPECT_THAT(RunCliExpectingError(command), HasSubstr("prune cutoff"));
}

}  // namespace
}  // namespace zipper::test
