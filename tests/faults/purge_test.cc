// Tests of erases, prunes and drops while a reader holds a view of the table.
#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <optional>
#include <set>
#include <thread>

#include "model/error.h"
#include "tests/faults/simulated_node.h"
#include "tests/support/process.h"
#include "tests/support/stored_files.h"

namespace zipper::test {
namespace {

class OpenView : public LoadedTableTest {
 protected:
  static constexpr const char* kErasedValue = "value-of-the-erased-key";

  void SetUp() override {
    node_.options.compress = false;
    LoadedTableTest::SetUp();
    ASSERT_OK(node_.LoadRows(MakeDeltaSpec(4), MakeIdValueRows(99, 1, kErasedValue)).status());
    ASSERT_OK(store_->Compact("t"));
    ASSERT_TRUE(HasErasedValue("data"));
    view_ = store_->GetView("t").value();
  }

  bool HasErasedValue(const std::string& directory) const {
    return !FindFilesContaining(disk_ / directory, kErasedValue).empty();
  }

  // Starts `write`, and waits until it is committed.
  std::future<absl::Status> StartWrite(const std::function<absl::Status()>& write) const {
    const auto get_commit_number = [&] {
      const auto view = store_->GetView("t");
      return view.ok() ? view->commit_number() : 0;
    };
    const uint64_t commit_number = get_commit_number();
    std::future<absl::Status> result = std::async(std::launch::async, write);
    EXPECT_TRUE(WaitUntil([&] { return get_commit_number() != commit_number; }));
    return result;
  }

  std::future<absl::Status> StartErase() const {
    return StartWrite([this] { return store_->Erase("t", {"key99"}).status(); });
  }

  std::optional<storage::TableView> view_;
};

TEST_P(OpenView, LoadsCommitWhileEraseAndPruneWait) {
  auto erase = StartErase();
  EXPECT_OK(LoadDay(5));
  auto prune = StartWrite([&] { return store_->Prune("t", {.before = "2000-01-03"}).status(); });
  EXPECT_OK(LoadDay(6));
  EXPECT_OK(store_->Flush("t"));
  EXPECT_TRUE(HasErasedValue("data/"));
  view_.reset();
  EXPECT_OK(erase.get());
  EXPECT_OK(prune.get());
  EXPECT_FALSE(HasErasedValue("data/"));
  EXPECT_OK(node_.VerifyAndDumpTables().status());
}

TEST_P(OpenView, RestartCompletesPendingPurge) {
  auto erase = StartErase();
  EXPECT_OK(LoadDay(5));
  SimulatedNode restarted_node(GetParam(), disk_.CaptureImage(FaultInjectionDisk::DataLoss::kAll));
  view_.reset();
  EXPECT_OK(erase.get());
  restarted_node.options.compress = false;
  ASSERT_OK(restarted_node.Start());
  EXPECT_THAT(FindFilesContaining(restarted_node.disk / "data", kErasedValue), testing::IsEmpty());
}

TEST_P(OpenView, ViewReadsReplacedSegmentsUntilItIsReleased) {
  const auto has_value = testing::Contains(
      testing::Field(&SegmentContents::records, testing::HasSubstr(kErasedValue)));
  ASSERT_OK(store_->Undo("t", {.loads = {LoadNumber{4}}}).status());
  ASSERT_OK(store_->Compact("t"));
  store_->RunMaintenance({});
  EXPECT_THAT(ReadSegmentFiles(disk_ / "data"), has_value);
  EXPECT_EQ(view_->Verify().value().fault_count, 0);
  view_.reset();
  store_->RunMaintenance({});
  EXPECT_THAT(ReadSegmentFiles(disk_ / "data"), testing::Not(has_value));
}

TEST_P(OpenView, PowerLossDuringEraseLeavesTheKeyOrNoneOfItsBytes) {
  view_.reset();
  std::set<DiskImage> images;
  disk_.SetFaultHook([&](const std::string& operation, const std::string& /*path*/) {
    if (operation == "sync") images.insert(disk_.CaptureImage(FaultInjectionDisk::DataLoss::kAll));
    return true;
  });
  EXPECT_OK(store_->Erase("t", {"key99"}).status());
  disk_.SetFaultHook(nullptr);
  images.insert(disk_.CaptureImage(FaultInjectionDisk::DataLoss::kAll));
  for (const DiskImage& image : images) {
    SimulatedNode node(GetParam(), image);
    node.options.compress = false;
    ASSERT_OK(node.Start());
    EXPECT_EQ(FindFilesContaining(node.disk / "data", kErasedValue).empty(),
              !node.DumpTables().value().contains(kErasedValue));
  }
}

TEST_P(OpenView, EraseWaitsForMergeThatHasReadTheKey) {
  view_.reset();
  // These keys follow key99, and make the merge of its segment due.
  ASSERT_OK(node_.LoadRows(MakeDeltaSpec(5), MakeIdValueRows(9900, 40, "new")).status());
  ASSERT_OK(node_.LoadRows(MakeDeltaSpec(6), MakeIdValueRows(99, 1, "new")).status());
  // Holds the merge before it creates its first file, until the erase is committed.
  std::atomic<bool> is_merging = false;
  const uint64_t commit_number = store_->GetView("t")->commit_number();
  disk_.SetCreateHook([&](const std::string& path) {
    if (!path.starts_with("data/staging") || is_merging.exchange(true)) return;
    WaitUntil([&] { return store_->GetView("t")->commit_number() > commit_number; });
  });
  const std::jthread maintenance_thread([&] { store_->RunMaintenance({}); });
  EXPECT_TRUE(WaitUntil([&] { return is_merging.load(); }));
  EXPECT_OK(store_->Erase("t", {"key99"}).status());
  EXPECT_FALSE(HasErasedValue("data"));
  disk_.SetCreateHook(nullptr);
  EXPECT_THAT(node_.VerifyAndDumpTables().value(), testing::Not(testing::HasSubstr(kErasedValue)));
}

TEST_P(OpenView, BackupWaitsForPendingPurge) {
  auto erase = StartErase();
  auto backup = std::async(std::launch::async, [&] { return store_->CreateBackup().status(); });
  EXPECT_EQ(backup.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  view_.reset();
  EXPECT_OK(erase.get());
  EXPECT_OK(backup.get());
  EXPECT_FALSE(HasErasedValue("backup/"));
}

TEST_P(OpenView, OtherTablesAreCreatedAndDroppedWhileDropWaits) {
  auto drop = StartWrite([&] { return store_->DropTable("t"); });
  EXPECT_OK(store_->CreateTable("other", MakeIdValueSchema()).status());
  EXPECT_OK(store_->DropTable("other"));
  view_.reset();
  EXPECT_OK(drop.get());
  EXPECT_THAT(store_->ListTables(), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Faults, OpenView, GetAllCommitModes());

}  // namespace
}  // namespace zipper::test
