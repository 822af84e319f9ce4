#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

class ExportTest : public CliTest {
 protected:
  // Returns the contents of each file under `directory`, including hidden files, by relative path.
  std::map<std::string, std::string> ReadDirectoryFiles(const std::string& directory) const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(dir() / directory)) {
      if (entry.is_directory()) continue;
      files[entry.path().lexically_relative(dir() / directory)] = ReadFile(entry.path());
    }
    return files;
  }

  void LoadLargeTable() const {
    std::string rows = "k,v\n";
    for (int i = 0; i < 30'000; ++i) absl::StrAppend(&rows, i, ",some text to fill a pipe\n");
    RunCliOk("create many --key k --columns k:int,v");
    RunCliOk("apply many - --date 2021-01-01", rows);
  }

  void CreateEdgeCaseTable(const std::string& table, const std::string& grain) const {
    RunCliOk("create " + table + " --key k --time-zone America/New_York --grain " + grain +
             " --columns k,s,i:int,m:decimal,f:double,b:bool,d:date,t:timestamp");
  }

  // Gives every key two versions, with a gap that ends in the repeated hour of a DST transition.
  void LoadEdgeCaseTable(const std::string& grain) const {
    const std::string rows = ReadFile(GetSourcePath("tests/cli/edge_cases.jsonl"));
    CreateEdgeCaseTable(grain, grain);
    RunCliOk("apply " + grain + " - --date 2021-01-01", rows);
    RunCliOk(
        "apply " + grain + " - --date 2021-02-01T00:00:00.000001 --snapshot --allow-mass-delete",
        "k,s,i,m,f,b,d,t\n");
    RunCliOk("apply " + grain + " - --date 2021-11-07T01:30:00-05:00", rows);
  }

  void ExpectRoundTrip(const std::string& table, const std::string& flags,
                       const std::string& ends = "") {
    SCOPED_TRACE(table + " " + flags + " " + ends);
    const std::string copy = absl::StrCat("copy", ++copy_count_);
    CreateEdgeCaseTable(copy, table);
    const std::string shared_flags = " --surrogate-key-column sk " + ends;
    RunCliOk("apply " + copy + " -" + shared_flags,
             RunCliOk("export " + table + " " + flags + shared_flags));
    EXPECT_EQ(RunCliOk("export " + copy + " --output json" + shared_flags),
              RunCliOk("export " + table + " --output json" + shared_flags));
  }

 private:
  int copy_count_ = 0;
};

TEST_F(ExportTest, EveryFormatRoundTrips) {
  for (const std::string grain : {"day", "timestamp"}) {
    LoadEdgeCaseTable(grain);
    ASSERT_EQ(RunCliWithoutHeader("count " + grain), "11\n");
    for (const std::string format : {"csv", "tsv", "hive", "json", "excel"}) {
      ExpectRoundTrip(grain, "--output " + format);
    }
    ExpectRoundTrip(grain, "--no-header");
    ExpectRoundTrip(grain, "--output tsv --no-header");
    ExpectRoundTrip(grain, "", "--ends exclusive --open-end null");
    ExpectRoundTrip(grain, "", "--ends inclusive --open-end 2999-12-31");
  }
}

TEST_F(ExportTest, PartitionsRoundTripAsSnapshots) {
  LoadEdgeCaseTable("day");
  for (const std::string format : {"hive", "csv", "tsv", "json", "excel"}) {
    RunCliOk(absl::StrCat("export day --daily 2021-01-31..2021-02-01 --into ", format, " --output ",
                          format));
    CreateEdgeCaseTable(format, "day");
    RunCliOk(absl::StrCat("apply ", format, " ", format,
                          " --snapshot --partition dt --allow-mass-delete"));
    const std::string columns = " --as-of 2021-01-31 --columns k,s,i,m,f,b,d,t,end_date";
    EXPECT_EQ(RunCliOk(absl::StrCat("export ", format, columns)), RunCliOk("export day" + columns))
        << format;
  }
}

TEST_F(ExportTest, FlagsSelectRowsAndColumns) {
  LoadStaff();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--as-of 2018-06-15 --columns name,id", "Zhou,2\nLi,10\n"},
      {"--current --previous dept --surrogate-key-column sk",
       "2,Zhou,dept1,2018-06-15,9999-12-31,dept3,3\n"},
      {"--current --surrogate-key-column sk --columns sk,end_date,id", "3,9999-12-31,2\n"},
      {"--from 2018-06-09 --to 2018-06-10 --columns dept", "dept2\ndept3\n"},
      {"--where dept=dept3 --columns start_date", "2018-06-10\n"},
      {"--where-null dept --columns name", "Li\n"},
      {"--key-prefix 10 --columns name", "Li\n"},
      {"--key-from 3 --columns name", "Li\n"},
      {"--key-to 10 --limit 2 --columns dept", "dept2\ndept3\n"},
      {"--limit 0", ""},
      {"--key-prefix 2 --ends exclusive --open-end null --columns id,end_date",
       "2,2018-06-10\n2,2018-06-15\n2,\n"},
      {"--current --open-end 2999-12-31 --columns end_date", "2999-12-31\n"},
  };
  for (const auto& [flags, rows] : cases) {
    EXPECT_EQ(RunCliWithoutHeader("export staff " + flags), rows) << flags;
  }
}

TEST_F(ExportTest, DailyExportWritesOneSnapshotPerDay) {
  LoadStaff();
  RunCliOk("export staff --daily 2018-06-14..2018-06-15 --into days");
  EXPECT_THAT(ReadDirectoryFiles("days"),
              ElementsAre(Pair("dt=2018-06-14/part-00000.hive", "2\1Zhou\1dept3\n"),
                          Pair("dt=2018-06-15/part-00000.hive", "2\1Zhou\1dept1\n10\1Li\1\\N\n")));
  RunCliOk(
      "export staff --daily 2018-04-02..2018-07-20 --month-ends --into months --output csv "
      "--columns dept,id");
  EXPECT_THAT(ReadDirectoryFiles("months"),
              ElementsAre(Pair("dt=2018-04-30/part-00000.csv", "dept,id\n"),
                          Pair("dt=2018-05-31/part-00000.csv", "dept,id\ndept2,2\n"),
                          Pair("dt=2018-06-30/part-00000.csv", "dept,id\ndept1,2\n,10\n")));
}

TEST_F(ExportTest, DayBoundaryUsesTableTimeZone) {
  RunCliOk("create t --key k --columns k,v --grain timestamp --time-zone Asia/Shanghai");
  RunCliOk("apply t - --time-column at",
           "k,v,at\n1,a,2021-01-01T08:00\n1,b,2021-01-01T23:59:59\n1,c,2021-01-01T16:00Z\n");
  RunCliOk("export t --daily 2021-01-01..2021-01-02 --into days --columns v");
  EXPECT_THAT(ReadDirectoryFiles("days"),
              ElementsAre(Pair("dt=2021-01-01/part-00000.hive", "b\n"),
                          Pair("dt=2021-01-02/part-00000.hive", "c\n")));
}

TEST_F(ExportTest, RejectsUnloadedAndPrunedDays) {
  LoadStaff();
  EXPECT_THAT(RunCliExpectingError("export staff --daily 2018-07-01..2018-07-02 --into days"),
              HasSubstr("after 2018-07-01"));
  RunCliOk("prune staff --before 2018-06-20 --keep month-end --yes");
  EXPECT_THAT(RunCliExpectingError("export staff --daily 2018-06-19..2018-06-21 --into days"),
              HasSubstr("2018-06-19 is pruned"));
  EXPECT_FALSE(std::filesystem::exists(dir() / "days"));
  RunCliOk("export staff --daily 2018-05-01..2018-06-30 --month-ends --into days --columns dept");
  EXPECT_THAT(ReadDirectoryFiles("days"),
              ElementsAre(Pair("dt=2018-05-31/part-00000.hive", "dept2\n"),
                          Pair("dt=2018-06-30/part-00000.hive", "dept1\n\\N\n")));
}

TEST_F(ExportTest, RerunReplacesOnlyItsOwnFiles) {
  LoadStaff();
  const std::string daily = "export staff --daily 2018-06-10 --into days --columns dept";
  RunCliOk(daily);
  RunCliOk("undo staff 2");
  dir().WriteFile("days/.zipper-killed/dt=2018-06-10/part-00000.hive", "truncated");
  RunCliOk(daily);
  EXPECT_THAT(RunCliExpectingError(daily + " --output csv"),
              HasSubstr("already contains part-00000.hive"));
  EXPECT_THAT(ReadDirectoryFiles("days"),
              ElementsAre(Pair("dt=2018-06-10/part-00000.hive", "dept2\n")));
}

TEST_F(ExportTest, ManyPartitionsStayWithinFileDescriptorLimit) {
  LoadStaff();
  const ProcessResult result =
      RunShell(R"(ulimit -n 40; "$0" export staff --daily 2017-07-02..2018-07-01 --into days)");
  ASSERT_EQ(result.exit_code, 0) << result.err;
  EXPECT_EQ(ReadDirectoryFiles("days").size(), 365);
}

TEST_F(ExportTest, FailedWriteIsAnErrorAndLeavesNoPartition) {
  LoadLargeTable();
  const ProcessResult disk_full_result = RunShell(R"("$0" export many >/dev/full)");
  EXPECT_EQ(disk_full_result.exit_code, 2);
  EXPECT_THAT(disk_full_result.err, HasSubstr("No space left"));
  const ProcessResult size_limit_result =
      RunShell(R"(ulimit -f 100; "$0" export many --daily 2020-12-31..2021-01-01 --into days)");
  EXPECT_EQ(size_limit_result.exit_code, 2);
  EXPECT_THAT(size_limit_result.err, HasSubstr("days/dt=2021-01-01/part-00000.hive"));
  EXPECT_THAT(ReadDirectoryFiles("days"), IsEmpty());
}

TEST_F(ExportTest, ClosedPipeExitsWithoutError) {
  LoadLargeTable();
  const ProcessResult result = RunShell(R"("$0" export many | head -n 1)");
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.out, "k,v,start_date,end_date\n");
  EXPECT_EQ(result.err, "");
}

TEST_F(ExportTest, DdlPreservesDecimalPrecision) {
  RunCliOk("create t --key k --columns k,small:decimal,large:decimal,huge:decimal");
  RunCliOk("apply t - --date 2021-01-01", "k,small,large,huge\na,1e-25,-1e29,1e38\n");
  EXPECT_THAT(RunCliOk("describe t --ddl hive"),
              HasSubstr("`small` DECIMAL(38,25),\n  `large` DECIMAL(38,8),\n  `huge` STRING,"));
}

}  // namespace
}  // namespace zipper::test
