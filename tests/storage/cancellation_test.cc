// Each operation of the store fails on a cancelled thread, and changes nothing.
#include "model/cancellation.h"

#include <thread>

#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

class StoreCancellationTest : public UsersTableTest {
 protected:
  void SetUp() override {
    options_.backup_dir = dir_ / "backup";
    UsersTableTest::SetUp();
    ApplyLoad("2021-01-01", {{"ann", "A"}, {"bob", "A"}});
    ApplyLoad("2021-01-02", {{"ann", "B"}, {"bob", "B"}});
    ApplyLoad("2021-01-09", {{"ann", "C"}});
    ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-01-03", .archive = true}).ok());
  }

  CancellationFlag flag_ = true;
};

TEST_F(StoreCancellationTest, ReadsWithoutResultsFail) {
  const TableView view = GetView();
  const CancellationScope scope(&flag_);
  const auto sink = [](auto& /*block*/) { return absl::OkStatus(); };
  const Selection no_match{.equals = {{"name", "none"}}};
  EXPECT_EQ(ReasonOf(view.Scan({.selection = no_match}, sink)), "CANCELLED");
  EXPECT_EQ(ReasonOf(view.Scan({.selection = no_match, .limit = 1}, sink)), "CANCELLED");
  EXPECT_EQ(ReasonOf(view.Count({.selection = no_match}, sink)), "CANCELLED");
  EXPECT_EQ(ReasonOf(view.ScanChanges({.from = "2021-02-01"}, sink)), "CANCELLED");
  EXPECT_EQ(ReasonOf(view.ScanChanges({.load = LoadNumber{3}}, sink)), "CANCELLED");
  EXPECT_EQ(ReasonOf(view.LookUpSurrogateKeys({}, {SurrogateKey{1}}, sink)), "CANCELLED");
  EXPECT_EQ(ReasonOf(view.Verify().status()), "CANCELLED");
}

TEST_F(StoreCancellationTest, WritesFailAndChangeNothing) {
  const uint64_t commit_number = GetView().commit_number();
  {
    const CancellationScope scope(&flag_);
    EXPECT_EQ(ReasonOf(store_->Undo(kUsers, {{LoadNumber{3}}}).status()), "CANCELLED");
    EXPECT_EQ(ReasonOf(store_->Prune(kUsers, {.before = "2021-01-20", .archive = true}).status()),
              "CANCELLED");
    EXPECT_EQ(ReasonOf(store_->Unarchive(kUsers).status()), "CANCELLED");
    EXPECT_EQ(ReasonOf(store_->EraseKeys(kUsers, {.keys = {{"ann"}}}).status()), "CANCELLED");
    EXPECT_EQ(ReasonOf(store_->DropTable(kUsers)), "CANCELLED");
    EXPECT_EQ(ReasonOf(store_->Compact(kUsers)), "CANCELLED");
    EXPECT_EQ(ReasonOf(store_->CreateBackup().status()), "CANCELLED");
  }
  EXPECT_EQ(GetView().commit_number(), commit_number);
  EXPECT_EQ(GetView().Verify().value().fault_count, 0);
  EXPECT_EQ(ListFiles(options_.archive_dir, ".archive").size(), 1);
  ApplyLoad("2021-01-10", {{"ann", "D"}});
  EXPECT_EQ(store_->CreateBackup().value().backup, 1);
}

TEST_F(StoreCancellationTest, WaitForLockEnds) {
  Mutex mutex;
  const MutexLock lock(mutex);
  std::jthread([&] {
    const CancellationScope scope(&flag_);
    if (LockUnlessCancelled(mutex)) {
      mutex.unlock();
      ADD_FAILURE() << "two threads hold the mutex";
    }
  }).join();
}

}  // namespace
}  // namespace zipper::storage
