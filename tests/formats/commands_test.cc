// Tests `zipper apply` and `zipper join` against a real server.
#include "absl/strings/str_cat.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ApplyCommandTest : public CliTest {
 protected:
  ApplyCommandTest() { RunCliOk("create t --key id --columns id:int,name"); }
};
using JoinCommandTest = CliTest;

TEST_F(ApplyCommandTest, DirectoryOfPartFilesIsOneLoad) {
  dir().WriteFile("parts/a.csv", "id,name\n1,a\n");
  dir().WriteFile("parts/b.json", R"({"name":"b","id":2})");
  dir().WriteFile("parts/c", "");
  dir().WriteFile("parts/_SUCCESS", "no rows");
  dir().WriteFile("parts/.a.csv.crc", "\xFF");
  const std::string apply_command = "apply t parts --date 2021/1/2";
  EXPECT_THAT(RunCliExpectingError(apply_command + " --expect-rows 3"), HasSubstr("has 2 rows"));
  dir().WriteFile("parts/d.csv", "3,c\nx,d\n");
  EXPECT_THAT(RunCliExpectingError(apply_command), HasSubstr("parts/d.csv:2: column id"));
  dir().WriteFile("parts/d.csv", "3,c\n1,d\n");
  EXPECT_THAT(RunCliExpectingError(apply_command),
              AllOf(HasSubstr("parts/d.csv:2"), HasSubstr("parts/a.csv:2")));
  dir().WriteFile("parts/d.csv", "3,c\n");
  EXPECT_EQ(RunCliWithoutHeader(apply_command + " --dry-run"), "1,3,3,0,0,0\n");
  EXPECT_EQ(RunCliWithoutHeader("export t"), "");
  EXPECT_EQ(RunCliWithoutHeader(apply_command + " --expect-rows 3"), "1,3,3,0,0,0\n");
}

TEST_F(ApplyCommandTest, InvalidRowInLargeFileLeavesTableUnchanged) {
  std::string text;
  for (int id = 0; id < 200'000; ++id) absl::StrAppend(&text, id, ",name\n");
  dir().WriteFile("big.csv", text + "7,name,more\n");
  EXPECT_THAT(RunCliExpectingError("apply t big.csv --date 2021-01-02"),
              HasSubstr("big.csv:200001: "));
  EXPECT_EQ(RunCliWithoutHeader("export t"), "");
}

TEST_F(ApplyCommandTest, RowOfOneMebibyteRoundTrips) {
  const std::string name(1 << 20, 'x');
  RunCliOk("apply t - --date 2021-01-02", "1," + name + "\n");
  EXPECT_TRUE(RunCliWithoutHeader("export t --columns name") == name + "\n");
}

TEST_F(ApplyCommandTest, ReplaceSelectsLoadByDateOrNumber) {
  RunCliOk("apply t - --date 2021-01-01", "1,wrong\n2,stray\n");
  RunCliOk("apply t - --date 2021-01-01 --replace", "1,a\n");
  RunCliOk("apply t - --date 2012-01-03", "1,b\n");
  RunCliOk("apply t - --date 2021-01-03 --replace-loads 3", "1,b\n");
  EXPECT_EQ(RunCliWithoutHeader("export t"),
            "1,a,2021-01-01,2021-01-02\n1,b,2021-01-03,9999-12-31\n");
}

TEST_F(ApplyCommandTest, UndoOfFileAppliedTwiceRemovesItsValues) {
  const std::string apply_command = "apply t - --date 2021-01-01";
  const std::string receipt = RunCliOk(apply_command, "1,wrong\n");
  const ProcessResult rerun = RunCli(apply_command, "1,wrong\n");
  EXPECT_EQ(rerun.out, receipt);
  EXPECT_THAT(rerun.err, HasSubstr("applied before, as load 1"));
  RunCliOk(apply_command, "1,right\n");
  EXPECT_THAT(RunCli(apply_command, "1,wrong\n").err, HasSubstr("Load 3 repeats load 1"));
  EXPECT_THAT(RunCli("undo t 1").err, HasSubstr("Undid loads 1, 3."));
  EXPECT_EQ(RunCliWithoutHeader("export t --columns name"), "right\n");
}

TEST_F(ApplyCommandTest, RerunOfImportWithSurrogateKeysIsRepeat) {
  const std::string apply_command = "apply t - --surrogate-key-column sk";
  const std::string text = "sk,id,name,start_date,end_date\n70,1,a,2021-01-01,9999-12-31\n";
  const std::string receipt = RunCliOk(apply_command, text);
  EXPECT_EQ(RunCliOk(apply_command, text), receipt);
  RunCliOk("apply t - --date 2021-01-01", "1,b\n");
  EXPECT_THAT(RunCli(apply_command, text).err, HasSubstr("first load"));
}

// A table with kKeyCount keys, and dumps of it that end in the middle of a line.
class UnterminatedInputTest : public ApplyCommandTest {
 protected:
  static constexpr int kKeyCount = 1000;
  static constexpr const char* kSnapshotFlags = " --snapshot --date 2021-01-02";

  UnterminatedInputTest() { RunCliOk("apply t - --date 2021-01-01", MakeLines(0, kKeyCount)); }

  // Returns one line for each id in [first_id, end_id).
  static std::string MakeLines(int first_id, int end_id, const std::string& before_id = "",
                               const std::string& after_id = ",125000\n") {
    std::string text;
    for (int id = first_id; id < end_id; ++id) absl::StrAppend(&text, before_id, id, after_id);
    return text;
  }

  // Expects that `script` rejects the snapshot, at a location that starts with `location`.
  void ExpectRejected(const std::string& script, const std::string& location) const {
    const ProcessResult result = RunShell(script + kSnapshotFlags);
    EXPECT_EQ(result.exit_code, 2) << script;
    EXPECT_THAT(result.err, AllOf(HasSubstr(location), HasSubstr("pass --allow-unterminated")))
        << script;
  }
};

TEST_F(UnterminatedInputTest, SnapshotThatClosesTenKeysNeedsFlag) {
  dir().WriteFile("dump.csv", MakeLines(0, 989) + "989,12");
  ExpectRejected("$0 apply t dump.csv", "dump.csv:990: ");
  ExpectRejected("$0 apply t dump.csv --allow-mass-delete", "close 10 of 1000");
  EXPECT_EQ(RunCliWithoutHeader("get t 989 --columns name"), "125000\n");
  const ProcessResult result =
      RunCli(absl::StrCat("apply t dump.csv --no-header --allow-unterminated", kSnapshotFlags));
  EXPECT_EQ(result.out, "2,990,0,1,10,989\n");
  EXPECT_EQ(result.err, "");
}

TEST_F(UnterminatedInputTest, EveryFormatAndSourceIsChecked) {
  dir().WriteFile("dump.csv", MakeLines(0, 920) + "920,12");
  ExpectRejected("cat dump.csv | $0 apply t -", "stdin:921: ");
  ExpectRejected("gzip < dump.csv > dump.gz && $0 apply t dump.gz", "dump.gz:921: ");
  ExpectRejected("iconv -t utf-16 dump.csv | $0 apply t - --encoding utf-16", "stdin:921: ");
  ExpectRejected(R"(tr , '\t' < dump.csv | $0 apply t -)", "stdin:921: ");
  ExpectRejected(R"(tr , '\001' < dump.csv | $0 apply t -)", "stdin:921: ");
  ExpectRejected(R"(tr '\n' '\r' < dump.csv | $0 apply t -)", "stdin:921: ");
  dir().WriteFile("crlf.csv", MakeLines(0, 920, "", ",125000\r\n") + "920,125000\r");
  ExpectRejected("$0 apply t crlf.csv", "crlf.csv:921: ");
  dir().WriteFile("escaped.tsv", MakeLines(0, 920, "", "\t125000\n") + "920\t12\\\n");
  ExpectRejected("$0 apply t escaped.tsv --format tsv", "escaped.tsv:921: ");
  dir().WriteFile("dump.json",
                  MakeLines(0, 920, R"({"name":"a","id":)", "}\n") + R"({"name":"a","id":920})");
  ExpectRejected("$0 apply t dump.json", "dump.json:921: ");
  dir().WriteFile("parts/dt=2021-01-02/a.csv", MakeLines(0, 20) + "20,12");
  dir().WriteFile("parts/dt=2021-01-02/b.csv", MakeLines(100, kKeyCount));
  ExpectRejected("$0 apply t parts/dt=2021-01-02", "a.csv:21: ");
  EXPECT_THAT(RunCliExpectingError("apply t parts --snapshot --partition dt"),
              HasSubstr("--allow-unterminated"));
}

TEST_F(UnterminatedInputTest, CompleteSnapshotLoadsSilently) {
  dir().WriteFile("lf.csv", MakeLines(0, 920));
  dir().WriteFile("cr.csv", MakeLines(0, 920, "", ",125000\r"));
  dir().WriteFile("crlf.csv", MakeLines(0, 920, "", ",125000\r\n"));
  dir().WriteFile("array.json", "[" + MakeLines(0, 919, R"({"name":"a","id":)", "},\n") +
                                    R"({"name":"a","id":919}])");
  dir().WriteFile("empty.csv", "");
  dir().WriteFile("bom.csv", "\xEF\xBB\xBF");
  for (const char* files : {"lf.csv empty.csv bom.csv", "cr.csv", "crlf.csv", "array.json"}) {
    const ProcessResult result = RunCli(absl::StrCat("apply t --dry-run ", files, kSnapshotFlags));
    EXPECT_EQ(result.err, "Dry run: nothing was written.\n") << files;
  }
}

TEST_F(UnterminatedInputTest, OtherLargeInputGetsNoticeAndSmallInputNone) {
  const std::string text = MakeLines(0, 990) + "990,12";
  for (const char* command :
       {"apply t - --date 2021-01-02", "apply t - --date 2021-01-03 --snapshot",
        "join t - --file-columns id,amount"}) {
    const ProcessResult result = RunCli(command, text);
    EXPECT_EQ(result.exit_code, 0) << command;
    EXPECT_THAT(result.err, HasSubstr("stdin:991: the last line has no line terminator"));
    EXPECT_THAT(RunCli(absl::StrCat(command, " --allow-unterminated"), text).err,
                Not(HasSubstr("terminator")));
  }
  const ProcessResult typed = RunCli("apply t - --date 2021-01-04", "1,typed");
  EXPECT_EQ(typed.exit_code, 0);
  EXPECT_EQ(typed.err, "");
}

TEST_F(ApplyCommandTest, ExclusiveEndsRequireEndsFlag) {
  dir().WriteFile("old.csv", "1,a,2021-01-01,2021-01-05\n1,b,2021-01-05,\n");
  EXPECT_THAT(RunCliExpectingError("apply t old.csv"), HasSubstr("--ends exclusive"));
  RunCliOk("apply t old.csv --ends exclusive");
  EXPECT_EQ(RunCliWithoutHeader("export t"),
            "1,a,2021-01-01,2021-01-04\n1,b,2021-01-05,9999-12-31\n");
}

TEST_F(ApplyCommandTest, SnapshotTimeComesFromTimeColumn) {
  RunCliOk("apply t - --date 2021-01-01", "1,a\n2,b\n");
  RunCliOk("apply t - --snapshot --time-column dt", "id,name,dt\n1,a,2021-01-05\n");
  EXPECT_EQ(RunCliWithoutHeader("export t"),
            "1,a,2021-01-01,9999-12-31\n2,b,2021-01-01,2021-01-04\n");
  dir().WriteFile("two.csv", "id,name,dt\n1,a,2021-01-06\n2,b,2021-01-07\n");
  EXPECT_THAT(RunCliExpectingError("apply t two.csv --snapshot --time-column dt"),
              HasSubstr("two.csv:3: a snapshot has one time"));
}

TEST_F(ApplyCommandTest, SnapshotWithDateKeepsRowTimes) {
  RunCliOk("apply t - --date 2021-01-01", "1,a\n2,b\n");
  const std::string flags = " --snapshot --date 2021-01-09 --time-column at";
  dir().WriteFile("late.csv", "id,name,at\n1,c,2021-01-10\n");
  EXPECT_THAT(RunCliExpectingError("apply t late.csv" + flags), HasSubstr("late.csv:2"));
  RunCliOk("apply t -" + flags, "id,name,at\n1,c,2021-01-05\n3,d,\n");
  EXPECT_EQ(RunCliWithoutHeader("export t"),
            "1,a,2021-01-01,2021-01-04\n1,c,2021-01-05,9999-12-31\n"
            "2,b,2021-01-01,2021-01-08\n3,d,2021-01-09,9999-12-31\n");
}

class PartialRowCommandTest : public CliTest {
 protected:
  PartialRowCommandTest() {
    RunCliOk("create t --key id --columns id:int,city,size:int");
    RunCliOk("apply t - --date 2021-01-01", "1,a,10\n2,b,20\n3,c,30\n");
  }
};

TEST_F(PartialRowCommandTest, PatchKeepsOnlyTheColumnsThatARowLacks) {
  dir().WriteFile("a.csv", "id,size\n1,\n");
  dir().WriteFile("b.json", R"({"id":2,"city":null} {"id":3,"size":31} {"id":4,"size":40})");
  EXPECT_THAT(RunCliExpectingError("apply t a.csv --date 2021-01-02"), HasSubstr("pass --patch"));
  EXPECT_THAT(RunCliExpectingError("apply t a.csv --date 2021-01-02 --snapshot"),
              Not(HasSubstr("--patch")));
  dir().WriteFile("keyless.csv", "city,size\nx,1\n");
  EXPECT_THAT(RunCliExpectingError("apply t keyless.csv --patch --date 2021-01-02"),
              HasSubstr("has no id, which is in the key"));
  RunCliOk("apply t a.csv b.json --patch --date 2021-01-02 --empty-cells clear");
  EXPECT_EQ(RunCliWithoutHeader("export t --current --columns id,city,size"),
            "1,a,\n2,,20\n3,c,31\n4,,40\n");
}

TEST_F(PartialRowCommandTest, EmptyCellsNeedAMeaning) {
  const std::string command = "apply t - --patch --date 2021-01-02";
  const std::string rows = "id,city,size\n1,x,\n2,\"\",21\n";
  EXPECT_THAT(RunCliExpectingError(command, rows),
              AllOf(HasSubstr("stdin:2: column size: the cell is empty"),
                    HasSubstr("stdin:3: column city"), HasSubstr("--empty-cells clear")));
  EXPECT_THAT(RunCliExpectingError("apply t - --date 2021-01-02 --empty-cells keep", rows),
              HasSubstr("needs --patch or --correct"));
  RunCliOk(command + " --empty-cells keep", rows);
  RunCliOk(command + " --delete-column gone", "id,city,gone\n3,,true\n");
  EXPECT_EQ(RunCliWithoutHeader("export t --current --columns id,city,size"), "1,x,10\n2,b,21\n");
  const std::string corrections = "id,city,size,start_date,end_date\n1,,11,2021-03-01,2021-03-31\n";
  EXPECT_THAT(RunCliExpectingError("apply t - --correct", corrections), HasSubstr("is empty"));
  RunCliOk("apply t - --correct --empty-cells keep", corrections);
  EXPECT_EQ(RunCliWithoutHeader("export t --as-of 2021-03-31 --columns id,city,size"),
            "1,x,11\n2,b,21\n");
}

TEST_F(PartialRowCommandTest, ColumnsOfAPatchAreNeverGuessed) {
  const std::string command = "apply t - --patch --date 2021-01-02";
  EXPECT_THAT(RunCliExpectingError(command, "1,x,20210102\n"), HasSubstr("--file-columns"));
  EXPECT_THAT(RunCliExpectingError(command, "id,ctiy\n1,x\n"), HasSubstr("--map ctiy=COL"));
  RunCliOk(command + " --file-columns id,city", "1,x\n");
  EXPECT_EQ(RunCliWithoutHeader("get t 1"), "1,x,10,2021-01-02,9999-12-31\n");
}

TEST_F(PartialRowCommandTest, CorrectSetsColumnsWithinTheRange) {
  const std::string range = " --from 2021-03-01 --to 2021-03-31";
  EXPECT_THAT(RunCliExpectingError("correct t 1" + range), HasSubstr("--set or --set-null"));
  EXPECT_THAT(RunCliExpectingError("correct t 1 --set id=2" + range), HasSubstr("is in the key"));
  EXPECT_THAT(RunCliExpectingError("correct t 1 --set town=x" + range), HasSubstr("no column"));
  EXPECT_THAT(RunCliExpectingError("correct t 1 --set size=x" + range), HasSubstr("column size"));
  const std::string command = "correct t 1 --set city=x,y --set-null size" + range;
  EXPECT_EQ(RunCliWithoutHeader(command + " --dry-run"), "2,1,0,1,0,0\n");
  EXPECT_EQ(RunCliWithoutHeader("history t 1"), "1,a,10,2021-01-01,9999-12-31\n");
  RunCliOk(command);
  EXPECT_EQ(RunCliWithoutHeader("history t 1"),
            "1,a,10,2021-01-01,2021-02-28\n1,\"x,y\",,2021-03-01,2021-03-31\n"
            "1,a,10,2021-04-01,9999-12-31\n");
}

TEST_F(PartialRowCommandTest, ClosedRangeNeedsCorrectOrAllowClose) {
  dir().WriteFile("range.csv", "id,city,size,start_date,end_date\n1,x,10,2021-03-01,2021-03-31\n");
  EXPECT_THAT(RunCliExpectingError("apply t range.csv"),
              AllOf(HasSubstr("--correct"), HasSubstr("--allow-close")));
  RunCliOk("apply t range.csv --allow-close");
  RunCliOk("apply t - --correct", "id,size,start_date,end_date\n2,21,2021-03-01,2021-03-31\n");
  EXPECT_EQ(RunCliWithoutHeader("export t --as-of 2021-03-31 --columns id,city,size"),
            "1,x,10\n2,b,21\n3,c,30\n");
  EXPECT_EQ(RunCliWithoutHeader("export t --current --columns id,size"), "2,20\n3,30\n");
}

TEST_F(ApplyCommandTest, PartitionedLoadResumesAfterFailureAndSkipsUndoneLoads) {
  dir().WriteFile("days/dt=2021-1-9/part", "1,a\n");
  dir().WriteFile("days/dt=2021-1-10/part", "1,b\n");
  dir().WriteFile("days/dt=2021-1-11/part", "x,c\n");
  const std::string apply_command = "apply t days --snapshot --partition dt --no-header";
  EXPECT_THAT(RunCliExpectingError("apply t days"), HasSubstr("--partition dt"));
  const ProcessResult failed_result = RunCli(apply_command);
  EXPECT_EQ(failed_result.exit_code, 2);
  EXPECT_EQ(failed_result.out, "1,1,1,0,0,0\n2,1,0,1,0,0\n");
  dir().WriteFile("days/dt=2021-1-11/part", "1,c\n");
  EXPECT_EQ(RunCliOk(apply_command), failed_result.out + "3,1,0,1,0,0\n");

  RunCliOk("undo t 2");
  RunCliOk(apply_command);
  EXPECT_EQ(RunCliWithoutHeader("export t --columns name"), "a\nc\n");
  dir().WriteFile("days/dt=2021-1-9/part", "1,z\n");
  EXPECT_THAT(RunCliExpectingError(apply_command),
              AllOf(HasSubstr("dt=2021-1-9"), HasSubstr("--replace")));
  dir().WriteFile("days/dt=2021-1-12/part", "1,d\n");
  RunCliOk(apply_command + " --replace");
  EXPECT_EQ(RunCliWithoutHeader("export t --columns name"), "z\nc\nd\n");
}

TEST_F(ApplyCommandTest, ReplayedFeedKeepsLaterEventsAndManualCorrections) {
  const auto make_event = [](const char* op, int64_t millis, int lsn, const char* name) {
    return absl::StrCat(R"({"op":")", op, R"(","after":{"id":1,"name":")", name,
                        R"("},"source":{"table":"t","ts_ms":)", millis, R"(,"lsn":)", lsn, "}}\n");
  };
  const std::vector<std::string> events = {make_event("r", 0, 5, "a"),
                                           make_event("u", 1609588800000, 9, "b"),
                                           make_event("u", 1609588800000, 10, "c")};
  const std::string apply_command = "apply t - --format debezium --date 2021-01-02";
  RunCliOk(apply_command, events[2] + events[0] + events[1] + events[2]);
  for (const std::string& event : events) {
    RunCliOk(apply_command, event);
    EXPECT_EQ(RunCliWithoutHeader("export t"), "1,c,2021-01-02,9999-12-31\n");
  }
  RunCliOk("apply t - --date 2021-01-02", "1,fixed\n");
  RunCliOk(apply_command, events[0] + events[1] + events[2]);
  EXPECT_EQ(RunCliWithoutHeader("export t"), "1,fixed,2021-01-02,9999-12-31\n");
}

TEST_F(JoinCommandTest, PreservesFactOrderAndText) {
  LoadStaff();
  const ProcessResult result = RunCli(
      "join staff - --on who --time-column at --columns dept,start_date --previous dept",
      "Orders\n\nWho;At\n2.0;2018/6/10 9:00\n;\n10;\n10;1 Jul 2018\n7;20190101\n2;2018-01-01\n");
  EXPECT_EQ(result.out,
            "Who,At,surrogate_key,miss,dept,start_date,dept_previous\n"
            "2.0,2018/6/10 9:00,2,,dept3,2018-06-10,dept2\n"
            ",,0,NULL_KEY,,,\n"
            "10,,0,NULL_TIME,,,\n"
            "10,1 Jul 2018,0,DELETED,,,\n"
            "7,20190101,0,UNKNOWN_KEY,,,\n"
            "2,2018-01-01,0,BEFORE_FIRST,,,\n");
  EXPECT_THAT(result.err, AllOf(HasSubstr("6 facts: 1 matched, 5 missed (UNKNOWN_KEY 1, "),
                                HasSubstr("1 fact later than the last day loaded, 2018-07-01")));
  EXPECT_EQ(RunCliOk("join staff - --as-of 2018-01-01 --extend-first --no-header", "id\n2\n"),
            "2,1,\n");
  EXPECT_EQ(RunCliOk("join staff - --file-columns n,id --no-header", "x\0012\n"), "x,2,3,\n");
  EXPECT_EQ(RunCliOk("join staff - --output json", "[{\"id\":2,\"a\":[1,\n2.50]},{\"b\":\"\\n\"}]"),
            R"({"id":2,"a":[1, 2.50],"b":null,"surrogate_key":3,"miss":null})"
            "\n"
            R"({"id":null,"a":null,"b":"\n","surrogate_key":0,"miss":"NULL_KEY"})"
            "\n");
  EXPECT_EQ(RunCliOk("join staff -", "id\n"), "id,surrogate_key,miss\n");
}

TEST_F(JoinCommandTest, SupportsCompositeKeysAndSecondDimension) {
  RunCliOk("create t --key source,a,b --columns source,a:int,b:int");
  RunCliOk("apply t - --date 2021-01-01 --scope source=risk", "4,56\n45,6\n");
  dir().WriteFile("f/1.csv", "b,x\n6,45\n");
  dir().WriteFile("f/2.json", R"({"x":4,"b":56})");
  for (const char* on_argument : {"b,x", "x,b", "b=b,x=a"}) {
    EXPECT_EQ(RunCliWithoutHeader(absl::StrCat("join t f --scope source=risk --on ", on_argument)),
              "6,45,2,\n56,4,1,\n");
  }
  EXPECT_THAT(RunCliExpectingError("join t f --on x,b"), HasSubstr("source, a, b"));
  EXPECT_THAT(RunCliExpectingError("join t f --scope source=risk"), HasSubstr("no column \"a\""));
  dir().WriteFile("again.csv", RunCliOk("join t f --scope source=risk --on x,b"));
  const std::string second_join = "join t again.csv --scope source=hr --on x,b";
  EXPECT_THAT(RunCliExpectingError(second_join), HasSubstr("--prefix"));
  EXPECT_THAT(RunCliOk(second_join + " --prefix hr_"),
              HasSubstr("miss,hr_surrogate_key,hr_miss\n6,45,2,,0,"));
}

// The input has more blocks than the command buffers.
TEST_F(JoinCommandTest, LargeInputKeepsFactsAlignedWithResults) {
  LoadStaff();
  std::string facts = "n,id\n";
  std::string expected;
  for (int n = 0; n < 1'100'000; ++n) {
    const std::string fact = absl::StrCat(n, n % 7 == 0 ? "," : n % 3 == 0 ? ",2" : ",5");
    absl::StrAppend(&facts, fact, "\n");
    absl::StrAppend(&expected, fact,
                    n % 7 == 0   ? ",0,NULL_KEY\n"
                    : n % 3 == 0 ? ",3,\n"
                                 : ",0,UNKNOWN_KEY\n");
  }
  dir().WriteFile("facts.csv", facts);
  EXPECT_TRUE(RunCliWithoutHeader("join staff facts.csv") == expected);
  // A stalled pipe reader applies backpressure, and a closed pipe ends the command with exit code
  // 0.
  EXPECT_EQ(RunShell("\"$0\" join staff facts.csv | (sleep 2; wc -l)").out, "1100001\n");
  EXPECT_EQ(RunShell("\"$0\" join staff facts.csv | head -n 1").exit_code, 0);
  dir().WriteFile("facts.csv", facts + "0,x\n");
  const ProcessResult failed_result = RunCli("join staff facts.csv");
  EXPECT_EQ(failed_result.exit_code, 2);
  EXPECT_THAT(failed_result.err, HasSubstr("facts.csv:1100002: column id"));
}

}  // namespace
}  // namespace zipper::test
