// The effect of erase, prune and unarchive on the files. tests/oracle covers their effect on query
// results.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <tuple>

#include "model/error.h"
#include "tests/storage/users_table.h"
#include "tests/support/stored_files.h"

namespace zipper::storage {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// SST files omit the prefix that a key shares with the previous key, so each key starts with a
// different byte. The last key of a table also appears in the manifest, as a file's upper bound.
constexpr const char* kMiddleKey = "m-erased-key";
constexpr const char* kLastKey = "z-erased-key";

// The parameters are `max_batch_bytes` and `page_versions`.
class EraseTest : public UsersTableTest,
                  public testing::WithParamInterface<std::tuple<uint64_t, uint32_t>> {
 protected:
  void SetUp() override {
    std::tie(options_.max_batch_bytes, options_.page_versions) = GetParam();
    options_.segment_bytes = uint64_t{32} * options_.page_versions;
    UsersTableTest::SetUp();
    // Closed, open, replaced and undone rows, in pages, in SST files of several ages and in the
    // write-ahead log.
    LoadSecretRows("2021-01-01", "secret-first", {.snapshot = true, .load_id = "first"});
    ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
    LoadSecretRows("2021-02-01", "secret-replaced");
    ReopenStore();
    LoadSecretRows("2021-02-01", "secret-closed");
    LoadSecretRows("2021-03-01", "secret-undone");
    ASSERT_EQ(store_->Flush(kUsers), absl::OkStatus());
    ASSERT_TRUE(store_->Undo(kUsers, {.loads = {LoadNumber{4}}}).ok());
    LoadSecretRows("2021-04-01", "secret-open");
    ASSERT_THAT(FindFilesContaining("erased-key"), Not(IsEmpty()));
    ASSERT_THAT(FindFilesContaining("secret-"), Not(IsEmpty()));
    ASSERT_THAT(test::ReadSegmentFiles(options_.data_dir),
                Contains(Field(&test::SegmentContents::records, HasSubstr("secret-first"))));
  }

  void LoadSecretRows(const std::string& date, const std::string& secret,
                      const LoadSpec& spec = {}) {
    ApplyLoad(
        date,
        {{"a-retained", date}, {kMiddleKey, secret}, {"p-retained", "same"}, {kLastKey, secret}},
        spec);
  }

  void EraseBothKeys() {
    for (const char* key : {kMiddleKey, kLastKey}) {
      EXPECT_EQ(store_->Erase(kUsers, {key}).status(), absl::OkStatus());
    }
  }

  std::vector<std::string> FindFilesContaining(const std::string& text) const {
    return test::FindFilesContaining(options_.data_dir, text);
  }

  void ExpectKeysFullyErased() const {
    EXPECT_THAT(FindFilesContaining("erased-key"), IsEmpty());
    EXPECT_THAT(FindFilesContaining("secret-"), IsEmpty());
    EXPECT_THAT(FindFilesContaining("p-retained"), Not(IsEmpty()));
    EXPECT_THAT(ExportVersions(), Not(Contains(HasSubstr("erased-key"))));
    EXPECT_EQ(GetView().Verify().value().fault_count, 0);
  }
};

TEST_P(EraseTest, LeavesNoBytesBeforeOrAfterRestart) {
  EraseBothKeys();
  ExpectKeysFullyErased();
  ReopenStore();
  ExpectKeysFullyErased();
}

TEST_P(EraseTest, LeavesNoBytesWithConcurrentReaders) {
  std::atomic<int> block_count = 0;
  const auto scan_until_stopped = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const absl::StatusOr<TableView> view = store_->GetView(kUsers);
      const absl::Status status = !view.ok() ? view.status() : view->Scan({}, [&](VersionBlock&) {
        ++block_count;
        block_count.notify_all();
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        return absl::OkStatus();
      });
      EXPECT_TRUE(status.ok() || absl::IsUnavailable(status)) << status;
    }
  };
  const std::jthread first_reader(scan_until_stopped);
  const std::jthread second_reader(scan_until_stopped);
  block_count.wait(0);
  EraseBothKeys();
  ExpectKeysFullyErased();
}

TEST_P(EraseTest, LeavesNoBytesOfPrunedKey) {
  ApplyLoad("2021-05-01", {{kMiddleKey, std::nullopt}, {kLastKey, std::nullopt}});
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-06-01"}).ok());
  EraseBothKeys();
  ExpectKeysFullyErased();
}

TEST_P(EraseTest, RedoDoesNotRestoreKey) {
  EraseBothKeys();
  ASSERT_TRUE(store_->Redo(kUsers, {.loads = {LoadNumber{4}}}).ok());
  ExpectKeysFullyErased();
}

TEST_P(EraseTest, UnarchiveDoesNotRestoreKey) {
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-03-15", .archive = true}).ok());
  EraseBothKeys();
  ReopenStore();
  ASSERT_EQ(store_->Unarchive(kUsers).status(), absl::OkStatus());
  EXPECT_THAT(ExportVersions(), Contains("a-retained 2021-01-01 [2021-01-01,2021-01-31] #1"));
  ExpectKeysFullyErased();
}

TEST_P(EraseTest, LeavesNoBytesOfKeyThatIsOnlyInPages) {
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  store_->RunMaintenance({});
  EraseBothKeys();
  ExpectKeysFullyErased();
}

TEST_P(EraseTest, LeavesNoBytesOfVersionsThatAnUndoHasHidden) {
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  ASSERT_TRUE(
      store_->Undo(kUsers, {.loads = {LoadNumber{1}, LoadNumber{2}, LoadNumber{3}, LoadNumber{5}}})
          .ok());
  ASSERT_THAT(ExportVersions(), IsEmpty());
  EraseBothKeys();
  ExpectKeysFullyErased();
}

INSTANTIATE_TEST_SUITE_P(BatchesAndIngestions, EraseTest,
                         testing::Combine(testing::Values(0, 1), testing::Values(1, 1024)));

using PageEraseTest = UsersTableTest;

TEST_F(PageEraseTest, LeavesNoSymbolOfErasedValues) {
  // Only the erased key has uppercase letters, and its values are frequent enough to be symbols.
  const auto has_uppercase_symbol = [&] {
    return std::ranges::any_of(test::ReadSegmentFiles(options_.data_dir), [](const auto& segment) {
      return testing::Value(segment.symbols, Contains(testing::ContainsRegex("[QXZ]")));
    });
  };
  for (int day = 10; day < 30; ++day) {
    Rows rows = {{kMiddleKey, absl::StrCat("QXZZQXQZXXZQ", day, "ZXQQZXZQXXQZ", day * day)}};
    for (int key = 0; key < 20; ++key) {
      rows[absl::StrCat("k", key)] = absl::StrCat("a retained value ", key, " of day ", day);
    }
    ApplyLoad(absl::StrCat("2021-01-", day), rows);
  }
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  ASSERT_TRUE(has_uppercase_symbol());
  ASSERT_EQ(store_->Erase(kUsers, {kMiddleKey}).status(), absl::OkStatus());
  EXPECT_FALSE(has_uppercase_symbol());
  EXPECT_THAT(test::FindFilesContaining(options_.data_dir, "QXZZQXQZ"), IsEmpty());
}

TEST_F(PageEraseTest, NeedsNoStagingQuota) {
  options_.staging_bytes = 1;
  ReopenStore();
  ApplyLoad("2021-01-01", {{"a-retained", "A"}, {kMiddleKey, "secret"}});
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  EXPECT_EQ(store_->Erase(kUsers, {kMiddleKey}).status(), absl::OkStatus());
  EXPECT_THAT(test::FindFilesContaining(options_.data_dir, kMiddleKey), IsEmpty());
}

class PruneTest : public UsersTableTest {
 protected:
  static constexpr int kKeyCount = 400;

  // Every key changes on the first of each month, and some are deleted and inserted again.
  void SetUp() override {
    UsersTableTest::SetUp();
    for (int month = 1; month <= 9; ++month) {
      Rows rows;
      for (int key = 0; key < kKeyCount; ++key) {
        if ((key + month) % 20 == 0) continue;
        rows[absl::StrCat("k", key)] = absl::StrCat(std::string(200, 'x'), month, "-", key);
      }
      ApplyLoad(absl::StrCat("2021-0", month, "-01"), rows, {.snapshot = true});
    }
  }

  // Leaves out RocksDB's OPTIONS files, which are larger than this table's pages.
  uintmax_t GetDataDirectorySize() const {
    uintmax_t bytes = 0;
    for (const fs::path& file : ListFiles(options_.data_dir)) {
      if (!file.filename().string().starts_with("OPTIONS")) bytes += fs::file_size(file);
    }
    return bytes;
  }

  fs::path PruneToArchive() {
    EXPECT_TRUE(store_->Prune(kUsers, {.before = "2021-08-15", .archive = true}).ok());
    return ListFiles(options_.archive_dir).at(0);
  }

  void ExpectUnarchiveRejected() {
    const std::vector<std::string> before = ExportVersions();
    EXPECT_EQ(ReasonOf(store_->Unarchive(kUsers).status()), "DAMAGED");
    EXPECT_EQ(ExportVersions(), before);
    EXPECT_EQ(GetView().GetInfo().archives, 1);
  }
};

TEST_F(PruneTest, ReducesDataDirectorySize) {
  // Compact first, so that any reduction in size is due to the prune.
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  const uintmax_t before = GetDataDirectorySize();
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-08-15"}).ok());
  EXPECT_LT(GetDataDirectorySize(), before / 2);
}

TEST_F(PruneTest, UnarchiveRestoresAllVersions) {
  const std::vector<std::string> all_versions = ExportVersions();
  uint64_t removed_count =
      store_->Prune(kUsers, {.before = "2021-04-15", .archive = true})->versions;
  removed_count += store_->Prune(kUsers, {.before = "2021-08-15", .archive = true})->versions;
  EXPECT_GT(removed_count, 6 * kKeyCount);
  EXPECT_EQ(ExportVersions().size(), all_versions.size() - removed_count);
  ReopenStore();
  EXPECT_EQ(store_->Unarchive(kUsers).value().versions, removed_count);
  EXPECT_EQ(ExportVersions(), all_versions);
  EXPECT_EQ(GetView().GetInfo().pruned_before, std::nullopt);
  EXPECT_EQ(GetView().Verify().value().fault_count, 0);
}

TEST_F(PruneTest, ArchiveIsCompressed) {
  EXPECT_LT(fs::file_size(PruneToArchive()), 7 * kKeyCount * 200 / 4);
}

TEST_F(PruneTest, RejectsCorruptArchiveUntilRepaired) {
  const std::vector<std::string> all_versions = ExportVersions();
  const fs::path archive = PruneToArchive();
  const size_t size = fs::file_size(archive);
  for (const size_t offset : {size_t{0}, size_t{5}, size / 2, size - 1}) {
    SCOPED_TRACE(offset);
    FlipByte(archive, offset);
    ExpectUnarchiveRejected();
    FlipByte(archive, offset);
  }
  ASSERT_EQ(store_->Unarchive(kUsers).status(), absl::OkStatus());
  EXPECT_EQ(ExportVersions(), all_versions);
}

TEST_F(PruneTest, RejectsTruncatedArchive) {
  const fs::path archive = PruneToArchive();
  for (const uintmax_t size : {fs::file_size(archive) - 1, fs::file_size(archive) / 2, 0UL}) {
    fs::resize_file(archive, size);
    ExpectUnarchiveRejected();
  }
}

TEST_F(PruneTest, RejectsMissingArchive) {
  fs::remove(PruneToArchive());
  ExpectUnarchiveRejected();
}

TEST_F(PruneTest, ArchiveRequiresArchiveDirectory) {
  options_.archive_dir.clear();
  ReopenStore();
  const std::vector<std::string> all_versions = ExportVersions();
  EXPECT_EQ(ReasonOf(store_->Prune(kUsers, {.before = "2021-08-15", .archive = true}).status()),
            "NOT_CONFIGURED");
  EXPECT_EQ(ExportVersions(), all_versions);
}

}  // namespace
}  // namespace zipper::storage
