// One test for each row of the tables in docs/semantics.md. Each suite is one table.
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "tests/api/api_fixture.h"

namespace zipper::test {
namespace {

// Loads and reads the key "k". Rows are written without it.
class ChainTest : public ApiTest {
 protected:
  explicit ChainTest(std::vector<ColumnDef> columns = {{"v"}}) {
    for (const ColumnDef& column : columns) value_columns_.push_back(column.name);
    columns.insert(columns.begin(), {"k"});
    CreateTable({.columns = columns, .key = {"k"}});
  }

  // Returns the reason why the load is rejected, or "".
  std::string TryRows(std::vector<std::string> rows, const LoadSpec& spec) {
    for (std::string& row : rows) row.insert(0, "k|");
    const absl::StatusOr<Receipt> receipt = ApplyLoad(method_, {.upserts = rows, .spec = spec});
    if (receipt.ok()) receipt_ = *receipt;
    return receipt.ok() ? "" : ReasonOf(receipt.status());
  }
  std::string TryRow(const std::string& row, int day, LoadSpec spec = {}) {
    spec.date = FormatDay(day);
    return TryRows({row}, spec);
  }
  void LoadRow(const std::string& row, int day, const LoadSpec& spec = {}) {
    EXPECT_EQ(TryRow(row, day, spec), "") << row << "@" << day;
  }
  void LoadPatch(const std::string& row, int day) { LoadRow(row, day, {.patch = true}); }
  // `end_day` is exclusive.
  static std::string FormatRange(const std::string& row, int start_day, int end_day) {
    return absl::StrCat(row, "@", FormatDay(start_day), "..", FormatDay(end_day));
  }
  std::string TryRange(const std::string& row, int start_day, int end_day, LoadSpec spec = {}) {
    spec.ends = Ends::kExclusive;
    return TryRows({FormatRange(row, start_day, end_day)}, spec);
  }
  void LoadCorrection(const std::string& row, int start_day, int end_day) {
    EXPECT_EQ(TryRange(row, start_day, end_day, {.correct = true}), "");
  }
  void LoadDelete(int day) {
    EXPECT_EQ(ApplyLoad(method_, {.deletes = {"k"}, .spec = {.date = FormatDay(day)}}).status(),
              absl::OkStatus());
  }
  void UndoLoad(uint64_t load) {
    EXPECT_EQ(client_->Undo(table_, {{LoadNumber{load}}}).status(), absl::OkStatus());
  }
  std::string ReadChain() { return ScanVersions({.projection = {.columns = value_columns_}}); }

  LoadMethod method_ = LoadMethod::kStream;
  Receipt receipt_;  // Of the last accepted TryRows.

 private:
  std::vector<std::string> value_columns_;
};

using DerivationTable = ChainTest;

TEST_F(DerivationTable, ChangedRowStartsVersion) {
  LoadRow("A", 1);
  LoadRow("B", 3);
  EXPECT_EQ(ReadChain(), "A[1,3) B[3,)");
}

TEST_F(DerivationTable, UnchangedRowStartsNoVersion) {
  LoadRow("A", 1);
  LoadRow("A", 5);
  EXPECT_EQ(ReadChain(), "A[1,)");
}

TEST_F(DerivationTable, UnchangedRowAppliesAfterBackfill) {
  LoadRow("A", 1);
  LoadRow("A", 5);
  LoadRow("B", 3);
  EXPECT_EQ(ReadChain(), "A[1,3) B[3,5) A[5,)");
}

TEST_F(DerivationTable, ArrivalOrderDoesNotMatter) {
  LoadRow("B", 5);
  LoadRow("A", 1);
  LoadRow("B", 3);
  EXPECT_EQ(ReadChain(), "A[1,3) B[3,)");
}

TEST_F(DerivationTable, DeleteSeparatesEqualRows) {
  LoadRow("A", 1);
  LoadDelete(2);
  LoadRow("A", 3);
  EXPECT_EQ(ReadChain(), "A[1,2) A[3,)");
}

TEST_F(DerivationTable, SnapshotStatesAbsenceOfUnknownKey) {
  EXPECT_EQ(TryRows({}, {.date = FormatDay(5), .snapshot = true}), "");
  LoadRow("B", 3);
  EXPECT_EQ(ReadChain(), "B[3,5)");
}

TEST_F(DerivationTable, LaterLoadWinsAtOneTime) {
  LoadRow("A", 1);
  LoadRow("X", 2);
  LoadRow("A", 2);
  EXPECT_EQ(ReadChain(), "A[1,)");
}

TEST_F(DerivationTable, UndoneLoadHasNoEffect) {
  LoadRow("A", 1);
  LoadRow("X", 2);
  LoadRow("C", 5);
  UndoLoad(2);
  EXPECT_EQ(ReadChain(), "A[1,5) C[5,)");
}

using RankTable = ChainTest;

TEST_F(RankTable, RankedRowReplacesUnlessHigherRankWasLoaded) {
  LoadRow("A#5", 1);
  LoadRow("B#4", 1);
  EXPECT_EQ(ReadChain(), "A[1,)");
  LoadRow("C#5", 1);
  EXPECT_EQ(ReadChain(), "C[1,)");
}

TEST_F(RankTable, UnrankedRowReplacesAndLosesOnlyToHigherRank) {
  LoadRow("A#5", 1);
  LoadRow("B", 1);
  EXPECT_EQ(ReadChain(), "B[1,)");
  LoadRow("C#5", 1);
  EXPECT_EQ(ReadChain(), "B[1,)");
  LoadRow("D#6", 1);
  EXPECT_EQ(ReadChain(), "D[1,)");
}

class OrderTypeTable : public ChainTest {
 protected:
  // Expects the order value `high` to outrank `low`, although it arrives first.
  void ExpectOrder(const std::string& low, const std::string& high) {
    const LoadSpec spec{.order_columns = {absl::StrCat("order", ++day_)}};
    LoadRow(absl::StrCat("high", day_, "#", high), day_, spec);
    LoadRow("low#" + low, day_, spec);
    EXPECT_EQ(ScanVersions({.open_only = true}), absl::StrCat("k|high", day_, "[", day_, ",)"));
  }

 private:
  int day_ = 0;
};

TEST_F(OrderTypeTable, NumberComparesByValue) {
  ExpectOrder("950", "1000");
  ExpectOrder("-1.5", "-1.25");
}

TEST_F(OrderTypeTable, TimeComparesByInstant) {
  ExpectOrder("2021-03-01 08:00:00.4182736", "2021-03-01 08:00:00.4182737");
  ExpectOrder("2021-03-01T09:00:00+02:00", "2021-03-01T08:00:00Z");
}

TEST_F(OrderTypeTable, HexComparesAsOneInteger) {
  ExpectOrder("0x2", "0x1F");
  ExpectOrder("0000003100000a500002", "0000003100000B500002");
}

TEST_F(OrderTypeTable, LsnComparesPartByPart) {
  ExpectOrder("F/FFFFFFFF", "16/B374D848");
  ExpectOrder("00000031:00000a50:0002", "00000031:00000B50:0001");
}

TEST_F(OrderTypeTable, BinlogComparesDigitRunsAsIntegers) {
  ExpectOrder("binlog.000009", "binlog.000010");
  ExpectOrder("binlog.000007:950", "binlog.000007:1000");
}

TEST_F(OrderTypeTable, TextComparesBytewise) { ExpectOrder("Zulu", "alpha"); }

struct FeedEvent {
  std::string value;
  std::string time;
  std::string position;  // Empty for none.
  std::string log = "a/1";
  bool is_snapshot_row = false;
};

class FeedTable : public ChainTest {
 protected:
  // Returns the time `minutes` after the start of `day`.
  static std::string FormatMinute(int day, int minutes) {
    const absl::Time start = absl::FromCivil(absl::CivilDay(2021, 1, day), absl::UTCTimeZone());
    return absl::FormatTime(start + absl::Minutes(minutes), absl::UTCTimeZone());
  }
  static std::string FormatNoon(int day) { return FormatMinute(day, 12 * 60); }

  void LoadEvents(const std::vector<FeedEvent>& events) {
    RowBlock block{.rows = events.size(), .values = Block(2)};
    for (const FeedEvent& event : events) {
      block.values[0].Append(Value::Text("k"));
      block.values[1].Append(Value::Text(event.value));
      block.times.Append(Value::Text(event.time));
      block.orders.Append(event.position.empty() ? Value::Null() : Value::Text(event.position));
      block.logs.Append(Value::Text(event.log));
      block.snapshot_rows.push_back(event.is_snapshot_row ? 1 : 0);
    }
    const auto load = client_->BeginLoad(table_, {.columns = {"k", "v"}}).value();
    EXPECT_EQ(load->Add(std::move(block)), absl::OkStatus());
    receipt_ = load->Finish().value();
  }

  // Loads `events` one by one and undoes them again. Returns whether the change "C", which is dated
  // before day 3, follows the event "E", which is dated at the start of that day.
  bool IsFollowed(const std::vector<FeedEvent>& events) {
    RepairSpec undo;
    for (const FeedEvent& event : events) {
      LoadEvents({event});
      undo.loads.push_back(receipt_.load);
    }
    const std::string open_version = ScanVersions({.open_only = true});
    EXPECT_TRUE(open_version == "k|C[3,)" || open_version == "k|E[3,)") << open_version;
    EXPECT_EQ(client_->Undo(table_, undo).status(), absl::OkStatus());
    return open_version == "k|C[3,)";
  }
  static FeedEvent MakeChange(int lag_minutes, const std::string& position) {
    return {"C", FormatMinute(3, -lag_minutes), position};
  }
  static FeedEvent MakeLaterChange(const std::string& position) {
    return {"E", FormatMinute(3, 0), position};
  }
  static FeedEvent MakeSnapshotRow(const std::string& position, const std::string& log) {
    return {"E", FormatMinute(3, 0), position, log, true};
  }

  static constexpr int kDayMinutes = 24 * 60;
};

TEST_F(FeedTable, ChangeFollowsLowerPositionInItsLog) {
  EXPECT_TRUE(IsFollowed({MakeChange(2 * kDayMinutes, "6"), MakeLaterChange("5")}));
  EXPECT_FALSE(IsFollowed({MakeLaterChange("5"), MakeChange(1, "4")}));
  EXPECT_TRUE(IsFollowed({MakeLaterChange("5"), MakeChange(1, "5")}));
  EXPECT_FALSE(IsFollowed({MakeChange(1, "5"), MakeLaterChange("5")}));
}

TEST_F(FeedTable, ChangeWithoutPositionFollowsEarlierArrivalWithinHour) {
  EXPECT_TRUE(IsFollowed({MakeLaterChange(""), MakeChange(60, "")}));
  EXPECT_FALSE(IsFollowed({MakeLaterChange(""), MakeChange(61, "")}));
  EXPECT_FALSE(IsFollowed({MakeChange(1, ""), MakeLaterChange("")}));
}

TEST_F(FeedTable, ChangeFollowsSnapshotRowOfItsLogByPosition) {
  EXPECT_TRUE(IsFollowed({MakeChange(2 * kDayMinutes, "5"), MakeSnapshotRow("5", "a/1")}));
  EXPECT_FALSE(IsFollowed({MakeSnapshotRow("5", "a/1"), MakeChange(1, "4")}));
}

TEST_F(FeedTable, ChangeFollowsSnapshotRowWithLogPrefixWithinTimeLimits) {
  const FeedEvent row = MakeSnapshotRow("5", "a/");
  EXPECT_TRUE(IsFollowed({MakeChange(10, "5"), row}));
  EXPECT_FALSE(IsFollowed({MakeChange(11, "5"), row}));
  EXPECT_TRUE(IsFollowed({row, MakeChange(kDayMinutes, "5")}));
  EXPECT_FALSE(IsFollowed({row, MakeChange(kDayMinutes + 1, "5")}));
  EXPECT_FALSE(IsFollowed({row, MakeChange(1, "4")}));
}

TEST_F(FeedTable, ChangeWithLowerBoundFollowsSnapshotRowWithHigherPosition) {
  const FeedEvent row = MakeSnapshotRow("5", "a/");
  EXPECT_TRUE(IsFollowed({MakeChange(1, "3+"), row}));
  EXPECT_FALSE(IsFollowed({MakeChange(2, "3+"), row}));
  EXPECT_TRUE(IsFollowed({row, MakeChange(kDayMinutes, "3+")}));
  EXPECT_FALSE(IsFollowed({row, MakeChange(kDayMinutes + 1, "3+")}));
  EXPECT_FALSE(IsFollowed({MakeChange(1, "4"), MakeChange(1, "3+"), row}));
}

TEST_F(FeedTable, ChangeFollowsSnapshotRowWithoutPositionByArrival) {
  const FeedEvent row = MakeSnapshotRow("", "a/1");
  EXPECT_TRUE(IsFollowed({row, MakeChange(kDayMinutes, "5")}));
  EXPECT_FALSE(IsFollowed({row, MakeChange(kDayMinutes + 1, "5")}));
  EXPECT_FALSE(IsFollowed({MakeChange(1, "5"), row}));
  EXPECT_FALSE(IsFollowed({MakeChange(1, "6"), row, MakeChange(1, "5")}));
}

TEST_F(FeedTable, ChangeThatWaitedForLockStartsAfterItsPredecessor) {
  LoadEvents({{"A", FormatNoon(1), "1"}});
  LoadEvents({{"B", FormatNoon(2), "2"}});
  LoadEvents({{"C", FormatNoon(1), "3"}});
  EXPECT_EQ(ReadChain(), "A[1,2) C[2,)");
}

TEST_F(FeedTable, SplitIntoLoadsDoesNotMatter) {
  LoadEvents({{"A", FormatNoon(1), "1"}, {"C", FormatNoon(1), "3"}});
  LoadEvents({{"B", FormatNoon(2), "2"}});
  EXPECT_EQ(ReadChain(), "A[1,2) C[2,)");
}

TEST_F(FeedTable, UndoMovesFollowingChangeBack) {
  LoadEvents({{"A", FormatNoon(1), "1"}, {"C", FormatNoon(1), "3"}});
  LoadEvents({{"B", FormatNoon(2), "2"}});
  UndoLoad(2);
  EXPECT_EQ(ReadChain(), "C[1,)");
}

TEST_F(FeedTable, SnapshotRowLosesToFollowingChange) {
  LoadEvents({{.value = "A", .time = FormatNoon(2), .position = "5", .is_snapshot_row = true}});
  LoadEvents({{"B", FormatNoon(1), "5"}});
  EXPECT_EQ(ReadChain(), "B[2,)");
}

TEST_F(FeedTable, PositionsOfOtherLogDoNotMatter) {
  LoadEvents({{"A", FormatNoon(1), "900"}});
  LoadEvents({{"B", FormatNoon(3), "5", "b/1"}});
  EXPECT_EQ(ReadChain(), "A[1,3) B[3,)");
}

// Runs each test through both ApplyDelta and the streamed Load.
class TwoMethodChainTest : public ChainTest, public testing::WithParamInterface<LoadMethod> {
 protected:
  explicit TwoMethodChainTest(std::vector<ColumnDef> columns = {{"v"}})
      : ChainTest(std::move(columns)) {
    method_ = GetParam();
  }
};

class PatchTable : public TwoMethodChainTest {
 protected:
  PatchTable() : TwoMethodChainTest({{"city"}, {"note"}}) {}
};

INSTANTIATE_TEST_SUITE_P(, PatchTable, testing::ValuesIn(kLoadMethods), GetLoadMethodName);

TEST_P(PatchTable, UnsentColumnKeepsItsValue) {
  LoadRow("gz|n", 1);
  LoadPatch("sh|?", 3);
  EXPECT_EQ(ReadChain(), "gz|n[1,3) sh|n[3,)");
  LoadPatch("?|\\N", 5);
  EXPECT_EQ(ReadChain(), R"(gz|n[1,3) sh|n[3,5) sh|\N[5,))");
}

TEST_P(PatchTable, LateRowFlowsThroughLaterPatch) {
  LoadRow("gz|n", 1);
  LoadPatch("sh|?", 3);
  LoadRow("gz|m", 2);
  EXPECT_EQ(ReadChain(), "gz|n[1,2) gz|m[2,3) sh|m[3,)");
}

TEST_P(PatchTable, PatchOfAbsentKeyLeavesUnsentColumnNull) {
  LoadPatch("sh|?", 3);
  EXPECT_EQ(ReadChain(), R"(sh|\N[3,))");
  LoadRow("gz|n", 1);
  EXPECT_EQ(ReadChain(), "gz|n[1,3) sh|n[3,)");
  LoadDelete(2);
  EXPECT_EQ(ReadChain(), R"(gz|n[1,2) sh|\N[3,))");
}

TEST_P(PatchTable, PatchesOfOneTimeCompose) {
  LoadRow("gz|n", 1);
  LoadPatch("sh|?", 3);
  LoadPatch("?|m", 3);
  EXPECT_EQ(ReadChain(), "gz|n[1,3) sh|m[3,)");
}

TEST_P(PatchTable, LatePatchWithLowerRankAppliesFirst) {
  LoadRow("gz|n", 1);
  LoadPatch("sh|?#5", 3);
  LoadPatch("bj|m#4", 3);
  EXPECT_EQ(ReadChain(), "gz|n[1,3) sh|m[3,)");
}

using CorrectionTable = TwoMethodChainTest;

INSTANTIATE_TEST_SUITE_P(, CorrectionTable, testing::ValuesIn(kLoadMethods), GetLoadMethodName);

TEST_P(CorrectionTable, CorrectionSplitsVersion) {
  LoadRow("A", 1);
  LoadCorrection("X", 3, 6);
  EXPECT_EQ(ReadChain(), "A[1,3) X[3,6) A[6,)");
}

TEST_P(CorrectionTable, CorrectionCoversDailySnapshots) {
  for (int day = 1; day <= 9; ++day) LoadRow("A", day, {.snapshot = true});
  LoadCorrection("X", 3, 6);
  EXPECT_EQ(ReadChain(), "A[1,3) X[3,6) A[6,)");
}

TEST_P(CorrectionTable, CorrectionCoversRowThatArrivesLater) {
  LoadRow("A", 1);
  LoadCorrection("X", 3, 6);
  LoadRow("B", 4);
  EXPECT_EQ(ReadChain(), "A[1,3) X[3,6) B[6,)");
}

TEST_P(CorrectionTable, AbsentKeyStaysAbsent) {
  LoadRow("A", 1);
  LoadDelete(5);
  LoadCorrection("X", 3, 8);
  EXPECT_EQ(ReadChain(), "A[1,3) X[3,5)");
}

class ClosedRangeTable : public ChainTest {
 protected:
  ClosedRangeTable() { LoadRow("A", 1); }
};

TEST_F(ClosedRangeTable, RangeInsideOpenVersionIsRejected) {
  EXPECT_EQ(TryRange("X", 3, 6), "CLOSES_KEY");
  EXPECT_EQ(TryRange("A", 3, 6), "CLOSES_KEY");
  EXPECT_EQ(TryRange("X", 1, 6), "CLOSES_KEY");
  EXPECT_EQ(ReadChain(), "A[1,)");
}

TEST_F(ClosedRangeTable, AllowCloseClosesKey) {
  EXPECT_EQ(TryRange("X", 3, 6, {.allow_close = true}), "");
  EXPECT_EQ(ReadChain(), "A[1,3) X[3,6)");
}

TEST_F(ClosedRangeTable, LoadWithRowForOpenVersionClosesKey) {
  EXPECT_EQ(TryRows({FormatRange("A", 1, 3), FormatRange("X", 3, 6)}, {.ends = Ends::kExclusive}),
            "");
  EXPECT_EQ(ReadChain(), "A[1,3) X[3,6)");
}

TEST_F(ClosedRangeTable, RangeBeforeOpenRowKeepsKeyOpen) {
  EXPECT_EQ(TryRows({FormatRange("X", 3, 6), "A@" + FormatDay(6)}, {.ends = Ends::kExclusive}), "");
  EXPECT_EQ(ReadChain(), "A[1,3) X[3,6) A[6,)");
}

class RowTimeTable : public ChainTest {
 protected:
  RowTimeTable() { LoadSnapshot("A", 1, 5); }

  void LoadSnapshot(const std::string& row, int row_day, int day) {
    LoadRow(row + "@" + FormatDay(row_day), day, {.snapshot = true});
  }
};

TEST_F(RowTimeTable, RowStartsAtItsOwnTime) {
  LoadSnapshot("B", 7, 9);
  EXPECT_EQ(ReadChain(), "A[1,7) B[7,)");
}

TEST_F(RowTimeTable, AbsentKeyClosesAtSnapshotTime) {
  EXPECT_EQ(TryRows({}, {.date = FormatDay(9), .snapshot = true, .allow_mass_delete = true}), "");
  EXPECT_EQ(ReadChain(), "A[1,9)");
}

TEST_F(RowTimeTable, RowTimeBeforePreviousSnapshotIsIgnored) {
  LoadSnapshot("B", 4, 9);
  EXPECT_EQ(ReadChain(), "A[1,9) B[9,)");
}

TEST_F(RowTimeTable, UndoOfPreviousSnapshotAppliesRowTime) {
  LoadSnapshot("B", 4, 9);
  UndoLoad(1);
  EXPECT_EQ(ReadChain(), "B[4,)");
}

class PolicyTable : public ChainTest {
 protected:
  PolicyTable()
      : ChainTest({{"tracked"},
                   {"overwrite", Type::kString, Policy::kOverwrite},
                   {"fixed", Type::kString, Policy::kFixed}}) {
    LoadRow("A|A|A", 1);
  }
};

TEST_F(PolicyTable, TrackedColumnStartsVersion) {
  LoadRow("B|A|A", 2);
  EXPECT_EQ(ReadChain(), "A|A|A[1,2) B|A|A[2,)");
}

TEST_F(PolicyTable, OverwriteColumnUpdatesVersion) {
  LoadRow("A|B|A", 2);
  EXPECT_EQ(ReadChain(), "A|B|A[1,)");
}

TEST_F(PolicyTable, FixedColumnRejectsLoad) {
  EXPECT_EQ(TryRow("A|A|B", 2), "FIXED_COLUMN_CHANGED");
  EXPECT_EQ(ReadChain(), "A|A|A[1,)");
}

class LoadIdTable : public ChainTest {
 protected:
  LoadIdTable() { LoadRow("A", 1, {.load_id = "id"}); }
};

TEST_F(LoadIdTable, SameRowsReturnFirstReceiptUntilUndone) {
  LoadRow("A", 1, {.load_id = "id"});
  EXPECT_EQ(receipt_, (Receipt{.load = LoadNumber{1}, .rows = 1, .inserted = 1, .repeated = true}));
  UndoLoad(1);
  EXPECT_EQ(TryRow("A", 1, {.load_id = "id"}), "LOAD_UNDONE");
  EXPECT_EQ(ReadChain(), "");
}

TEST_F(LoadIdTable, OtherRowsAreRejectedUntilUndone) {
  EXPECT_EQ(TryRow("B", 1, {.load_id = "id"}), "LOAD_ID_REUSED");
  UndoLoad(1);
  LoadRow("B", 1, {.load_id = "id"});
  EXPECT_EQ(receipt_.load, LoadNumber{2});
  EXPECT_EQ(ReadChain(), "B[1,)");
}

class MissTable : public ChainTest {
 protected:
  MissTable() {
    LoadRow("A", 3);
    LoadDelete(5);
  }

  // Returns the name of the miss, or "" for a version.
  std::string LookUpMiss(const std::string& key, int day) {
    KeyBlock keys{.rows = 1, .keys = Block(1)};
    keys.keys[0].Append(Value::Text(key));
    const auto next_keys = [&](KeyBlock& block) -> absl::StatusOr<bool> {
      block = std::exchange(keys, {});
      return block.rows > 0;
    };
    std::string miss = "no result";
    const auto read_miss = [&](VersionBlock& block) {
      miss = MissName(block.misses.at(0));
      return absl::OkStatus();
    };
    EXPECT_EQ(client_->AsOf(table_, {.as_of = FormatDay(day)}, next_keys, read_miss),
              absl::OkStatus());
    return miss;
  }
};

TEST_F(MissTable, KeyWithoutVersionIsUnknown) { EXPECT_EQ(LookUpMiss("other", 3), "UNKNOWN_KEY"); }

TEST_F(MissTable, TimeBeforeFirstVersionIsBeforeFirst) {
  EXPECT_EQ(LookUpMiss("k", 2), "BEFORE_FIRST");
  EXPECT_EQ(LookUpMiss("k", 3), "");
}

TEST_F(MissTable, TimeAfterDeleteIsDeleted) {
  EXPECT_EQ(LookUpMiss("k", 4), "");
  EXPECT_EQ(LookUpMiss("k", 5), "DELETED");
}

TEST_F(MissTable, TimeBeforeCutoffIsPruned) {
  EXPECT_EQ(client_->Prune(table_, {.before = FormatDay(7)}).status(), absl::OkStatus());
  EXPECT_EQ(LookUpMiss("k", 4), "PRUNED");
  EXPECT_EQ(LookUpMiss("k", 7), "DELETED");
}

}  // namespace
}  // namespace zipper::test
