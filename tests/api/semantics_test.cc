// Tests the semantics in docs/semantics.md through both ApplyDelta and the streamed Load.
#include "tests/api/api_fixture.h"

#include "absl/strings/match.h"

#include <gmock/gmock.h>

namespace zipper::test {
namespace {

using Rows = std::vector<std::string>;
using LoadList = std::vector<LoadNumber>;
using SurrogateKeyList = std::vector<int64_t>;

class SemanticsTest : public ApiTest, public testing::WithParamInterface<LoadMethod> {
 protected:
  // Returns the receipt as "load: +inserted ~changed -deleted =unchanged", or the error's reason.
  std::string TryLoad(const TestLoad& load) {
    last_result_ = ApplyLoad(GetParam(), load);
    if (!last_result_.ok()) return ReasonOf(last_result_.status());
    return absl::StrCat(Number(last_result_->load), ": +", last_result_->inserted, " ~",
                        last_result_->changed, " -", last_result_->deleted, " =",
                        last_result_->unchanged);
  }
  std::string TryUpserts(int day, const Rows& upserts, LoadSpec spec = {}) {
    spec.date = FormatDay(day);
    return TryLoad({.upserts = upserts, .spec = spec});
  }
  void ApplyUpserts(int day, const Rows& upserts, const LoadSpec& spec = {}) {
    TryUpserts(day, upserts, spec);
    ASSERT_EQ(last_result_.status(), absl::OkStatus());
  }
  void ApplySnapshot(int day, const Rows& rows) { ApplyUpserts(day, rows, {.snapshot = true}); }
  void DeleteKey(int day, const std::string& key) {
    TryLoad({.deletes = {key}, .spec = {.date = FormatDay(day)}});
    ASSERT_EQ(last_result_.status(), absl::OkStatus());
  }
  void UndoLoad(uint64_t load) { ASSERT_TRUE(client_->Undo(table_, {{LoadNumber{load}}}).ok()); }
  void RedoLoad(uint64_t load) { ASSERT_TRUE(client_->Redo(table_, {{LoadNumber{load}}}).ok()); }
  testing::AssertionResult LastErrorContains(const char* text) const {
    return testing::AssertionResult(absl::StrContains(last_result_.status().message(), text))
           << last_result_.status();
  }

  absl::StatusOr<Receipt> last_result_;
};

INSTANTIATE_TEST_SUITE_P(, SemanticsTest, testing::ValuesIn(kLoadMethods), GetLoadMethodName);

TEST_P(SemanticsTest, OnlyChangedRowClosesVersion) {
  CreateTable();
  EXPECT_EQ(TryUpserts(1, {"j|A", "k|A"}), "1: +2 ~0 -0 =0");
  EXPECT_EQ(TryUpserts(3, {"j|A", "k|B"}), "2: +0 ~1 -0 =1");
  EXPECT_EQ(ScanVersions(), "j|A[1,) k|A[1,3) k|B[3,)");
  EXPECT_EQ(ScanSurrogateKeys(), (SurrogateKeyList{1, 2, 3}));
}

TEST_P(SemanticsTest, UnchangedRowEndsBackfilledVersion) {
  CreateTable();
  ApplyUpserts(1, {"k|A"});
  ApplyUpserts(5, {"k|A"});
  ApplyUpserts(3, {"k|B"});
  EXPECT_EQ(ScanVersions(), "k|A[1,3) k|B[3,5) k|A[5,)");
}

TEST_P(SemanticsTest, BackfilledRowMergesWithEqualLaterVersion) {
  CreateTable();
  ApplyUpserts(5, {"k|B"});
  EXPECT_EQ(TryLoad({.upserts = {"k|B@" + FormatDay(3), "k|A@" + FormatDay(1)}}), "2: +1 ~1 -0 =0");
  EXPECT_EQ(ScanVersions(), "k|A[1,3) k|B[3,)");
}

TEST_P(SemanticsTest, DeleteLeavesGap) {
  CreateTable();
  ApplyUpserts(1, {"k|A"});
  DeleteKey(2, "k");
  EXPECT_EQ(last_result_->deleted, 1);
  ApplyUpserts(3, {"k|A"});
  EXPECT_EQ(ScanVersions(), "k|A[1,2) k|A[3,)");
}

TEST_P(SemanticsTest, AbsenceOfUnknownKeyEndsBackfilledVersion) {
  CreateTable();
  DeleteKey(5, "j");
  ApplySnapshot(7, {"other|A"});
  ApplyUpserts(3, {"j|B", "k|B"});
  EXPECT_EQ(ScanVersions(), "j|B[3,5) k|B[3,7) other|A[7,)");
}

TEST_P(SemanticsTest, LaterLoadReplacesStatementWithSameTime) {
  CreateTable();
  ApplyUpserts(1, {"k|A"});
  ApplyUpserts(2, {"k|X"});
  ApplyUpserts(2, {"k|A"});
  EXPECT_EQ(ScanVersions(), "k|A[1,)");
}

TEST_P(SemanticsTest, UndoAndRedoRestoreSurrogateKeys) {
  CreateTable();
  ApplyUpserts(1, {"k|A"});
  ApplyUpserts(2, {"k|X"});
  ApplyUpserts(5, {"k|C"});
  UndoLoad(2);
  EXPECT_EQ(ScanVersions(), "k|A[1,5) k|C[5,)");
  EXPECT_EQ(ScanSurrogateKeys(), (SurrogateKeyList{1, 3}));
  EXPECT_TRUE(client_->Loads(table_).value().at(1).undone());
  RedoLoad(2);
  EXPECT_EQ(ScanVersions(), "k|A[1,2) k|X[2,5) k|C[5,)");
  EXPECT_EQ(ScanSurrogateKeys(), (SurrogateKeyList{1, 2, 3}));
}

TEST_P(SemanticsTest, SnapshotUndoPreservesLaterIdenticalSnapshot) {
  CreateTable();
  ApplySnapshot(1, {"k|A"});
  ApplySnapshot(2, {"k|X"});
  ApplySnapshot(5, {"k|X"});
  UndoLoad(2);
  EXPECT_EQ(ScanVersions(), "k|A[1,5) k|X[5,)");
}

TEST_P(SemanticsTest, TimestampGrainParsesTimesInTableTimeZone) {
  CreateTable({.columns = {{"k"}, {"v"}},
               .key = {"k"},
               .grain = Grain::kTimestamp,
               .time_zone = "Asia/Shanghai"});
  TryLoad({.upserts = {"k|A@2021-01-01 09:00:00", "k|B@2021-01-01T01:00:00.000001Z"}});
  EXPECT_EQ(ScanVersions(),
            "k|A[2021-01-01T09:00:00+08:00,2021-01-01T09:00:00.000001+08:00) "
            "k|B[2021-01-01T09:00:00.000001+08:00,)");
}

TEST_P(SemanticsTest, LastChangeOfDayWinsAfterReplay) {
  CreateTable({.columns = {{"k"}, {"v"}}, .key = {"k"}, .time_zone = "Asia/Shanghai"});
  TryLoad({.upserts = {"k|late@2021-01-01T20:00:00Z", "k|early@2021-01-02 01:00:00"}});
  TryLoad({.upserts = {"k|early@2021-01-02 01:00:00"}});
  EXPECT_EQ(ScanVersions(), "k|late[2,)");
}

TEST_P(SemanticsTest, ConflictingRowsRequireOrderValues) {
  CreateTable();
  EXPECT_EQ(TryUpserts(1, {"j|A", "k|A", "k|B"}), "CONFLICTING_ROWS");
  EXPECT_TRUE(LastErrorContains("upserts:3"));
  EXPECT_EQ(ScanVersions(), "");
  ApplyUpserts(1, {"k|B#10", "k|A#9", "k|B#10"});
  EXPECT_EQ(ScanVersions(), "k|B[1,)");
}

TEST_P(SemanticsTest, ValuesCompareByType) {
  CreateTable({.columns = {{"k", Type::kInt},
                           {"s"},
                           {"n", Type::kDecimal},
                           {"f", Type::kDouble},
                           {"b", Type::kBool},
                           {"d", Type::kDate},
                           {"t", Type::kTimestamp}},
               .key = {"k"}});
  ApplyUpserts(1, {"-9223372036854775808|北京|1.50|NaN|true|0001-01-01|2021-01-01T08:00:00+08:00",
                   "7|", "10"});
  EXPECT_EQ(TryUpserts(2, {"-9223372036854775808|北京|1.5|NaN|1|0001-01-01|2021-01-01T00:00:00Z",
                           "007|\\N", "10"}),
            "2: +0 ~1 -0 =2");
  EXPECT_EQ(ScanVersions(),
            R"(-9223372036854775808|北京|1.5|NaN|true|0001-01-01|2021-01-01T00:00:00Z[1,) )"
            R"(7||\N|\N|\N|\N|\N[1,2) 7|\N|\N|\N|\N|\N|\N[2,) 10|\N|\N|\N|\N|\N|\N[1,))");
}

TEST_P(SemanticsTest, InvalidRowRejectsLoadAndReportsLocation) {
  CreateTable({.columns = {{"k"}, {"age", Type::kInt}}, .key = {"k"}});
  EXPECT_EQ(TryUpserts(1, {"a|1", "b|old", "c|3"}), "BAD_ROW");
  for (const char* part : {"upserts:2", "age", "old", table_.c_str()})
    EXPECT_TRUE(LastErrorContains(part));
  EXPECT_EQ(TryUpserts(1, {"a|1", "\\N|2"}), "BAD_ROW");
  EXPECT_EQ(ScanVersions(), "");
  EXPECT_EQ(client_->Describe(table_)->loads, 0);
}

TEST_P(SemanticsTest, RejectsMissingOrFutureTime) {
  CreateTable();
  TryLoad({.upserts = {"k|A"}});
  EXPECT_TRUE(absl::IsInvalidArgument(last_result_.status())) << last_result_.status();
  EXPECT_EQ(TryLoad({.upserts = {"k|A@2999-12-31"}}), "FUTURE_TIME");
  EXPECT_EQ(TryLoad({.upserts = {"k|A@2999-12-31"}, .spec = {.allow_future = true}}),
            "1: +1 ~0 -0 =0");
}

TEST_P(SemanticsTest, CompositeKeyEncodingIsUnambiguous) {
  CreateTable({.columns = {{"a"}, {"b"}, {"v"}}, .key = {"a", "b"}});
  ApplyUpserts(1, {"45|6|X", "4|56|Y"});
  DeleteKey(2, "45|6");
  EXPECT_EQ(ScanVersions(), "4|56|Y[1,) 45|6|X[1,2)");
}

TEST_P(SemanticsTest, AppliesColumnPolicies) {
  CreateTable({.columns = {{"k"},
                           {"v"},
                           {"o", Type::kString, Policy::kOverwrite},
                           {"f", Type::kString, Policy::kFixed}},
               .key = {"k"}});
  ApplyUpserts(1, {"k|A|x|F"});
  EXPECT_EQ(TryUpserts(2, {"k|A|y|F"}), "2: +0 ~1 -0 =0");
  EXPECT_EQ(TryUpserts(3, {"k|A|y|G"}), "FIXED_COLUMN_CHANGED");
  EXPECT_EQ(ScanVersions(), "k|A|y|F[1,)");
}

TEST_P(SemanticsTest, SnapshotClosesOnlyKeysInScope) {
  CreateTable({.columns = {{"source"}, {"id"}, {"name"}}, .key = {"source", "id"}});
  ApplyUpserts(1, {"1|Chen", "2|Zhang"}, {.scope = {{"source", "finance"}}});
  ApplyUpserts(1, {"1|Li", "2|Zhou"}, {.scope = {{"source", "risk"}}});
  EXPECT_EQ(TryUpserts(2, {"1|Li"}, {.scope = {{"source", "risk"}}, .snapshot = true}),
            "3: +0 ~0 -1 =1");
  EXPECT_EQ(ScanVersions(),
            "finance|1|Chen[1,) finance|2|Zhang[1,) risk|1|Li[1,) risk|2|Zhou[1,2)");
  EXPECT_EQ(ScanSurrogateKeys(), (SurrogateKeyList{1, 2, 3, 4}));
}

TEST_P(SemanticsTest, MassDeleteRequiresAllowMassDelete) {
  CreateTable();
  Rows rows(11);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = absl::StrCat("k", i, "|A");
  ApplySnapshot(1, rows);
  EXPECT_EQ(TryUpserts(2, {}, {.snapshot = true}), "MASS_DELETE");
  EXPECT_EQ(TryUpserts(2, {"k0|A"}, {.snapshot = true}), "MASS_DELETE");
  EXPECT_EQ(TryUpserts(2, {"k0|A"}, {.snapshot = true, .allow_mass_delete = true}),
            "2: +0 ~0 -10 =1");
}

TEST_P(SemanticsTest, ErrorDetailsNameTheRemedyField) {
  CreateTable();
  EXPECT_EQ(TryLoad({.upserts = {"k|A@2999-12-31"}}), "FUTURE_TIME");
  EXPECT_THAT(GetDetail(last_result_.status(), kFieldDetail),
              testing::Optional(testing::HasSubstr("allow_future")));
  EXPECT_FALSE(LastErrorContains("--allow-future"));
}

TEST_P(SemanticsTest, LoadIdIsIdempotentAcrossLoadMethods) {
  CreateTable();
  EXPECT_EQ(TryUpserts(1, {"j|A", "k|A"}, {.load_id = "id"}), "1: +2 ~0 -0 =0");
  for (const LoadMethod method : {LoadMethod::kApplyDelta, LoadMethod::kStream}) {
    EXPECT_EQ(ApplyLoad(method, {.upserts = {"k|A", "j|A"},
                                 .spec = {.date = FormatDay(1), .load_id = "id"}})
                  .value(),
              (Receipt{.load = LoadNumber{1}, .rows = 2, .inserted = 2, .repeated = true}));
  }
  EXPECT_EQ(TryUpserts(1, {"k|B"}, {.load_id = "id"}), "LOAD_ID_REUSED");
  UndoLoad(1);
  EXPECT_EQ(TryUpserts(1, {"j|A", "k|A"}, {.load_id = "id"}), "LOAD_UNDONE");
  EXPECT_EQ(TryUpserts(1, {"k|B"}, {.load_id = "id"}), "2: +1 ~0 -0 =0");
}

TEST_P(SemanticsTest, RerunWithoutIdReturnsFirstReceiptAndTakesNoNumber) {
  CreateTable();
  ApplyUpserts(1, {"j|A", "k|A"});
  ApplyUpserts(2, {"j|X", "k|X"});
  ApplyUpserts(3, {"j|C"});
  EXPECT_EQ(TryUpserts(2, {"k|X", "j|X"}), "2: +0 ~2 -0 =0");
  EXPECT_TRUE(last_result_->repeated);
  EXPECT_EQ(client_->Loads(table_).value().size(), 3);
  UndoLoad(2);
  EXPECT_EQ(ScanVersions(), "j|A[1,3) j|C[3,) k|A[1,)");
  // An undone load is not repeated.
  EXPECT_EQ(TryUpserts(2, {"j|X", "k|X"}), "4: +0 ~2 -0 =0");
  EXPECT_EQ(last_result_->copy_of, LoadNumber{});
}

TEST_P(SemanticsTest, LoadWithOtherKindTimeScopeOrIdIsNoRepeat) {
  CreateTable({.columns = {{"s"}, {"k"}, {"v"}}, .key = {"s", "k"}});
  ApplyUpserts(1, {"a|k|A"}, {.load_id = "first"});
  EXPECT_EQ(TryUpserts(1, {"a|k|A"}), "1: +1 ~0 -0 =0");
  EXPECT_EQ(TryUpserts(2, {"a|k|A"}), "2: +0 ~0 -0 =1");
  EXPECT_EQ(TryUpserts(1, {"a|k|A"}, {.snapshot = true}), "3: +0 ~0 -0 =1");
  EXPECT_EQ(TryUpserts(1, {"k|A"}, {.scope = {{"s", "a"}}}), "4: +0 ~0 -0 =1");
  EXPECT_EQ(TryUpserts(1, {"a|k|A"}, {.load_id = "second"}), "5: +0 ~0 -0 =1");
  EXPECT_EQ(client_->Undo(table_, {{LoadNumber{1}}}).value().undone, LoadList{LoadNumber{1}});
}

TEST_P(SemanticsTest, ReplacingLoadIsNoRepeat) {
  CreateTable();
  ApplyUpserts(1, {"k|X"});
  ApplyUpserts(1, {"k|X"});
  EXPECT_EQ(TryUpserts(1, {"k|X"}, {.replace = true}), "2: +1 ~0 -0 =0");
  EXPECT_EQ(last_result_->undone, LoadList{LoadNumber{1}});
}

TEST_P(SemanticsTest, UndoTakesIdenticalCopies) {
  CreateTable();
  ApplyUpserts(1, {"k|X"});
  ApplyUpserts(1, {"k|B"});
  EXPECT_EQ(TryUpserts(1, {"k|X"}), "3: +0 ~1 -0 =0");
  EXPECT_EQ(last_result_->copy_of, LoadNumber{1});
  const LoadList copies = {LoadNumber{1}, LoadNumber{3}};
  for (const LoadNumber load : copies) {
    EXPECT_EQ(ScanVersions(), "k|X[1,)");
    EXPECT_EQ(client_->Undo(table_, {{load}}).value().undone, copies);
    EXPECT_EQ(ScanVersions(), "k|B[1,)");
    EXPECT_EQ(client_->Redo(table_, {copies}).value().redone, copies);
  }
}

TEST_P(SemanticsTest, ReplaceTakesIdenticalCopies) {
  CreateTable();
  ApplyUpserts(1, {"j|X", "k|X"});
  TryLoad({.upserts = {"k|B@" + FormatDay(1), "k|C@" + FormatDay(2)}});
  ApplyUpserts(1, {"j|X", "k|X"});
  ApplyUpserts(1, {"l|A"}, {.replace = true});
  EXPECT_EQ(last_result_->undone, (LoadList{LoadNumber{1}, LoadNumber{3}}));
  EXPECT_EQ(ScanVersions(), "k|B[1,2) k|C[2,) l|A[1,)");
}

TEST_P(SemanticsTest, RepeatedSnapshotClosesKeyAddedSince) {
  CreateTable();
  ApplySnapshot(1, {"k|A"});
  ApplyUpserts(1, {"j|A"});
  EXPECT_EQ(TryUpserts(1, {"k|A"}, {.snapshot = true}), "3: +0 ~0 -1 =1");
  EXPECT_EQ(TryUpserts(1, {"k|A"}, {.snapshot = true}), "3: +0 ~0 -1 =1");
  EXPECT_TRUE(last_result_->repeated);
}

using CheckpointTest = ApiTest;

TEST_F(CheckpointTest, LoadThatMovesCheckpointIsNeitherRepeatNorCopy) {
  CreateTable();
  const auto apply_load = [&](const std::string& position, uint64_t checkpoint_load) {
    const LoadSpec spec{.date = FormatDay(1),
                        .checkpoint = Checkpoint{"feed", position, LoadNumber{checkpoint_load}}};
    return ApplyLoad(LoadMethod::kStream, {.upserts = {"k|A"}, .spec = spec}).value().load;
  };
  EXPECT_EQ(apply_load("1", 0), LoadNumber{1});
  EXPECT_EQ(apply_load("2", 1), LoadNumber{2});
  EXPECT_EQ(apply_load("2", 2), LoadNumber{2});
  EXPECT_EQ(client_->Undo(table_, {{LoadNumber{2}}}).value().undone, LoadList{LoadNumber{2}});
}

TEST_P(SemanticsTest, ReplaceUndoesSameDateOrListedLoads) {
  CreateTable();
  ApplyUpserts(1, {"j|A"});
  ApplyUpserts(1, {"k|A"}, {.replace = true});
  EXPECT_EQ(last_result_->undone, std::vector{LoadNumber{1}});
  ApplyUpserts(1, {"l|A"});
  EXPECT_EQ(TryUpserts(1, {"m|A"}, {.replace = true}), "AMBIGUOUS_REPLACE");
  ApplyUpserts(1, {"m|A"}, {.replace_loads = {LoadNumber{3}}});
  EXPECT_EQ(ScanVersions(), "k|A[1,) m|A[1,)");
}

TEST_P(SemanticsTest, DryRunWritesNothing) {
  CreateTable();
  EXPECT_EQ(TryUpserts(1, {"k|A"}, {.dry_run = true}), "1: +1 ~0 -0 =0");
  EXPECT_TRUE(last_result_->dry_run);
  EXPECT_EQ(ScanVersions(), "");
}

TEST_P(SemanticsTest, LoadsUseAlteredSchema) {
  CreateTable();
  ApplyUpserts(1, {"k|A"});
  schema_ =
      client_->Alter(table_, {.rename = {{"v", "w"}}, .add = {{"n", Type::kInt}}}).value().schema;
  EXPECT_EQ(TryUpserts(2, {"k|A"}, {.missing = {"n"}}), "2: +0 ~0 -0 =1");
  ApplyUpserts(3, {"k|A|1"});
  EXPECT_EQ(ScanVersions(), R"(k|A|\N[1,3) k|A|1[3,))");
  schema_ = client_->Alter(table_, {.drop = {"w"}}).value().schema;
  EXPECT_EQ(TryUpserts(4, {"k|1"}), "4: +0 ~0 -0 =1");
  EXPECT_EQ(ScanVersions({.projection = {.columns = {{"w"}}}}), "A[1,3) A[3,)");
}

TEST_P(SemanticsTest, PrunedRangeRejectsLoadsUntilUnarchived) {
  CreateTable();
  TryLoad({.upserts = {"k|A@" + FormatDay(1), "k|B@" + FormatDay(2), "k|C@" + FormatDay(9),
                       "gone|A@" + FormatDay(9)}});
  EXPECT_EQ(client_->Prune(table_, {.before = FormatDay(5), .archive = true}).value().versions, 1);
  EXPECT_EQ(TryUpserts(3, {"k|X"}), "PRUNED");
  EXPECT_EQ(client_->Erase(table_, {"gone"}).value().versions, 1);
  EXPECT_EQ(client_->Unarchive(table_).value().versions, 1);
  ApplyUpserts(3, {"k|X"});
  EXPECT_EQ(ScanVersions(), "k|A[1,2) k|B[2,3) k|X[3,9) k|C[9,)");
  EXPECT_EQ(client_->Verify(table_).value().fault_count, 0);
}

}  // namespace
}  // namespace zipper::test
