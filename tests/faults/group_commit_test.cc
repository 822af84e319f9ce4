// Tests of concurrent small loads, which share a sync.
#include <gmock/gmock.h>

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "absl/time/clock.h"
#include "tests/faults/simulated_node.h"

namespace zipper::test {
namespace {

class ConcurrentGroupCommit : public testing::Test {
 protected:
  using DataLoss = FaultInjectionDisk::DataLoss;
  using LoadIds = std::set<std::string>;

  static constexpr int kThreadCount = 6;
  static constexpr int kLoadCount = 48;

  void SetUp() override {
    ASSERT_OK(node_.Start());
    ASSERT_OK(node_.store->CreateTable("t", MakeIdValueSchema()).status());
  }

  // Returns whether the operation is a sync of a WAL. Delays those, so that writers queue.
  static bool DelayWalSync(const std::string& operation, const std::string& path) {
    if (operation != "sync" || !path.ends_with(".log")) return false;
    absl::SleepFor(absl::Milliseconds(2));
    return true;
  }

  static LoadIds ListLoadIds(const SimulatedNode& node) {
    LoadIds load_ids;
    for (const LedgerEntry& entry : node.MakeTableClient().list_loads().value()) {
      EXPECT_TRUE(load_ids.insert(entry.load_id).second) << entry.load_id << " was applied twice";
    }
    return load_ids;
  }

  static LoadIds RestartAndListLoadIds(const DiskImage& image) {
    SimulatedNode node(CommitMode::kBatched, image);
    EXPECT_OK(node.Start());
    EXPECT_OK(node.VerifyAndDumpTables().status());
    return ListLoadIds(node);
  }

  // Sends each load `copy_count` times, from different threads, and retries it until it succeeds.
  void RunLoads(int copy_count) {
    std::atomic<int> next_index = 0;
    std::vector<std::jthread> threads(kThreadCount);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int index = next_index++; index < kLoadCount * copy_count; index = next_index++) {
          const int day = 1 + (index / copy_count);
          const LoadSpec spec = MakeDeltaSpec(day);
          const std::string value = spec.load_id + std::string(value_bytes_, 'v');
          absl::Status status;
          for (int attempt = 0; attempt < 100; ++attempt) {
            status = node_.LoadRows(spec, MakeIdValueRows(day, 2, value)).status();
            if (status.ok()) break;
          }
          ASSERT_OK(status);
          RecordObservedLoads({spec.load_id});
        }
      });
    }
  }

  void RecordObservedLoads(LoadIds load_ids) {
    const std::scoped_lock lock(mutex_);
    observed_load_ids_.merge(load_ids);
  }

  // Simulates a power loss, which ExpectObservedLoadsSurvive checks. While loads run, only the
  // fault hook may call it, since that blocks all syncs.
  void CapturePowerLoss(DataLoss loss = DataLoss::kAll) {
    DiskImage image = node_.disk.CaptureImage(loss);
    const std::scoped_lock lock(mutex_);
    power_losses_.emplace_back(std::move(image), observed_load_ids_);
  }

  void ExpectObservedLoadsSurvive() {
    node_.disk.SetFaultHook(nullptr);
    CapturePowerLoss();
    EXPECT_EQ(ListLoadIds(node_).size(), kLoadCount);
    for (const auto& [image, load_ids] : power_losses_) {
      EXPECT_THAT(RestartAndListLoadIds(image), testing::IsSupersetOf(load_ids));
    }
  }

  size_t value_bytes_ = 0;
  std::mutex mutex_;           // Guards the next two members.
  LoadIds observed_load_ids_;  // Acknowledged, or seen by a reader.
  std::vector<std::pair<DiskImage, LoadIds>> power_losses_;
  SimulatedNode node_{CommitMode::kBatched};
};

TEST_F(ConcurrentGroupCommit, LoadsShareSyncs) {
  int sync_count = 0;
  node_.disk.SetFaultHook([&](const std::string& operation, const std::string& path) {
    if (DelayWalSync(operation, path)) ++sync_count;
    return true;
  });
  RunLoads(1);
  ExpectObservedLoadsSurvive();
  EXPECT_LT(sync_count, kLoadCount);
}

TEST_F(ConcurrentGroupCommit, PowerLossKeepsLoadsThatWereAcknowledgedRepeatedOrRead) {
  node_.disk.SetFaultHook([&](const std::string& operation, const std::string& path) {
    if (DelayWalSync(operation, path) || (operation == "sync" && path.ends_with(".sst"))) {
      CapturePowerLoss();
    }
    return true;
  });
  {
    const std::jthread reader_thread([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); absl::SleepFor(absl::Microseconds(200))) {
        RecordObservedLoads(ListLoadIds(node_));
      }
    });
    RunLoads(2);
  }
  ExpectObservedLoadsSurvive();
}

TEST_F(ConcurrentGroupCommit, PowerLossKeepsPrefixOfLoadsAcrossWalSwitch) {
  node_.options.memory_bytes = storage::StoreOptions::kMinMemoryBytes;
  ASSERT_OK(node_.Start());
  value_bytes_ =
      80'000;  // The loads overflow the memtable, and each is small enough to be grouped.
  int remaining_captures = 0;
  node_.disk.SetFaultHook([&](const std::string& operation, const std::string& path) {
    if (operation == "create" && path.ends_with(".log")) remaining_captures = 3;
    if (DelayWalSync(operation, path) && remaining_captures-- > 0) {
      CapturePowerLoss(DataLoss::kAll);
      CapturePowerLoss(DataLoss::kTorn);
    }
    return true;
  });
  RunLoads(1);
  ExpectObservedLoadsSurvive();
  EXPECT_GT(power_losses_.size(), 1);
}

TEST_F(ConcurrentGroupCommit, FailedSyncAcknowledgesNoLoadAndRetriesApplyOnce) {
  int sync_count = 0;
  node_.disk.SetFaultHook([&](const std::string& operation, const std::string& path) {
    if (!DelayWalSync(operation, path)) return true;
    CapturePowerLoss();
    const int sync_number = ++sync_count;
    return sync_number > 24 || sync_number % 6 != 2;
  });
  RunLoads(2);
  ExpectObservedLoadsSurvive();
}

}  // namespace
}  // namespace zipper::test
