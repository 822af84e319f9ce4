// Tests of faults during the upgrade of a format 1 data directory.
#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "model/error.h"
#include "tests/faults/simulated_node.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace zipper::test {
namespace {

class Upgrade : public testing::Test {
 protected:
  using DataLoss = FaultInjectionDisk::DataLoss;

  static DiskImage ReadFixture() {
    const TempDir directory;
    EXPECT_EQ(RunProgram({"tar", "-xzf", GetSourcePath("tests/storage/format1/files.tar.gz"), "-C",
                          directory.path(), "data", "archive"})
                  .exit_code,
              0);
    DiskImage image;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory.path())) {
      const std::string path = entry.path().lexically_relative(directory.path());
      if (entry.is_directory()) {
        image[path + "/"] = "";
      } else {
        image[path] = ReadFile(entry.path());
      }
    }
    return image;
  }

  // Returns every record of every table, after Verify has found no fault.
  static absl::StatusOr<std::string> DumpRecords(const SimulatedNode& node) {
    ZIPPER_ASSIGN_OR_RETURN(std::string text, node.VerifyAndDumpTables());
    for (const std::string& table : node.store->ListTables()) {
      ZIPPER_RETURN_IF_ERROR(node.store->ExportImage(
          table, [](const storage::CommitHeader&) { return absl::OkStatus(); },
          [&](const storage::Mutation& record) {
            text.append(record.key).append(record.value.value());
            return absl::OkStatus();
          }));
    }
    return text;
  }

  static absl::Status StartAndCompact(SimulatedNode& node) {
    node.options.segment_bytes = 1024;
    ZIPPER_RETURN_IF_ERROR(node.Start());
    return node.store->Compact("people");
  }

  void SetUp() override {
    SimulatedNode node(CommitMode::kBatched, fixture_);
    ASSERT_OK(node.Start());
    expected_records_ = DumpRecords(node).value();
  }

  void ExpectRecordsUnchanged(const SimulatedNode& node) const {
    const absl::StatusOr<std::string> records = DumpRecords(node);
    ASSERT_OK(records.status());
    EXPECT_TRUE(*records == expected_records_);
  }

  const DiskImage fixture_ = ReadFixture();
  std::string expected_records_;
};

TEST_F(Upgrade, SurvivesKillAndPowerLossAtEverySync) {
  SimulatedNode node(CommitMode::kBatched, fixture_);
  std::set<DiskImage> images;
  node.disk.SetFaultHook([&](const std::string& operation, const std::string& /*path*/) {
    if (operation != "sync") return true;
    for (const DataLoss loss : {DataLoss::kAll, DataLoss::kTorn, DataLoss::kNone}) {
      if (loss == DataLoss::kTorn && GetEnvInt("ZIPPER_EVERY_FAULT", 0) == 0) continue;
      images.insert(node.disk.CaptureImage(loss));
    }
    return true;
  });
  ASSERT_OK(StartAndCompact(node));
  node.disk.SetFaultHook(nullptr);
  EXPECT_GT(node.GetTableStats().page_compactions, 0);
  for (int restart_count = 0; const DiskImage& image : images) {
    // Release 0.1.0 would open a directory that is still in format 1.
    if (image.at("data/FORMAT") == fixture_.at("data/FORMAT")) {
      EXPECT_TRUE(image == fixture_) << "a file changed before FORMAT did";
    }
    SimulatedNode restarted_node(CommitMode::kBatched, image);
    // Opening does the upgrade, so it suffices to compact after some of the restarts.
    const bool compacts = ++restart_count % 5 == 0;
    ASSERT_OK(compacts ? StartAndCompact(restarted_node) : restarted_node.Start());
    ExpectRecordsUnchanged(restarted_node);
  }
}

TEST_F(Upgrade, ServesReadsOnFullDiskAndCompletesLater) {
  SimulatedNode node(CommitMode::kBatched, fixture_);
  node.disk.SetFreeSpace("data", 0);
  ASSERT_OK(node.Start());
  node.store->RunMaintenance({});
  ExpectRecordsUnchanged(node);
  EXPECT_EQ(ReasonOf(node.store->Compact("people")), "NO_SPACE");
  node.disk.SetFreeSpace("data", 1 << 30);
  ASSERT_OK(node.store->Compact("people"));
  ExpectRecordsUnchanged(node);
}

}  // namespace
}  // namespace zipper::test
