// Tests the stored lists of the keys that each load touched.
#include "absl/strings/str_cat.h"
#include "storage/engine/metadata.h"
#include "storage/format/key_list.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

using TouchedKeysTest = UsersTableTest;

TEST_F(TouchedKeysTest, KeyWithSeveralStatementsIsListedOnce) {
  constexpr size_t kKeyCount = 10'000;
  RowBlock block{.rows = 2 * kKeyCount, .values = Block(2)};
  for (size_t i = 0; i < kKeyCount; ++i) {
    for (const char* date : {"2021-01-01", "2021-01-02"}) {
      block.values[0].Append(Value::Text(absl::StrCat(i)));
      block.values[1].Append(Value::Text(date));
      block.times.Append(Value::Text(date));
    }
  }
  {
    const auto load = store_->BeginLoad(kUsers, {.columns = {"id", "name"}}).value();
    ASSERT_EQ(load->Add(std::move(block)), absl::OkStatus());
    ASSERT_EQ(load->Finish(2 * kKeyCount).status(), absl::OkStatus());
  }

  size_t list_count = 0;
  size_t listed_key_count = 0;
  const auto count_keys = [&](const Mutation& record) {
    if (record.family == ColumnFamily::kMeta &&
        record.key.starts_with(MakeMetadataKey(MetadataKind::kTouchedKeys))) {
      ++list_count;
      for (KeyListReader list(record.value.value()); list.Next();) ++listed_key_count;
    }
    return absl::OkStatus();
  };
  const auto ignore_header = [](const CommitHeader&) { return absl::OkStatus(); };
  ASSERT_EQ(store_->ExportImage(kUsers, ignore_header, count_keys), absl::OkStatus());
  EXPECT_GT(list_count, 1);
  EXPECT_EQ(listed_key_count, kKeyCount);
}

}  // namespace
}  // namespace zipper::storage
