// Every read of a pruned table returns what it returned before the prune, or is rejected.
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

using testing::HasSubstr;

class PrunedReadsTest : public CliTest {
 protected:
  // The tests prune before 2021-03-10. Until then, `moved` changes its city twice, `stable` never
  // changes, and `gone` and `back` are deleted. On 2021-04-01, `back` returns and `new` is
  // inserted.
  void SetUp() override {
    RunCliOk("create t --key id --columns id,city,tier");
    ApplySnapshot("2021-01-01", "back,gz,1\ngone,gz,1\nmoved,gz,1\nstable,gz,1\n");
    ApplySnapshot("2021-02-05", "moved,sh,1\nstable,gz,1\n");
    ApplySnapshot("2021-02-10", "moved,bj,1\nstable,gz,1\n");
    ApplySnapshot("2021-04-01", "back,sh,1\nmoved,bj,2\nnew,sz,1\nstable,gz,1\n");
  }

  void ApplySnapshot(const std::string& date, const std::string& rows) const {
    RunCliOk("apply t - --snapshot --allow-mass-delete --date " + date, "id,city,tier\n" + rows);
  }

  void Prune(const std::string& flags = "") const {
    RunCliOk("prune t --yes --before 2021-03-10 " + flags);
  }

  std::string JoinAfterCutoff(const std::string& flags) const {
    std::string facts = "id,at\n";
    for (const char* id : {"back", "gone", "moved", "new", "stable", "unknown"}) {
      for (const char* date : {"2021-03-10", "2021-03-31", "2021-04-01"}) {
        facts += std::string(id) + "," + date + "\n";
      }
    }
    return RunCliOk("join t - --on id --time-column at " + flags, facts);
  }
};

TEST_F(PrunedReadsTest, RejectsRangesThatIncludePrunedTime) {
  const std::string command = "export t --from 2021-03-10 --to 2021-04-30";
  const std::string expected = RunCliOk(command);
  Prune();
  for (const char* read :
       {"export t --from 2021-01-01 --to 2021-01-31", "export t --from 2021-03-09",
        "export t --to 2021-04-30", "export t --from 2021-01-01 --limit 1",
        "history t moved --from 2021-01-01", "history t gone --to 2021-04-30",
        "count t --as-of 2021-01-31", "count t --daily 2021-03-09..2021-03-12",
        "changes t --from 2021-03-09", "changes t --to 2021-04-30", "changes t --load 2"}) {
    EXPECT_THAT(RunCliExpectingError(read), HasSubstr("2021-03-10")) << read;
  }
  EXPECT_EQ(RunCliOk(command), expected);
  EXPECT_THAT(RunCli("export t").err, HasSubstr("complete only from 2021-03-10"));
  EXPECT_THAT(RunCli("history t gone").err, HasSubstr("complete only from 2021-03-10"));
}

TEST_F(PrunedReadsTest, ReadsOnlyMonthEndsBeforeCutoff) {
  const std::string month_end = "export t --from 2021-01-31 --to 2021-01-31";
  const std::string expected = RunCliOk(month_end);
  const std::string daily = "export t --daily 2021-01-01..2021-04-01 --month-ends --into ";
  RunCliOk(daily + "before");
  Prune("--keep month-end");
  EXPECT_EQ(RunCliOk(month_end), expected);
  RunCliExpectingError("export t --from 2021-01-31 --to 2021-02-28");
  RunCliOk(daily + "after");
  EXPECT_EQ(RunShell("diff -r before after").exit_code, 0);
}

TEST_F(PrunedReadsTest, PruneChangesNoLookupAfterCutoff) {
  const std::string expected = JoinAfterCutoff("");
  const std::string expected_extended = JoinAfterCutoff("--extend-first");
  ASSERT_THAT(expected_extended, HasSubstr("back,2021-03-31,0,DELETED"));
  for (const char* prune :
       {"prune t --before 2021-02-07 --archive", "prune t --before 2021-03-01 --archive",
        "unarchive t", "prune t --yes --before 2021-03-10"}) {
    RunCliOk(prune);
    EXPECT_EQ(JoinAfterCutoff(""), expected) << prune;
    EXPECT_EQ(JoinAfterCutoff("--extend-first"), expected_extended) << prune;
    EXPECT_THAT(RunCliExpectingError("get t gone", 1), HasSubstr("DELETED")) << prune;
  }
}

TEST_F(PrunedReadsTest, PreviousValueIsExactOrRejected) {
  const std::string flags = " --columns id --no-header --previous ";
  const std::string expected = RunCliOk("export t" + flags + "city,tier");
  Prune("--archive --keep month-end");
  EXPECT_EQ(RunCliOk("get t moved" + flags + "tier"), "moved,1\n");
  EXPECT_EQ(RunCliOk("history t moved" + flags + "tier"), "moved,\nmoved,\nmoved,1\n");
  EXPECT_EQ(RunCliOk("get t stable" + flags + "city"), "stable,\n");
  EXPECT_EQ(RunCliOk("get t new" + flags + "city"), "new,\n");
  for (const char* read : {"get t moved", "get t back", "export t --current"}) {
    EXPECT_THAT(RunCliExpectingError(read + flags + "city"), HasSubstr("pass --null-if-pruned"));
  }
  EXPECT_EQ(RunCliOk("get t moved --null-if-pruned" + flags + "city,tier"), "moved,,1\n");
  RunCliOk("unarchive t");
  EXPECT_EQ(RunCliOk("export t" + flags + "city,tier"), expected);
}

TEST_F(PrunedReadsTest, EraseRemovesRecordOfPrunedKey) {
  Prune();
  RunCliOk("erase t gone --yes");
  EXPECT_THAT(RunCliExpectingError("get t gone", 1), HasSubstr("UNKNOWN_KEY"));
}

}  // namespace
}  // namespace zipper::test
