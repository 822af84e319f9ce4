// Tests of when versions move into pages, and of commits and images that carry them.
#include <gmock/gmock.h>
#include <rocksdb/sst_file_reader.h>

#include <format>

#include "absl/strings/str_cat.h"
#include "model/error.h"
#include "tests/storage/users_table.h"
#include "tests/support/process.h"
#include "tests/support/stored_files.h"

namespace zipper::storage {
namespace {

// Copies each commit to `replica`, as a cluster's log does.
class ReplicatingLog : public CommitLog {
 public:
  absl::Status Append(Commit& commit, absl::FunctionRef<absl::Status()> apply) override {
    ZIPPER_ASSIGN_OR_RETURN(const auto copy, replica->NewCommit(commit.header()));
    ZIPPER_RETURN_IF_ERROR(
        commit.ForEach([&](const Mutation& mutation) { return copy->Add(mutation); }));
    ZIPPER_RETURN_IF_ERROR(replica->ApplyCommit(*copy));
    return apply();
  }

  std::unique_ptr<Store> replica;
};

class PageCompactionTest : public UsersTableTest {
 protected:
  static constexpr int kKeyCount = 200;

  void SetUp() override {
    options_.page_versions = 4;
    options_.segment_bytes = 2048;
    CreateUsersTable();
  }

  // Loads every `key_stride`th key from `first_key` on.
  void LoadDay(int day, int key_stride = 1, int first_key = 0) {
    Rows rows;
    for (int key = 0; key < kKeyCount; key += key_stride) {
      rows[std::format("{:04}", first_key + key)] = absl::StrCat("name ", key, " of day ", day);
    }
    ApplyLoad(std::format("2021-01-{:02}", day), rows);
  }

  TableStats GetTableStats() const { return store_->GetStats().tables.at(0); }

  void RunMaintenanceUntilSettled() const {
    ASSERT_TRUE(test::WaitUntil([&] {
      store_->RunMaintenance({});
      return GetTableStats().pending_page_records == 0;
    }));
  }

  size_t CountOverlayFiles() const {
    return std::ranges::count_if(ListFiles(dir_ / "data", ".sst"), [](const auto& path) {
      rocksdb::SstFileReader reader({});
      return reader.Open(path).ok() &&
             reader.GetTableProperties()->column_family_name == "versions";
    });
  }

  // Returns the size of all versions in segment files, as records.
  size_t CountPageRecordBytes(const std::string& directory = "data") const {
    size_t bytes = 0;
    for (const test::SegmentContents& segment : test::ReadSegmentFiles(dir_ / directory)) {
      bytes += segment.records.size();
    }
    return bytes;
  }

  static std::vector<std::string> ExportRecords(const Store& store, ColumnFamily family) {
    std::vector<std::string> records;
    const auto save_record = [&](const Mutation& record) {
      if (record.family == family) records.emplace_back(record.key).append(record.value.value());
      return absl::OkStatus();
    };
    EXPECT_EQ(store.ExportImage(
                  kUsers, [](const auto&) { return absl::OkStatus(); }, save_record),
              absl::OkStatus());
    return records;
  }

  size_t CountVersionRecordBytes() const {
    size_t bytes = 0;
    for (const std::string& record : ExportRecords(*store_, ColumnFamily::kVersions)) {
      bytes += record.size();
    }
    return bytes;
  }

  // The replica builds pages from every commit that it can, and has its own page size.
  std::unique_ptr<Store> OpenReplica() const {
    return Store::Open({.data_dir = dir_ / "replica",
                        .page_versions = 7,
                        .segment_bytes = 4096,
                        .max_batch_bytes = 1})
        .value();
  }

  void ExpectSameRecords(const Store& replica) const {
    EXPECT_EQ(replica.GetView(kUsers)->Verify().value().fault_count, 0);
    for (const ColumnFamily family :
         {ColumnFamily::kMeta, ColumnFamily::kVersions, ColumnFamily::kJournal}) {
      EXPECT_TRUE(ExportRecords(replica, family) == ExportRecords(*store_, family));
    }
  }
};

TEST_F(PageCompactionTest, IdleTableSettlesWithEachVersionInOneSegment) {
  LoadDay(1);
  LoadDay(2, 3);
  store_->RunMaintenance({});
  EXPECT_GT(GetTableStats().page_compactions, 0);
  LoadDay(3, 5);
  LoadDay(4, 2, kKeyCount);
  const std::vector<std::string> expected = ExportVersions();
  RunMaintenanceUntilSettled();
  const uint64_t compaction_count = GetTableStats().page_compactions;
  ReopenStore();
  RunMaintenanceUntilSettled();
  EXPECT_EQ(GetTableStats().page_compactions, 0) << "after " << compaction_count;
  EXPECT_EQ(ExportVersions(), expected);
  // A few records are not worth a merge.
  EXPECT_LT(GetTableStats().overlay_records, expected.size() / 20);
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  EXPECT_EQ(CountPageRecordBytes(), CountVersionRecordBytes());
}

TEST_F(PageCompactionTest, MergedOverlayFilesAreDeletedAfterTheirLastReader) {
  LoadDay(1);
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  for (const int day : {2, 3}) {
    LoadDay(day);
    ASSERT_EQ(store_->Flush(kUsers), absl::OkStatus());
  }
  ASSERT_EQ(store_->Undo(kUsers, {.loads = {LoadNumber{2}}}).status(), absl::OkStatus());
  const std::vector<std::string> expected = ExportVersions();
  std::optional<TableView> old_view = GetView();
  ASSERT_TRUE(test::WaitUntil([&] {
    store_->RunMaintenance({});
    return GetTableStats().overlay_records == 0;
  }));
  EXPECT_EQ(CountOverlayFiles(), 2);
  const VerifyReport old_report = old_view->Verify().value();
  EXPECT_EQ(old_report.versions, 2 * kKeyCount);
  EXPECT_EQ(old_report.fault_count, 0);

  old_view.reset();
  RunMaintenanceUntilSettled();
  EXPECT_EQ(CountOverlayFiles(), 0);
  EXPECT_EQ(ExportVersions(), expected);
  ReopenStore();
  EXPECT_EQ(ExportVersions(), expected);
}

TEST_F(PageCompactionTest, CommitAfterMergeKeepsItsOverlayRecords) {
  LoadDay(1);
  std::optional<TableView> old_view = GetView();
  ASSERT_TRUE(test::WaitUntil([&] {
    store_->RunMaintenance({});
    return GetTableStats().overlay_records == 0;
  }));
  LoadDay(2, kKeyCount);
  old_view.reset();
  const std::vector<std::string> expected = ExportVersions();
  RunMaintenanceUntilSettled();
  EXPECT_EQ(GetTableStats().overlay_records, 2);
  ReopenStore();
  EXPECT_EQ(ExportVersions(), expected);
}

TEST_F(PageCompactionTest, SmallChangeRewritesOnlyItsSegment) {
  LoadDay(1);
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  const uint64_t compaction_count = GetTableStats().page_compactions;
  EXPECT_GT(compaction_count, 2);
  LoadDay(2, kKeyCount, kKeyCount / 2);
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  EXPECT_EQ(GetTableStats().page_compactions, compaction_count + 1);
}

TEST_F(PageCompactionTest, UndoOfEveryLoadLeavesNoSegment) {
  LoadDay(1);
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  const std::vector<std::string> expected = ExportVersions();
  ASSERT_EQ(store_->Undo(kUsers, {.loads = {LoadNumber{1}}}).status(), absl::OkStatus());
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  EXPECT_EQ(CountPageRecordBytes(), 0);
  options_.max_batch_bytes = 1;
  ReopenStore();
  ASSERT_EQ(store_->Redo(kUsers, {.loads = {LoadNumber{1}}}).status(), absl::OkStatus());
  EXPECT_EQ(CountPageRecordBytes(), CountVersionRecordBytes());
  ReopenStore();
  EXPECT_EQ(ExportVersions(), expected);
}

TEST_F(PageCompactionTest, ImageOfPagesAndOverlayIsComplete) {
  for (const int day : {1, 2, 3}) LoadDay(day, day);
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  ASSERT_EQ(store_->Undo(kUsers, {.loads = {LoadNumber{2}}}).status(), absl::OkStatus());
  LoadDay(4, 7);
  const std::unique_ptr<Store> replica = OpenReplica();
  std::unique_ptr<Commit> image;
  const auto begin_image = [&](const CommitHeader& header) {
    image = replica->NewCommit(header).value();
    return absl::OkStatus();
  };
  ASSERT_EQ(store_->ExportImage(kUsers, begin_image,
                                [&](const Mutation& record) { return image->Add(record); }),
            absl::OkStatus());
  ASSERT_EQ(replica->ApplyCommit(*image), absl::OkStatus());
  EXPECT_EQ(CountPageRecordBytes("replica"), CountVersionRecordBytes());
  ExpectSameRecords(*replica);
}

TEST_F(PageCompactionTest, FirstLoadAndLaterDeletesReachReplicaThroughLog) {
  ASSERT_EQ(store_->DropTable(kUsers), absl::OkStatus());
  ReplicatingLog log;
  log.replica = OpenReplica();
  options_.commit_log = &log;
  options_.max_batch_bytes = 1;
  CreateUsersTable();
  LoadDay(1);
  EXPECT_EQ(CountPageRecordBytes(), CountVersionRecordBytes());
  EXPECT_EQ(CountPageRecordBytes("replica"), CountVersionRecordBytes());
  ExpectSameRecords(*log.replica);
  LoadDay(2, 2);
  EXPECT_EQ(store_->Undo(kUsers, {.loads = {LoadNumber{1}}}).status(), absl::OkStatus());
  ExpectSameRecords(*log.replica);
  store_.reset();
}

}  // namespace
}  // namespace zipper::storage
