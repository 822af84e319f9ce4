// Fixed scenarios: the examples of docs/semantics.md, which validate the reference model itself,
// and regression cases.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/oracle/reference_table.h"
#include "tests/oracle/scenario_runner.h"

namespace zipper::oracle {
namespace {

constexpr Row kRowA = {1};
constexpr Row kRowB = {2};
constexpr Row kNullRow = {};

LoadStep MakeDelta(std::optional<Row> row, int day) {
  return {.date = InputTime{StartOfDay(day)}, .rows = {{.row = row}}};
}

LoadStep MakeSnapshot(std::optional<Row> row, int day) {
  LoadStep load = MakeDelta(row, day);
  load.snapshot = load.allow_mass_delete = true;
  if (!row) load.rows.clear();
  return load;
}

RepairStep MakeUndo(int load) { return {.loads = {load}}; }

LoadStep MakeCorrection(Row row, int start_day, int end_day) {
  return {
      .rows = {{.row = row, .time = InputTime{StartOfDay(start_day)}, .end = StartOfDay(end_day)}},
      .has_end_times = true,
      .correct = true};
}

constexpr Tick NoonOfDay(int day) { return StartOfDay(day) + 2; }

InputRow MakeChange(std::optional<Row> row, Tick time, std::optional<int> position, int log = 1) {
  return {.row = row, .time = InputTime{time, true}, .source = EventSource{log, position}};
}

InputRow MakeSnapshotRow(Row row, Tick time, std::optional<int> position, int log = 1) {
  return {.row = row, .time = InputTime{time, true}, .source = EventSource{log, position, true}};
}

LoadStep MakeFeed(std::vector<InputRow> events) { return {.rows = std::move(events)}; }

class FixedScenarioTest : public testing::Test {
 protected:
  // Applies `actions`, expects the store to match the reference model, and returns the chain of key
  // 0.
  std::string RunAndFormatChain(const std::vector<Action>& actions) {
    Scenario scenario{.config = config_};
    ReferenceTable table(scenario.config);
    for (const Action& action : actions) {
      scenario.steps.push_back({action});
      last_outcome_ = table.Apply(action);
    }
    Coverage coverage;
    EXPECT_EQ(CompareWithReference(scenario, MakeStoreSystem, coverage), "");
    return absl::StrJoin(
        table.GetRetainedChain(0), " ", [](std::string* out, const Version& version) {
          absl::StrAppend(out, FormatRow(version.row), "[", FormatTick(version.start), ",",
                          FormatTick(version.end), ")");
        });
  }

  // Expects `chain` for each order of `events`, and each split of that order into loads.
  void ExpectChainInAnyLoads(const std::vector<InputRow>& events, const std::string& chain) {
    std::vector<size_t> order(events.size());
    std::ranges::iota(order, 0);
    do {
      for (size_t split_mask = 1; split_mask < (size_t{1} << events.size()); split_mask += 2) {
        std::vector<Action> loads;
        for (size_t i = 0; i < order.size(); ++i) {
          if (((split_mask >> i) & 1) != 0) loads.emplace_back(LoadStep{});
          std::get<LoadStep>(loads.back()).rows.push_back(events[order[i]]);
        }
        ASSERT_EQ(RunAndFormatChain(loads), chain) << testing::PrintToString(order) << split_mask;
      }
    } while (std::ranges::next_permutation(order).found);
  }

  TableConfig config_;
  WriteOutcome last_outcome_;
};

TEST_F(FixedScenarioTest, RowsInTimeOrder) {
  EXPECT_EQ(RunAndFormatChain({MakeDelta(kRowA, 1), MakeDelta(kRowB, 3)}), "A[1,3) B[3,)");
  EXPECT_EQ(RunAndFormatChain({MakeDelta(kRowA, 1), MakeDelta(kRowA, 5)}), "A[1,)");
  EXPECT_EQ(RunAndFormatChain({MakeDelta(kRowA, 1), MakeDelta({}, 2), MakeDelta(kRowA, 3)}),
            "A[1,2) A[3,)");
}

TEST_F(FixedScenarioTest, LateRows) {
  EXPECT_EQ(RunAndFormatChain({MakeDelta(kRowA, 1), MakeDelta(kRowA, 5), MakeDelta(kRowB, 3)}),
            "A[1,3) B[3,5) A[5,)");
  EXPECT_EQ(RunAndFormatChain({MakeDelta(kRowB, 5), MakeDelta(kRowA, 1), MakeDelta(kRowB, 3)}),
            "A[1,3) B[3,)");
  EXPECT_EQ(RunAndFormatChain({MakeDelta({}, 5), MakeDelta(kRowB, 3)}), "B[3,5)");
  EXPECT_EQ(RunAndFormatChain({MakeSnapshot({}, 5), MakeDelta(kRowB, 3)}), "B[3,5)");
}

TEST_F(FixedScenarioTest, Patches) {
  config_.columns.resize(2);
  const LoadStep row = MakeDelta(Row{1, 1}, 1);
  const LoadStep patch = MakeDelta(Row{2, kUnsent}, 3);
  EXPECT_EQ(RunAndFormatChain({row, patch}), "AA[1,3) BA[3,)");
  EXPECT_EQ(RunAndFormatChain({row, patch, MakeDelta(Row{1, 2}, 2)}), "AA[1,2) AB[2,3) BB[3,)");
  EXPECT_EQ(RunAndFormatChain({row, patch, MakeDelta({}, 2)}), "AA[1,2) B[3,)");
  EXPECT_EQ(RunAndFormatChain({row, patch, MakeDelta(Row{kUnsent, 2}, 3)}), "AA[1,3) BB[3,)");
}

TEST_F(FixedScenarioTest, Corrections) {
  const LoadStep row = MakeDelta(kRowA, 1);
  const LoadStep correction = MakeCorrection(kNullRow, 3, 6);
  EXPECT_EQ(RunAndFormatChain({row, correction}), "A[1,3) -[3,6) A[6,)");
  EXPECT_EQ(RunAndFormatChain({row, correction, MakeDelta(kRowB, 4)}), "A[1,3) -[3,6) B[6,)");
  EXPECT_EQ(RunAndFormatChain({row, MakeDelta({}, 5), correction}), "A[1,3) -[3,5)");
}

TEST_F(FixedScenarioTest, LateSnapshotHidesRowTimeAndCountsDelete) {
  LoadStep snapshot = MakeSnapshot(kRowA, 8);
  snapshot.rows[0].time = InputTime{StartOfDay(3)};
  EXPECT_EQ(RunAndFormatChain({snapshot}), "A[3,)");
  EXPECT_EQ(RunAndFormatChain({snapshot, MakeSnapshot({}, 6)}), "A[8,)");
  EXPECT_EQ(last_outcome_.receipt.deleted, 1);
}

TEST_F(FixedScenarioTest, RowIsNoReplayOfEmptyPatch) {
  config_.columns = {{Type::kInt}};
  const auto make_event = [](Row row) { return MakeChange(row, NoonOfDay(2), std::nullopt); };
  EXPECT_EQ(RunAndFormatChain({MakeFeed({make_event({kUnsent}), make_event(kRowB)}),
                               MakeFeed({make_event(kRowA)})}),
            "A[2,)");
}

TEST_F(FixedScenarioTest, LaterLoadsAndUndo) {
  EXPECT_EQ(RunAndFormatChain({MakeDelta(kRowA, 1), MakeDelta(kRowB, 2), MakeDelta(kRowA, 2)}),
            "A[1,)");
  EXPECT_EQ(RunAndFormatChain(
                {MakeDelta(kRowA, 1), MakeDelta(kNullRow, 2), MakeDelta(kRowB, 5), MakeUndo(2)}),
            "A[1,5) B[5,)");
  EXPECT_EQ(RunAndFormatChain({MakeSnapshot(kRowA, 1), MakeSnapshot(kRowB, 2),
                               MakeSnapshot(kRowB, 5), MakeUndo(2)}),
            "A[1,5) B[5,)");
}

TEST_F(FixedScenarioTest, NewKeyWithCreationTimeCountsAsInserted) {
  for (LoadStep load : {MakeDelta(kRowA, 3), MakeSnapshot(kRowA, 3)}) {
    load.rows[0].created = StartOfDay(1);
    EXPECT_EQ(RunAndFormatChain({load}), "A[1,)");
    EXPECT_EQ(last_outcome_.receipt.inserted, 1);
  }
}

TEST_F(FixedScenarioTest, TwoOpenRangesOfOneKeyOverlap) {
  LoadStep load{.rows = {{.row = kRowA, .time = InputTime{StartOfDay(1)}},
                         {.row = kRowB, .time = InputTime{StartOfDay(3)}}}};
  EXPECT_EQ(RunAndFormatChain({load}), "A[1,3) B[3,)");
  load.has_end_times = true;
  EXPECT_EQ(RunAndFormatChain({load}), "");
  EXPECT_EQ(last_outcome_.rejection_reasons, std::set{Reason::kConflictingRows});
}

TEST_F(FixedScenarioTest, PositionOrdersEventsInAnyLoads) {
  // The last change waited for a lock across midnight.
  const std::vector<InputRow> events = {MakeChange(kRowA, NoonOfDay(1), 1),
                                        MakeChange(kNullRow, StartOfDay(2), 2),
                                        MakeChange(kRowB, EndOfDay(1), 3)};
  ExpectChainInAnyLoads(events, "A[1,2) B[2,)");
  config_.grain = Grain::kTimestamp;
  ExpectChainInAnyLoads(events, "A[1.2,2) B[2,)");
}

TEST_F(FixedScenarioTest, UndoAndRedoMoveEvents) {
  std::vector<Action> actions = {
      MakeFeed({MakeChange(kRowA, NoonOfDay(1), 1), MakeChange(kRowB, EndOfDay(1), 3)}),
      MakeFeed({MakeChange(kNullRow, StartOfDay(2), 2)}), MakeUndo(2)};
  EXPECT_EQ(RunAndFormatChain(actions), "B[1,)");
  actions.emplace_back(RepairStep{.undo = false, .loads = {2}});
  EXPECT_EQ(RunAndFormatChain(actions), "A[1,2) B[2,)");
}

TEST_F(FixedScenarioTest, SnapshotRowLosesToFollowingChange) {
  const InputRow change = MakeChange(kRowB, EndOfDay(1), 5);
  for (const int log : {0, 1}) {
    ExpectChainInAnyLoads({MakeSnapshotRow(kRowA, StartOfDay(2), 5, log), change}, "B[2,)");
    const LoadStep unpositioned = MakeFeed({MakeSnapshotRow(kRowA, StartOfDay(2), {}, log)});
    EXPECT_EQ(RunAndFormatChain({unpositioned, MakeFeed({change})}), "B[2,)");
    EXPECT_EQ(RunAndFormatChain({MakeFeed({change}), unpositioned}), "B[1,2) A[2,)");
  }
}

TEST_F(FixedScenarioTest, FailoverToLowerPositionsLosesNothing) {
  ExpectChainInAnyLoads(
      {MakeChange(kRowA, NoonOfDay(1), 900, 2), MakeSnapshotRow(kNullRow, NoonOfDay(3), 4, 0),
       MakeChange(kRowB, NoonOfDay(4), 5, 1)},
      "A[1,3) -[3,4) B[4,)");
}

TEST_F(FixedScenarioTest, EqualOrMissingPositionsGoByArrival) {
  for (const std::optional<int> position : {std::optional(7), std::optional<int>()}) {
    const InputRow first = MakeChange(kRowA, StartOfDay(2), position);
    const InputRow second = MakeChange(kRowB, EndOfDay(1), position);
    EXPECT_EQ(RunAndFormatChain({MakeFeed({first}), MakeFeed({second})}), "B[2,)");
    EXPECT_EQ(RunAndFormatChain({MakeFeed({first, second}), MakeFeed({first})}), "B[2,)");
    const InputRow tied = MakeChange(kRowB, StartOfDay(2), position);
    EXPECT_EQ(RunAndFormatChain({MakeFeed({first, tied, first})}), "A[2,)");
  }
  EXPECT_EQ(RunAndFormatChain({MakeFeed({MakeChange(kRowB, NoonOfDay(5), {})}),
                               MakeFeed({MakeChange(kRowA, NoonOfDay(1), {})})}),
            "A[1,5) B[5,)");
}

TEST_F(FixedScenarioTest, ReplayDoesNotRevertCorrection) {
  for (const std::optional<int> position : {std::optional(7), std::optional<int>()}) {
    const InputRow event = MakeChange(kRowA, NoonOfDay(1), position);
    // Release 0.1.0 stored an event as a row with an order value.
    const InputRow old_event{.row = kRowA, .time = event.time, .order = 1};
    for (const InputRow& original : {event, old_event}) {
      std::vector<Action> actions = {MakeFeed({original}), MakeDelta(kRowB, 1), MakeFeed({event})};
      EXPECT_EQ(RunAndFormatChain(actions), "B[1,)");
      actions.emplace_back(MakeFeed({MakeChange(kNullRow, EndOfDay(1), position)}));
      EXPECT_EQ(RunAndFormatChain(actions), "-[1,)");
    }
  }
}

TEST_F(FixedScenarioTest, EventCannotMoveAcrossPruneCutoff) {
  const LoadStep waited = MakeFeed({MakeChange(kRowB, EndOfDay(1), 3)});
  const LoadStep earlier = MakeFeed({MakeChange(kRowA, StartOfDay(2), 2)});
  const PruneStep prune{.before = StartOfDay(2), .archive = true};
  EXPECT_EQ(RunAndFormatChain({waited, prune, earlier}), "B[1,)");
  EXPECT_EQ(last_outcome_.rejection_reasons, std::set{Reason::kPruned});
  EXPECT_EQ(RunAndFormatChain({waited, earlier, prune, MakeUndo(2)}), "B[2,)");
  EXPECT_EQ(last_outcome_.rejection_reasons, std::set{Reason::kPruned});
  EXPECT_EQ(RunAndFormatChain({waited, prune, UnarchiveStep{}, earlier}), "B[2,)");
}

TEST_F(FixedScenarioTest, LoadReclaimsOnlyRecentlyWithdrawnSurrogateKeys) {
  config_.columns.resize(3);
  std::vector<Action> loads;
  // Row 3 is the eighth most recently withdrawn, and row 0 is beyond the limit.
  for (const int value : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 3, 0}) {
    loads.emplace_back(MakeFeed({MakeChange(Row{value % 3, value / 3 % 3, value / 9}, NoonOfDay(1),
                                            static_cast<int>(loads.size()))}));
  }
  EXPECT_EQ(RunAndFormatChain(loads), "-[1,)");
}

}  // namespace
}  // namespace zipper::oracle
