// Scans and counts of tables that are large enough to be read in parallel.
#include "tests/storage/users_table.h"

#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/support/process.h"
#include "tests/support/stored_files.h"

namespace zipper::storage {
namespace {

using Keys = std::vector<std::string>;

class ParallelScanTest : public UsersTableTest {
 protected:
  void SetUp() override {
    options_.memory_bytes = 2 * StoreOptions::kMinMemoryBytes;
    options_.thread_count = 3;
    ReopenStore();
  }

  // Gives each of `keys` three versions, from three loads with a flush before each.
  void PopulateTable(Type type, const Keys& keys, size_t padding_bytes = 200) {
    ASSERT_EQ(
        store_->CreateTable(kUsers, {.columns = {{"id", type}, {"name"}}, .key = {"id"}}).status(),
        absl::OkStatus());
    for (const char day : {'1', '2', '3'}) {
      ASSERT_EQ(store_->Flush(kUsers), absl::OkStatus());
      Rows rows;
      for (const std::string& key : keys) rows[key] = std::string(padding_bytes, day);
      ApplyLoad(std::string("2021-01-0") + day, rows);
    }
  }

  Keys ScanKeys(const ScanSpec& spec) const {
    Keys keys;
    const absl::Status status = GetView().Scan(spec, [&](VersionBlock& block) {
      const Column& ids = block.values[0];
      for (size_t i = 0; i < block.size(); ++i) keys.push_back(FormatValue(ids.type, ids[i], {}));
      return absl::OkStatus();
    });
    EXPECT_EQ(status, absl::OkStatus());
    return keys;
  }

  // REQUIRES: `keys` are in the table's key order.
  void ExpectEachVersionReadOnce(const Keys& keys) const {
    Keys key_per_version;
    for (const std::string& key : keys) key_per_version.insert(key_per_version.end(), 3, key);
    EXPECT_TRUE(ScanKeys({}) == key_per_version);
    EXPECT_TRUE(ScanKeys({.as_of = "2021-01-02"}) == keys);

    const Keys bounded_keys(keys.begin() + (std::ssize(keys) / 7), keys.end() - 2);
    const Selection bounds{.key_from = {bounded_keys.front()}, .key_to = {keys.end()[-2]}};
    EXPECT_TRUE(ScanKeys({.selection = bounds, .open_only = true}) == bounded_keys);
    EXPECT_EQ(ScanKeys({.selection = {.key_from = bounds.key_to, .key_to = bounds.key_from}}),
              Keys());
    std::vector<uint64_t> totals;
    const auto collect_totals = [&](CountBlock& block) {
      totals = block.total;
      return absl::OkStatus();
    };
    EXPECT_EQ(GetView().Count({.selection = bounds, .as_of = "2021-01-01"}, collect_totals),
              absl::OkStatus());
    EXPECT_EQ(totals, std::vector<uint64_t>{bounded_keys.size()});
  }

  static Keys MakeNumberedKeys(const std::string& prefix, int count) {
    Keys keys;
    for (int i = 0; i < count; ++i) keys.push_back(absl::StrCat(prefix, i));
    std::ranges::sort(keys);
    return keys;
  }
};

TEST_F(ParallelScanTest, HandlesKeysWithCommonPrefixes) {
  const Keys keys = MakeNumberedKeys(std::string(100, 'k'), 6000);
  PopulateTable(Type::kString, keys);
  ExpectEachVersionReadOnce(keys);
}

TEST_F(ParallelScanTest, HandlesFullRangeOfIntKeys) {
  std::seed_seq seed{1};
  std::mt19937_64 random(seed);
  std::set<int64_t> int_keys;
  for (int64_t i = 0; i < 1500; ++i) {
    int_keys.insert({i - 750, INT64_MIN + i, INT64_MAX - i, static_cast<int64_t>(random())});
  }
  Keys keys;
  for (const int64_t int_key : int_keys) keys.push_back(absl::StrCat(int_key));
  PopulateTable(Type::kInt, keys);
  ExpectEachVersionReadOnce(keys);
}

TEST_F(ParallelScanTest, HandlesChainsLargerThanOneRange) {
  const Keys keys = MakeNumberedKeys("", 12);
  PopulateTable(Type::kString, keys, 700'000);
  ExpectEachVersionReadOnce(keys);
}

TEST_F(ParallelScanTest, StopsAfterSinkError) {
  PopulateTable(Type::kString, MakeNumberedKeys("", 8000));
  int block_count = 0;
  const absl::Status status = GetView().Scan({}, [&](VersionBlock& /*block*/) {
    return ++block_count < 3 ? absl::OkStatus() : absl::CancelledError("sink closed");
  });
  EXPECT_TRUE(absl::IsCancelled(status)) << status;
  EXPECT_EQ(block_count, 3);
}

TEST_F(ParallelScanTest, MaintenanceCompactsIdleTable) {
  const Keys keys = MakeNumberedKeys("", 2000);
  PopulateTable(Type::kString, keys);
  const auto count_overlay_records = [&] { return store_->GetStats().tables[0].overlay_records; };
  ASSERT_GT(count_overlay_records(), 0);
  EXPECT_TRUE(test::WaitUntil([&] {
    store_->RunMaintenance({});
    return count_overlay_records() == 0;
  }));
  ExpectEachVersionReadOnce(keys);
  ReopenStore();
  ExpectEachVersionReadOnce(keys);
}

TEST_F(ParallelScanTest, EraseDuringMaintenanceLeavesNoBytes) {
  PopulateTable(Type::kString, MakeNumberedKeys("key-", 8000));
  ASSERT_EQ(store_->Flush(kUsers), absl::OkStatus());
  std::this_thread::sleep_for(std::chrono::seconds(1));
  const std::jthread maintenance_thread([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) store_->RunMaintenance(stop);
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  ASSERT_EQ(store_->Erase(kUsers, {"key-0"}).status(), absl::OkStatus());
  EXPECT_EQ(test::FindFilesContaining(options_.data_dir, "key-0"), Keys());
  EXPECT_EQ(ScanKeys({.open_only = true}).size(), 7999);
}

}  // namespace
}  // namespace zipper::storage
