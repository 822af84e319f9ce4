// Tests the commit history, reads at a system time, incremental exports and watches.
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class SystemTimeCliTest : public CliTest {
 protected:
  std::string ReadPositionFile() const {
    std::string position = ReadFile(dir() / "position");
    position.pop_back();
    return position;
  }
};

TEST_F(SystemTimeCliTest, EveryReadCommandAnswersAsOfAnEarlierCommit) {
  LoadStaff();
  dir().WriteFile("facts.csv", "id,at\n2,2018-06-20\n10,2018-06-20\n");
  const std::vector<std::string> commands = {
      "get staff 2",
      "get staff --surrogate-key 3",
      "history staff 2 --previous dept",
      "export staff --surrogate-key-column sk",
      "count staff --daily 2018-06-09..2018-06-16 --by dept",
      "join staff facts.csv --time-column at --columns dept,end_date",
      "changes staff --from 2018-06-01"};
  std::vector<std::string> outputs;
  outputs.reserve(commands.size());
  for (const std::string& command : commands) outputs.push_back(RunCliOk(command));
  const std::string time = FormatMoment({absl::ToUnixMicros(absl::Now()), true}, {});
  RunCliOk("apply staff - --date 2018-06-12", "id,name,dept\n2,Late,dept9\n10,Early,\n");
  RunCliOk("undo staff 3");

  for (size_t i = 0; i < commands.size(); ++i) {
    EXPECT_NE(RunCli(commands[i]).out, outputs[i]) << commands[i];
    EXPECT_EQ(RunCliOk(commands[i] + (i % 2 == 0 ? " --as-of-load 4" : " --as-of-commit 5")),
              outputs[i]);
  }
  const ProcessResult known = RunCli(commands[3] + " --known-at " + time);
  EXPECT_EQ(known.out, outputs[3]);
  EXPECT_EQ(known.err, "Reading as of commit 5.\n");
  RunCliOk("export staff --as-of-load 2 --daily 2018-06-20 --into daily --output csv");
  EXPECT_EQ(ReadFile(dir() / "daily/dt=2018-06-20/part-00000.csv"), "id,name,dept\n2,Zhou,dept3\n");

  EXPECT_THAT(RunCliExpectingError("get staff 2 --as-of-commit 8"),
              HasSubstr("latest commit is 7"));
  EXPECT_THAT(RunCliExpectingError("get staff 2 --as-of-load 0"), HasSubstr("from 1 on"));
  EXPECT_THAT(RunCliExpectingError("count staff --known-at 2001-01-01"), HasSubstr("created at"));
  EXPECT_THAT(RunCliExpectingError("changes staff --load 2 --as-of-load 2"), HasSubstr("--load"));
}

TEST_F(SystemTimeCliTest, ReadAfterAConversionSaysSoAndHasNoSurrogateKeys) {
  LoadStaff();
  RunCliOk("alter staff --overwrite dept");
  const ProcessResult result =
      RunCli("export staff --as-of-load 2 --surrogate-key-column sk --no-header");
  EXPECT_EQ(result.out, "2,Zhou,dept3,2018-05-01,9999-12-31,\n");
  EXPECT_THAT(result.err, HasSubstr("has changed since commit 3"));
  EXPECT_THAT(RunCliExpectingError("get staff --surrogate-key 1 --as-of-load 2"),
              HasSubstr("cannot be traced back to commit 3"));
  EXPECT_EQ(RunCli("export staff --as-of-commit 6").err, "");
}

TEST_F(SystemTimeCliTest, ReadThatNeedsAnUnconvertibleValueIsRejected) {
  RunCliOk("create scores --key id --columns id,score --overwrite score");
  RunCliOk("apply scores - --date 2021-01-01", "id,score\na,none\n");
  RunCliOk("apply scores - --date 2021-01-02", "id,score\na,7\n");
  RunCliOk("undo scores 1");
  RunCliOk("alter scores --type score:int");

  EXPECT_EQ(RunCliWithoutHeader("get scores a --as-of-load 2"), "a,7,2021-01-01,9999-12-31\n");
  for (const char* command :
       {"get scores a --as-of-load 1", "count scores --as-of-load 1",
        "get scores a --as-of-load 2 --previous score", "changes scores --load 1 --as-applied"}) {
    const ProcessResult result = RunCli(command);
    EXPECT_EQ(result.exit_code, 2) << command << ": " << result.out;
    EXPECT_THAT(result.err, HasSubstr("column score")) << command;
  }
}

TEST_F(SystemTimeCliTest, LoadsListsEveryOperationInCommitOrder) {
  LoadStaff();
  RunCliOk("undo staff 2 3");
  RunCliOk("redo staff 3");
  RunCliOk("alter staff --add tier");
  RunCliOk("erase staff 10 --yes");
  RunCliOk("apply staff - --date 2018-07-02 --patch", "id,tier\n2,gold\n");
  RunCliOk("correct staff 2 --set dept=x --from 2018-07-03 --to 2018-07-04");
  RunCliOk("prune staff --before 2018-06-01 --archive");
  RunCliOk("unarchive staff");
  RunCliOk("rename staff people");
  RunCliOk("clone people copy");

  const auto list_operations = [&](const std::string& flags) {
    return RunShell("\"$0\" loads copy --output tsv " + flags +
                    " | cut -f1,2,18 | tr '\\t\\n' ': '")
        .out;
  };
  EXPECT_EQ(list_operations("--last 3 --no-header"),
            "4:snapshot:5 \\N:undo:6 \\N:redo:7 \\N:alter:8 \\N:erase:9 5:patch:10 6:correction:11 "
            "\\N:prune:12 \\N:unarchive:13 \\N:rename:14 \\N:clone:15 ");
  EXPECT_EQ(list_operations("--loads-only"),
            "load:kind:commit 1:delta:2 2:delta:3 3:delta:4 4:snapshot:5 5:patch:10 "
            "6:correction:11 ");
  EXPECT_THAT(RunCliOk("loads copy"), ContainsRegex("\n,undo,{12}2[0-9]{3}-[^,]*,loads 2 3,,,6\n"));
}

TEST_F(SystemTimeCliTest, ReadsTheCommitsOfRelease010) {
  const std::string archive_path = GetSourcePath("tests/storage/format1/files.tar.gz");
  ASSERT_EQ(RunProgram({"tar", "-xzf", archive_path, "-C", dir().path()}).exit_code, 0);
  const TestServer old_data({"--data-dir", dir() / "data", "--archive-dir", dir() / "archive"});
  const std::string flags = " --no-header --server " + old_data.address();
  EXPECT_EQ(RunShell("\"$0\" loads people" + flags + " | cut -d, -f2,18 | head -11 | xargs").out,
            "snapshot,2 delta,3 delta,4 snapshot,5 prune,6 erase,7 delta,8 delta,9 undo,10 "
            "unknown,11 delta,12\n");
  const std::string get_command = "get people a 2 --columns nick,start_date" + flags;
  EXPECT_EQ(RunCliOk(get_command + " --as-of-load 6"), "Wrong,2021-03-05\n");
  EXPECT_EQ(RunCliOk(get_command + " --as-of-commit 10"), "Zhou,2021-01-20\n");
  EXPECT_THAT(RunCliExpectingError(get_command + " --as-of-load 1"), HasSubstr("prune cutoff"));
}

TEST_F(SystemTimeCliTest, ExportSinceCommitPrintsChangedChainsAndTheNextPosition) {
  LoadStaff();
  EXPECT_EQ(RunCliOk("export staff --since-commit 0 --position-file position"),
            RunCliOk("export staff"));
  const std::string position = ReadPositionFile();
  const ProcessResult unchanged = RunCli("export staff --since-commit " + position);
  EXPECT_EQ(unchanged.out, "id,name,dept,start_date,end_date\n");
  EXPECT_EQ(unchanged.err, "Next: --since-commit " + position + "\n");

  RunCliOk("undo staff 3");
  EXPECT_EQ(
      RunCliWithoutHeader("export staff --surrogate-key-column sk --since-commit " + position),
      "2,Zhou,dept2,2018-05-01,2018-06-09,1\n2,Zhou,dept3,2018-06-10,2018-06-30,2\n"
      "2,Zhou,dept1,2018-07-01,9999-12-31,3\n10,,,,,\n");
  EXPECT_EQ(RunCliWithoutHeader("export staff --since-commit 5 --columns start_date,id"),
            "2018-05-01,2\n2018-06-10,2\n2018-07-01,2\n,10\n");
  EXPECT_THAT(RunCliExpectingError("export staff --since-commit 5 --columns id,dept"),
              HasSubstr("must include start_date"));
  EXPECT_THAT(RunCliExpectingError("export staff --since-commit 5:x:0"), HasSubstr("a position"));
  EXPECT_THAT(RunCliExpectingError("export staff --since-commit 7"),
              HasSubstr("latest commit is 6"));

  RunCliOk("alter staff --add tier");
  EXPECT_THAT(RunCliExpectingError("export staff --since-commit 5 --position-file position"),
              AllOf(HasSubstr("commit 7 altered the schema"), HasSubstr("--since-commit 0")));
  EXPECT_EQ(ReadPositionFile(), position);
}

TEST_F(SystemTimeCliTest, ExportSinceCommitRejectsReusedCommitNumbers) {
  LoadStaff();
  RunCliOk("export staff --since-commit 0 --position-file position");
  RunCliOk("drop staff --yes");
  LoadStaff();
  EXPECT_THAT(RunCliExpectingError("export staff --since-commit " + ReadPositionFile()),
              HasSubstr("another table"));
  EXPECT_THAT(RunCliExpectingError("export staff --since-commit 5"),
              HasSubstr("an earlier table had this name"));

  RunCliOk("export staff --since-commit 0 --position-file position");
  RunCliOk("export staff --since-commit " + ReadPositionFile());
  RunCliOk("backup");
  ASSERT_EQ(RunProgram({GetZipperdPath(), "restore", "--backup-dir", server().backup_dir(),
                        "--data-dir", dir() / "restored"})
                .exit_code,
            0);
  const TestServer restored({"--data-dir", dir() / "restored"});
  const std::string command = "export staff --server " + restored.address() + " --since-commit ";
  EXPECT_THAT(RunCliExpectingError(command + ReadPositionFile()), HasSubstr("has been restored"));
  EXPECT_THAT(RunCliExpectingError(command + "5"), HasSubstr("has been restored"));
  RunCliOk(command + "0 --position-file position");
  RunCliOk(command + ReadPositionFile());
}

TEST_F(SystemTimeCliTest, WatchPrintsEachCommitOnceAndResumes) {
  LoadStaff();
  Process watch({GetZipperPath(), "watch", "staff", "--limit", "2", "--no-header"},
                MakeRunOptions());
  ASSERT_TRUE(WaitUntil([&] { return watch.err().starts_with("Watching staff after 5:"); }));
  RunCliOk("undo staff 3");
  RunCliOk("apply staff - --date 2018-08-01", "id,name,dept\n3,Wu,\n");
  RunCliOk("erase staff 3 --yes");
  const ProcessResult first = watch.Wait();
  EXPECT_EQ(first.exit_code, 0);
  EXPECT_THAT(first.out, ContainsRegex("^6,undo,,0,1,1,,2[^,]*,load 3,6:[0-9a-f]{16}:0\n"
                                       "7,load,5,1,0,0,,2[^,]*,,7:[0-9a-f]{16}:0\n$"));

  const size_t position_offset = first.out.rfind(',') + 1;
  const std::string position =
      first.out.substr(position_offset, first.out.size() - position_offset - 1);
  EXPECT_THAT(RunCliWithoutHeader("watch staff --limit 1 --since-commit " + position),
              ContainsRegex("^8,erase,,,,"));
  EXPECT_THAT(RunCliOk("watch staff --since-commit 0 --limit 2 --output table"),
              ContainsRegex("^commit 1 at .*: create.*\ncommit 2 at .*: load 1, 1 inserted"));
  EXPECT_THAT(RunCliExpectingError("watch staff --since-commit 9"),
              HasSubstr("latest commit is 8"));
}

}  // namespace
}  // namespace zipper::test
