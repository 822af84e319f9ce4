// Compares a store that withholds a snapshot's unchanged rows with one whose tables are too small
// for that.
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "storage/store.h"
#include "tests/support/temp_dir.h"

namespace zipper::storage {
namespace {

// A store with one table, "t" (region, id, value), whose writes return their outcome as text.
class RegionStore {
 public:
  struct Row {
    int id = 0;  // Its parity is the region.
    std::string value;
    bool is_delete = false;
  };
  using Rows = std::vector<Row>;

  explicit RegionStore(uint32_t page_versions)
      : store_(Store::Open({.data_dir = directory_ / "data", .page_versions = page_versions})
                   .value()) {
    const Schema schema{.columns = {{"region"}, {"id"}, {"value"}}, .key = {"region", "id"}};
    EXPECT_EQ(store_->CreateTable("t", schema).status(), absl::OkStatus());
  }

  Store& store() const { return *store_; }

  std::unique_ptr<Load> BeginLoad(LoadSpec spec, int day, const Rows& rows) const {
    spec.columns = {"region", "id", "value"};
    spec.date = absl::FormatCivilTime(absl::CivilDay(2021, 1, day));
    RowBlock block{.rows = rows.size(), .values = Block(3)};
    for (const Row& row : rows) {
      block.values[0].Append(Value::Text(row.id % 2 == 0 ? "east" : "west"));
      block.values[1].Append(Value::Text(std::to_string(row.id)));
      block.values[2].Append(Value::Text(row.value));
      if (!spec.snapshot) block.deletes.push_back(row.is_delete ? 1 : 0);
    }
    std::unique_ptr<Load> load = store_->BeginLoad("t", spec).value();
    EXPECT_EQ(load->Add(std::move(block)), absl::OkStatus());
    return load;
  }

  std::string ApplyLoad(const LoadSpec& spec, int day, const Rows& rows) const {
    return FormatReceipt(BeginLoad(spec, day, rows)->Finish(rows.size()));
  }

  static std::string FormatReceipt(const absl::StatusOr<Receipt>& receipt) {
    if (!receipt.ok()) return std::string(receipt.status().message());
    return absl::StrCat(Number(receipt->load), ": ", receipt->inserted, " ", receipt->changed, " ",
                        receipt->deleted, " ", receipt->unchanged);
  }

  std::string VerifyAndDumpVersions() const {
    const TableView view = store_->GetView("t").value();
    EXPECT_EQ(view.Verify().value().fault_count, 0);
    std::string text;
    const auto append_block = [&](VersionBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) {
        absl::StrAppend(&text, std::string(block.values[1][i].text), "=",
                        std::string(block.values[2][i].text), " ", block.starts[i].ticks, " ",
                        block.ends[i].ticks, " #", Number(block.surrogate_keys[i]), "\n");
      }
      return absl::OkStatus();
    };
    EXPECT_EQ(view.Scan({}, append_block), absl::OkStatus());
    return text;
  }

 private:
  test::TempDir directory_;
  std::unique_ptr<Store> store_;
};

constexpr uint32_t kFilteringPageVersions = 2;
constexpr uint32_t kUnfilteredPageVersions = 2048;

// Runs one operation that `seed` determines, and returns its outcome.
std::string RunRandomOperation(const RegionStore& table, int step, uint32_t seed) {
  constexpr int kKeyCount = 100;
  std::mt19937 random(seed);
  const auto draw = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto apply_delta = [&](int day) {
    return table.ApplyLoad({}, day, {{draw(kKeyCount), std::to_string(draw(2)), draw(3) == 0}});
  };
  const int day = 10 + step - (draw(4) == 0 ? draw(5) : 0);
  const RepairSpec repair{.loads = {LoadNumber{1 + random() % (step + 1)}}};
  switch (step == 0 ? -1 : draw(12)) {
    case 0:
    case 1:
      return apply_delta(day + draw(3));
    case 2:
      return RegionStore::FormatReceipt(table.store().Undo("t", repair));
    case 3:
      return RegionStore::FormatReceipt(table.store().Redo("t", repair));
    case 4:
      return table.store().Compact("t").ToString();
    default:
      break;
  }
  LoadSpec spec{.snapshot = true};
  if (draw(4) == 0) spec.scope = {{"region", "east"}};
  // Many omissions make the snapshot a mass delete, whose error has the count of live keys.
  const int omission_odds = draw(10) == 0 ? 1 : 20;
  RegionStore::Rows rows;
  for (int id = 0; id < kKeyCount; id += spec.scope.empty() ? 1 : 2) {
    if (draw(omission_odds) == 0 && id > 10) continue;
    rows.push_back({id, draw(20) == 0 ? "1" : "0"});
  }
  if (draw(5) == 0) rows.push_back({2 * draw(kKeyCount / 2), std::to_string(draw(2))});
  std::ranges::shuffle(rows, random);
  const std::unique_ptr<Load> load = table.BeginLoad(spec, day, rows);
  const std::string concurrent_outcome = draw(5) == 0 ? apply_delta(day - draw(2)) : "";
  return concurrent_outcome + RegionStore::FormatReceipt(load->Finish(rows.size()));
}

TEST(SnapshotFilterTest, MatchesUnfilteredStore) {
  for (uint32_t table_index = 0; table_index < 6; ++table_index) {
    const RegionStore filtered(kFilteringPageVersions);
    const RegionStore unfiltered(kUnfilteredPageVersions);
    for (int step = 0; step < 40; ++step) {
      const uint32_t seed = (table_index * 1000) + step;
      ASSERT_EQ(RunRandomOperation(filtered, step, seed),
                RunRandomOperation(unfiltered, step, seed))
          << "seed " << seed;
      ASSERT_EQ(filtered.VerifyAndDumpVersions(), unfiltered.VerifyAndDumpVersions())
          << "seed " << seed;
    }
  }
}

TEST(SnapshotFilterTest, SpillsWithheldRowsAndRestoresThemAfterAnotherCommit) {
  const RegionStore table(kFilteringPageVersions);
  RegionStore::Rows rows;
  for (int id = 0; id < 800; ++id) rows.push_back({id, std::string(1000, 'a')});
  ASSERT_EQ(table.ApplyLoad({.snapshot = true}, 1, rows), "1: 800 0 0 0");

  const std::unique_ptr<Load> load = table.BeginLoad({.snapshot = true}, 3, rows);
  // The sorter would keep these rows in memory.
  EXPECT_GT(table.store().GetStats().staging_bytes, 0);
  ASSERT_EQ(table.ApplyLoad({}, 2, {{7, "b"}, {8, "", true}}), "2: 0 1 1 0");
  EXPECT_EQ(RegionStore::FormatReceipt(load->Finish(rows.size())), "3: 1 1 0 798");
}

}  // namespace
}  // namespace zipper::storage
