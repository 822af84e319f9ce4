// Tests of backup and restore under faults, and of concurrent use of a store.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "absl/time/clock.h"
#include "model/error.h"
#include "tests/faults/simulated_node.h"
#include "tests/support/process.h"
#include "tests/support/stored_files.h"

namespace zipper::test {
namespace {

namespace fs = std::filesystem;
using Loss = FaultInjectionDisk::DataLoss;
using storage::Store;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

DiskImage ExtractBackups(DiskImage image) {
  std::erase_if(image, [](const auto& file) { return !file.first.starts_with("backup/"); });
  return image;
}

absl::Status RestoreAndStart(SimulatedNode& node, uint64_t backup_number = 0) {
  ZIPPER_RETURN_IF_ERROR(Store::RestoreBackup(node.options, backup_number).status());
  return node.Start();
}

class Backup : public LoadedTableTest {
 protected:
  static absl::StatusOr<std::string> RestoreAndDump(const DiskImage& image,
                                                    uint64_t backup_number = 0) {
    SimulatedNode restored_node(GetParam(), ExtractBackups(image));
    ZIPPER_RETURN_IF_ERROR(RestoreAndStart(restored_node, backup_number));
    return restored_node.VerifyAndDumpTables();
  }
  absl::StatusOr<std::string> RestoreAndDump(uint64_t backup_number = 0) const {
    return RestoreAndDump(disk_.CaptureImage(Loss::kAll), backup_number);
  }

  // Inverts the first byte of the first SST file in `directory`, in place.
  void CorruptSstFile(const std::string& directory) const {
    for (const auto& [path, bytes] : disk_.CaptureImage(Loss::kNone)) {
      if (!path.starts_with(directory) || !path.ends_with(".sst")) continue;
      std::fstream(disk_ / path, std::ios::in | std::ios::out).put(static_cast<char>(~bytes[0]));
      return;
    }
    FAIL() << "no SST in " << directory;
  }

  // Creates the table `name`, with one load.
  void CreateLoadedTable(const std::string& name) const {
    ASSERT_OK(store_->CreateTable(name, MakeIdValueSchema()).status());
    const auto load = store_->BeginLoad(name, MakeDeltaSpec(1)).value();
    ASSERT_OK(load->Add(MakeIdValueRows(0, 3, name)));
    ASSERT_OK(load->Finish(3).status());
  }

  // Runs enough backups to rotate out every earlier one. Returns the last result.
  BackupResult RunFullRotation() const {
    BackupResult result;
    for (uint32_t i = 0; i < 2 * node_.options.backups_kept; ++i) {
      result = store_->CreateBackup().value();
    }
    return result;
  }

  void StartOnDataDirectory(const std::string& name) {
    node_.options.data_dir = disk_ / name;
    ASSERT_OK(node_.Start());
  }

  // Moves the versions that end by day 3 into an archive. Returns the archive's path.
  std::string ArchiveHistory() const {
    EXPECT_OK(store_->Prune("t", {.before = "2000-01-03", .archive = true}).status());
    return fs::directory_iterator(disk_ / "archive")->path();
  }

  static int64_t GetMaxSurrogateKey(const SimulatedNode& node) {
    int64_t max_surrogate_key = 0;
    EXPECT_OK(node.MakeTableClient().scan([&](VersionBlock& block) {
      max_surrogate_key =
          std::max<int64_t>(max_surrogate_key, Number(std::ranges::max(block.surrogate_keys)));
      return absl::OkStatus();
    }));
    return max_surrogate_key;
  }
};

TEST_P(Backup, RetainsNewestBackupsAndRestoresEach) {
  std::vector<std::string> contents = {""};
  for (uint64_t backup_number = 1; backup_number <= 3; ++backup_number) {
    ASSERT_OK(LoadDay(3 + static_cast<int>(backup_number)));
    contents.push_back(node_.VerifyAndDumpTables().value());
    const BackupResult result = store_->CreateBackup().value();
    EXPECT_EQ(result.backup, backup_number);
    EXPECT_EQ(result.kept, std::min<uint64_t>(backup_number, 2));
  }
  EXPECT_THAT(RestoreAndDump(1).status().ToString(), HasSubstr("no backup 1, only 2, 3"));
  EXPECT_EQ(RestoreAndDump(2).value(), contents[2]);
  EXPECT_EQ(RestoreAndDump().value(), contents[3]);
}

TEST_P(Backup, CopiesOnlyNewFiles) {
  ASSERT_OK(store_->Compact("t"));
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(LoadDay(4));
  ASSERT_OK(store_->CreateBackup().status());
  int linked_file_count = 0;
  for (const fs::directory_entry& file :
       fs::directory_iterator(disk_ / "backup/backup-1/tables/t")) {
    if (file.path().extension() != ".sst") continue;
    EXPECT_EQ(fs::hard_link_count(file), 2) << file;
    ++linked_file_count;
  }
  EXPECT_GE(linked_file_count, 3);
}

TEST_P(Backup, DistinguishesRecreatedTableFromDroppedTable) {
  const std::string original_contents = node_.VerifyAndDumpTables().value();
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->DropTable("t"));
  ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
  for (const int day : {4, 5, 6}) ASSERT_OK(LoadDay(day));
  ASSERT_OK(store_->CreateBackup().status());
  EXPECT_EQ(RestoreAndDump(1).value(), original_contents);
  EXPECT_EQ(RestoreAndDump(2).value(), node_.VerifyAndDumpTables().value());
}

TEST_P(Backup, RejectsCorruptTableAndKeepsOlderBackups) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  ASSERT_OK(store_->Compact("t"));
  for (int i = 0; i < 2; ++i) ASSERT_OK(store_->CreateBackup().status());
  CorruptSstFile("data/tables");
  EXPECT_EQ(ReasonOf(store_->CreateBackup().status()), "DAMAGED");
  EXPECT_EQ(RestoreAndDump(1).value(), contents);
}

TEST_P(Backup, CorruptBackupIsNeitherRestoredNorReused) {
  ASSERT_OK(store_->Compact("t"));
  ASSERT_OK(store_->CreateBackup().status());
  for (const auto& [path, bytes] : ExtractBackups(disk_.CaptureImage(Loss::kAll))) {
    if (bytes.empty()) continue;
    DiskImage image = ExtractBackups(disk_.CaptureImage(Loss::kAll));
    image[path][bytes.size() / 2] ^= 1;
    SimulatedNode restored_node(GetParam(), image);
    EXPECT_EQ(ReasonOf(Store::RestoreBackup(restored_node.options, 0).status()), "DAMAGED") << path;
    EXPECT_FALSE(fs::exists(restored_node.disk / "data/tables")) << path;
  }
  CorruptSstFile("backup/");
  ASSERT_OK(store_->CreateBackup().status());
  EXPECT_EQ(RestoreAndDump().value(), node_.VerifyAndDumpTables().value());
}

TEST_P(Backup, CrashLeavesOnlyCompleteBackups) {
  ASSERT_OK(store_->Compact("t"));
  const std::string before = node_.VerifyAndDumpTables().value();
  for (int i = 0; i < 2; ++i) ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(LoadDay(4));
  const std::string after = node_.VerifyAndDumpTables().value();
  std::set<DiskImage> images;
  disk_.SetFaultHook([&](const std::string& operation, const std::string& path) {
    if (operation == "sync" && path.starts_with("backup")) {
      images.insert(disk_.CaptureImage(Loss::kTorn));
    }
    return true;
  });
  ASSERT_OK(store_->CreateBackup().status());
  disk_.SetFaultHook(nullptr);
  EXPECT_GT(images.size(), 5);
  for (const DiskImage& image : images) {
    const bool finished = image.contains("backup/backup-3/");
    EXPECT_EQ(RestoreAndDump(image).value(), finished ? after : before);
    SimulatedNode restarted_node(GetParam(), image);
    ASSERT_OK(restarted_node.Start());
    EXPECT_EQ(restarted_node.store->CreateBackup().value().kept, 2);
    EXPECT_FALSE(fs::exists(restarted_node.disk / "backup/backup-unfinished"));
  }
}

TEST_P(Backup, FullBackupDiskLeavesNoPartialFiles) {
  ASSERT_OK(store_->CreateBackup().status());
  const DiskImage backups = ExtractBackups(disk_.CaptureImage(Loss::kNone));
  ASSERT_OK(LoadDay(4));
  disk_.SetFreeSpace("backup", 1000);
  EXPECT_EQ(ReasonOf(store_->CreateBackup().status()), "NO_SPACE");
  EXPECT_TRUE(ExtractBackups(disk_.CaptureImage(Loss::kNone)) == backups);
  EXPECT_OK(LoadDay(5));
}

TEST_P(Backup, CopyDoesNotBlockLoadCompactionOrDrop) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  bool hook_called = false;
  disk_.SetCreateHook([&](const std::string& path) {
    if (!path.starts_with("backup/backup-unfinished/") || std::exchange(hook_called, true)) return;
    EXPECT_OK(LoadDay(4));
    EXPECT_OK(store_->Compact("t"));
    EXPECT_EQ(ReasonOf(store_->CreateBackup().status()), "BUSY");
    EXPECT_OK(store_->DropTable("t"));
  });
  ASSERT_OK(store_->CreateBackup().status());
  EXPECT_TRUE(hook_called);
  EXPECT_EQ(RestoreAndDump().value(), contents);
}

TEST_P(Backup, UnderConcurrentLoadsRestoresToAPrefixOfTheLedger) {
  ASSERT_OK(store_->DropTable("t"));
  ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
  Workload workload;
  std::vector<std::pair<Workload::AcknowledgedWrites, DiskImage>> backups;
  workload.Start(node_.MakeTableClient());
  for (int i = 0; i < 6; ++i) {
    workload.WaitForLoads(2);
    Workload::AcknowledgedWrites before = workload.GetAcknowledgedWrites();
    ASSERT_OK(store_->CreateBackup().status());
    backups.emplace_back(std::move(before), ExtractBackups(disk_.CaptureImage(Loss::kAll)));
    // Keeps the table small, since each check reads all of it.
    if (workload.GetAcknowledgedWrites().loads.size() > 300) break;
  }
  workload.Stop();
  for (const auto& [before, image] : backups) {
    SimulatedNode restored_node(GetParam(), image);
    ASSERT_OK(RestoreAndStart(restored_node));
    workload.CheckTable(restored_node.MakeTableClient(), before);
  }
}

TEST_P(Backup, HoldsArchivesIncrementallyAndRestoresThem) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  const std::string archive_name = fs::path(ArchiveHistory()).filename();
  for (int i = 0; i < 2; ++i) EXPECT_THAT(store_->CreateBackup().value().failures, IsEmpty());
  EXPECT_EQ(fs::hard_link_count(disk_ / ("backup/backup-2/tables/t/" + archive_name)), 2);

  SimulatedNode restored_node(GetParam(), ExtractBackups(disk_.CaptureImage(Loss::kAll)));
  storage::StoreOptions without_archives = restored_node.options;
  without_archives.archive_dir.clear();
  EXPECT_EQ(ReasonOf(Store::RestoreBackup(without_archives, 0).status()), "NOT_CONFIGURED");
  ASSERT_OK(RestoreAndStart(restored_node));
  ASSERT_OK(restored_node.store->Unarchive("t").status());
  EXPECT_EQ(restored_node.VerifyAndDumpTables().value(), contents);
}

TEST_P(Backup, TakesCorruptArchiveFromPreviousBackup) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  const std::string archive_path = ArchiveHistory();
  ASSERT_OK(store_->CreateBackup().status());
  fs::resize_file(archive_path, fs::file_size(archive_path) - 1);
  EXPECT_THAT(RunFullRotation().failures, IsEmpty());
  SimulatedNode restored_node(GetParam(), ExtractBackups(disk_.CaptureImage(Loss::kAll)));
  ASSERT_OK(RestoreAndStart(restored_node));
  ASSERT_OK(restored_node.store->Unarchive("t").status());
  EXPECT_EQ(restored_node.VerifyAndDumpTables().value(), contents);
}

TEST_P(Backup, ReportsMissingArchiveAndHoldsItsTable) {
  const fs::path archive_path = ArchiveHistory();
  fs::remove(archive_path);
  const BackupResult result = store_->CreateBackup().value();
  EXPECT_EQ(result.tables, 1);
  ASSERT_EQ(result.failures.size(), 1);
  EXPECT_THAT(result.failures[0].message, HasSubstr(archive_path.filename()));
}

TEST_P(Backup, RetriesTableWhoseArchiveIsReplacedDuringTheCopy) {
  ArchiveHistory();
  bool hook_called = false;
  disk_.SetCreateHook([&](const std::string& path) {
    if (!path.starts_with("backup/") || !path.ends_with(".archive") ||
        std::exchange(hook_called, true))
      return;
    EXPECT_OK(store_->Unarchive("t").status());
  });
  // The second archive is deleted while the first is being copied.
  ASSERT_OK(LoadDay(4));
  ASSERT_OK(store_->Prune("t", {.before = "2000-01-04", .archive = true}).status());
  EXPECT_THAT(store_->CreateBackup().value().failures, IsEmpty());
  EXPECT_TRUE(hook_called);
  EXPECT_EQ(RestoreAndDump().value(), node_.VerifyAndDumpTables().value());
}

TEST_P(Backup, CorruptTableDoesNotFailOthersAndIsRestoredAlone) {
  ASSERT_OK(store_->Compact("t"));
  CreateLoadedTable("u");
  ASSERT_OK(store_->CreateBackup().status());
  CreateLoadedTable("v");
  const std::string contents = node_.VerifyAndDumpTables().value();
  CorruptSstFile("data/tables/t/");
  const BackupResult result = RunFullRotation();
  EXPECT_EQ(result.tables, 2);
  EXPECT_THAT(result.failures, ElementsAre(FieldsAre("t", HasSubstr("verification"))));
  EXPECT_THAT(result.missing_tables, ElementsAre(FieldsAre("t", 1)));
  EXPECT_EQ(RestoreAndDump().value(), contents);

  EXPECT_EQ(ReasonOf(Store::RestoreTable(node_.options, "t", 0).status()), "UNAVAILABLE");
  store_.reset();
  EXPECT_EQ(ReasonOf(Store::RestoreTable(node_.options, "u", 0).status()), "TABLE_EXISTS");
  EXPECT_EQ(ReasonOf(Store::RestoreTable(node_.options, "w", 0).status()), "UNKNOWN_TABLE");
  EXPECT_EQ(Store::RestoreTable(node_.options, "t", 0).value().backup, 1);
  ASSERT_OK(node_.Start());
  EXPECT_EQ(node_.VerifyAndDumpTables().value(), contents);
  EXPECT_EQ(RunFullRotation().kept, 2);
}

TEST_P(Backup, OpensOneSourceFileAtATime) {
  ASSERT_OK(store_->Compact("t"));
  const auto count_descriptors = [] {
    return std::distance(fs::directory_iterator("/proc/self/fd"), {});
  };
  const int64_t initial_count = count_descriptors();
  int64_t max_count = 0;
  disk_.SetCreateHook([&](const std::string& path) {
    if (path.starts_with("backup/")) max_count = std::max(max_count, count_descriptors());
  });
  ASSERT_OK(store_->CreateBackup().status());
  // The lock of the backup directory is the other descriptor.
  EXPECT_LE(max_count, initial_count + 2);
  EXPECT_TRUE(fs::is_empty(disk_ / "data/staging"));
}

using Rotation = Backup;

TEST_P(Rotation, EmptyDataDirectoryRetainsLastBackup) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  for (int i = 0; i < 2; ++i) ASSERT_OK(store_->CreateBackup().status());
  StartOnDataDirectory("empty");
  const BackupResult result = RunFullRotation();
  EXPECT_EQ(result.kept, 3);
  EXPECT_THAT(result.missing_tables, ElementsAre(FieldsAre("t", 2)));
  EXPECT_EQ(RestoreAndDump().value(), contents);

  fs::remove_all(disk_ / "backup/backup-2");
  EXPECT_THAT(store_->CreateBackup().value().missing_tables, IsEmpty());
}

TEST_P(Rotation, RecreatedTableDoesNotReplaceLastBackupOfLostTable) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  ASSERT_OK(store_->CreateBackup().status());
  StartOnDataDirectory("empty");
  CreateLoadedTable("t");
  RunFullRotation();
  SimulatedNode restored_node(GetParam(), ExtractBackups(disk_.CaptureImage(Loss::kAll)));
  EXPECT_THAT(Store::RestoreBackup(restored_node.options, 0).value().failures,
              ElementsAre(FieldsAre("t", HasSubstr("backup 1 has an earlier table"))));
  ASSERT_OK(store_->DropTable("t"));
  EXPECT_THAT(RunFullRotation().missing_tables, ElementsAre(FieldsAre("t", 1)));
  EXPECT_EQ(RestoreAndDump().value(), contents);
}

TEST_P(Rotation, RetainsLastBackupWithoutValidIndex) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  for (int i = 0; i < 2; ++i) ASSERT_OK(store_->CreateBackup().status());
  fs::remove(disk_ / "backup/backup-1/TABLES");
  fs::resize_file(disk_ / "backup/backup-2/TABLES", 30);
  StartOnDataDirectory("empty");
  EXPECT_THAT(RunFullRotation().missing_tables, ElementsAre(FieldsAre("t", 2)));
  EXPECT_EQ(RestoreAndDump().value(), contents);
}

TEST_P(Rotation, RemovesBackupsOfDroppedTable) {
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->DropTable("t"));
  ASSERT_OK(node_.Start());
  const BackupResult result = RunFullRotation();
  EXPECT_EQ(result.kept, 2);
  EXPECT_THAT(result.missing_tables, IsEmpty());
  EXPECT_TRUE(fs::is_empty(disk_ / "data/dropped"));
}

TEST_P(Rotation, RestoreOfDroppedTableCancelsTheDrop) {
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->DropTable("t"));
  store_.reset();
  ASSERT_OK(Store::RestoreTable(node_.options, "t", 0).status());
  fs::remove_all(disk_ / "data/tables/t");
  ASSERT_OK(node_.Start());
  EXPECT_THAT(RunFullRotation().missing_tables, ElementsAre(FieldsAre("t", 1)));
}

using Restore = Backup;

TEST_P(Restore, ErasedKeyStaysErasedInTableAndArchives) {
  node_.options.compress = false;
  ASSERT_OK(node_.Start());
  ArchiveHistory();
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->Erase("t", {"key3"}).status());
  SimulatedNode restored_node(GetParam(), ExtractBackups(disk_.CaptureImage(Loss::kAll)));
  restored_node.options.compress = false;
  ASSERT_OK(RestoreAndStart(restored_node));
  for (const auto& [path, bytes] : restored_node.disk.CaptureImage(Loss::kNone)) {
    if (path.starts_with("backup/backup-")) continue;
    EXPECT_FALSE(bytes.contains("key3")) << path;
  }
  const RetentionResult unarchived = restored_node.store->Unarchive("t").value();
  EXPECT_EQ(unarchived.keys, store_->Unarchive("t").value().keys);
  EXPECT_EQ(restored_node.VerifyAndDumpTables().value(), node_.VerifyAndDumpTables().value());
  // A replayed load does not add the key either.
  LoadSpec replay = MakeDeltaSpec(2);
  replay.load_id = "replay";
  ASSERT_OK(restored_node.LoadRows(replay, MakeIdValueRows(3, 1, "replayed")).status());
  EXPECT_THAT(restored_node.DumpTables().value(), Not(HasSubstr("key3")));
}

TEST_P(Restore, TakesErasuresFromLaterBackupIfTheLogIsLost) {
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->Erase("t", {"key3"}).status());
  ASSERT_OK(store_->CreateBackup().status());
  DiskImage image = disk_.CaptureImage(Loss::kAll);
  std::erase_if(image, [](const auto& file) { return file.first.starts_with("backup/erasures"); });
  EXPECT_EQ(RestoreAndDump(image, 1).value(), node_.VerifyAndDumpTables().value());
}

TEST_P(Restore, EraseThatCannotBeRecordedFailsAndIsRecordedLater) {
  ASSERT_OK(store_->CreateBackup().status());
  disk_.SetFaultHook([](const auto&, const auto& path) { return !path.starts_with("backup"); });
  EXPECT_THAT(store_->Erase("t", {"key3"}).status().ToString(), HasSubstr("backup directory"));
  disk_.SetFaultHook(nullptr);
  store_->RunMaintenance({});
  EXPECT_THAT(RestoreAndDump().value(), Not(HasSubstr("key3")));
}

TEST_P(Restore, ReplicaRecordsErasuresOfAnImage) {
  SimulatedNode replica(GetParam());
  ASSERT_OK(replica.Start());
  const auto replicate = [&] {
    std::unique_ptr<storage::Commit> image;
    ASSERT_OK(store_->ExportImage(
        "t",
        [&](const storage::CommitHeader& header) {
          image = replica.store->NewCommit(header).value();
          return absl::OkStatus();
        },
        [&](const storage::Mutation& mutation) { return image->Add(mutation); }));
    ASSERT_OK(replica.store->ApplyCommit(*image));
  };
  replicate();
  ASSERT_OK(replica.store->CreateBackup().status());
  ASSERT_OK(store_->Erase("t", {"key3"}).status());
  replicate();
  EXPECT_EQ(RestoreAndDump(replica.disk.CaptureImage(Loss::kAll)).value(),
            node_.VerifyAndDumpTables().value());
}

TEST_P(Restore, VolumeSnapshotOlderThanBackupReusesNoSurrogateKeyAndKeepsErasures) {
  DiskImage image = disk_.CaptureImage(Loss::kAll);
  ASSERT_OK(LoadDay(4));
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->Erase("t", {"key3"}).status());
  image.merge(ExtractBackups(disk_.CaptureImage(Loss::kAll)));
  SimulatedNode stale_node(GetParam(), image);
  ASSERT_OK(stale_node.Start());
  EXPECT_THAT(stale_node.VerifyAndDumpTables().value(), Not(HasSubstr("key3")));
  ASSERT_OK(stale_node.LoadRows(MakeDeltaSpec(4), MakeIdValueRows(100, 1, "new")).status());
  EXPECT_GT(GetMaxSurrogateKey(stale_node), GetMaxSurrogateKey(node_));
}

TEST_P(Restore, ServerWithErasuresStartsOnFullDisk) {
  ASSERT_OK(store_->Erase("t", {"key3"}).status());
  store_.reset();
  disk_.SetFreeSpace("data", 0);
  EXPECT_OK(node_.Start());
}

TEST_P(Restore, NeverReusesSurrogateKeys) {
  for (const int64_t first_surrogate_key : {int64_t{1}, int64_t{1} << 62}) {
    ASSERT_OK(store_->DropTable("t"));
    ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
    RowBlock rows = MakeIdValueRows(0, 1, "imported");
    rows.surrogate_keys = {first_surrogate_key};
    ASSERT_OK(node_.LoadRows(MakeDeltaSpec(1), std::move(rows)).status());
    ASSERT_OK(store_->CreateBackup().status());
    ASSERT_OK(LoadDay(2));
    int64_t max_assigned = GetMaxSurrogateKey(node_);
    for (int restores = 0; restores < 2; ++restores) {
      const int64_t micros = absl::ToUnixMicros(absl::Now());
      SimulatedNode restored_node(GetParam(), ExtractBackups(disk_.CaptureImage(Loss::kAll)));
      ASSERT_OK(RestoreAndStart(restored_node));
      ASSERT_OK(restored_node.LoadRows(MakeDeltaSpec(2), MakeIdValueRows(100, 1, "new")).status());
      EXPECT_GT(GetMaxSurrogateKey(restored_node), std::max(max_assigned, micros));
      max_assigned = GetMaxSurrogateKey(restored_node);
    }
  }
}

TEST_P(Restore, InterruptedRestoreBlocksStartupAndCanBeRetried) {
  const std::string contents = node_.VerifyAndDumpTables().value();
  ASSERT_OK(store_->Compact("t"));
  ASSERT_OK(store_->CreateBackup().status());
  SimulatedNode restored_node(GetParam(), ExtractBackups(disk_.CaptureImage(Loss::kAll)));
  std::set<DiskImage> images;
  restored_node.disk.SetFaultHook([&](const std::string& operation, const std::string& /*path*/) {
    if (operation != "sync") return true;
    for (const Loss loss : {Loss::kAll, Loss::kTorn}) {
      images.insert(restored_node.disk.CaptureImage(loss));
    }
    return true;
  });
  ASSERT_OK(Store::RestoreBackup(restored_node.options, 0).status());
  restored_node.disk.SetFaultHook(nullptr);
  ASSERT_TRUE(restored_node.disk.CaptureImage(Loss::kAll).contains("data/tables/"));
  images.insert(restored_node.disk.CaptureImage(Loss::kAll));
  for (const DiskImage& image : images) {
    SimulatedNode restarted_node(GetParam(), image);
    if (image.contains("data/restoring/")) {
      EXPECT_THAT(restarted_node.Start().ToString(), HasSubstr("has not finished"));
    }
    ASSERT_OK(image.contains("data/tables/") ? restarted_node.Start()
                                             : RestoreAndStart(restarted_node));
    EXPECT_EQ(restarted_node.VerifyAndDumpTables().value(), contents);
  }
}

TEST_P(Restore, RejectsNonEmptyDirectoryWithoutChangingIt) {
  ASSERT_OK(store_->CreateBackup().status());
  store_.reset();
  const DiskImage before = disk_.CaptureImage(Loss::kNone);
  EXPECT_THAT(Store::RestoreBackup(node_.options, 0).status().ToString(), HasSubstr("empty"));
  EXPECT_TRUE(disk_.CaptureImage(Loss::kNone) == before);
}

INSTANTIATE_TEST_SUITE_P(Faults, Backup, GetAllCommitModes());
INSTANTIATE_TEST_SUITE_P(Faults, Rotation, GetAllCommitModes());
INSTANTIATE_TEST_SUITE_P(Faults, Restore, GetAllCommitModes());

// scripts/check-deep also runs these under ThreadSanitizer.
class Concurrent : public LoadedTableTest {
 protected:
  static std::jthread StartRepeatingThread(int iteration_count, std::function<void()> work) {
    return std::jthread([iteration_count, work = std::move(work)] {
      for (int i = 0; i < iteration_count; ++i) work();
    });
  }

  std::jthread StartMaintenanceThread() const {
    return std::jthread([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(1))) {
        store_->RunMaintenance(stop);
      }
    });
  }
};

TEST_P(Concurrent, LoadsUndosReadsAndMaintenance) {
  node_.options.segment_bytes = 4096;
  ASSERT_OK(node_.Start());
  ASSERT_OK(store_->DropTable("t"));
  ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
  Workload workload;
  workload.Start(node_.MakeTableClient());
  const auto maintenance_thread = StartMaintenanceThread();
  EXPECT_TRUE(WaitUntil([&] { return node_.GetTableStats().page_compactions >= 3; }));
  {
    const auto compaction_thread =
        StartRepeatingThread(3, [&] { EXPECT_OK(store_->Compact("t")); });
    const auto backup_thread =
        StartRepeatingThread(3, [&] { EXPECT_OK(store_->CreateBackup().status()); });
    const auto stats_thread =
        StartRepeatingThread(50, [&] { EXPECT_FALSE(store_->GetStats().tables.empty()); });
    const auto create_and_drop_thread = StartRepeatingThread(3, [&] {
      EXPECT_OK(store_->CreateTable("u", MakeIdValueSchema()).status());
      EXPECT_OK(store_->DropTable("u"));
    });
  }
  workload.WaitForLoads(4);
  workload.Stop();
  workload.CheckTable(node_.MakeTableClient(), workload.GetAcknowledgedWrites());
}

TEST_P(Concurrent, ErasesBackupsAndReadsDuringPageCompaction) {
  node_.options.compress = false;
  node_.options.segment_bytes = 1024;
  ASSERT_OK(node_.Start());
  const auto maintenance_thread = StartMaintenanceThread();
  const std::jthread reader_thread([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_OK(node_.DumpTables().status());
  });
  const auto backup_thread =
      StartRepeatingThread(3, [&] { EXPECT_OK(store_->CreateBackup().status()); });
  for (int day = 10; day < 22; day += 2) {
    const std::string secret = absl::StrCat("secret-of-day-", day);
    EXPECT_OK(node_.LoadRows(MakeDeltaSpec(day), MakeIdValueRows(day * 10, 1, secret)).status());
    EXPECT_OK(node_.LoadRows(MakeDeltaSpec(day + 1), MakeIdValueRows(0, 40, std::to_string(day)))
                  .status());
    EXPECT_OK(store_->Erase("t", {absl::StrCat("key", day * 10)}).status());
    EXPECT_THAT(FindFilesContaining(disk_ / "data/staging", secret), IsEmpty());
    EXPECT_THAT(node_.VerifyAndDumpTables().value(), Not(HasSubstr("secret-")));
  }
}

TEST_P(Concurrent, ReadsContinueDuringWriteFailuresAndErases) {
  const auto maintenance_thread = StartMaintenanceThread();
  std::atomic<bool> done = false;
  const auto reader_thread = StartRepeatingThread(1, [&] {
    while (!done) EXPECT_OK(node_.DumpTables().status());
  });
  for (int day = 4; day < 8; ++day) {
    disk_.SetFaultHook(
        [](const auto&, const auto& path) { return !path.starts_with("data/tables"); });
    EXPECT_FALSE(LoadDay(day).ok());
    disk_.SetFaultHook(nullptr);
    EXPECT_OK(LoadDay(day));
    EXPECT_OK(store_->Erase("t", {absl::StrCat("key", day)}).status());
  }
  done = true;
  EXPECT_OK(node_.VerifyAndDumpTables().status());
}

TEST_P(Concurrent, LargeLoadOnMultipleThreads) {
  node_.options.memory_bytes = storage::StoreOptions::kMinMemoryBytes;
  node_.options.thread_count = 2;
  node_.options.page_versions = 256;
  node_.options.segment_bytes = 2 << 20;
  ASSERT_OK(node_.Start());
  ASSERT_OK(store_->DropTable("t"));
  ASSERT_OK(store_->CreateTable("t", MakeIdValueSchema()).status());
  const auto maintenance_thread = StartMaintenanceThread();
  for (const int day : {4, 5}) {
    EXPECT_OK(
        node_.LoadRows(MakeDeltaSpec(day), MakeIdValueRows(0, 20'000, std::string(day * 20, 'v')))
            .status());
  }
  const VerifyReport report = node_.MakeTableClient().verify().value();
  EXPECT_EQ(report.keys, 20'000);
  EXPECT_EQ(report.fault_count, 0);
}

#ifdef __SANITIZE_THREAD__
// A Load is not thread-safe. scripts/check-deep requires that TSan reports this race.
TEST_P(Concurrent, DISABLED_PlantedRace) {
  const auto load = store_->BeginLoad("t", MakeDeltaSpec(4)).value();
  const auto add = [&] { load->Add(MakeIdValueRows(0, 1, "v")).IgnoreError(); };
  const auto first_thread = StartRepeatingThread(100, add);
  const auto second_thread = StartRepeatingThread(100, add);
}
#endif

INSTANTIATE_TEST_SUITE_P(Faults, Concurrent, GetAllCommitModes());

}  // namespace
}  // namespace zipper::test
