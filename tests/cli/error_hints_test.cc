// Tests that an error suggests only flags that help, and counts its rows.
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

class ErrorHintsTest : public CliTest {
 protected:
  ErrorHintsTest() { RunCliOk("create t --key id --columns id:int,city"); }

  std::string GetApplyError(const std::string& flags, const std::string& input) const {
    const ProcessResult result = RunCli("apply t - " + flags, input);
    EXPECT_EQ(result.exit_code, 2) << flags;
    return result.err;
  }
};

TEST_F(ErrorHintsTest, OmitsFlagThatWasGiven) {
  const std::string rows = "id,city,n\n1,Lyon,5\n1,Metz,5\n";
  EXPECT_THAT(GetApplyError("--date 2021-01-01 --ignore n", rows),
              testing::HasSubstr("--order-column"));
  EXPECT_THAT(GetApplyError("--date 2021-01-01 --order-column n", rows),
              testing::Not(testing::HasSubstr("--order-column")));
  const std::string undated_row = "id,city,at,end_date\n1,Lyon,,\n";
  EXPECT_THAT(GetApplyError("--time-column at", undated_row), testing::EndsWith("; pass --date\n"));
}

TEST_F(ErrorHintsTest, SuggestsOnlyTheEndsThatResolveAnOverlap) {
  const auto make_rows = [](const std::string& end) {
    return "id,city,start_date,end_date\n1,Lyon,2021-03-01," + end + "\n1,Metz,2021-03-04 11:30,\n";
  };
  EXPECT_THAT(GetApplyError("", make_rows("2021-03-04 11:30")),
              testing::EndsWith("pass --ends exclusive\n"));
  EXPECT_THAT(GetApplyError("", make_rows("2021-03-04 11:29:59")),
              testing::EndsWith("pass --ends inclusive\n"));
  for (const char* end : {"", "2021-03-09"}) {
    EXPECT_THAT(GetApplyError("", make_rows(end)), testing::Not(testing::HasSubstr("--")));
  }
}

TEST_F(ErrorHintsTest, SuggestsOpenEndOnlyForAnEnd) {
  const std::string header = "id,city,start_date,end_date\n";
  const std::string late_end = header + "1,Lyon,2021-03-01,2199-12-31\n";
  EXPECT_THAT(GetApplyError("", late_end), testing::HasSubstr("--open-end"));
  EXPECT_THAT(GetApplyError("--open-end 2999-12-31", late_end),
              testing::Not(testing::HasSubstr("--open-end")));
  EXPECT_THAT(GetApplyError("", header + "1,Lyon,2199-12-31,\n"),
              testing::Not(testing::HasSubstr("--open-end")));
}

TEST_F(ErrorHintsTest, CountsInvalidRowsOfAllFiles) {
  const ProcessResult result = RunShell(R"(
      for file in a b; do (echo id,city; seq -f 'x%g,Lyon' 20) > $file.csv; done
      "$0" apply t a.csv b.csv --date 2021-01-01)");
  EXPECT_THAT(result.err, testing::EndsWith("\n40 rows are invalid, of which 10 are listed\n"));
}

}  // namespace
}  // namespace zipper::test
