// Tests of the column filter of `zipper changes`.
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

class ChangesTest : public CliTest {
 protected:
  // Load 2 changes the region of 1 and 5 and the tier of 2, deletes 3 and inserts 4.
  void SetUp() override {
    RunCliOk("create t --key id --columns id,tier,region");
    RunCliOk("apply t - --date 2021-01-01", "id,tier,region\n1,a,N\n2,a,N\n3,a,N\n5,a,N\n");
    RunCliOk("apply t - --date 2021-01-02 --snapshot --allow-mass-delete",
             "id,tier,region\n1,a,S\n2,b,N\n4,a,S\n5,a,\n");
  }

  std::string ListChangedKeys(const std::string& flags) const {
    return RunShell("\"$0\" changes t --no-header " + flags + " | cut -d, -f1 | xargs").out;
  }
};

TEST_F(ChangesTest, ComparesOnlyNamedColumns) {
  for (const std::string selection : {"--load 2", "--from 2021-01-02"}) {
    SCOPED_TRACE(selection);
    EXPECT_EQ(ListChangedKeys(selection + " --columns region"), "1 3 4 5\n");
    EXPECT_EQ(ListChangedKeys(selection + " --columns id,tier"), "2 3 4\n");
    EXPECT_EQ(ListChangedKeys(selection + " --columns region,tier"), "1 2 3 4 5\n");
    EXPECT_EQ(ListChangedKeys(selection + " --columns id"), "1 2 3 4 5\n");
    EXPECT_EQ(ListChangedKeys(selection), "1 2 3 4 5\n");
  }
}

TEST_F(ChangesTest, RestampListsEveryNewSurrogateKeyRegardlessOfColumns) {
  EXPECT_EQ(ListChangedKeys("--load 2 --restamp --columns region"), "1 2 3 4 5\n");
}

}  // namespace
}  // namespace zipper::test
