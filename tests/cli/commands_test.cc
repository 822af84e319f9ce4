#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using CommandsTest = CliTest;

TEST_F(CommandsTest, ExampleMergeMatchesExpectedTableAndIsIdempotent) {
  const std::string example_directory = GetSourcePath("examples/users/");
  const auto apply = [&](const std::string& file) {
    return RunProgram({GetZipperPath(), "apply", "users", example_directory + file, "--no-header"},
                      MakeRunOptions())
        .out;
  };
  RunCliOk(
      "create users --key userid --columns userid,phone,nick,gender:int,addr "
      "--start-column starttime --end-column endtime");
  EXPECT_EQ(apply("zipper.txt"), "1,10,10,0,0,0\n");
  EXPECT_EQ(apply("update.txt"), "2,3,2,1,0,0\n");
  EXPECT_EQ(RunCliWithoutHeader("export users --output tsv"),
            ReadFile(example_directory + "expected.tsv"));
  EXPECT_EQ(apply("update.txt"), "2,3,2,1,0,0\n") << "a repeat returns the first receipt";
  EXPECT_EQ(RunCliWithoutHeader("export users --output tsv"),
            ReadFile(example_directory + "expected.tsv"));
}

TEST_F(CommandsTest, EveryCommandHasHelpWithAnExample) {
  for (const std::string name :
       {"create",  "tables", "describe",  "alter", "drop",    "apply",   "sync", "get",
        "history", "export", "join",      "count", "loads",   "changes", "undo", "redo",
        "verify",  "prune",  "unarchive", "erase", "compact", "backup",  "help", "completion",
        "correct", "rename", "clone",     "watch", "publish", "consume", "jobs"}) {
    EXPECT_THAT(RunCliOk("--help"), HasSubstr("\n  " + name + " "));
    EXPECT_EQ(RunCliOk("help " + name), RunCliOk(name + " -h"));
    EXPECT_THAT(RunCliOk(name + " --help"),
                AllOf(HasSubstr("Examples:\n"), HasSubstr("  zipper " + name)));
  }
}

TEST_F(CommandsTest, UsageErrorsNameTheCause) {
  LoadStaff();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "a command is required"},
      {"frob", "unknown command \"frob\""},
      {"get", "TABLE is required"},
      {"get staff 2 --token secret", "unknown flag --token"},
      {"get staff 2 3", "the key of staff is id"},
      {"get staff x", "\"x\" is not an int"},
      {"get staff 2 --as-of --no-header", "--as-of needs a value"},
      {"get staff --as-of= 2", "--as-of needs a value"},
      {"get staff 2 --as-of 2018-02-30", "--as-of"},
      {"get staff 2 --as-of 2018-06-01 --as-of 2018-06-02", "given twice"},
      {"get staff 2 --version", "unknown flag --version"},
      {"get staff -hello", "unknown flag"},
      {"get staff 2 --extend-first", "--extend-first requires --as-of"},
      {"export staff --current --from 2018-06-01", "--current excludes --from"},
      {"export staff --current=false", "disallowed"},
      {"describe staff --columns id", "--columns requires --ddl"},
      {"help frob", "unknown command \"frob\""},
      {"completion fish", "one of bash, zsh"},
      {"get nobody 2", "nobody"},
      {"tables staff", "unexpected argument"},
      {"tables --output xml", "one of table, csv"},
      {"tables --token-file absent", "cannot read a token"},
      {"undo staff x", "a non-negative integer"},
      {"export staff --columns id,,name", "empty value"},
      {"export staff --columns id,id", "twice"},
      {"export staff --surrogate-key-column name", "twice"},
      {"export staff --columns salary", "no column \"salary\""},
      {"export staff --open-end 2018-06-01", "later than"},
      {"export staff --scope name=Li", "leading columns"},
      {"count staff --daily 2018-06-02..2018-06-01", "the earlier first"},
      {"changes staff", "--load"},
      {"alter staff", "specify a change"},
      {"create t --key a", "--columns"},
      {"create t --key a --columns a:text", "unknown type"},
      {"create t --key a --columns a,b --fixed c", "\"c\" is not among"},
      {"create t --key a --columns a,b --fixed b --overwrite b", "also named"},
  };
  for (const auto& [command_line, expected_message] : cases) {
    EXPECT_THAT(RunCliExpectingError(command_line), HasSubstr(expected_message)) << command_line;
  }
}

TEST_F(CommandsTest, KeyArgumentsAreParsedVerbatim) {
  RunCliOk("create t --key k --columns k,v");
  RunCliOk("apply t - --date 2021-01-01",
           "k,v\n\"[a,b]\",1\n-5,2\n--help,3\n010,4\n++,5\ndrop,6\n");
  EXPECT_EQ(RunCliWithoutHeader("get t [a,b] --columns v"), "1\n");
  EXPECT_EQ(RunCliWithoutHeader("get t -5 --columns v"), "2\n");
  EXPECT_EQ(RunCliOk("--no-header --output tsv get t --columns v -- --help"), "3\n");
  EXPECT_EQ(RunCliWithoutHeader("--columns=v get t -5"), "2\n");
  EXPECT_EQ(RunCliWithoutHeader("get t 010 --columns v"), "4\n");
  EXPECT_EQ(RunCliWithoutHeader("get t ++ --columns v"), "5\n");
  EXPECT_EQ(RunCliWithoutHeader("get t drop --columns v"), "6\n");
}

TEST_F(CommandsTest, UnknownFlagErrorOmitsItsValue) {
  for (const char* command_line : {"tables --token=secret", "undo t --token secret"}) {
    EXPECT_THAT(RunCliExpectingError(command_line),
                AllOf(HasSubstr("unknown flag --token"), Not(HasSubstr("secret"))));
  }
}

TEST_F(CommandsTest, ServerErrorsNameFlags) {
  RunCliOk("create t --key k --columns k,v");
  RunCliOk("apply t - --date 2021-01-01 --load-id a", "k,v\n1,x\n");
  struct Case {
    std::string flags;
    std::string input;
    std::string expected_message;
  };
  const std::string overlapping_rows =
      "k,v,start_date,end_date\n1,x,2021-02-01,2021-02-02\n1,y,2021-02-02,2021-02-03\n";
  const std::vector<Case> cases = {
      {"--date 2999-01-01", "k,v\n1,y\n", "pass --allow-future"},
      {"", "k,v,start_date,end_date\n1,y,2021-02-01,2999-01-01\n", "pass --open-end"},
      {"--date 2021-01-02 --snapshot", "k,v\n", "pass --allow-mass-delete"},
      {"--date 2021-01-02 --load-id a", "k,v\n1,y\n", "pass --replace"},
      {"--snapshot", "k,v\n", "pass --date"},
      {"--date 2021-01-02", "k,v\n1,y\n1,z\n", "pass --order-column"},
      {"", overlapping_rows, "pass --ends exclusive"},
  };
  for (const auto& [flags, input, expected_message] : cases) {
    const ProcessResult result = RunCli("apply t - " + flags, input);
    EXPECT_EQ(result.exit_code, 2) << flags;
    EXPECT_THAT(result.err, AllOf(HasSubstr(expected_message), Not(HasSubstr("`")))) << flags;
  }
  EXPECT_THAT(RunCli("apply t - --ends inclusive", overlapping_rows).err,
              AllOf(HasSubstr("overlaps"), Not(HasSubstr("--ends inclusive"))));
  EXPECT_THAT(RunCliExpectingError("create u --key k --columns k,start_date"),
              AllOf(HasSubstr("--start-column"), HasSubstr("--end-column")));
}

TEST_F(CommandsTest, CreateReadsColumnNamesFromHeader) {
  dir().WriteFile("u.csv",
                  "UserId;age;seen;start_date;end_date\r\n1;2;x;2021-01-01;9999-12-31\r\n");
  const std::string create =
      "create u --key userid --like u.csv --columns age:int --fixed age --overwrite all";
  RunCliOk(create);
  EXPECT_THAT(RunCliOk("describe u"),
              HasSubstr("columns,\"userid,age:int,seen\"\noverwrite,seen\nfixed,age\n"));
  EXPECT_THAT(RunCliExpectingError(create), HasSubstr("exists"));
  RunCliOk(create + " --if-not-exists");
  EXPECT_THAT(RunCliExpectingError("create u --key userid --like u.csv --if-not-exists"),
              HasSubstr("another schema"));
  EXPECT_THAT(RunCliExpectingError("create v --key id --like u.csv"),
              HasSubstr("no column \"id\""));
}

TEST_F(CommandsTest, DescribeAndTablesShowTheLastDayLoaded) {
  LoadStaff();
  EXPECT_THAT(RunCliOk("describe staff"), HasSubstr("\nlast_day,2018-07-01\n"));
  EXPECT_THAT(RunCliOk("describe staff --output json"),
              HasSubstr(R"("live_keys":1,"versions":4,)"));
  EXPECT_THAT(RunCliWithoutHeader("tables"), StartsWith("staff,id,day,1,4,4,2018-07-01,"));
}

TEST_F(CommandsTest, GetAndJoinReturnVersionAsOfDate) {
  LoadStaff();
  EXPECT_EQ(RunCliOk("get staff 2 --as-of 2018-05-22"),
            "id,name,dept,start_date,end_date\n2,Zhou,dept2,2018-05-01,2018-06-09\n");
  EXPECT_EQ(RunCliOk("join staff - --on id --time-column at",
                     "id,at\n2,2018-05-22\n2,2018-06-09\n2,2018-06-10\n"),
            "id,at,surrogate_key,miss\n2,2018-05-22,1,\n2,2018-06-09,1,\n2,2018-06-10,2,\n");
}

TEST_F(CommandsTest, GetAndHistoryExitWithOneAndReportMissReason) {
  LoadStaff();
  EXPECT_THAT(RunCliExpectingError("get staff 3", 1), HasSubstr("UNKNOWN_KEY"));
  EXPECT_THAT(RunCliExpectingError("get staff 10", 1), HasSubstr("DELETED"));
  EXPECT_THAT(RunCliExpectingError("get staff 2 --as-of 2018/4/30", 1), HasSubstr("BEFORE_FIRST"));
  EXPECT_EQ(RunCliWithoutHeader("get staff 2 --as-of 2018-04-30 --extend-first --columns dept"),
            "dept2\n");
  EXPECT_THAT(RunCliExpectingError("history staff 10 --to 2018-06-14", 1),
              HasSubstr("no version in that time range"));
  EXPECT_EQ(RunCliWithoutHeader("history staff 2 --from 2018-06-14 --columns dept --previous dept"),
            "dept3,dept2\ndept1,dept3\n");
  const ProcessResult partial_result = RunCli("get staff --surrogate-key 2,99,1 --columns dept");
  EXPECT_EQ(partial_result.exit_code, 1);
  EXPECT_EQ(partial_result.out, "dept\ndept3\ndept2\n");
  EXPECT_THAT(partial_result.err, HasSubstr("surrogate key 99: UNKNOWN_SURROGATE_KEY"));
}

TEST_F(CommandsTest, ScopedSnapshotsShareOneTable) {
  RunCliOk("create staff --key source,id --columns source,id:int,name");
  RunCliOk("apply staff - --date 2018-05-01 --snapshot --scope source=finance",
           "id,name\n1,Chen\n2,Zhang\n");
  RunCliOk("apply staff - --date 2018-05-01 --snapshot --scope source=risk",
           "id,name\n1,Li\n2,Zhou\n");
  EXPECT_EQ(RunCliWithoutHeader("export staff --columns name --surrogate-key-column sk"),
            "Chen,1\nZhang,2\nLi,3\nZhou,4\n");
  RunCliOk("apply staff - --date 2018-05-02 --snapshot --scope source=finance",
           "id,name\n1,Chen\n");
  EXPECT_EQ(RunCliWithoutHeader("count staff --by source"), "finance,1\nrisk,2\n");
  EXPECT_EQ(RunCliWithoutHeader("export staff --current --scope source=risk --columns name"),
            "Li\nZhou\n");
  EXPECT_EQ(RunCliWithoutHeader("get staff risk 2 --columns name"), "Zhou\n");
}

TEST_F(CommandsTest, CountSupportsAsOfAndDaily) {
  LoadStaff();
  EXPECT_EQ(RunCliOk("count staff"), "total\n1\n");
  EXPECT_EQ(RunCliWithoutHeader("count staff --as-of 2000-01-01"), "0\n");
  EXPECT_EQ(RunCliWithoutHeader("count staff --as-of 2018-06-15 --by dept"), "dept1,1\n,1\n");
  EXPECT_EQ(RunCliOk("count staff --daily 2018-06-14..2018-06-15"),
            "day,total,inserted,changed,deleted\n2018-06-14,1,0,0,0\n2018-06-15,2,1,1,0\n");
}

TEST_F(CommandsTest, UndoAndRedoShowInTheLedgerAndInChanges) {
  LoadStaff();
  const std::string export_command = "export staff --surrogate-key-column sk";
  const std::string before = RunCliOk(export_command);
  EXPECT_THAT(RunCli("undo staff 2 --dry-run").err, HasSubstr("Would undo load 2"));
  EXPECT_EQ(RunCliOk(export_command), before);

  EXPECT_EQ(RunCliOk("undo staff 2"), "inserted,changed,deleted,withdrawn\n0,1,0,1\n");
  EXPECT_THAT(RunCli("undo staff 2").err, HasSubstr("already undone"));
  EXPECT_EQ(RunCliOk("changes staff --load 2 --restamp --columns dept"),
            "id,change,start_date,end_date,restamp,dept_before,dept_after\n"
            "2,changed,2018-06-10,2018-06-14,true,dept3,dept2\n");
  const ProcessResult loads = RunCli("loads staff --last 3 --no-header");
  EXPECT_THAT(loads.out, StartsWith("2,delta,2018-06-10,2018-06-10,1,0,1,0,0,undone,"));
  EXPECT_THAT(RunCli("loads staff").err,
              HasSubstr("2018-05-02..2018-06-14, 2018-06-16..2018-06-30"));
  EXPECT_THAT(RunCliExpectingError("get staff --surrogate-key 2", 1), HasSubstr("WITHDRAWN"));

  RunCliOk("redo staff 2");
  EXPECT_EQ(RunCliOk(export_command), before);
  EXPECT_THAT(RunCliWithoutHeader("loads staff --gaps"), StartsWith("2018-05-02,2018-06-09,39\n"));
  EXPECT_THAT(RunCli("verify staff").err, HasSubstr("2 keys, 4 versions, no faults"));

  RunCliOk("correct staff 2 --set dept=dept9 --from 2018-05-02 --to 2018-05-31");
  EXPECT_THAT(RunCliWithoutHeader("loads staff --last 1"),
              StartsWith("5,correction,2018-05-02,2018-05-31,"));
  EXPECT_THAT(RunCliWithoutHeader("loads staff --gaps"), StartsWith("2018-05-02,2018-06-09,39\n"));
}

TEST_F(CommandsTest, ChangesListsTimeRange) {
  LoadStaff();
  EXPECT_EQ(RunCliWithoutHeader("changes staff --from 2018-06-15 --to 2018-07-01"),
            "2,changed,2018-06-15,9999-12-31,Zhou,Zhou,dept3,dept1\n"
            "10,inserted,2018-06-15,2018-06-30,,Li,,\n"
            "10,deleted,2018-07-01,9999-12-31,Li,,,\n");
}

TEST_F(CommandsTest, AlterAddsRenamesAndDrops) {
  LoadStaff();
  RunCliOk("alter staff --add tier:int --overwrite tier --rename dept=team --drop name");
  EXPECT_EQ(RunCliOk("get staff 2"),
            "id,team,tier,start_date,end_date\n2,dept1,,2018-06-15,9999-12-31\n");
  EXPECT_EQ(RunCliWithoutHeader("get staff 2 --columns name"), "Zhou\n");
  EXPECT_THAT(RunCliOk("describe staff"), HasSubstr("overwrite,tier\nfixed,\ndropped,name\n"));
}

TEST_F(CommandsTest, IrreversibleCommandsRequireYes) {
  LoadStaff();
  const std::string before = RunCliOk("export staff");
  for (const char* command_line :
       {"drop staff", "erase staff 2", "prune staff --before 2018-07-01"}) {
    const ProcessResult result = RunCli(command_line, "y\n");
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr("--yes"));
  }
  EXPECT_EQ(RunCliOk("export staff"), before);
  RunCliOk("drop staff --yes");
  EXPECT_EQ(RunCliWithoutHeader("tables"), "");
}

TEST_F(CommandsTest, UnarchiveOmitsErasedKeys) {
  LoadStaff();
  const std::string expected_history = RunCliOk("history staff 2 --surrogate-key-column sk");
  RunCliOk("prune staff --before 2018-07-02 --archive");
  EXPECT_THAT(RunCliExpectingError("get staff 2 --as-of 2018-05-22", 1), HasSubstr("PRUNED"));
  RunCliOk("erase staff 10 --yes");
  RunCliOk("unarchive staff");
  EXPECT_EQ(RunCliOk("export staff --surrogate-key-column sk"), expected_history);
}

TEST_F(CommandsTest, CompactAndBackupPrintResults) {
  LoadStaff();
  EXPECT_THAT(RunCliOk("compact staff"),
              AllOf(StartsWith("bytes_before,bytes_after\n"), Not(HasSubstr(",0\n"))));
  EXPECT_THAT(RunCliOk("backup"), StartsWith("backup,tables,bytes,kept\n1,1,"));
}

}  // namespace
}  // namespace zipper::test
