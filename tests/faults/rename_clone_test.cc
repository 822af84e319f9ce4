// Tests of rename and clone under crashes and failed writes, and with archives and backups.
#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <future>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "model/error.h"
#include "tests/faults/simulated_node.h"
#include "tests/support/process.h"
#include "tests/support/stored_files.h"

namespace zipper::test {
namespace {

using storage::Store;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The table "t" has the keys key0 to key2, and one archive.
class RenameCloneTest : public testing::Test {
 protected:
  using DataLoss = FaultInjectionDisk::DataLoss;
  using Write = std::function<absl::Status(Store&)>;

  void SetUp() override {
    node_.options.compress = false;
    ASSERT_OK(node_.Start());
    ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
    for (int day = 1; day <= 4; ++day) ASSERT_OK(LoadDay("t", day));
    ASSERT_OK(store_->Prune("t", {.before = "2000-01-03", .archive = true}).status());
    ASSERT_OK(LoadDay("t", 5));
  }

  absl::Status LoadDay(const std::string& table, int day) const {
    ZIPPER_ASSIGN_OR_RETURN(const auto load, store_->BeginLoad(table, MakeDeltaSpec(day)));
    ZIPPER_RETURN_IF_ERROR(load->Add(MakeIdValueRows(0, 3, absl::StrCat(day))));
    return load->Finish(3).status();
  }

  TableInfo GetInfo(const std::string& table) const { return store_->GetView(table)->GetInfo(); }

  static size_t CountArchiveFiles(const SimulatedNode& node) {
    return std::ranges::distance(std::filesystem::directory_iterator(node.options.archive_dir));
  }

  static std::string DumpWithArchiveCount(const SimulatedNode& node) {
    const absl::StatusOr<std::string> tables = node.VerifyAndDumpTables();
    EXPECT_OK(tables.status());
    return absl::StrCat(tables.value_or(""), CountArchiveFiles(node));
  }

  static absl::Status Rename(Store& store) { return store.RenameTable("t", {"u"}).status(); }
  static absl::Status Clone(Store& store) {
    const absl::Status status = store.CloneTable("t", {"u"}).status();
    return HasReason(status, Reason::kTableExists) ? absl::OkStatus() : status;
  }

  // Expects a restart after a crash at any point of `write` to find the state before or after it.
  void ExpectAtomicAcrossCrashes(const Write& write) {
    const std::string before = DumpWithArchiveCount(node_);
    std::set<DiskImage> images;
    node_.disk.SetFaultHook([&](const std::string& /*operation*/, const std::string& /*path*/) {
      for (const DataLoss loss : {DataLoss::kAll, DataLoss::kNone}) {
        DiskImage image = node_.disk.CaptureImage(loss);
        // Startup reads none of these files, so they would only add equivalent images.
        std::erase_if(image, [](const auto& file) {
          return file.first.starts_with("data/staging/") || file.first.contains("/OPTIONS-");
        });
        images.insert(std::move(image));
      }
      return true;
    });
    ASSERT_OK(write(*store_));
    node_.disk.SetFaultHook(nullptr);
    const DiskImage acknowledged = node_.disk.CaptureImage(DataLoss::kAll);
    const std::string after = DumpWithArchiveCount(node_);
    ASSERT_NE(before, after);
    images.insert(acknowledged);
    for (const DiskImage& image : images) {
      SimulatedNode restarted(CommitMode::kBatched, image);
      ASSERT_OK(restarted.Start());
      EXPECT_THAT(DumpWithArchiveCount(restarted),
                  AnyOf(after, image == acknowledged ? after : before));
      ASSERT_OK(write(*restarted.store));
      EXPECT_EQ(DumpWithArchiveCount(restarted), after);
    }
  }

  // Fails each file operation of `write` in turn, and expects a retry to complete it.
  void ExpectRetryCompletes(const Write& write) {
    store_.reset();
    const DiskImage image = node_.disk.CaptureImage(DataLoss::kNone);
    ASSERT_OK(node_.Start());
    ASSERT_OK(write(*store_));
    const std::string after = DumpWithArchiveCount(node_);
    const int stride = GetEnvInt("ZIPPER_EVERY_FAULT", 0) != 0 ? 1 : 5;
    for (int failing_index = 0;; failing_index += stride) {
      SimulatedNode node(CommitMode::kBatched, image);
      ASSERT_OK(node.Start());
      std::string failed_operation;
      int index = 0;
      node.disk.SetFaultHook([&](const std::string& operation, const std::string& path) {
        if (index++ != failing_index) return true;
        failed_operation = absl::StrCat(operation, " ", path);
        return false;
      });
      write(*node.store).IgnoreError();
      node.disk.SetFaultHook(nullptr);
      if (failed_operation.empty()) break;
      ASSERT_OK(write(*node.store)) << failed_operation;
      EXPECT_EQ(DumpWithArchiveCount(node), after) << failed_operation;
    }
  }

  SimulatedNode node_{CommitMode::kBatched};
  std::unique_ptr<Store>& store_ = node_.store;
};

TEST_F(RenameCloneTest, RenameIsAtomicAcrossCrashes) { ExpectAtomicAcrossCrashes(Rename); }
TEST_F(RenameCloneTest, CloneIsAtomicAcrossCrashes) { ExpectAtomicAcrossCrashes(Clone); }
TEST_F(RenameCloneTest, RetryCompletesFailedRename) { ExpectRetryCompletes(Rename); }
TEST_F(RenameCloneTest, RetryCompletesFailedClone) { ExpectRetryCompletes(Clone); }

TEST_F(RenameCloneTest, MaintenanceCompletesFailedRename) {
  node_.disk.SetFaultHook([](const std::string& /*operation*/, const std::string& path) {
    return !path.contains("former-names");
  });
  EXPECT_FALSE(Rename(*store_).ok());
  node_.disk.SetFaultHook(nullptr);
  EXPECT_EQ(ReasonOf(LoadDay("t", 6)), "CONCURRENT_CHANGE");
  store_->RunMaintenance({});
  EXPECT_OK(LoadDay("u", 6));
}

TEST_F(RenameCloneTest, CloneSharesFilesAndEachTableKeepsItsArchive) {
  ASSERT_OK(Clone(*store_));
  size_t shared_file_count = 0;
  for (const auto& file : std::filesystem::directory_iterator(node_.disk / "data/tables/t")) {
    if (file.path().extension() == ".sst" && file.hard_link_count() == 2) ++shared_file_count;
  }
  EXPECT_GE(shared_file_count, 2);
  EXPECT_NE(GetInfo("u").table_id, GetInfo("t").table_id);

  ASSERT_OK(store_->CloneTable("t", {"v"}).status());
  ASSERT_OK(store_->CloneTable("t", {"w"}).status());
  ASSERT_OK(store_->Erase("u", {"key1"}).status());
  ASSERT_OK(store_->Prune("v", {.before = "2000-01-03", .discard_archives = true}).status());
  ASSERT_OK(store_->DropTable("t"));
  EXPECT_EQ(CountArchiveFiles(node_), 2);
  ASSERT_OK(store_->Unarchive("u").status());
  ASSERT_OK(store_->Unarchive("w").status());
  EXPECT_EQ(CountArchiveFiles(node_), 0);
  EXPECT_EQ(GetInfo("u").versions, 10);
  EXPECT_EQ(GetInfo("v").versions, 12);
  EXPECT_EQ(GetInfo("w").versions, 15);
  EXPECT_OK(node_.VerifyAndDumpTables().status());
}

TEST_F(RenameCloneTest, EraseNamesRelatedTablesUntilNoFileHasKey) {
  ASSERT_OK(Clone(*store_));
  ASSERT_OK(store_->CloneTable("u", {"v"}).status());
  ASSERT_OK(store_->RenameTable("v", {"w"}).status());
  ASSERT_OK(store_->CreateTable("unrelated", MakeIdValueSchema()).status());
  ASSERT_OK(LoadDay("unrelated", 1));
  EXPECT_THAT(store_->Erase("u", {"key1"})->clones, ElementsAre("t", "w"));
  EXPECT_THAT(FindFilesContaining(node_.disk / "data/tables/u", "key1"), IsEmpty());
  EXPECT_THAT(store_->Erase("t", {"key1"})->clones, ElementsAre("w"));
  EXPECT_THAT(store_->Erase("w", {"key1"})->clones, IsEmpty());
  ASSERT_OK(store_->DropTable("unrelated"));
  EXPECT_THAT(FindFilesContaining(node_.disk / "data", "key1"), IsEmpty());
}

TEST_F(RenameCloneTest, EraseNamesCloneThatHasKeyOnlyInArchive) {
  ASSERT_OK(store_->CreateTable("a", MakeIdValueSchema()).status());
  ASSERT_OK(LoadDay("a", 1));
  LoadSpec snapshot = MakeDeltaSpec(2);
  snapshot.snapshot = snapshot.allow_mass_delete = true;
  ASSERT_OK(store_->BeginLoad("a", snapshot).value()->Finish(0).status());
  ASSERT_OK(store_->Prune("a", {.before = "2000-01-05", .archive = true}).status());
  ASSERT_EQ(store_->CloneTable("a", {"b"})->versions, 0);
  EXPECT_THAT(store_->Erase("a", {"key1"})->clones, ElementsAre("b"));
  EXPECT_THAT(store_->Erase("a", {"key9"})->clones, IsEmpty());
}

TEST_F(RenameCloneTest, RenamedTableKeepsArchiveWhenOldNameIsReused) {
  ASSERT_OK(Rename(*store_));
  ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
  ASSERT_OK(store_->DropTable("t"));
  ASSERT_OK(node_.Start());
  EXPECT_EQ(store_->Unarchive("u")->versions, 3);
}

TEST_F(RenameCloneTest, LoadInProgressFailsAfterRenameAndSurvivesClone) {
  const auto begin_load = [&](int day) {
    auto load = store_->BeginLoad("t", MakeDeltaSpec(day)).value();
    EXPECT_OK(load->Add(MakeIdValueRows(0, 3, absl::StrCat(day))));
    return load;
  };
  const auto first_load = begin_load(6);
  const auto second_load = begin_load(7);
  ASSERT_OK(store_->CloneTable("t", {"v"}).status());
  ASSERT_OK(first_load->Finish(3).status());
  ASSERT_OK(Rename(*store_));
  EXPECT_THAT(std::string(second_load->Finish(3).status().message()), HasSubstr("renamed to u"));
  EXPECT_EQ(GetInfo("u").loads, 6);
  EXPECT_EQ(GetInfo("v").loads, 5);
}

TEST_F(RenameCloneTest, RotationReleasesBackupsOfOldName) {
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(Rename(*store_));
  EXPECT_THAT(store_->CreateBackup()->missing_tables, IsEmpty());
  EXPECT_EQ(store_->CreateBackup()->kept, 2);
}

TEST_F(RenameCloneTest, BackupIncludesTableThatIsRenamedMeanwhile) {
  ASSERT_OK(store_->CreateTable("a", MakeIdValueSchema()).status());
  std::atomic<bool> has_renamed = false;
  node_.disk.SetCreateHook([&](const std::string& path) {
    if (path.contains("backup-unfinished/tables/a/") && !has_renamed.exchange(true)) {
      EXPECT_OK(Rename(*store_));
    }
  });
  EXPECT_EQ(store_->CreateBackup()->tables, 2);
  node_.disk.SetCreateHook(nullptr);
  EXPECT_TRUE(std::filesystem::exists(node_.disk / "backup/backup-1/tables/u"));
}

TEST_F(RenameCloneTest, RestoreUnderOldNameRepeatsLaterErasesAndIsAnotherTable) {
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->CloneTable("t", {"v"}).status());
  ASSERT_OK(Rename(*store_));
  ASSERT_OK(store_->Erase("u", {"key1"}).status());
  ASSERT_OK(store_->Erase("v", {"key2"}).status());
  store_.reset();
  ASSERT_OK(Store::RestoreTable(node_.options, "t", 0).status());
  ASSERT_OK(node_.Start());
  EXPECT_THAT(FindFilesContaining(node_.disk / "data/tables/t", "key1"), IsEmpty());
  EXPECT_EQ(store_->Unarchive("t")->keys, 2);
  EXPECT_NE(GetInfo("t").table_id, GetInfo("u").table_id);
  EXPECT_NE(GetInfo("t").restore_id, 0);

  EXPECT_THAT(store_->Erase("t", {"key2"})->clones, ElementsAre("u"));
  ASSERT_OK(node_.Start());
  EXPECT_EQ(GetInfo("u").live_keys, 2);
  EXPECT_EQ(GetInfo("u").restore_id, 0);

  ASSERT_OK(store_->DropTable("t"));
  store_.reset();
  ASSERT_OK(Store::RestoreTable(node_.options, "t", 0).status());
  EXPECT_THAT(FindFilesContaining(node_.disk / "data/tables/t", "key2"), IsEmpty());
}

TEST_F(RenameCloneTest, RestoreRepeatsErasesOfCloneThatTookOriginalsName) {
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(Clone(*store_));
  ASSERT_OK(store_->DropTable("t"));
  ASSERT_OK(store_->RenameTable("u", {"t"}).status());
  EXPECT_THAT(store_->Erase("t", {"key1"})->clones, IsEmpty());
  ASSERT_OK(store_->DropTable("t"));
  store_.reset();
  ASSERT_OK(Store::RestoreTable(node_.options, "t", 1).status());
  ASSERT_OK(node_.Start());
  EXPECT_EQ(store_->Unarchive("t")->keys, 2);
  EXPECT_THAT(FindFilesContaining(node_.disk / "data", "key1"), IsEmpty());
}

// Runs the steps of a cluster's rename by hand, on a log that accepts every commit.
class LoggedRenameTest : public RenameCloneTest, public storage::CommitLog {
 protected:
  LoggedRenameTest() { node_.options.commit_log = this; }
  ~LoggedRenameTest() override { store_.reset(); }

  absl::Status Append(storage::Commit& /*commit*/,
                      absl::FunctionRef<absl::Status()> apply) override {
    if (before_next_append_) std::exchange(before_next_append_, nullptr)();
    return apply();
  }
  absl::Status CatchUp(std::string_view /*table*/) override { return catch_up_status_; }

  std::future<absl::Status> BeginRename() const {
    auto result = std::async(std::launch::async, [this] { return Rename(*store_); });
    EXPECT_TRUE(WaitUntil([this] { return !store_->ListPendingRenames().empty(); }));
    return result;
  }

  const storage::PendingRename rename_{"t", "u"};
  std::function<void()> before_next_append_;
  absl::Status catch_up_status_;
};

TEST_F(LoggedRenameTest, BothNamesAreProtectedUntilOriginalIsDropped) {
  const TableInfo original = GetInfo("t");
  std::future<absl::Status> result = BeginRename();
  EXPECT_EQ(ReasonOf(LoadDay("t", 6)), "CONCURRENT_CHANGE");
  EXPECT_EQ(ReasonOf(store_->DropTable("t")), "CONCURRENT_CHANGE");
  EXPECT_OK(store_->EndRename(rename_));
  EXPECT_THAT(store_->ListTables(), ElementsAre("t"));
  for (int i = 0; i < 2; ++i) EXPECT_OK(store_->CopyRenamedTable(rename_));
  EXPECT_EQ(ReasonOf(store_->DropTable("u")), "CONCURRENT_CHANGE");
  EXPECT_EQ(ReasonOf(store_->RenameTable("u", {"v"}).status()), "CONCURRENT_CHANGE");
  EXPECT_OK(LoadDay("u", 6));
  EXPECT_OK(store_->EndRename(rename_));
  EXPECT_OK(result.get());
  EXPECT_THAT(store_->ListTables(), ElementsAre("u"));
  EXPECT_EQ(GetInfo("u").table_id, original.table_id);
  EXPECT_EQ(CountArchiveFiles(node_), 1);
  EXPECT_EQ(store_->Unarchive("u")->versions, 3);
  EXPECT_FALSE(std::filesystem::exists(node_.disk / "data/dropped"));
}

TEST_F(LoggedRenameTest, RenameIsCancelledIfAnotherTableTakesNewName) {
  std::future<absl::Status> result = BeginRename();
  EXPECT_OK(store_->CreateTable("u", MakeIdValueSchema()).status());
  EXPECT_OK(store_->CopyRenamedTable(rename_));
  EXPECT_OK(store_->EndRename(rename_));
  EXPECT_EQ(ReasonOf(result.get()), "TABLE_EXISTS");
  EXPECT_OK(LoadDay("t", 6));
  EXPECT_EQ(GetInfo("t").loads, 6);
  EXPECT_EQ(GetInfo("u").loads, 0);
}

TEST_F(LoggedRenameTest, RenameIsCancelledIfCopyFails) {
  std::future<absl::Status> result = BeginRename();
  node_.disk.SetFaultHook([](const std::string& /*operation*/, const std::string& path) {
    return !path.contains("/archive");
  });
  EXPECT_FALSE(store_->CopyRenamedTable(rename_).ok());
  node_.disk.SetFaultHook(nullptr);
  const storage::PendingRename placeholder{"u", ""};
  // The placeholder excludes a later copy until the rename has been cancelled.
  EXPECT_OK(store_->EndRename(placeholder));
  EXPECT_OK(store_->CopyRenamedTable(rename_));
  EXPECT_EQ(GetInfo("u").loads, 0);
  EXPECT_OK(store_->EndRename(rename_));
  EXPECT_OK(store_->EndRename(placeholder));
  EXPECT_EQ(ReasonOf(result.get()), "STORAGE_FAILURE");
  EXPECT_THAT(store_->ListTables(), ElementsAre("t"));
  EXPECT_OK(LoadDay("t", 6));
  EXPECT_EQ(store_->Unarchive("t")->versions, 3);
}

TEST_F(LoggedRenameTest, CloneRepeatsErasesOfSourceThatIsRenamedMeanwhile) {
  before_next_append_ = [&] {
    std::future<absl::Status> result = BeginRename();
    EXPECT_OK(store_->CopyRenamedTable(rename_));
    EXPECT_OK(store_->EndRename(rename_));
    EXPECT_OK(result.get());
    EXPECT_THAT(store_->Erase("u", {"key1"})->clones, IsEmpty());
  };
  ASSERT_OK(store_->CloneTable("t", {"v"}).status());
  EXPECT_EQ(GetInfo("v").live_keys, 2);
  EXPECT_THAT(FindFilesContaining(node_.disk / "data", "key1"), IsEmpty());
}

TEST_F(LoggedRenameTest, EraseOnLaggingNodeReportsThatClonesWereNotSearched) {
  catch_up_status_ = MakeError(Reason::kUnavailable, "lagging");
  EXPECT_THAT(store_->Erase("t", {"key1"}).status().ToString(), HasSubstr("the erase took effect"));
  EXPECT_EQ(GetInfo("t").live_keys, 2);
}

}  // namespace
}  // namespace zipper::test
