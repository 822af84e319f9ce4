// Tests reads at a past commit and incremental reads, against copies taken at those commits.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "model/error.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class SystemTimeTest : public UsersTableTest {
 protected:
  // For each id, its versions as "name [start,end) #surrogate key", with days of January 2021.
  using Chains = std::map<std::string, std::vector<std::string>>;

  void SetUp() override {
    options_.memory_bytes = StoreOptions::kMinMemoryBytes;
    options_.page_versions = 8;
    CreateUsersTable();
  }

  static std::string FormatJanuaryDay(uint64_t day) {
    return absl::StrCat("2021-01-", absl::Dec(day, absl::kZeroPad2));
  }

  static std::string FormatVersion(const VersionBlock& block, size_t row) {
    if (row < block.misses.size() && block.misses[row] != Miss::kNone) {
      return std::string(MissName(block.misses[row]));
    }
    const auto format_time = [](Time time) {
      return time == Time::Open() ? "" : absl::StrCat(ToCivilDay(time.ticks).day());
    };
    std::string text;
    for (size_t i = 1; i < block.values.size(); ++i) {
      absl::StrAppend(&text, ToAbsl(block.values[i][row].text), " ");
    }
    return absl::StrCat(text, "[", format_time(block.starts[row]), ",",
                        format_time(block.ends[row]), ") #", Number(block.surrogate_keys[row]));
  }

  static Sink<VersionBlock> MakeChainSink(Chains& chains) {
    return [&chains](const VersionBlock& block) {
      for (size_t row = 0; row < block.size(); ++row) {
        chains[std::string(block.values[0][row].text)].push_back(FormatVersion(block, row));
      }
      return absl::OkStatus();
    };
  }

  static Sink<VersionBlock> MakeListSink(std::vector<std::string>& results) {
    return [&results](const VersionBlock& block) {
      for (size_t row = 0; row < block.size(); ++row) results.push_back(FormatVersion(block, row));
      return absl::OkStatus();
    };
  }

  static Chains ScanChains(const TableView& view, const ScanSpec& spec = {}) {
    Chains chains;
    EXPECT_EQ(view.Scan(spec, MakeChainSink(chains)), absl::OkStatus());
    return chains;
  }

  static std::vector<std::string> LookUpIds(const TableView& view, const LookupSpec& spec,
                                            const std::vector<std::string>& ids) {
    KeyBlock keys{.rows = ids.size(), .keys = Block(1)};
    for (const std::string& id : ids) keys.keys[0].Append(Value::Text(id));
    std::vector<std::string> results;
    EXPECT_EQ(view.LookUpAsOf(spec, keys, MakeListSink(results)), absl::OkStatus());
    return results;
  }

  // Returns the results of every kind of read of the ids "0" to "11". The point reads come first,
  // while a past view still refolds one key at a time, and again last.
  static std::vector<std::string> RunAllReads(const TableView& view) {
    std::vector<std::string> results;
    const auto look_up_ids = [&] {
      for (int id = 0; id < 12; ++id) {
        const LookupSpec spec{.as_of = FormatJanuaryDay(id % 8 + 1), .extend_first = id % 3 == 0};
        results.append_range(LookUpIds(view, spec, {absl::StrCat(id)}));
      }
      EXPECT_EQ(view.Scan({.selection = {.key_prefix = {"3"}}}, MakeListSink(results)),
                absl::OkStatus());
    };
    look_up_ids();
    for (const ScanSpec& spec :
         {ScanSpec(), ScanSpec{.as_of = "2021-01-04"}, ScanSpec{.open_only = true},
          ScanSpec{.projection = {.previous = {"name"}}},
          ScanSpec{.selection = {.key_from = {"2"}, .key_to = {"7"}, .equals = {{"name", "A"}}}}}) {
      EXPECT_EQ(view.Scan(spec, MakeListSink(results)), absl::OkStatus());
    }
    const auto add_totals = [&](const CountBlock& block) {
      for (const uint64_t total : block.total) results.push_back(absl::StrCat(total));
      return absl::OkStatus();
    };
    EXPECT_EQ(view.Count({.daily_from = "2021-01-01", .daily_to = "2021-01-09"}, add_totals),
              absl::OkStatus());
    const auto add_changes = [&](const ChangeBlock& block) {
      for (const Time start : block.starts) results.push_back(absl::StrCat(start.ticks));
      return absl::OkStatus();
    };
    EXPECT_EQ(view.ScanChanges({.from = "2021-01-03"}, add_changes), absl::OkStatus());
    look_up_ids();
    return results;
  }

  // Applies corrections, or else a snapshot with row times.
  void ApplyRowsWithTimes(std::mt19937& random, bool is_correction) {
    const uint64_t last_day = (random() % 6) + 3;
    LoadSpec spec{.columns = {"id", "name"}, .snapshot = !is_correction, .allow_mass_delete = true};
    spec.correct = is_correction;
    if (!is_correction) spec.date = FormatJanuaryDay(last_day);
    RowBlock block{.values = Block(2)};
    for (uint64_t id = 0; id < 12; id += (random() % (is_correction ? 4 : 2)) + 1, ++block.rows) {
      block.values[0].Append(Value::Text(absl::StrCat(id)));
      block.values[1].Append(Value::Text(std::string(1, "ABC"[random() % 3])));
      block.times.Append(Value::Text(FormatJanuaryDay((random() % last_day) + 1)));
      if (is_correction) block.ends.Append(Value::Text(FormatJanuaryDay(last_day)));
    }
    const uint64_t row_count = block.rows;
    const std::unique_ptr<Load> load = store_->BeginLoad(kUsers, spec).value();
    ASSERT_EQ(load->Add(std::move(block)), absl::OkStatus());
    ASSERT_EQ(load->Finish(row_count).status(), absl::OkStatus());
  }

  // Applies a load of any kind, an undo or a redo.
  void ApplyRandomWrite(std::mt19937& random) {
    const uint64_t load_count = GetView().GetInfo().loads;
    const RepairSpec repair{
        .loads = {LoadNumber{random() % std::max<uint64_t>(load_count, 1) + 1}}};
    const uint64_t choice = load_count == 0 ? 9 : random() % 12;
    if (choice < 3) {
      ASSERT_EQ((choice < 2 ? store_->Undo(kUsers, repair) : store_->Redo(kUsers, repair)).status(),
                absl::OkStatus());
      return;
    }
    if (choice >= 10) return ApplyRowsWithTimes(random, /*is_correction=*/choice == 10);
    LoadSpec spec{.snapshot = choice == 3, .allow_mass_delete = true};
    if (choice == 4) spec.replace_loads = repair.loads;
    Rows rows;
    for (int i = spec.snapshot ? 20 : 5; i > 0; --i) {
      std::optional<std::string>& name = rows[absl::StrCat(random() % 12)];
      if (spec.snapshot || random() % 5 != 0) name = std::string(1, "ABC"[random() % 3]);
    }
    ApplyLoad(FormatJanuaryDay(random() % 8 + 1), rows, spec);
  }

  TableView GetViewAt(uint64_t commit) const {
    return GetView().AtSystemTime({.commit = commit}).value();
  }

  absl::StatusOr<Chains> ScanSince(const TablePosition& since) const {
    Chains chains;
    ZIPPER_RETURN_IF_ERROR(GetView().ScanSince(
        since, [](const TableInfo&) { return absl::OkStatus(); }, MakeChainSink(chains)));
    return chains;
  }

  // Returns what ScanSince must return for a copy that has the chains `before`.
  static Chains ComputeChangedChains(const Chains& before, Chains after) {
    for (const auto& [id, chain] : before) {
      const auto current = after.try_emplace(id, 1, "UNKNOWN_KEY").first;
      if (current->second == chain) after.erase(current);
    }
    return after;
  }
};

TEST_F(SystemTimeTest, EveryReadAtEveryCommitEqualsTheReadAtThatTime) {
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::map<uint64_t, std::vector<std::string>> results_by_commit;
    std::map<uint64_t, Chains> chains_by_commit;
    for (int step = 0; step < 30; ++step) {
      results_by_commit[GetView().commit_number()] = RunAllReads(GetView());
      chains_by_commit[GetView().commit_number()] = ScanChains(GetView());
      ASSERT_NO_FATAL_FAILURE(ApplyRandomWrite(random));
      if (step == (static_cast<int>(seed) * 10) - 11) {
        ASSERT_EQ(store_->Compact(kUsers), absl::OkStatus());
      }
    }
    const Chains current_chains = ScanChains(GetView());
    for (const auto& [commit, expected] : results_by_commit) {
      SCOPED_TRACE(commit);
      ASSERT_EQ(RunAllReads(GetViewAt(commit)), expected);
      ASSERT_EQ(ScanSince({commit, GetView().table_id()}).value(),
                ComputeChangedChains(chains_by_commit[commit], current_chains));
    }
    ASSERT_EQ(store_->DropTable(kUsers), absl::OkStatus());
    CreateUsersTable();
  }
}

TEST_F(SystemTimeTest, SurrogateKeyIsThatOfTheCommitWhenUndosRestoreAnother) {
  ApplyLoad("2021-01-01", {{"a", "X"}});
  ApplyLoad("2021-01-03", {{"a", "A"}});
  ApplyLoad("2021-01-01", {{"a", "A"}});
  ApplyLoad("2021-01-02", {{"a", "B"}});
  ASSERT_TRUE(store_->Undo(kUsers, {.loads = {LoadNumber{3}, LoadNumber{4}}}).ok());

  const Chains current{{"a", {"X [1,3) #1", "A [3,) #4"}}};
  EXPECT_EQ(ScanChains(GetView()), current);
  EXPECT_THAT(ScanChains(GetViewAt(3))["a"], ElementsAre("X [1,3) #1", "A [3,) #2"));
  EXPECT_EQ(ScanSince({3}).value(), current);
}

TEST_F(SystemTimeTest, LooksUpSurrogateKeysAsOfTheCommit) {
  ApplyLoad("2021-01-01", {{"a", "A"}, {"b", "B"}});
  ApplyLoad("2021-01-01", {{"a", "C"}});
  ApplyLoad("2021-01-05", {{"a", "D"}, {"b", "E"}});
  ASSERT_TRUE(store_->Undo(kUsers, {.loads = {LoadNumber{2}}}).ok());

  std::vector<std::string> results;
  ASSERT_EQ(GetViewAt(3).LookUpSurrogateKeys(
                {}, {SurrogateKey{1}, SurrogateKey{2}, SurrogateKey{3}, SurrogateKey{4}},
                MakeListSink(results)),
            absl::OkStatus());
  EXPECT_THAT(results, ElementsAre("WITHDRAWN", "B [1,) #2", "C [1,) #3", "UNKNOWN_SURROGATE_KEY"));
}

TEST_F(SystemTimeTest, ResolvesLoadsAndWallClockTimes) {
  ApplyLoad("2021-01-01", {{"a", "A"}});
  ASSERT_TRUE(store_->Undo(kUsers, {.loads = {LoadNumber{1}}, .author = "ann"}).ok());
  ApplyLoad("2021-01-02", {{"a", "B"}});
  const TableView view = GetView();
  const auto resolve = [&](const SystemTime& system_time) {
    const absl::StatusOr<TableView> past = view.AtSystemTime(system_time);
    return past.ok() ? absl::StrCat(past->past_commit().value().commit) : ReasonOf(past.status());
  };
  const std::vector<CommitEvent> events = view.ListCommits(0, 10).value();
  ASSERT_EQ(events.size(), 4);
  EXPECT_EQ(events[2].author, "ann");
  EXPECT_EQ(events[2].receipt, (Receipt{.deleted = 1, .withdrawn = 1, .undone = {LoadNumber{1}}}));
  for (const CommitEvent& event : events) {
    const auto format_time = [&](int64_t offset_micros) {
      return FormatMoment({absl::ToUnixMicros(event.at.value()) + offset_micros, true}, {});
    };
    EXPECT_EQ(resolve({.known_at = format_time(0)}), absl::StrCat(event.commit));
    EXPECT_EQ(resolve({.known_at = format_time(-1)}),
              event.commit == 1 ? "UNKNOWN_COMMIT" : absl::StrCat(event.commit - 1));
  }
  EXPECT_EQ(resolve({.known_at = "9999-12-30"}), "4");
  EXPECT_EQ(resolve({.load = LoadNumber{2}}), "4");
  EXPECT_EQ(resolve({.load = LoadNumber{3}}), "UNKNOWN_LOAD");
  EXPECT_EQ(resolve({.commit = 5}), "UNKNOWN_COMMIT");
  EXPECT_EQ(resolve({.load = LoadNumber{1}, .commit = 2}), "BAD_REQUEST");
}

TEST_F(SystemTimeTest, LargeDifferenceSpillsIsCachedAndIsDroppedByAnErase) {
  Rows rows;
  std::vector<std::string> ids;
  for (int i = 0; i < 5000; ++i) rows[ids.emplace_back(absl::StrCat(i))] = std::string(300, 'a');
  ApplyLoad("2021-01-01", rows);
  Chains expected = ScanChains(GetView());
  const std::vector<std::string> expected_lookups = LookUpIds(GetView(), {}, ids);
  for (auto& [id, name] : rows) name = "b";
  ApplyLoad("2021-01-02", rows);
  const std::string staging_directory = dir_ / "data/staging";

  EXPECT_THAT(LookUpIds(GetViewAt(2), {}, {"0"}), ElementsAre(expected_lookups[0]));
  EXPECT_THAT(ListFiles(staging_directory), IsEmpty());
  EXPECT_TRUE(ScanChains(GetViewAt(2)) == expected);
  const auto spill_files = ListFiles(staging_directory);
  EXPECT_EQ(spill_files.size(), 1);
  EXPECT_TRUE(LookUpIds(GetViewAt(2), {}, ids) == expected_lookups);
  EXPECT_EQ(ListFiles(staging_directory), spill_files);
  EXPECT_TRUE(ScanSince({2}).value() == ScanChains(GetView()));

  ASSERT_TRUE(store_->Erase(kUsers, {"7"}).ok());
  EXPECT_THAT(ListFiles(staging_directory), IsEmpty());
  expected.erase("7");
  EXPECT_TRUE(ScanChains(GetViewAt(2)) == expected);
  EXPECT_EQ(ReasonOf(ScanSince({3}).status()), "RESYNC_REQUIRED");
}

TEST_F(SystemTimeTest, CacheLeavesTheStagingSpaceToLoads) {
  options_.staging_bytes = uint64_t{16} << 20;
  ReopenStore();
  Rows rows;
  for (int i = 0; i < 5000; ++i) rows[absl::StrCat(i)] = std::string(300, 'a');
  ApplyLoad("2021-01-01", rows);
  const Chains expected = ScanChains(GetView());
  for (auto& [id, name] : rows) name = "b";
  ApplyLoad("2021-01-02", rows);
  {
    const TableView view = GetViewAt(2);
    EXPECT_TRUE(ScanChains(view) == expected);
    const uint64_t staging_bytes = store_->GetStats().staging_bytes;
    EXPECT_GT(staging_bytes, options_.staging_bytes / 64);
    const TableView concurrent_view = GetViewAt(2);
    EXPECT_TRUE(ScanChains(concurrent_view) == expected);
    EXPECT_EQ(store_->GetStats().staging_bytes, staging_bytes);
  }
  EXPECT_EQ(store_->GetStats().staging_bytes, 0);
  EXPECT_TRUE(ScanChains(GetViewAt(2)) == expected);
}

TEST_F(SystemTimeTest, StreamOfSmallLookupsSwitchesToTheCachedRecords) {
  Rows rows;
  for (int i = 0; i < 5000; ++i) rows[absl::StrCat(i)] = std::string(300, 'a');
  ApplyLoad("2021-01-01", rows);
  // So few of the keys that they are not read sequentially.
  std::vector<std::string> ids;
  for (int i = 0; i < 5000; i += 10) ids.push_back(absl::StrCat(i));
  const std::vector<std::string> expected = LookUpIds(GetView(), {}, ids);
  for (auto& [id, name] : rows) name = "b";
  ApplyLoad("2021-01-02", rows);

  const TableView view = GetViewAt(2);
  for (size_t key_count = 0; key_count < 17'000; key_count += ids.size()) {
    ASSERT_EQ(store_->GetStats().staging_bytes, 0) << key_count;
    ASSERT_TRUE(LookUpIds(view, {}, ids) == expected);
  }
  EXPECT_GT(store_->GetStats().staging_bytes, 0);
}

TEST_F(SystemTimeTest, RejectsACommitThatNeedsPrunedStatements) {
  ApplyLoad("2021-01-01", {{"a", "A"}});
  ApplyLoad("2021-01-03", {{"a", "B"}});
  ApplyLoad("2021-01-07", {{"a", "C"}});
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-01-05", .archive = true}).ok());

  EXPECT_THAT(ScanChains(GetViewAt(3))["a"], ElementsAre("B [3,) #2"));
  EXPECT_THAT(LookUpIds(GetViewAt(3), {.as_of = "2021-01-02"}, {"a"}), ElementsAre("PRUNED"));
  EXPECT_EQ(ReasonOf(GetView().AtSystemTime({.commit = 2}).status()), "PRUNED");
  ASSERT_TRUE(store_->Unarchive(kUsers).ok());
  EXPECT_THAT(ScanChains(GetViewAt(2))["a"], ElementsAre("A [1,) #1"));
}

TEST_F(SystemTimeTest, IncrementalReadFollowsPrunesAndUnarchives) {
  ApplyLoad("2021-01-01", {{"changed", "A"}, {"gone", "A"}, {"same", "A"}});
  ApplyLoad("2021-01-02", {{"changed", "B"}, {"gone", std::nullopt}});
  const Chains unpruned = ScanChains(GetView());
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-01-05", .archive = true}).ok());
  const Chains pruned = ScanChains(GetView());
  EXPECT_EQ(ScanSince({3}).value(),
            (Chains{{"changed", {"B [2,) #4"}}, {"gone", {"UNKNOWN_KEY"}}}));
  ASSERT_TRUE(store_->Unarchive(kUsers).ok());
  EXPECT_EQ(ScanSince({4}).value(), ComputeChangedChains(pruned, unpruned));

  // The prune removes nothing of this key, but makes its load final.
  ApplyLoad("2021-01-03", {{"late", "A"}});
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-01-05"}).ok());
  Chains expected = ComputeChangedChains(unpruned, ScanChains(GetView()));
  EXPECT_EQ(ScanSince({5}).value(), expected);
  // The next prune deletes that load's list of keys, so a reader behind both gets every key.
  ASSERT_TRUE(store_->Prune(kUsers, {.before = "2021-01-06"}).ok());
  expected["same"] = unpruned.at("same");
  EXPECT_EQ(ScanSince({5}).value(), expected);
  EXPECT_THAT(ScanSince({7}).value(), IsEmpty());
  EXPECT_EQ(GetView().Verify().value().fault_count, 0);
}

}  // namespace
}  // namespace zipper::storage
