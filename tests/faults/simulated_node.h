// A store on a FaultInjectionDisk. Its pages are tiny, so that a few keys fill several segments.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "storage/store.h"
#include "tests/faults/fault_injection_disk.h"
#include "tests/faults/workload.h"

namespace zipper::test {

enum class CommitMode { kBatched, kIngested };  // One WriteBatch, or SST file ingestion.
inline void PrintTo(CommitMode mode, std::ostream* out) {
  *out << (mode == CommitMode::kBatched ? "Batched" : "Ingested");
}
inline auto GetAllCommitModes() {
  return testing::Values(CommitMode::kBatched, CommitMode::kIngested);
}

struct SimulatedNode {
  explicit SimulatedNode(CommitMode mode, const DiskImage& image = {}) : disk(image) {
    options.max_batch_bytes = mode == CommitMode::kIngested ? 1 : 0;
  }

  absl::Status Start();  // Closes the store first, if it is open.
  absl::StatusOr<Receipt> LoadRows(const LoadSpec& spec, RowBlock rows) const;
  // Returns every table's ledger and versions as text, or the first error. Fails if Verify finds a
  // fault.
  absl::StatusOr<std::string> VerifyAndDumpTables() const;
  // Like VerifyAndDumpTables, without Verify.
  absl::StatusOr<std::string> DumpTables() const;
  TableClient MakeTableClient() const;
  // Returns the statistics of the first table.
  storage::TableStats GetTableStats() const { return store->GetStats().tables.at(0); }

  FaultInjectionDisk disk;
  storage::StoreOptions options{.data_dir = disk / "data",
                                .backup_dir = disk / "backup",
                                .archive_dir = disk / "archive",
                                .backups_kept = 2,
                                .thread_count = 1,
                                .env = disk.env(),
                                .page_versions = 2,
                                .segment_bytes = 128};
  std::unique_ptr<storage::Store> store;
};

// A fixture with an open store, whose table "t" has three loads: two in pages, and the last in the
// overlay.
class LoadedTableTest : public testing::TestWithParam<CommitMode> {
 protected:
  void SetUp() override;
  absl::Status LoadDay(int day) const;

  SimulatedNode node_{GetParam()};
  FaultInjectionDisk& disk_ = node_.disk;
  std::unique_ptr<storage::Store>& store_ = node_.store;
};

}  // namespace zipper::test

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())
