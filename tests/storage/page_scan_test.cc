// Scans and counts of pages in batches. The reference is one read per key, which takes the
// version-at-a-time path.
#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "model/limits.h"
#include "storage/format/key_codec.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

constexpr std::array kScanTestTypes = {Type::kString, Type::kInt,  Type::kDecimal,  Type::kDouble,
                                       Type::kBool,   Type::kDate, Type::kTimestamp};
constexpr int kScanTestDayCount = 70;

std::string FormatScanTestDay(uint64_t day_offset) {
  return Calendar().Format({static_cast<int64_t>(18'628 + day_offset)});
}

// Returns the text of the value of `type` that `number` selects. Distinct numbers give distinct
// values, except for a bool.
std::string MakeScanTestValue(Type type, uint64_t number) {
  switch (type) {
    case Type::kInt:
      return std::to_string((static_cast<int64_t>(number) - 5) * 1'000'003);
    case Type::kDecimal:
    case Type::kDouble:
      return std::format("{}{}.25", number % 3 == 0 ? "-" : "", number);
    case Type::kBool:
      return number % 2 == 0 ? "true" : "false";
    case Type::kDate:
      return FormatScanTestDay(number);
    case Type::kTimestamp:
      return FormatScanTestDay(number) + " 03:04:05";
    default:
      return number % 50 == 1 ? std::format("value \1 number {}", number)
                              : std::format("{}{}", number % 2 == 0 ? "1380000" : "", number);
  }
}

std::string FormatBlockRow(const Block& block, size_t row) {
  std::string text;
  for (const Column& column : block) {
    text += column[row].null ? "NULL|" : FormatValue(column.type, column[row], {}) + "|";
  }
  return text;
}

class PageScanTest : public UsersTableTest {
 protected:
  // Maps a day and a group to its total, inserted, changed and deleted counts.
  using Counts = std::map<std::string, std::array<uint64_t, 4>>;

  void SetUp() override {}

  uint64_t DrawBelow(uint64_t limit) { return random_() % limit; }
  const ColumnDef& DrawColumn() { return columns_[DrawBelow(columns_.size())]; }
  std::string DrawDay() { return FormatScanTestDay(DrawBelow(kScanTestDayCount + 5)); }

  void CreateRandomTable(uint64_t seed) {
    random_.seed(seed);
    store_.reset();
    options_.data_dir = dir_ / std::format("data{}", seed);
    options_.page_versions = std::array{2, 7, 40, 1024}[seed % 4];
    options_.segment_bytes = DrawBelow(2) == 0 ? 4000 : 1 << 20;
    ReopenStore();
    const auto draw_key_type = [&] {
      const Type type = kScanTestTypes[DrawBelow(kScanTestTypes.size())];
      return type == Type::kBool ? Type::kString : type;
    };
    columns_ = {{"tenant", draw_key_type()},
                {"id", seed % 3 == 1 ? Type::kString : draw_key_type()}};
    for (const Type type : kScanTestTypes)
      columns_.push_back({std::string(GetTypeName(type)), type});
    columns_.push_back({"text"});
    dropped_name_.clear();
    keys_.clear();
    ASSERT_EQ(store_
                  ->CreateTable(kUsers, {.columns = columns_,
                                         .key = {"tenant", "id"},
                                         .grain = seed % 3 == 0 ? Grain::kTimestamp : Grain::kDay})
                  .status(),
              absl::OkStatus());
  }

  // Writes `row_count` changes and deletes at random times. One key gets a long chain.
  void ApplyRandomLoad(size_t row_count) {
    LoadSpec spec;
    RowBlock block;
    for (const ColumnDef& column : columns_) {
      if (column.name != dropped_name_) spec.columns.push_back(column.name);
    }
    block.values.resize(spec.columns.size());
    std::set<std::pair<uint64_t, uint64_t>> positions;
    while (positions.size() < row_count) {
      positions.emplace(DrawBelow(10) == 0 ? 50 : DrawBelow(120), DrawBelow(kScanTestDayCount));
    }
    for (const auto& [key_number, day] : positions) {
      const std::vector key = {MakeScanTestValue(columns_[0].type, key_number / 40),
                               MakeScanTestValue(columns_[1].type, key_number)};
      keys_.insert(key);
      for (size_t index = 0; const ColumnDef& column : columns_) {
        if (column.name == dropped_name_) continue;
        const uint64_t number = DrawBelow(column.name == "text" || index % 3 == 0 ? 3000 : 4);
        const std::string text = index < 2 ? key[index] : MakeScanTestValue(column.type, number);
        const bool is_null = index >= 2 && DrawBelow(8) == 0;
        block.values[index++].Append(is_null ? Value::Null() : Value::Text(text));
      }
      block.times.Append(Value::Text(FormatScanTestDay(day)));
      block.deletes.push_back(DrawBelow(8) == 0 ? 1 : 0);
    }
    block.rows = row_count;
    const std::unique_ptr<Load> load = store_->BeginLoad(kUsers, spec).value();
    ASSERT_EQ(load->Add(std::move(block)), absl::OkStatus());
    ASSERT_EQ(load->Finish(row_count).status(), absl::OkStatus());
  }

  Selection DrawSelection() {
    Selection selection;
    for (size_t count = DrawBelow(3); count > 0; --count) {
      const ColumnDef& column = DrawColumn();
      const auto draw_value = [&] {
        return MakeScanTestValue(column.type, DrawBelow(column.name == "id" ? 120 : 4));
      };
      ColumnFilter filter{.column = column.name, .matches_null = DrawBelow(3) == 0};
      if (DrawBelow(2) == 0) {
        filter.values = {draw_value(), draw_value(), draw_value()};
      } else {
        (DrawBelow(2) == 0 ? filter.lower : filter.upper) = Bound{draw_value(), DrawBelow(2) == 0};
      }
      selection.filters.push_back(filter);
    }
    const auto draw_key = [&] { return *std::next(keys_.begin(), DrawBelow(keys_.size())); };
    if (DrawBelow(4) == 0) selection.key_from = draw_key();
    if (DrawBelow(4) == 0) selection.key_to = draw_key();
    return selection;
  }

  std::vector<std::string> DrawColumnNames(size_t max_count) {
    std::set<std::string> names;
    for (size_t count = DrawBelow(max_count + 1); count > 0; --count)
      names.insert(DrawColumn().name);
    return {names.begin(), names.end()};
  }

  // Returns `keys_` in the table's key order.
  std::vector<std::vector<std::string>> GetSortedKeys() const {
    const auto encode_key = [&](const std::vector<std::string>& key) {
      ByteWriter encoded;
      std::string scratch;
      for (size_t i = 0; i < key.size(); ++i) {
        const Type type = columns_[i].type;
        AppendKeyValue(type, ParseValue(type, key[i], {}, scratch).value(), encoded);
      }
      return std::string(encoded.view());
    };
    std::vector<std::vector<std::string>> keys(keys_.begin(), keys_.end());
    std::ranges::sort(keys, {}, encode_key);
    return keys;
  }

  void AppendScan(const ScanSpec& spec, std::vector<std::string>& lines) const {
    const absl::Status status = GetView().Scan(spec, [&](VersionBlock& block) {
      for (const Column& column : block.values) {
        EXPECT_EQ(column.CheckShape(block.size()), absl::OkStatus());
      }
      for (size_t i = 0; i < block.size(); ++i) {
        lines.push_back(std::format("{} {} {} {}", FormatBlockRow(block.values, i),
                                    block.starts[i].ticks, block.ends[i].ticks,
                                    Number(block.surrogate_keys[i])));
      }
      return absl::OkStatus();
    });
    EXPECT_EQ(status, absl::OkStatus());
  }

  void AddCounts(const CountSpec& spec, Counts& counts) const {
    const absl::Status status = GetView().Count(spec, [&](CountBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) {
        auto& sums = counts[std::format("{} {}", block.days.empty() ? 0 : block.days[i],
                                        FormatBlockRow(block.groups, i))];
        sums[0] += block.total[i];
        if (block.inserted.empty()) continue;
        sums[1] += block.inserted[i];
        sums[2] += block.changed[i];
        sums[3] += block.deleted[i];
      }
      return absl::OkStatus();
    });
    EXPECT_EQ(status, absl::OkStatus());
  }

  void CheckRandomScan(const std::vector<std::vector<std::string>>& keys) {
    ScanSpec spec{.selection = DrawSelection()};
    if (DrawBelow(2) == 0) spec.projection.columns = DrawColumnNames(4);
    const uint64_t mode = DrawBelow(4);
    spec.open_only = mode == 0;
    if (mode == 1) spec.as_of = DrawDay();
    if (mode == 2) std::tie(spec.from, spec.to) = std::minmax({DrawDay(), DrawDay()});
    std::vector<std::string> expected;
    for (ScanSpec key_spec = spec; const auto& key : keys) {
      key_spec.selection.key_prefix = key;
      AppendScan(key_spec, expected);
    }
    if (DrawBelow(4) == 0) {
      spec.limit = 1 + DrawBelow(50);
      expected.resize(std::min<size_t>(expected.size(), spec.limit));
    }
    std::vector<std::string> actual;
    AppendScan(spec, actual);
    ASSERT_EQ(actual, expected);
  }

  void CheckRandomCount(const std::vector<std::vector<std::string>>& keys) {
    CountSpec spec{.selection = DrawSelection(), .by = DrawColumnNames(3)};
    const uint64_t mode = DrawBelow(4);
    if (mode == 1) spec.as_of = DrawDay();
    if (mode >= 2) {
      spec.month_ends = mode == 3;
      spec.daily_from = FormatScanTestDay(DrawBelow(30));
      spec.daily_to = FormatScanTestDay(30 + DrawBelow(40));
    }
    Counts expected;
    for (CountSpec key_spec = spec; const auto& key : keys) {
      key_spec.selection.key_prefix = key;
      AddCounts(key_spec, expected);
    }
    Counts actual;
    AddCounts(spec, actual);
    ASSERT_EQ(actual, expected);
  }

  void CheckRandomReads() {
    const auto keys = GetSortedKeys();
    for (int i = 0; i < 5 && !HasFailure(); ++i) {
      CheckRandomScan(keys);
      CheckRandomCount(keys);
    }
  }

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): reseeded for each table.
  std::vector<ColumnDef> columns_;
  std::string dropped_name_;
  std::set<std::vector<std::string>> keys_;
};

TEST_F(PageScanTest, BatchesMatchReadsOfSingleKeys) {
  for (uint64_t seed = 0; seed < 8 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    ASSERT_NO_FATAL_FAILURE(CreateRandomTable(seed));
    ApplyRandomLoad(200);
    ApplyRandomLoad(200);
    ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
    CheckRandomReads();

    // The undo leaves tombstones for versions that are in pages.
    ASSERT_EQ(store_->Undo(kUsers, {.loads = {LoadNumber{2}}}).status(), absl::OkStatus());
    ASSERT_GT(store_->GetStats().tables[0].overlay_records, 0);
    CheckRandomReads();
    ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());

    dropped_name_ = columns_[2 + DrawBelow(columns_.size() - 2)].name;
    columns_.push_back({"added", kScanTestTypes[DrawBelow(kScanTestTypes.size())]});
    ASSERT_EQ(
        store_->AlterTable(kUsers, {.drop = {dropped_name_}, .add = {columns_.back()}}).status(),
        absl::OkStatus());
    ApplyRandomLoad(30);
    CheckRandomReads();
    ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
    CheckRandomReads();
  }
}

TEST_F(PageScanTest, BlocksExceedTheLimitByAtMostOneRow) {
  CreateUsersTable();
  const auto get_size = [](int id) -> size_t { return id % 997 == 0 ? 600'000 : id % 200; };
  Rows rows;
  for (int id = 1; id <= 8000; ++id)
    rows[std::format("{:04}", id)] = std::string(get_size(id), 'x');
  ApplyLoad("2021-01-01", rows);
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  int id = 0;
  const absl::Status status = GetView().Scan({}, [&](VersionBlock& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      EXPECT_EQ(block.values[1][i].text.size(), get_size(++id));
    }
    EXPECT_LE(GetBlockBytes(block.values) - get_size(id), 2 * kBlockBytes);
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(id, 8000);
}

TEST_F(PageScanTest, OverlayChainTooLargeToBufferIsMergedInOrder) {
  CreateUsersTable();
  ApplyLoad("2021-01-01", {{"a", "1"}, {"b", "1"}, {"c", "1"}});
  ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
  for (const char day : {'2', '3', '4'}) {
    ApplyLoad(std::string("2021-01-0") + day, {{"b", std::string(500'000, day)}});
  }
  std::vector<std::string> prefixes = ExportVersions();
  for (std::string& line : prefixes) line.resize(3);
  EXPECT_EQ(prefixes, (std::vector<std::string>{"a 1", "b 1", "b 2", "b 3", "b 4", "c 1"}));
}

}  // namespace
}  // namespace zipper::storage
