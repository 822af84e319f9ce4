// Tests the operations on one key's history: the fold, surrogate keys, pruning and diffs. Without
// untracked columns rows are compared only as bytes, so most rows here are plain letters.
#include "absl/strings/str_join.h"
#include "model/chain_diff.h"
#include "model/error.h"
#include "model/fold.h"
#include "model/pruning.h"
#include "model/surrogate_keys.h"

#include <gtest/gtest.h>

namespace zipper {
namespace {

using Kind = Statement::Kind;
using Role = IncomingStatement::Role;

constexpr std::string_view kKey = "key";

// Returns the chain as "A[1,3)#1 B[3,)#2", with the surrogate key after "#".
std::string FormatChain(const History& history) {
  return absl::StrJoin(history.versions, " ", [](std::string* out, const Version& version) {
    absl::StrAppend(out, ToAbsl(version.row), "[", version.start.ticks, ",",
                    version.is_open() ? "" : absl::StrCat(version.end.ticks), ")#",
                    Number(version.surrogate_key));
  });
}

class HistoryTest : public testing::Test {
 protected:
  // Applies `statement` as the next load. Its row and rank must outlive the test.
  void ApplyLoad(Statement statement, Role role = Role::kExplicit) {
    statement.load = active_loads_.last_load = LoadNumber{Number(active_loads_.last_load) + 1};
    Refold({{statement, role}}, statement.time);
    if (role != Role::kExplicit) snapshots_.Add("", {statement.position()});
  }
  void ApplyRow(int64_t day, std::string_view row, std::string_view rank = "") {
    ApplyLoad({.time = {day}, .rank = rank, .row = row});
  }
  void SetUndoneLoads(std::vector<LoadNumber> loads) {
    active_loads_.undone = std::move(loads);
    Refold({}, Time::Beginning());
  }
  void Refold(const std::vector<IncomingStatement>& incoming, Time from) {
    counts_ = {};
    FoldHistory(MakeContext(), kKey, history_, incoming, from, arena_, result_, counts_);
    InheritSurrogateKeys(row_rules_, history_, ++commit_number_, result_.history);
    history_ = result_.history;
    for (Version& version : history_.versions) {
      if (version.surrogate_key == SurrogateKey{})
        version.surrogate_key = SurrogateKey{++max_surrogate_key_};
    }
  }
  FoldContext MakeContext() const { return {row_rules_, snapshots_, active_loads_}; }

  RowRules row_rules_{{.columns = {{"k"}, {"v"}}, .key = {"k"}}};
  SnapshotIndex snapshots_;
  ActiveLoads active_loads_;
  Arena arena_;
  History history_;
  FoldResult result_;
  ChangeCounts counts_;
  uint64_t commit_number_ = 0;
  int64_t max_surrogate_key_ = 0;
};

TEST_F(HistoryTest, UnchangedRowEndsBackfilledVersion) {
  ApplyRow(1, "A");
  EXPECT_EQ(counts_.inserted, 1);
  ApplyRow(5, "A");
  EXPECT_EQ(counts_.unchanged, 1);
  EXPECT_EQ(FormatChain(history_), "A[1,)#1");
  ApplyRow(3, "B");
  EXPECT_EQ(counts_.changed, 1);
  EXPECT_EQ(FormatChain(history_), "A[1,3)#1 B[3,5)#2 A[5,)#3");
}

TEST_F(HistoryTest, BackdatedVersionKeepsSurrogateKey) {
  ApplyRow(5, "A");
  ApplyRow(3, "A");
  EXPECT_EQ(FormatChain(history_), "A[3,)#1");
}

TEST_F(HistoryTest, UnrankedStatementLosesOnlyToNewHighestRank) {
  ApplyRow(1, "A", "5");
  ApplyRow(1, "B", "4");
  EXPECT_EQ(history_.versions.at(0).row, "A");
  ApplyRow(1, "C");
  ApplyRow(1, "A", "5");
  EXPECT_EQ(history_.versions.at(0).row, "C");
  ApplyRow(1, "D", "6");
  EXPECT_EQ(history_.versions.at(0).row, "D");
}

TEST_F(HistoryTest, RangeEndLosesToRowWithSameTime) {
  ApplyRow(1, "A");
  ApplyRow(3, "B");
  ApplyLoad({.time = {3}, .kind = Kind::kEnd});
  ApplyLoad({.time = {5}, .kind = Kind::kEnd});
  EXPECT_EQ(counts_.deleted, 1);
  EXPECT_EQ(FormatChain(history_), "A[1,3)#1 B[3,5)#2");
}

TEST_F(HistoryTest, BackfillMaterializesImplicitSnapshotStatement) {
  ApplyRow(1, "A");
  ApplyLoad({.time = {5}, .row = "A"}, Role::kSnapshotRow);
  EXPECT_EQ(history_.statements.size(), 1);
  ApplyRow(3, "B");
  EXPECT_EQ(result_.materialized_loads, (std::vector{LoadNumber{3}, LoadNumber{2}}));
  EXPECT_EQ(FormatChain(history_), "A[1,3)#1 B[3,5)#2 A[5,)#3");
}

TEST_F(HistoryTest, SnapshotEndsBackfilledKeyOnlyWithinScope) {
  active_loads_.last_load = LoadNumber{2};
  snapshots_.Add("other", {{Time{4}, LoadNumber{1}}});
  snapshots_.Add(kKey.substr(0, 1), {{Time{5}, LoadNumber{2}}});
  ApplyRow(3, "A");
  EXPECT_EQ(FormatChain(history_), "A[3,5)#1");
}

TEST_F(HistoryTest, UndoWithdrawsAndRedoRestoresSurrogateKey) {
  ApplyRow(1, "A");
  ApplyRow(2, "B");
  ApplyRow(5, "C");
  SetUndoneLoads({LoadNumber{2}});
  EXPECT_EQ(FormatChain(history_), "A[1,5)#1 C[5,)#3");
  EXPECT_EQ(history_.withdrawn.at(0).surrogate_key, SurrogateKey{2});
  SetUndoneLoads({});
  EXPECT_EQ(FormatChain(history_), "A[1,2)#1 B[2,5)#2 C[5,)#3");
  EXPECT_TRUE(history_.withdrawn.empty());
}

TEST_F(HistoryTest, ReportsFixedColumnConflict) {
  row_rules_ = RowRules({.columns = {{"k"}, {"v", Type::kString, Policy::kFixed}}, .key = {"k"}});
  // Encoded rows, each with one cell of one byte.
  ApplyRow(1, "\002A");
  ApplyRow(2, "\002A");
  EXPECT_FALSE(result_.conflict.has_value());
  ApplyRow(3, "\002B");
  EXPECT_TRUE(result_.conflict.has_value());
}

TEST_F(HistoryTest, MergeRevertsSplit) {
  // Day 30 is 1970-01-31.
  ApplyRow(1, "A");
  ApplyRow(30, "B");
  ApplyRow(31, "C");
  ApplyRow(35, "D");
  History kept;
  History removed;
  SplitHistory({.before = {40}, .keep_month_ends = true}, history_, result_.winning_indexes, kept,
               removed);
  EXPECT_EQ(FormatChain(kept), "B[30,31)#2 D[35,)#4");
  EXPECT_EQ(FormatChain(removed), "A[1,30)#1 C[31,35)#3");
  EXPECT_EQ(kept.statements.size(), 1);

  MergeHistory(MakeContext(), kKey, kept, removed, Time{40}, arena_, result_);
  EXPECT_EQ(FormatChain(result_.history), FormatChain(history_));
  EXPECT_EQ(result_.history.statements, history_.statements);
}

TEST(ChainDiffTest, ReportsEachDifferingInterval) {
  const std::vector<Version> before = {{{1}, {5}, SurrogateKey{1}, "A"},
                                       {{6}, {7}, SurrogateKey{2}, "B"}};
  const std::vector<Version> after = {{{1}, {2}, SurrogateKey{1}, "A"},
                                      {{2}, {3}, SurrogateKey{3}, "X"},
                                      {{3}, {6}, SurrogateKey{4}, "A"}};
  std::vector<std::string> changes;
  DiffChains(before, after, [&](const ChainChange& change) {
    changes.push_back(absl::StrCat(ToAbsl(GetChangeKindName(change.kind)), "[", change.start.ticks,
                                   ",", change.end.ticks, ")"));
    EXPECT_TRUE(change.NeedsRestamp());
  });
  EXPECT_EQ(absl::StrJoin(changes, " "), "changed[2,3) renumbered[3,5) inserted[5,6) deleted[6,7)");
}

}  // namespace
}  // namespace zipper
