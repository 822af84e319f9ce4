// Tests the unarchive of a change-feed event that a later load has delayed.
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

class FeedArchiveTest : public UsersTableTest {
 protected:
  // Applies a change of key "a". A null `name` deletes it.
  void ApplyEvent(const char* time, const char* position, const char* name) {
    RowBlock block{.rows = 1, .values = Block(2)};
    block.values[0].Append(Value::Text("a"));
    block.values[1].Append(name == nullptr ? Value::Null() : Value::Text(name));
    block.deletes.push_back(name == nullptr ? 1 : 0);
    block.times.Append(Value::Text(time));
    block.orders.Append(Value::Text(position));
    block.logs.Append(Value::Text("log"));
    const auto load = store_->BeginLoad(kUsers, {.columns = {"id", "name"}}).value();
    ASSERT_EQ(load->Add(std::move(block)), absl::OkStatus());
    ASSERT_EQ(load->Finish(1).status(), absl::OkStatus());
  }
};

TEST_F(FeedArchiveTest, UnarchiveMovesPrunedDeleteAfterLateChange) {
  ApplyEvent("2021-01-01T08:00:00", "1", "Ann");
  ApplyEvent("2021-01-02T08:00:00", "3", nullptr);
  // The snapshot's statement is implicit, and must stay absent when the delete moves past it.
  ApplyLoad("2021-01-03", {}, {.snapshot = true});
  ASSERT_EQ(store_->Prune(kUsers, {.before = "2021-01-04", .archive = true}).status(),
            absl::OkStatus());
  ApplyEvent("2021-01-05T08:00:00", "2", "Bob");
  ASSERT_EQ(store_->Unarchive(kUsers).status(), absl::OkStatus());
  EXPECT_EQ(ExportVersions(), std::vector<std::string>{"a Ann [2021-01-01,2021-01-02] #1"});
  EXPECT_EQ(GetView().Verify().value().fault_count, 0);
}

}  // namespace
}  // namespace zipper::storage
