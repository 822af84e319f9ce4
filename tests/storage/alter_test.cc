// Tests of conversions that span many key ranges, pages and files.
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/storage/users_table.h"
#include "tests/support/stored_files.h"

namespace zipper::storage {
namespace {

class AlterStorageTest : public UsersTableTest {
 protected:
  static constexpr int kKeyCount = 20000;
  static constexpr int kFirstId = 990000;  // Later ids are longer, and so sort differently as text.

  void SetUp() override {
    options_.memory_bytes = StoreOptions::kMinMemoryBytes;
    options_.max_batch_bytes = 64 << 10;
    CreateUsersTable();
    Rows first_rows;
    Rows second_rows;
    for (int id = kFirstId; id < kFirstId + kKeyCount; ++id) {
      first_rows[absl::StrCat(id)] = absl::StrCat(id, ".0", std::string(40, '0'));
      if (id % 10 == 0) second_rows[absl::StrCat(id)] = absl::StrCat(id % 20 == 0 ? id : -id);
    }
    ApplyLoad("2021-01-01", first_rows);
    ApplyLoad("2021-01-02", second_rows);
  }

  // Expects the current version of every key, in numeric order.
  void ExpectIntRows() const {
    int64_t expected_id = kFirstId;
    const absl::Status status = GetView().Scan({.as_of = "2021-01-02"}, [&](VersionBlock& block) {
      for (size_t row = 0; row < block.size(); ++row, ++expected_id) {
        EXPECT_EQ(block.values[0][row].number, expected_id);
        EXPECT_EQ(block.values[1][row].number, expected_id % 20 == 10 ? -expected_id : expected_id);
      }
      return absl::OkStatus();
    });
    EXPECT_EQ(status, absl::OkStatus());
    EXPECT_EQ(expected_id, kFirstId + kKeyCount);
  }
};

TEST_F(AlterStorageTest, ConvertsPagesAndOverlayInParallel) {
  const TableInfo info = store_->AlterTable(kUsers, {.types = {{"name", Type::kInt}}}).value();
  EXPECT_EQ(info.versions, kKeyCount + (kKeyCount / 20));
  ASSERT_EQ(store_->AlterTable(kUsers, {.types = {{"id", Type::kInt}}}).status(), absl::OkStatus());
  ExpectIntRows();
  ReopenStore();
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  ExpectIntRows();
  EXPECT_EQ(store_->Undo(kUsers, {.loads = {LoadNumber{2}}}).value().changed, kKeyCount / 20);
  EXPECT_EQ(GetView().Verify().value().fault_count, 0);
}

TEST_F(AlterStorageTest, EraseAfterKeyTypeChangeLeavesNoOldRecord) {
  ApplyLoad("2021-01-03", {{"918273645", "secret name"}});
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  ASSERT_THAT(test::FindFilesContaining(options_.data_dir, "918273645"),
              testing::Not(testing::IsEmpty()));
  ASSERT_EQ(store_->AlterTable(kUsers, {.types = {{"id", Type::kInt}}}).status(), absl::OkStatus());
  EXPECT_EQ(store_->Erase(kUsers, {"918273645"}).value().versions, 1);
  EXPECT_THAT(test::FindFilesContaining(options_.data_dir, "918273645"), testing::IsEmpty());
  EXPECT_THAT(test::FindFilesContaining(options_.data_dir, "secret name"), testing::IsEmpty());
}

}  // namespace
}  // namespace zipper::storage
