// Patches, corrections and row times: what they store and read, and the input that they reject.
#include <gmock/gmock.h>
#include <rocksdb/perf_context.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "model/error.h"
#include "model/limits.h"
#include "tests/storage/users_table.h"

namespace zipper::storage {
namespace {

using testing::HasSubstr;

// A table "t" with the key id, the tracked columns city and note, the overwrite column visits, and
// the fixed column born. Times are days of January 2021.
class RepairLoadsTest : public UsersTableTest {
 protected:
  static constexpr const char* kUnsent = "?";

  struct Row {
    std::vector<std::string> cells;  // From city on. The rest are NULL, or unsent in a patch.
    int start = 0;
    int end = 0;  // Exclusive.
    std::string order;
    std::string id = "k";
  };

  void SetUp() override {
    options_.page_versions = 2;  // Makes a snapshot of a few keys use its filter.
    ReopenStore();
    const Schema schema{.columns = {{"id"},
                                    {"city"},
                                    {"note"},
                                    {"visits", Type::kString, Policy::kOverwrite},
                                    {"born", Type::kString, Policy::kFixed}},
                        .key = {"id"}};
    ASSERT_EQ(store_->CreateTable("t", schema).status(), absl::OkStatus());
  }

  void TearDown() override { EXPECT_EQ(store_->GetView("t")->Verify().value().fault_count, 0); }

  static std::string FormatDay(int day) { return absl::StrFormat("2021-01-%02d", day); }

  absl::StatusOr<Receipt> Apply(const std::vector<Row>& rows, LoadSpec spec = {},
                                bool has_logs = false) {
    spec.columns = {"id", "city", "note", "visits", "born"};
    spec.ends = Ends::kExclusive;
    RowBlock block{.rows = rows.size(), .values = Block(5)};
    block.unsent.resize(5);
    const auto append_day = [](int day, Column& column) {
      column.Append(day == 0 ? Value::Null() : Value::Text(FormatDay(day)));
    };
    for (const Row& row : rows) {
      block.values[0].Append(Value::Text(row.id));
      for (size_t i = 0; i < 4; ++i) {
        const bool is_listed = i < row.cells.size();
        block.values[i + 1].Append(is_listed ? Value::Text(row.cells[i]) : Value::Null());
        const bool is_unsent = is_listed ? row.cells[i] == kUnsent : spec.patch || spec.correct;
        block.unsent[i + 1].push_back(is_unsent ? 1 : 0);
      }
      append_day(row.start, block.times);
      if (rows.front().end != 0) append_day(row.end, block.ends);
      if (!row.order.empty()) block.orders.Append(Value::Text(row.order));
      if (has_logs) block.logs.Append(Value::Text("log"));
    }
    ZIPPER_ASSIGN_OR_RETURN(const std::unique_ptr<Load> load, store_->BeginLoad("t", spec));
    ZIPPER_RETURN_IF_ERROR(load->Add(std::move(block)));
    // A load of this size is merged on the calling thread, to which the counters belong.
    rocksdb::SetPerfLevel(rocksdb::PerfLevel::kEnableCount);
    rocksdb::get_perf_context()->Reset();
    return load->Finish(rows.size());
  }

  Receipt ApplyValid(const std::vector<Row>& rows, const LoadSpec& spec = {}) {
    const absl::StatusOr<Receipt> receipt = Apply(rows, spec);
    EXPECT_EQ(receipt.status(), absl::OkStatus());
    return receipt.value_or(Receipt{});
  }

  Receipt ApplySnapshot(int day, const std::vector<Row>& rows) {
    return ApplyValid(rows, {.date = FormatDay(day), .snapshot = true});
  }

  absl::Status Undo(uint64_t load) { return store_->Undo("t", {{LoadNumber{load}}}).status(); }

  // Returns the versions of key "k" as "city,note,visits[1,3)", without NULL cells.
  std::string FormatChain() const {
    const TableView view = store_->GetView("t").value();
    const int64_t day_zero = view.calendar().Parse(FormatDay(1))->ticks - 1;
    std::vector<std::string> versions;
    const auto append_block = [&](VersionBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) {
        if (block.values[0][i].text != "k") continue;
        std::vector<std::string> cells;
        for (size_t column = 1; column < 4; ++column) {
          if (!block.values[column][i].null) cells.emplace_back(block.values[column][i].text);
        }
        const bool is_open = block.ends[i] == Time::Open();
        versions.push_back(
            absl::StrCat(absl::StrJoin(cells, ","), "[", block.starts[i].ticks - day_zero, ",",
                         is_open ? "" : absl::StrCat(block.ends[i].ticks - day_zero), ")"));
      }
      return absl::OkStatus();
    };
    EXPECT_EQ(view.Scan({}, append_block), absl::OkStatus());
    return absl::StrJoin(versions, " ");
  }
};

TEST_F(RepairLoadsTest, LaterLoadRanksBetweenPatchesOfOneLoad) {
  ApplyValid({{{"gz", "n"}, 1}});
  ApplyValid({{{"sh"}, 3, 0, "1"}, {{kUnsent, "m"}, 3, 0, "3"}}, {.patch = true});
  EXPECT_EQ(FormatChain(), "gz,n[1,3) sh,m[3,)");
  EXPECT_EQ(ApplyValid({{{"bj", "o"}, 3, 0, "2"}}, {.patch = true}).changed, 1);
  EXPECT_EQ(FormatChain(), "gz,n[1,3) bj,m[3,)");
  ASSERT_EQ(Undo(3), absl::OkStatus());
  EXPECT_EQ(FormatChain(), "gz,n[1,3) sh,m[3,)");
}

TEST_F(RepairLoadsTest, PatchCostIsIndependentOfEarlierPatchesThatDay) {
  int position = 100;
  for (const bool has_logs : {true, false}) {
    const int day = has_logs ? 1 : 2;
    ASSERT_EQ(Apply({{{"gz", "n", "0", "1990"}, day, 0, absl::StrCat(++position)}}, {}, has_logs)
                  .status(),
              absl::OkStatus());
    const auto count_steps_after = [&](int patch_count) {
      for (int i = 0; i < patch_count; ++i) {
        const std::string text = absl::StrCat(++position);
        EXPECT_EQ(Apply({{{text}, day, 0, text}}, {.patch = true}, has_logs).value().changed, 1);
      }
      return rocksdb::get_perf_context()->next_on_memtable_count;
    };
    const uint64_t early_step_count = count_steps_after(20);
    EXPECT_EQ(count_steps_after(30), early_step_count) << "day " << day;
  }
  EXPECT_EQ(FormatChain(), "151,n,0[1,2) 202,n,0[2,)");
}

TEST_F(RepairLoadsTest, FixedColumnIsCheckedAcrossPatchWithoutBase) {
  ApplyValid({{{"gz", "n", "0", "1990"}, 1, 2}});
  ApplyValid({{{"sh"}, 3}}, {.patch = true});
  EXPECT_EQ(ReasonOf(Apply({{{"bj", "n", "0", "1991"}, 5}}).status()), "FIXED_COLUMN_CHANGED");
  ApplyValid({{{"bj", "n", "0", "1990"}, 5}});
  EXPECT_EQ(FormatChain(), "gz,n,0[1,2) sh[3,5) bj,n,0[5,)");
}

TEST_F(RepairLoadsTest, RejectsRowThatOutgrowsLimit) {
  const std::string text(kMaxRowBytes * 2 / 3, 'x');
  ApplyValid({{{text}, 1}});
  EXPECT_EQ(ReasonOf(Apply({{{kUnsent, text}, 2}}, {.patch = true}).status()), "TOO_LARGE");
  EXPECT_EQ(ReasonOf(Apply({{{kUnsent, text}, 2, 3}}, {.correct = true}).status()), "TOO_LARGE");
}

TEST_F(RepairLoadsTest, OverwriteColumnReachesEveryPartOfSplitVersion) {
  ApplyValid({{{"gz", "n", "1"}, 1}});
  ApplyValid({{{"sh"}, 3, 6}}, {.correct = true});
  ApplyValid({{{"gz", "n", "2"}, 8}});
  ApplyValid({{{"gz", "n", "3"}, 9}});
  EXPECT_EQ(FormatChain(), "gz,n,3[1,3) sh,n,3[3,6) gz,n,3[6,)");
  ApplyValid({{{kUnsent, kUnsent, "7"}, 2, 4}}, {.correct = true});
  EXPECT_EQ(FormatChain(), "gz,n,7[1,3) sh,n,7[3,6) gz,n,3[6,)");
}

TEST_F(RepairLoadsTest, CorrectionsAndPatchesSurviveArchive) {
  ApplyValid({{{"gz", "n"}, 1}});
  ApplyValid({{{kUnsent, "m"}, 2}}, {.patch = true});
  ApplyValid({{{"sh"}, 3, 6}, {{"bj"}, 9, 12}}, {.correct = true});
  ASSERT_EQ(store_->Prune("t", {.before = FormatDay(8), .archive = true}).status(),
            absl::OkStatus());
  ApplyValid({{{kUnsent, "o"}, 10}}, {.patch = true});
  EXPECT_EQ(FormatChain(), "gz,m[6,9) bj,m[9,10) bj,o[10,12) gz,o[12,)");
  EXPECT_EQ(store_->GetView("t")->Verify().value().fault_count, 0);
  ASSERT_EQ(store_->Unarchive("t", "").status(), absl::OkStatus());
  EXPECT_EQ(FormatChain(),
            "gz,n[1,2) gz,m[2,3) sh,m[3,6) gz,m[6,9) bj,m[9,10) bj,o[10,12) gz,o[12,)");
  ASSERT_EQ(Undo(3), absl::OkStatus());
  EXPECT_EQ(FormatChain(), "gz,n[1,2) gz,m[2,10) gz,o[10,)");
}

TEST_F(RepairLoadsTest, RejectsInvalidPartialRows) {
  const auto get_message = [&](const std::vector<Row>& rows, const LoadSpec& spec) {
    return std::string(Apply(rows, spec).status().message());
  };
  const LoadSpec correction{.correct = true};
  EXPECT_THAT(get_message({{{"sh"}, 3}}, correction),
              HasSubstr("row 1: key k: a correction needs a closed end"));
  EXPECT_THAT(get_message({{{"sh"}, 3, 3}}, correction), HasSubstr("covers no time"));
  EXPECT_THAT(get_message({{{}, 3, 4}}, correction), HasSubstr("sets no column"));
  EXPECT_THAT(get_message({{{"sh", "n", "0", "1990"}, 3, 4}}, correction),
              HasSubstr("fixed column born"));
  EXPECT_THAT(get_message({{{"sh"}, 3, 6}, {{"bj"}, 5, 7}}, correction), HasSubstr("overlaps"));
  EXPECT_THAT(get_message({{{"sh"}, 3}, {{"sh", "n"}, 3}}, {.patch = true}),
              HasSubstr("duplicate key k"));
  const LoadSpec snapshot{.date = FormatDay(5), .snapshot = true};
  EXPECT_THAT(get_message({{{kUnsent}}}, snapshot), HasSubstr("column city is not sent"));
  EXPECT_THAT(get_message({{{"sh"}, 6}}, snapshot), HasSubstr("is after that of its snapshot"));
  EXPECT_THAT(get_message({{{"sh"}, 2}, {{"bj"}, 3}}, snapshot),
              HasSubstr("with a different time"));
  EXPECT_THAT(get_message({{{"sh"}, 5}}, {.snapshot = true, .patch = true}),
              HasSubstr("complete rows"));
  EXPECT_EQ(store_->GetView("t")->GetInfo().loads, 0);
}

TEST_F(RepairLoadsTest, ClosedRangeNeedsRowOfOpenVersion) {
  ApplyValid({{{"gz"}, 1}});
  for (const int start : {1, 3}) {
    const absl::Status status = Apply({{{"sh"}, start, 6}}).status();
    EXPECT_EQ(ReasonOf(status), "CLOSES_KEY");
    EXPECT_EQ(GetDetail(status, kFieldDetail), "correct,allow_close");
  }
  ApplyValid({{{"sh"}, 3, 6}}, {.dry_run = true, .allow_close = true});
  const std::vector<Row> import = {{{"gz"}, 1, 3}, {{"sh"}, 3, 6}};
  ApplyValid(import);
  EXPECT_TRUE(ApplyValid(import).repeated);
  EXPECT_EQ(FormatChain(), "gz[1,3) sh[3,6)");
}

TEST_F(RepairLoadsTest, UnchangedRowTimesWriteNothing) {
  std::vector<Row> rows = {
      {{"gz"}, 2}, {.cells = {"sh"}, .start = 5, .id = "today"}, {.cells = {"sh"}, .id = "null"}};
  for (int i = 0; i < 200; ++i)
    rows.push_back({.cells = {"sh"}, .start = 1, .id = absl::StrCat(i)});
  EXPECT_EQ(ApplySnapshot(5, rows).inserted, rows.size());
  const auto count_written_bytes = [&](int day) {
    const auto get_log_bytes = [&] {
      return std::filesystem::file_size(ListFiles(options_.data_dir, ".log").back());
    };
    const uint64_t initial_bytes = get_log_bytes();
    EXPECT_EQ(ApplySnapshot(day, rows).unchanged, rows.size());
    return get_log_bytes() - initial_bytes;
  };
  EXPECT_LT(count_written_bytes(6), 1000);
  // The remaining snapshots take over the row times of an undone one.
  ASSERT_EQ(Undo(1), absl::OkStatus());
  EXPECT_EQ(FormatChain(), "gz[2,)");
  EXPECT_LT(count_written_bytes(7), 1000);
}

TEST_F(RepairLoadsTest, RowTimeFollowsPreviousActiveSnapshot) {
  ApplySnapshot(2, {{{"gz"}, 1}});
  ApplySnapshot(5, {{{"gz"}, 1}});
  ApplySnapshot(9, {{{"sh"}, 4}});
  EXPECT_EQ(FormatChain(), "gz[1,9) sh[9,)");
  // Load 2 has no stored statement for the key.
  ASSERT_EQ(Undo(2), absl::OkStatus());
  EXPECT_EQ(FormatChain(), "gz[1,4) sh[4,)");
  ApplySnapshot(6, {{{"gz"}, 1}});
  EXPECT_EQ(FormatChain(), "gz[1,9) sh[9,)");
}

TEST_F(RepairLoadsTest, RowTimeCannotChangePrunedHistory) {
  ApplySnapshot(2, {{{"gz"}, 1}});
  ApplySnapshot(9, {{{"sh"}, 4}});
  ASSERT_EQ(store_->Prune("t", {.before = FormatDay(6)}).status(), absl::OkStatus());
  EXPECT_EQ(ReasonOf(Undo(2)), "PRUNED");
  EXPECT_EQ(ReasonOf(Apply({{{"gz"}}}, {.date = FormatDay(7), .snapshot = true}).status()),
            "PRUNED");
  ApplySnapshot(10, {{{"bj"}, 4}});
  EXPECT_EQ(FormatChain(), "sh[4,10) bj[10,)");
  EXPECT_EQ(Undo(3), absl::OkStatus());
}

}  // namespace
}  // namespace zipper::storage
