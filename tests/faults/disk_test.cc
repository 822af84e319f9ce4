// Tests of power loss, failed writes, a full disk and bit flips.
#include <gmock/gmock.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <set>

#include "model/bytes.h"
#include "model/error.h"
#include "tests/faults/simulated_node.h"
#include "tests/support/process.h"
#include "tests/support/stored_files.h"

namespace zipper::test {
namespace {

using Loss = FaultInjectionDisk::DataLoss;
using testing::HasSubstr;

// The longer tests run one in `default_stride` of their cases, but all of them in
// scripts/check-deep.
int GetStride(int default_stride) {
  return GetEnvInt("ZIPPER_EVERY_FAULT", 0) != 0 ? 1 : default_stride;
}

// An idempotent write: it may be retried after it has failed or succeeded.
struct Step {
  std::string name;
  std::function<absl::Status(SimulatedNode&)> run;
  bool changes_contents = true;
};

absl::Status IgnoreReason(Reason reason, const absl::Status& status) {
  return HasReason(status, reason) ? absl::OkStatus() : status;
}

std::vector<Step> MakeSteps() {
  const auto load = [](int day, bool snapshot) {
    return [=](SimulatedNode& node) {
      LoadSpec spec = MakeDeltaSpec(day);
      spec.snapshot = snapshot;
      return node.LoadRows(spec, MakeIdValueRows(day, 5, spec.load_id)).status();
    };
  };
  const auto create = [](SimulatedNode& node) {
    return IgnoreReason(Reason::kTableExists,
                        node.store->CreateTable("t", MakeIdValueSchema()).status());
  };
  const auto undo = [](SimulatedNode& node) {
    return node.store->Undo("t", {.loads = {LoadNumber{3}}}).status();
  };
  const auto erase = [](SimulatedNode& node) { return node.store->Erase("t", {"key5"}).status(); };
  const auto prune = [](SimulatedNode& node) {
    return IgnoreReason(Reason::kPruned,
                        node.store->Prune("t", {.before = "2000-01-04", .archive = true}).status());
  };
  const auto unarchive = [](SimulatedNode& node) {
    return IgnoreReason(Reason::kPruned, node.store->Unarchive("t").status());
  };
  const auto drop = [](SimulatedNode& node) {
    return IgnoreReason(Reason::kUnknownTable, node.store->DropTable("t"));
  };
  const auto compact = [](SimulatedNode& node) { return node.store->Compact("t"); };
  return {{"create", create},
          {"first load", load(1, false)},
          {"snapshot", load(3, true)},
          {"compact", compact, /*changes_contents=*/false},
          {"late load", load(2, false)},
          {"undo", undo},
          {"erase", erase},
          {"prune", prune},
          {"unarchive", unarchive},
          {"drop", drop}};
}

// The second load makes a background merge due, of keys inside and beyond the first load's.
std::vector<Step> MakeMaintenanceSteps() {
  const auto load = [](SimulatedNode& node) {
    return node.LoadRows(MakeDeltaSpec(2), MakeIdValueRows(4, 34, "")).status();
  };
  const auto run_maintenance = [](SimulatedNode& node) {
    node.store->RunMaintenance({});
    return node.store->Flush("t");  // Reopens the table if a step has failed.
  };
  std::vector<Step> steps = MakeSteps();
  steps.erase(steps.begin() + 2, steps.end());
  steps.push_back({"large load", load});
  steps.push_back({"maintenance", run_maintenance, /*changes_contents=*/false});
  return steps;
}

absl::StatusOr<std::string> StartAndDump(CommitMode mode, const DiskImage& image) {
  SimulatedNode node(mode, image);
  ZIPPER_RETURN_IF_ERROR(node.Start());
  return node.VerifyAndDumpTables();
}

std::string FormatResult(const absl::StatusOr<std::string>& contents) {
  return contents.ok() ? *contents : contents.status().ToString();
}

// Simulates a power loss before every sync and after every step. Returns a description of the first
// violation, or "".
std::string SimulatePowerLossAtEverySync(SimulatedNode& node, CommitMode mode,
                                         const std::vector<Step>& steps = MakeSteps()) {
  EXPECT_OK(node.Start());
  for (const Step& step : steps) {
    const std::string before = node.VerifyAndDumpTables().value();
    std::set<DiskImage> images;
    node.disk.SetFaultHook([&](const std::string& operation, const std::string& /*path*/) {
      if (operation != "sync") return true;
      for (const Loss loss : {Loss::kAll, Loss::kTorn}) {
        DiskImage image = node.disk.CaptureImage(loss);
        // Startup deletes these files, so they would only add equivalent images.
        std::erase_if(image,
                      [](const auto& file) { return file.first.starts_with("data/staging/"); });
        images.insert(std::move(image));
      }
      return true;
    });
    EXPECT_OK(step.run(node)) << step.name;
    node.disk.SetFaultHook(nullptr);
    const std::string after = node.VerifyAndDumpTables().value();
    EXPECT_EQ(before != after, step.changes_contents) << step.name;
    const DiskImage acknowledged = node.disk.CaptureImage(Loss::kAll);
    if (const std::string actual = FormatResult(StartAndDump(mode, acknowledged));
        actual != after) {
      return absl::StrCat("lost the acknowledged ", step.name, ": ", actual);
    }
    for (const DiskImage& image : images) {
      SimulatedNode restarted_node(mode, image);
      const absl::Status start_status = restarted_node.Start();
      std::string actual = start_status.ok() ? FormatResult(restarted_node.VerifyAndDumpTables())
                                             : start_status.ToString();
      if (actual == before) {
        actual = step.run(restarted_node).ok() ? FormatResult(restarted_node.VerifyAndDumpTables())
                                               : "the retry failed";
      }
      if (actual != after) return absl::StrCat("during ", step.name, ": ", actual);
    }
  }
  return "";
}

using PowerLoss = testing::TestWithParam<CommitMode>;

TEST_P(PowerLoss, WritesAreAtomicAndAcknowledgedWritesAreDurable) {
  SimulatedNode node(GetParam());
  EXPECT_EQ(SimulatePowerLossAtEverySync(node, GetParam()), "");
}

TEST_P(PowerLoss, BackgroundCompactionChangesNoContents) {
  SimulatedNode node(GetParam());
  node.options.segment_bytes = 512;
  EXPECT_EQ(SimulatePowerLossAtEverySync(node, GetParam(), MakeMaintenanceSteps()), "");
  EXPECT_GT(node.GetTableStats().page_compactions, 0);
}

TEST_P(PowerLoss, SimulationDetectsDisabledSyncs) {
  SimulatedNode node(GetParam());
  node.disk.IgnoreSyncs("");
  EXPECT_THAT(SimulatePowerLossAtEverySync(node, GetParam()), HasSubstr("lost the acknowledged"));
  SimulatedNode unsynced_wal_node(CommitMode::kBatched);
  unsynced_wal_node.disk.IgnoreSyncs(".log");
  EXPECT_THAT(SimulatePowerLossAtEverySync(unsynced_wal_node, CommitMode::kBatched),
              HasSubstr("DATA_LOSS"));
}

class FailingWrite : public testing::TestWithParam<CommitMode> {
 protected:
  // For every `stride`th N, fails the Nth disk operation of `step` and, if `is_persistent`, all
  // later ones.
  static void FailEachOperation(const Step& step, const DiskImage& initial_image,
                                const std::string& before, const std::string& after,
                                bool is_persistent, int stride) {
    for (int failing_operation = 1; !HasFailure(); failing_operation += stride) {
      SimulatedNode node(GetParam(), initial_image);
      ASSERT_OK(node.Start());
      int operation_count = 0;
      std::string failure_description;
      node.disk.SetFaultHook([&](const std::string& operation, const std::string& path) {
        if (++operation_count == failing_operation) {
          failure_description = absl::StrCat(operation, " ", path);
        }
        return is_persistent ? operation_count < failing_operation
                             : operation_count != failing_operation;
      });
      const absl::Status status = step.run(node);
      const std::string actual = FormatResult(node.DumpTables());
      node.disk.SetFaultHook(nullptr);
      if (failure_description.empty()) {
        EXPECT_GT(failing_operation, 3) << step.name;
        return;
      }
      SCOPED_TRACE(absl::StrCat(step.name, ", change ", failing_operation, ", ",
                                failure_description, ": ", status.ToString()));
      EXPECT_TRUE(actual == after || (actual == before && !status.ok())) << actual;
      ASSERT_OK(step.run(node));
      EXPECT_EQ(FormatResult(node.DumpTables()), after);
      EXPECT_EQ(FormatResult(StartAndDump(GetParam(), node.disk.CaptureImage(Loss::kAll))), after);
    }
  }

  static void FailEachOperationOfSteps(const std::set<std::string>& step_names, bool is_persistent,
                                       int stride, const std::vector<Step>& steps = MakeSteps()) {
    SimulatedNode node(GetParam());
    ASSERT_OK(node.Start());
    for (const Step& step : steps) {
      const DiskImage initial_image = node.disk.CaptureImage(Loss::kNone);
      const std::string before = node.VerifyAndDumpTables().value();
      ASSERT_OK(step.run(node));
      if (step_names.contains(step.name)) {
        FailEachOperation(step, initial_image, before, node.VerifyAndDumpTables().value(),
                          is_persistent, stride);
      }
    }
  }
};

TEST_P(FailingWrite, LoadIsAtomicAndRetryAppliesItOnce) {
  FailEachOperationOfSteps({"snapshot"}, false, 1);
  FailEachOperationOfSteps({"late load"}, true, 1);
}

TEST_P(FailingWrite, OtherWritesAreAtomicAndRetryAppliesThemOnce) {
  FailEachOperationOfSteps({"create", "undo", "erase", "prune", "drop"}, false, GetStride(7));
}

TEST_P(FailingWrite, PageBuildIsAtomicAndCompactionChangesNoContents) {
  FailEachOperationOfSteps({"first load", "compact"}, false, GetStride(5));
  FailEachOperationOfSteps({"maintenance"}, false, GetStride(5), MakeMaintenanceSteps());
}

TEST_P(FailingWrite, RetrySyncsTheArchiveDirectoryThatAFailedPruneCreated) {
  SimulatedNode node(GetParam());
  ASSERT_OK(node.Start());
  const std::vector<Step> steps = MakeSteps();
  const auto prune = std::ranges::find(steps, "prune", &Step::name);
  for (auto step = steps.begin(); step != prune; ++step) ASSERT_OK(step->run(node));
  node.disk.SetFaultHook(
      [](const auto& operation, const auto& path) { return operation != "sync" || path != "."; });
  ASSERT_FALSE(prune->run(node).ok());
  node.disk.SetFaultHook(nullptr);
  ASSERT_OK(prune->run(node));
  EXPECT_OK(StartAndDump(GetParam(), node.disk.CaptureImage(Loss::kAll)).status());
}

TEST_P(FailingWrite, TableStaysReadableIfReopenFails) {
  for (int failing_operation = 1; !HasFailure(); failing_operation += GetStride(3)) {
    SimulatedNode node(GetParam());
    ASSERT_OK(node.Start());
    const std::vector<Step> steps = MakeSteps();
    for (const Step& step : {steps[0], steps[1]}) ASSERT_OK(step.run(node));
    const std::string before = node.VerifyAndDumpTables().value();
    node.disk.SetFaultHook(
        [](const auto&, const auto& path) { return !path.starts_with("data/tables"); });
    ASSERT_FALSE(steps[2].run(node).ok());
    int operation_count = 0;
    node.disk.SetFaultHook(
        [&](const auto&, const auto&) { return ++operation_count < failing_operation; });
    const bool recovered = node.store->BeginLoad("t", MakeDeltaSpec(9)).ok();
    node.disk.SetFaultHook(nullptr);
    SCOPED_TRACE(failing_operation);
    EXPECT_EQ(FormatResult(node.VerifyAndDumpTables()), before);
    EXPECT_OK(steps[2].run(node));
    EXPECT_EQ(FormatResult(StartAndDump(GetParam(), node.disk.CaptureImage(Loss::kAll))),
              FormatResult(node.DumpTables()));
    if (recovered) return;
  }
}

class FullDisk : public LoadedTableTest {
 protected:
  static constexpr uint64_t kAmpleFreeBytes = 1 << 30;

  bool HasTableFailed() const { return node_.GetTableStats().failed; }

  void ExpectReadOnlyUntilSpaceIsFreed() {
    const std::string before = node_.VerifyAndDumpTables().value();
    {
      const storage::TableView long_read = store_->GetView("t").value();
      for (int i = 0; i < 3; ++i) EXPECT_EQ(ReasonOf(LoadDay(4)), "NO_SPACE");
      EXPECT_EQ(long_read.Verify().value().fault_count, 0);
    }
    EXPECT_EQ(FormatResult(node_.VerifyAndDumpTables()), before);
    EXPECT_OK(store_->CheckHealth());
    disk_.SetFreeSpace("data", kAmpleFreeBytes);
    EXPECT_OK(LoadDay(4));
    EXPECT_FALSE(HasTableFailed());
    const std::string after = FormatResult(node_.VerifyAndDumpTables());
    EXPECT_THAT(after, HasSubstr("day4"));
    EXPECT_EQ(FormatResult(StartAndDump(GetParam(), disk_.CaptureImage(Loss::kAll))), after);
  }
};

TEST_P(FullDisk, RejectsLoadsServesReadsAndRecovers) {
  disk_.SetFreeSpace("data", 100);
  ExpectReadOnlyUntilSpaceIsFreed();
}

TEST_P(FullDisk, StoreOpensReadOnly) {
  store_.reset();
  disk_.SetFreeSpace("data", 0);
  ASSERT_OK(node_.Start());
  EXPECT_TRUE(HasTableFailed());
  ExpectReadOnlyUntilSpaceIsFreed();
}

TEST_P(FullDisk, RecoversAfterAFailedFlushOrCompaction) {
  disk_.SetFreeSpace("data", 100);
  EXPECT_EQ(ReasonOf(store_->Compact("t")), "NO_SPACE");
  ExpectReadOnlyUntilSpaceIsFreed();
}

TEST_P(FullDisk, FailedMergeIsReportedAndLeavesNoFile) {
  ASSERT_OK(node_.LoadRows(MakeDeltaSpec(5), MakeIdValueRows(10, 40, "new")).status());
  disk_.SetFreeSpace("data", 100);
  store_->RunMaintenance({});
  EXPECT_GT(node_.GetTableStats().background_errors, 0);
  EXPECT_TRUE(std::filesystem::is_empty(disk_ / "data/staging"));
  ExpectReadOnlyUntilSpaceIsFreed();
}

TEST_P(FullDisk, RecoversAfterBackgroundError) {
  const auto load_thread_id = std::this_thread::get_id();
  disk_.SetFaultHook(
      [&](const auto&, const auto&) { return std::this_thread::get_id() == load_thread_id; });
  // Large enough to trigger a background flush after the commit. Ingested files soon trigger a
  // compaction.
  for (int day = 10; !HasTableFailed() && day < 100; ++day) {
    node_
        .LoadRows(MakeDeltaSpec(day),
                  MakeIdValueRows(0, 5, std::string(300'000, static_cast<char>(day + 23))))
        .IgnoreError();
  }
  ASSERT_TRUE(WaitUntil([&] { return HasTableFailed(); }));
  disk_.SetFaultHook(nullptr);
  disk_.SetFreeSpace("data", 0);
  ExpectReadOnlyUntilSpaceIsFreed();
}

TEST_P(FullDisk, AllowsBackupAndDrop) {
  store_.reset();
  disk_.SetFreeSpace("data", 0);
  ASSERT_OK(node_.Start());
  const std::string before = node_.VerifyAndDumpTables().value();
  ASSERT_OK(store_->CreateBackup().status());
  ASSERT_OK(store_->DropTable("t"));
  EXPECT_FALSE(disk_.CaptureImage(Loss::kAll).contains("data/tables/t/"));
  node_.options.data_dir = disk_ / "restored";
  ASSERT_OK(storage::Store::RestoreBackup(node_.options, 0).status());
  ASSERT_OK(node_.Start());
  EXPECT_EQ(FormatResult(node_.VerifyAndDumpTables()), before);
}

class FlippedByte : public LoadedTableTest {
 protected:
  struct OpenCounts {
    int rejected = 0;
    int opened = 0;
  };

  DiskImage CloseStoreAndCaptureImage() {
    store_.reset();
    return disk_.CaptureImage(Loss::kNone);
  }

  // Flips one bit in every `stride`th byte of the files whose paths contain `path_substring`, one
  // byte at a time.
  OpenCounts FlipBitsInFiles(const std::string& path_substring, size_t stride) {
    const DiskImage intact_image = CloseStoreAndCaptureImage();
    const std::string expected = StartAndDump(GetParam(), intact_image).value();
    OpenCounts counts;
    for (const auto& [path, bytes] : intact_image) {
      if (!path.contains(path_substring)) continue;
      for (size_t offset = 0; offset < bytes.size() && !HasFailure(); offset += stride) {
        SCOPED_TRACE(absl::StrCat(path, ", byte ", offset, " of ", bytes.size()));
        DiskImage corrupt_image = intact_image;
        FlipBit(corrupt_image[path], offset, offset % 8);
        ++(OpenAndCheckStore(corrupt_image, expected) ? counts.opened : counts.rejected);
      }
    }
    EXPECT_GT(counts.rejected, 10);
    return counts;
  }

  static void FlipBit(std::string& bytes, size_t offset, size_t bit) {
    bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << bit));
  }

  // Returns whether the table opens. Checks that a quarantine is repeatable and modifies no file,
  // and that a read returns `expected` or DATA_LOSS.
  static bool OpenAndCheckStore(const DiskImage& corrupt_image, const std::string& expected) {
    SimulatedNode node(GetParam(), corrupt_image);
    const auto start_and_get_table_status = [&] {
      EXPECT_OK(node.Start());
      return node.store->GetView("t").status();
    };
    if (const absl::Status status = start_and_get_table_status(); !status.ok()) {
      EXPECT_TRUE(absl::IsDataLoss(status)) << status;
      EXPECT_TRUE(node.disk.CaptureImage(Loss::kNone) == corrupt_image)
          << "the failed open modified files";
      EXPECT_EQ(start_and_get_table_status(), status) << "a second open succeeded";
      return false;
    }
    const absl::StatusOr<std::string> actual = node.DumpTables();
    EXPECT_TRUE(actual.ok() ? *actual == expected : absl::IsDataLoss(actual.status()))
        << FormatResult(actual);
    return true;
  }
};

TEST_P(FlippedByte, InSstFileNeverCausesWrongResult) {
  ASSERT_OK(store_->Flush("t"));
  ASSERT_GT(ReadSegmentFiles(disk_ / "data").size(), 1);
  EXPECT_GT(FlipBitsInFiles(".sst", GetStride(59)).opened, 10)
      << "opening reads only part of each file";
}

// The properties block ends with its restart count, whose top bit announces a hash index. The
// block's 5-byte trailer and the first entry of the metaindex block follow it.
TEST_P(FlippedByte, InSstPropertiesQuarantinesTable) {
  ASSERT_OK(store_->Compact("t"));
  const std::string expected = node_.DumpTables().value();
  DiskImage image = CloseStoreAndCaptureImage();
  int file_count = 0;
  for (auto& [path, bytes] : image) {
    if (!path.ends_with(".sst") || !bytes.contains("rocksdb.properties")) continue;
    constexpr size_t kFooterBytes = 53;
    ByteReader footer(std::string_view(bytes).substr(bytes.size() - kFooterBytes + 1));
    const size_t offset = footer.ReadVarint() - 6;
    FlipBit(bytes, offset, 7);
    EXPECT_FALSE(OpenAndCheckStore(image, expected)) << path;
    FlipBit(bytes, offset, 7);
    ++file_count;
  }
  EXPECT_GT(file_count, 1);
}

TEST_P(FlippedByte, InManifestQuarantinesTable) {
  ASSERT_OK(store_->Flush("t"));
  const std::string current = CloseStoreAndCaptureImage().at("data/tables/t/CURRENT");
  EXPECT_EQ(FlipBitsInFiles(current.substr(0, current.size() - 1), 1).opened, 0);
}

TEST_P(FlippedByte, InWalQuarantinesTableAndModifiesNoFile) {
  // Ingested commits never reach the WAL, but they may precede commits that do.
  node_.options.max_batch_bytes = 0;
  ASSERT_OK(node_.Start());
  for (const int day : {4, 5, 6}) ASSERT_OK(LoadDay(day));
  EXPECT_EQ(FlipBitsInFiles(".log", GetStride(13)).opened, 0);
}

// Excludes the syncs of a compaction that follows the flush, when its WAL is obsolete. RocksDB runs
// flushes in its high-priority thread pool.
bool IsSyncOfFlush(const std::string& operation, const std::string& path) {
  std::array<char, 16> thread_name{};
  pthread_getname_np(pthread_self(), thread_name.data(), thread_name.size());
  return operation == "sync" && path.ends_with(".sst") &&
         std::string_view(thread_name.data()).starts_with("rocksdb:high");
}

TEST_P(FlippedByte, InPartiallyFlushedWalQuarantinesTable) {
  node_.options.max_batch_bytes = 0;
  ASSERT_OK(node_.Start());
  ASSERT_OK(LoadDay(4));
  const std::string expected = node_.VerifyAndDumpTables().value();
  DiskImage mid_flush_image;
  disk_.SetFaultHook([&](const std::string& operation, const std::string& path) {
    if (IsSyncOfFlush(operation, path)) mid_flush_image = disk_.CaptureImage(Loss::kAll);
    return true;
  });
  ASSERT_OK(store_->Flush("t"));
  store_.reset();
  ASSERT_EQ(FormatResult(StartAndDump(GetParam(), mid_flush_image)), expected);
  const auto wal = std::ranges::find_if(mid_flush_image, [](const auto& file) {
    return file.first.ends_with(".log") && !file.second.empty();
  });
  ASSERT_NE(wal, mid_flush_image.end());
  for (int bit = 0; bit < 64; ++bit) {
    DiskImage corrupt_image = mid_flush_image;
    FlipBit(corrupt_image[wal->first], bit / 8, bit % 8);
    EXPECT_FALSE(OpenAndCheckStore(corrupt_image, expected)) << "bit " << bit;
  }
}

TEST_P(FlippedByte, InCommitNumberFileQuarantinesTable) {
  EXPECT_EQ(FlipBitsInFiles("COMMITTED", 1).opened, 0);
}

class ZeroedWal : public FlippedByte {
 protected:
  // Commits two loads to one WAL, and flushes it. Returns the disk as of a power loss before each
  // SST file's sync. If `loads_during_flush`, first commits a load to the next WAL.
  std::vector<DiskImage> CaptureImagesDuringFlush(bool loads_during_flush) {
    node_.options.max_batch_bytes = 0;
    EXPECT_OK(node_.Start());
    std::vector<DiskImage> images;
    std::atomic<bool> may_flush = false;
    disk_.SetCreateHook([&](const std::string& path) {
      if (path.ends_with(".sst")) WaitUntil([&] { return may_flush.load(); });
    });
    disk_.SetFaultHook([&](const std::string& operation, const std::string& path) {
      if (IsSyncOfFlush(operation, path)) images.push_back(disk_.CaptureImage(Loss::kAll));
      return true;
    });
    EXPECT_OK(LoadDay(5));
    // A batch of this size triggers a background flush.
    EXPECT_OK(node_.LoadRows(MakeDeltaSpec(6), MakeIdValueRows(0, 5, std::string(300'000, 'v')))
                  .status());
    if (loads_during_flush) {
      EXPECT_OK(LoadDay(20));
    }
    may_flush = true;
    EXPECT_OK(store_->Flush("t"));
    store_.reset();
    disk_.SetCreateHook(nullptr);
    disk_.SetFaultHook(nullptr);
    return images;
  }

  // Zeroes all of the oldest WAL, or its second half, or truncates it.
  static void ExpectCorruptionIsDetected(const DiskImage& image) {
    const std::string expected = StartAndDump(GetParam(), image).value();
    const auto wal =
        std::ranges::find_if(image, [](const auto& file) { return file.first.ends_with(".log"); });
    ASSERT_NE(wal, image.end());
    const auto& [path, bytes] = *wal;
    constexpr size_t kBlockBytes = 32768;
    const size_t middle = bytes.size() / 2 / kBlockBytes * kBlockBytes;
    for (const std::string& corrupt_bytes :
         {std::string(bytes.size(), '\0'),
          bytes.substr(0, middle) + std::string(bytes.size() - middle, '\0'), std::string()}) {
      DiskImage corrupt_image = image;
      corrupt_image[path] = corrupt_bytes;
      // The table may open only if it no longer needs that WAL.
      if (OpenAndCheckStore(corrupt_image, expected)) {
        EXPECT_TRUE(FormatResult(StartAndDump(GetParam(), corrupt_image)) == expected) << path;
      }
    }
  }
};

TEST_P(ZeroedWal, AfterCrashDuringFlushQuarantinesTable) {
  const std::vector<DiskImage> images = CaptureImagesDuringFlush(false);
  ASSERT_GE(images.size(), 2);
  for (const DiskImage& image : images) ExpectCorruptionIsDetected(image);
}

TEST_P(ZeroedWal, FollowedByLaterCommitQuarantinesTable) {
  const std::vector<DiskImage> images = CaptureImagesDuringFlush(true);
  ASSERT_GE(images.size(), 2);
  for (const DiskImage& image : images) ExpectCorruptionIsDetected(image);
}

TEST_P(ZeroedWal, TornTailSurvivesPowerLossDuringRecovery) {
  node_.options.max_batch_bytes = 0;
  ASSERT_OK(node_.Start());
  ASSERT_OK(LoadDay(4));
  const std::string expected = node_.VerifyAndDumpTables().value();
  DiskImage torn_image = CloseStoreAndCaptureImage();
  for (auto& [path, bytes] : torn_image) {
    if (path.ends_with(".log")) bytes += std::string("1234\x40\0\1torn", 11);
  }
  SimulatedNode node(GetParam(), torn_image);
  std::set<DiskImage> images;
  node.disk.SetFaultHook([&](const auto&, const auto&) {
    for (const Loss loss : {Loss::kAll, Loss::kNone}) images.insert(node.disk.CaptureImage(loss));
    return true;
  });
  ASSERT_OK(node.Start());
  node.disk.SetFaultHook(nullptr);
  for (const DiskImage& image : images) {
    EXPECT_EQ(FormatResult(StartAndDump(GetParam(), image)), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, ZeroedWal, testing::Values(CommitMode::kBatched));
INSTANTIATE_TEST_SUITE_P(Faults, PowerLoss, GetAllCommitModes());
INSTANTIATE_TEST_SUITE_P(Faults, FailingWrite, GetAllCommitModes());
INSTANTIATE_TEST_SUITE_P(Faults, FullDisk, GetAllCommitModes());
INSTANTIATE_TEST_SUITE_P(Faults, FlippedByte, GetAllCommitModes());

}  // namespace
}  // namespace zipper::test
