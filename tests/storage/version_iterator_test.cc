// Compares VersionIterator with a std::map, under random commits, merges and sweeps.
#include "storage/engine/version_iterator.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "storage/catalog/catalog.h"
#include "storage/engine/database.h"
#include "storage/engine/page_compaction.h"
#include "storage/format/metadata_keys.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

// The parameter is the seed.
class VersionIteratorTest : public UsersTableTest, public testing::WithParamInterface<int> {
 protected:
  static constexpr int kKeyCount = 12;
  static constexpr int kTimeCount = 14;

  // Maps a record key to its value.
  using Records = std::map<std::string, std::string>;

  struct State {
    std::shared_ptr<const TableSnapshot> snapshot;
    Records records;
  };

  void SetUp() override {
    options_.page_versions = 1 + (GetParam() % 3);
    options_.segment_bytes = uint64_t{64} << (GetParam() % 4);
    options_.max_batch_bytes = GetParam() % 2 == 0 ? 0 : 400;
    UsersTableTest::SetUp();
    store_.reset();
    resources_ = std::make_unique<Resources>(options_);
    catalog_ = std::make_unique<Catalog>(*resources_);
    ASSERT_EQ(catalog_->Open(), absl::OkStatus());
    table_ = catalog_->FindTable(kUsers).value();
  }

  int DrawBelow(int limit) { return static_cast<int>(random_() % limit); }
  static std::string MakeKey(int key_index) { return {'k', static_cast<char>('a' + key_index)}; }
  static std::string MakeRecordKey(std::string_view key, Time start) {
    ByteWriter record_key;
    AppendRecordKey(ColumnFamily::kVersions, key, {EncodeTime(start)}, record_key);
    return std::string(record_key.view());
  }
  KeyRange DrawRange() {
    const int first_index = DrawBelow(kKeyCount);
    return {DrawBelow(3) == 0 ? "" : MakeKey(first_index),
            DrawBelow(3) == 0 ? "" : MakeKey(first_index + 1 + DrawBelow(kKeyCount))};
  }

  // Values repeat often, so that overlay records come to equal the pages.
  void ApplyRandomCommit() {
    std::map<std::string, std::optional<std::string>> mutations;
    const int delete_percent = 45 * DrawBelow(3);
    for (int remaining_keys = 1 + DrawBelow(4); remaining_keys > 0; --remaining_keys) {
      const std::string key = MakeKey(DrawBelow(kKeyCount));
      for (int remaining = DrawBelow(2 * kTimeCount); remaining > 0; --remaining) {
        auto& value = mutations[MakeRecordKey(key, {DrawBelow(kTimeCount)})];
        // A surrogate key, and the flags of an open version.
        if (DrawBelow(100) >= delete_percent) value = {static_cast<char>(1 + DrawBelow(3)), '\0'};
      }
    }
    const std::shared_ptr<const TableSnapshot> base = table_->GetSnapshot().value();
    TableState state = base->state;
    state.set_commit(state.commit() + 1);
    StagedCommit commit(
        *resources_,
        {.table = kUsers, .table_id = state.table_id(), .commit_number = state.commit()},
        HasNoVersionRecords(*base));
    ASSERT_EQ(commit.Add({ColumnFamily::kMeta, MakeMetadataKey(MetadataKind::kTableState),
                          state.SerializeAsString()}),
              absl::OkStatus());
    for (const auto& [record_key, value] : mutations) {
      ASSERT_EQ(commit.Add({ColumnFamily::kVersions, record_key, value}), absl::OkStatus());
      records_.erase(record_key);
      if (value) records_[record_key] = *value;
    }
    ASSERT_EQ(table_->ApplyCommit(commit), absl::OkStatus());
  }

  // A commit comes between the merge and its installation, and another publishes it.
  void MergeRandomRange() {
    const PageMerge merge = MergeIntoPages(*table_->GetSnapshot().value(), DrawRange()).value();
    ApplyRandomCommit();
    ASSERT_EQ(table_->RunBetweenCommits(
                  [&](Database& database) { return InstallPageMerge(database, merge); }),
              absl::OkStatus());
    ApplyRandomCommit();
  }

  static std::string FormatRecord(VersionIterator& iterator) {
    return MakeRecordKey(iterator.key(), iterator.start()).append(iterator.value());
  }

  // Compares up to `max_count` versions, after `iterator` has sought `key` and `time`.
  static void CheckChain(const Records& records, VersionIterator& iterator, const std::string& key,
                         Time time, int max_count) {
    auto expected = records.lower_bound(MakeRecordKey(key, time));
    for (int i = 0; i < max_count; ++i, ++expected) {
      if (i > 0) iterator.Next();
      const bool has_version = expected != records.end() && expected->first.starts_with(key);
      ASSERT_EQ(iterator.IsAtKey(key), has_version) << key << " at " << time.ticks;
      if (!has_version) break;
      ASSERT_EQ(FormatRecord(iterator), expected->first + expected->second);
    }
    ASSERT_EQ(iterator.status(), absl::OkStatus());
  }

  void CheckScan(const State& state) {
    const KeyRange range = DrawRange();
    VersionIterator iterator(*state.snapshot, AccessPattern::kSequential, range);
    iterator.SeekToFirst();
    for (auto expected = state.records.lower_bound(range.from);
         expected != state.records.end() && !range.EndsAtOrBefore(expected->first);
         ++expected, iterator.Next()) {
      ASSERT_TRUE(iterator.valid()) << iterator.status();
      ASSERT_EQ(FormatRecord(iterator), expected->first + expected->second);
    }
    EXPECT_FALSE(iterator.valid());
    EXPECT_EQ(iterator.status(), absl::OkStatus());
  }

  void CheckForwardSeeks(const State& state, AccessPattern access_pattern) {
    VersionIterator iterator(*state.snapshot, access_pattern);
    for (int key_index = DrawBelow(2); key_index < kKeyCount; key_index += 1 + DrawBelow(2)) {
      const Time time = DrawBelow(2) == 0 ? Time::Open() : Time{DrawBelow(kTimeCount)};
      iterator.SeekForward(MakeKey(key_index), time);
      CheckChain(state.records, iterator, MakeKey(key_index), time, 1 + DrawBelow(2 * kTimeCount));
    }
  }

  void CheckRandomSeeks(const State& state, AccessPattern access_pattern) {
    VersionIterator iterator(*state.snapshot, access_pattern);
    for (int i = 0; i < kKeyCount; ++i) {
      const std::string key = MakeKey(DrawBelow(kKeyCount + 1));
      const Time time = DrawBelow(4) == 0 ? Time::Beginning() : Time{DrawBelow(kTimeCount + 1)};
      iterator.Seek(key, time);
      CheckChain(state.records, iterator, key, time, 3);
      iterator.SeekEarliest(key, time);
      auto expected = state.records.upper_bound(MakeRecordKey(key, time));
      const bool has_version =
          expected != state.records.begin() && std::prev(expected)->first.starts_with(key);
      if (has_version) --expected;
      ASSERT_EQ(iterator.valid(), has_version) << key << " from " << time.ticks;
      if (has_version) {
        ASSERT_EQ(FormatRecord(iterator), expected->first + expected->second);
      }
    }
  }

  void CheckReads(const State& state) {
    CheckScan(state);
    for (const AccessPattern access_pattern :
         {AccessPattern::kRandom, AccessPattern::kRandomCached, AccessPattern::kSkipSequential,
          AccessPattern::kSequential}) {
      SCOPED_TRACE(absl::StrCat("access pattern ", std::to_underlying(access_pattern)));
      CheckForwardSeeks(state, access_pattern);
      CheckRandomSeeks(state, access_pattern);
    }
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  Records records_;
  std::unique_ptr<Resources> resources_;
  std::unique_ptr<Catalog> catalog_;
  std::shared_ptr<Table> table_;
};

TEST_P(VersionIteratorTest, MatchesMapInCurrentAndOldSnapshots) {
  State old_state{table_->GetSnapshot().value()};
  for (int step = 0; step < 60 && !HasFailure(); ++step) {
    SCOPED_TRACE(absl::StrCat("step ", step));
    const int choice = DrawBelow(20);
    if (choice == 0) {
      ASSERT_EQ(table_->Compact(), absl::OkStatus());
    } else if (choice < 4) {
      MergeRandomRange();
    } else if (choice < 10) {
      for (int remaining = 1 + DrawBelow(8); remaining > 0; --remaining) table_->RunMaintenance();
    } else {
      ApplyRandomCommit();
    }
    const State state{table_->GetSnapshot().value(), records_};
    CheckReads(state);
    CheckReads(old_state);
    if (DrawBelow(8) == 0) old_state = state;
  }
  EXPECT_EQ(table_->GetStats()->background_errors, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, VersionIteratorTest, testing::Range(0, 6));

}  // namespace
}  // namespace zipper::storage
