// Counts the RocksDB iterator operations of a change feed's batches.
#include <rocksdb/perf_context.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

class FeedCostTest : public UsersTableTest {
 protected:
  struct Cost {
    uint64_t seek_count = 0;
    uint64_t step_count = 0;
    friend bool operator==(const Cost&, const Cost&) = default;
  };

  // Applies two changes to each key, which are later than all earlier ones.
  Cost ApplyBatch(int day, bool has_logs = true) {
    RowBlock block{.rows = 2 * key_count_, .values = Block(2)};
    for (size_t row = 0; row < block.rows; ++row) {
      const std::string position = absl::StrFormat("%06d", ++event_count_);
      block.values[0].Append(Value::Text(absl::StrCat(row % key_count_)));
      block.values[1].Append(Value::Text(position));
      block.times.Append(Value::Text(absl::StrFormat("2021-01-%02dT08:00:00.%s", day, position)));
      block.orders.Append(Value::Text(position));
      if (has_logs) block.logs.Append(Value::Text("log"));
    }
    const auto load = store_->BeginLoad(kUsers, {.columns = {"id", "name"}}).value();
    EXPECT_EQ(load->Add(std::move(block)), absl::OkStatus());
    // A load of this size is merged on the calling thread, to which the counters belong.
    rocksdb::SetPerfLevel(rocksdb::PerfLevel::kEnableCount);
    rocksdb::get_perf_context()->Reset();
    const Receipt receipt = load->Finish(2 * key_count_).value();
    EXPECT_EQ(receipt.inserted + receipt.changed, 2 * key_count_);
    return {rocksdb::get_perf_context()->seek_on_memtable_count,
            rocksdb::get_perf_context()->next_on_memtable_count};
  }

  size_t key_count_ = 20;

 private:
  int event_count_ = 0;
};

TEST_F(FeedCostTest, BatchCostIsIndependentOfEarlierChangesThatDay) {
  int day = 0;
  for (const bool has_logs : {true, true, false}) {
    ++day;
    for (int batch = 0; batch < 15; ++batch) ApplyBatch(day, has_logs);
    const Cost early_cost = ApplyBatch(day, has_logs);
    EXPECT_GE(early_cost.seek_count, key_count_);
    for (int batch = 0; batch < 30; ++batch) ApplyBatch(day, has_logs);
    EXPECT_EQ(ApplyBatch(day, has_logs), early_cost) << "day " << day;
  }
  EXPECT_EQ(GetView().Verify().value().fault_count, 0);
}

TEST_F(FeedCostTest, FirstBatchOfDayReadsOneRecord) {
  key_count_ = 1;
  for (int batch = 0; batch < 20; ++batch) ApplyBatch(1);
  ApplyBatch(2);
  // Each seek adds the size of the record that it finds, which is between 30 and 60 bytes.
  EXPECT_GT(rocksdb::get_perf_context()->iter_read_bytes, 30);
  EXPECT_LT(rocksdb::get_perf_context()->iter_read_bytes, 60);
}

}  // namespace
}  // namespace zipper::storage
