// Reads and writes large enough to take the code paths that small tables never reach.
#include "tests/storage/users_table.h"

#include <format>
#include <random>

#include "absl/strings/str_cat.h"

namespace zipper::storage {
namespace {

class BulkTest : public UsersTableTest {
 protected:
  void SetUp() override {
    options_.compress = true;
    options_.memory_bytes = StoreOptions::kMinMemoryBytes;
    UsersTableTest::SetUp();
  }

  static std::string MakeId(int key) { return std::format("{:07}", key); }
  std::string MakeName(int key, int day) const {
    return absl::StrCat(key, " of day ", day, std::string(padding_bytes_, '.'));
  }

  // The even keys start on day 2, and the multiples of 4 change on day 4.
  void PopulateTable(int key_count) {
    for (const int day : {2, 4}) {
      Rows rows;
      for (int key = 0; key < key_count; key += day) rows[MakeId(key)] = MakeName(key, day);
      ApplyLoad(absl::StrCat("2021-01-0", day), rows);
    }
  }

  std::string GetExpectedResult(int key, int day) const {
    if (key % 2 == 1) return "UNKNOWN_KEY";
    return day < 2 ? "BEFORE_FIRST" : MakeName(key, day >= 4 && key % 4 == 0 ? 4 : 2);
  }

  void ExpectCorrectLookups(int key_count, size_t lookup_count) const {
    std::vector<std::string> results;
    const Sink<VersionBlock> sink = [&](VersionBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) {
        const Miss miss = block.misses[i];
        results.emplace_back(miss == Miss::kNone ? block.values[1][i].text : MissName(miss));
      }
      return absl::OkStatus();
    };
    const TableView view = GetView();
    const std::unique_ptr<LookupStream> lookups = view.BeginLookups({}, sink).value();
    std::mt19937 random(lookup_count);
    std::vector<std::string> expected;
    while (expected.size() < lookup_count) {
      KeyBlock block{.rows = 1000, .keys = Block(1), .defer = true};
      for (size_t i = 0; i < block.rows; ++i) {
        const int key = static_cast<int>(random() % key_count);
        const int day = 1 + static_cast<int>(random() % 5);
        block.keys[0].Append(Value::Text(MakeId(key)));
        block.times.Append(Value::Text(absl::StrCat("2021-01-0", day)));
        expected.push_back(GetExpectedResult(key, day));
      }
      ASSERT_EQ(lookups->Add(block), absl::OkStatus());
    }
    ASSERT_EQ(lookups->Flush(), absl::OkStatus());
    EXPECT_TRUE(results == expected) << lookup_count << " lookups";
  }

  size_t padding_bytes_ = 0;
};

TEST_F(BulkTest, LookupsAreCorrectAtEveryKeyDensity) {
  constexpr int kKeyCount = 200'000;
  PopulateTable(kKeyCount);
  // Sparse keys, nearby keys, keys dense enough for a sequential read, and more than can be
  // deferred.
  for (const size_t lookup_count : {1000, 17'000, 60'000, 150'000}) {
    ExpectCorrectLookups(kKeyCount, lookup_count);
  }
}

TEST_F(BulkTest, UndoesAndRedoesLoadOfNearbyKeys) {
  constexpr int kKeyCount = 300'000;
  PopulateTable(kKeyCount);
  const std::vector<std::string> before = ExportVersions();
  Rows late_rows;
  for (int key = 0; key < kKeyCount; key += 17) late_rows[MakeId(key)] = "late";
  ApplyLoad("2021-01-03", late_rows);
  const std::vector<std::string> after = ExportVersions();
  EXPECT_EQ(after.size(), before.size() + late_rows.size());
  const RepairSpec third_load{.loads = {LoadNumber{3}}};
  ASSERT_EQ(store_->Undo(kUsers, third_load).status(), absl::OkStatus());
  EXPECT_TRUE(ExportVersions() == before);
  ASSERT_EQ(store_->Redo(kUsers, third_load).status(), absl::OkStatus());
  EXPECT_TRUE(ExportVersions() == after);
}

TEST_F(BulkTest, SplitsLookupResultsThatExceedMemoryLimit) {
  padding_bytes_ = 50'000;
  PopulateTable(100);
  ExpectCorrectLookups(100, 2000);
}

TEST_F(BulkTest, CompactionReducesSizeAndPreservesVersions) {
  constexpr int kKeyCount = 100'000;
  PopulateTable(kKeyCount);
  ASSERT_EQ(store_->Flush(kUsers), absl::OkStatus());
  const std::vector<std::string> versions = ExportVersions();
  ASSERT_EQ(versions.size(), kKeyCount / 2 + kKeyCount / 4);
  EXPECT_TRUE(std::ranges::is_sorted(versions));
  const uint64_t bytes_before = GetView().GetInfo().disk_bytes;
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  EXPECT_LT(GetView().GetInfo().disk_bytes, bytes_before);
  ReopenStore();
  EXPECT_TRUE(ExportVersions() == versions);
}

}  // namespace
}  // namespace zipper::storage
