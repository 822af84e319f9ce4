// Tests that the log and position of each producer's events decide a key's order, against a real
// server. tests/debezium has the tests with a real producer.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/cli/cli_fixture.h"

namespace zipper::test {
namespace {

// Each event is a template, in which $0 is the key and `second` is relative to 2021-01-02 12:00.
class FeedOrderTest : public CliTest {
 protected:
  static constexpr int64_t kNoonSeconds = 1609588800;

  FeedOrderTest() {
    RunCliOk("create day --key id --columns id:int,name");
    RunCliOk("create timestamp --key id --columns id:int,name --grain timestamp");
  }

  static std::string MakeDebeziumEvent(const char* op, const char* name, int second,
                                       const std::string& source_members) {
    const std::string row = absl::StrCat(R"({"id":$0,"name":")", name, R"("})");
    return absl::StrCat(R"({"op":")", op, op[0] == 'd' ? R"(","before":)" : R"(","after":)", row,
                        R"(,"source":{"table":"t","ts_ms":)", kNoonSeconds + second, "000,",
                        source_members, "}}");
  }

  static std::string MakeMySqlEvent(const char* op, const char* name, int second, int server_id,
                                    const char* file_number, int pos, int row = 0) {
    return MakeDebeziumEvent(
        op, name, second,
        absl::Substitute(R"("server_id":$0,"file":"binlog.$1","pos":$2,"row":$3)", server_id,
                         file_number, pos, row));
  }

  static std::string MakeCanalEvent(const char* name, int second, int build_second, int batch) {
    return absl::StrCat(R"({"table":"t","type":"UPDATE","data":[{"id":"$0","name":")", name,
                        R"("}],"es":)", kNoonSeconds + second, R"(000,"ts":)",
                        kNoonSeconds + build_second, R"(000,"id":)", batch, "}");
  }

  static std::string MakeMaxwellEvent(const char* type, const char* name, int second,
                                      const std::string& members = "") {
    return absl::StrCat(R"({"table":"t","type":")", type, R"(",)", members, R"("ts":)",
                        kNoonSeconds + second, R"(,"data":{"id":$0,"name":")", name, R"("}})");
  }

  // Expects that `events` leave `name` current, or no version if it is empty, at both grains, in
  // one load and in one load each.
  void ExpectCurrentInArrivalOrder(const std::vector<std::string>& events,
                                   const std::string& name) {
    ExpectCurrent({events}, name);
  }

  // Like ExpectCurrentInArrivalOrder, for every permutation of `events`.
  void ExpectCurrentInAnyOrder(std::vector<std::string> events, const std::string& name) {
    std::vector<std::vector<std::string>> permutations;
    std::ranges::sort(events);
    do {
      permutations.push_back(events);
    } while (std::ranges::next_permutation(events).found);
    ExpectCurrent(permutations, name);
  }

  std::string format = "debezium";

 private:
  // Gives each of `sequences`, which have one length, two new keys: one for each split into loads.
  void ExpectCurrent(const std::vector<std::vector<std::string>>& sequences,
                     const std::string& name) {
    std::vector<std::string> loads(sequences[0].size());
    for (const std::vector<std::string>& events : sequences) {
      for (size_t i = 0; i < events.size(); ++i) {
        absl::StrAppend(&loads[0], absl::Substitute(events[i], key_count_), "\n");
        absl::StrAppend(&loads[i], absl::Substitute(events[i], key_count_ + 1), "\n");
      }
      for (int i = 0; i < 2; ++i, ++key_count_) {
        if (!name.empty()) absl::StrAppend(&expected_rows_, key_count_, ",", name, "\n");
      }
    }
    for (const char* table : {"day", "timestamp"}) {
      for (const std::string& load : loads) {
        RunCliOk(absl::StrCat("apply ", table, " - --source-table t --format ", format), load);
      }
      EXPECT_EQ(RunCliWithoutHeader(absl::StrCat("export ", table, " --current --columns id,name")),
                expected_rows_)
          << table << ": " << absl::StrJoin(sequences[0], "\n");
    }
  }

  int key_count_ = 0;
  std::string expected_rows_;
};

TEST_F(FeedOrderTest, MySqlPositionOverridesTime) {
  ExpectCurrentInAnyOrder(
      {MakeMySqlEvent("r", "a", 9, 0, "999999", 99), MakeMySqlEvent("u", "b", 5, 1, "999999", 99),
       MakeMySqlEvent("u", "c", 3, 1, "999999", 100), MakeMySqlEvent("u", "d", 1, 1, "1000000", 4)},
      "d");
}

TEST_F(FeedOrderTest, MySqlFailoverToLowerPositionsLosesNothing) {
  const std::string old_change = MakeMySqlEvent("u", "a", 0, 1, "000009", 900);
  ExpectCurrentInAnyOrder({old_change, MakeMySqlEvent("u", "b", 5, 2, "000001", 4)}, "b");
  ExpectCurrentInArrivalOrder({old_change, MakeMySqlEvent("r", "b", 3600, 0, "000001", 4)}, "b");
}

TEST_F(FeedOrderTest, CompressedTransactionGoesByArrival) {
  ExpectCurrentInArrivalOrder({MakeMySqlEvent("u", "a", 0, 1, "000001", 4, 2),
                               MakeMySqlEvent("u", "b", 0, 1, "000001", 4, 0),
                               MakeMySqlEvent("u", "a", 0, 1, "000001", 4, 0)},
                              "a");
}

TEST_F(FeedOrderTest, PostgresTransactionOpenDuringSnapshotFollowsIt) {
  const std::string snapshot_row =
      MakeDebeziumEvent("r", "a", 9, R"("lsn":500,"sequence":"[null,\"500\"]")");
  const std::string first_transaction =
      MakeDebeziumEvent("u", "b", 5, R"("lsn":400,"sequence":"[null,\"400\"]")");
  ExpectCurrentInAnyOrder({snapshot_row, first_transaction}, "b");
  ExpectCurrentInAnyOrder(
      {snapshot_row, MakeDebeziumEvent("u", "b", 5, R"("lsn":400,"sequence":"[\"510\",\"400\"]")")},
      "b");
  ExpectCurrentInAnyOrder(
      {snapshot_row, first_transaction,
       MakeDebeziumEvent("u", "c", 6, R"("lsn":520,"sequence":"[\"510\",\"520\"]")")},
      "c");
}

TEST_F(FeedOrderTest, PostgresFirstTransactionPrecedesALaterSnapshot) {
  const std::string first_transaction =
      MakeDebeziumEvent("u", "a", 0, R"("lsn":100,"sequence":"[null,\"100\"]")");
  const std::string change =
      MakeDebeziumEvent("u", "b", 10, R"("lsn":200,"sequence":"[\"150\",\"200\"]")");
  const auto make_snapshot_row = [](const char* name, int second) {
    return MakeDebeziumEvent("r", name, second, R"("lsn":300,"sequence":"[null,\"300\"]")");
  };
  ExpectCurrentInAnyOrder({first_transaction, change, make_snapshot_row("b", 300)}, "b");
  EXPECT_EQ(RunCliWithoutHeader("export timestamp --key-prefix 0 --columns name,start_date"),
            "a,2021-01-02T12:00:00Z\nb,2021-01-02T12:00:10Z\n");
  ExpectCurrentInArrivalOrder({first_transaction, change, make_snapshot_row("c", 20)}, "c");
  ExpectCurrentInArrivalOrder({first_transaction, make_snapshot_row("c", 300)}, "c");
  RunCliOk("verify timestamp");
}

TEST_F(FeedOrderTest, SnapshotDoesNotMatchTheLogsOfAnotherTopicPrefix) {
  ExpectCurrentInAnyOrder({MakeDebeziumEvent("u", "old", 0, R"("name":"p","lsn":9000)"),
                           MakeDebeziumEvent("r", "new", 300, R"("name":"q","lsn":300)")},
                          "new");
  ExpectCurrentInAnyOrder(
      {MakeDebeziumEvent("u", "old", -7200,
                         R"("name":"p","server_id":1,"file":"b.000009","pos":4)"),
       MakeDebeziumEvent("r", "new", 0, R"("name":"q","server_id":0,"file":"b.000001","pos":4)")},
      "new");
}

TEST_F(FeedOrderTest, SnapshotMatchesOnlyTheLogsOfItsSourceLog) {
  const auto expect_order = [&](const char* feed_format, int key, const std::string& snapshot_row,
                                const std::string& change) {
    const std::string apply = absl::StrCat("apply day - --source-table t --format ", feed_format);
    const std::string export_row = absl::StrCat("export day --columns name --key-prefix ", key);
    RunCliOk(apply + " --source-log restored", absl::Substitute(snapshot_row, key));
    RunCliOk(apply, absl::Substitute(change, key));
    EXPECT_EQ(RunCliWithoutHeader(export_row), "a\n") << change;
    RunCliOk(apply + " --source-log restored", absl::Substitute(change, key));
    EXPECT_EQ(RunCliWithoutHeader(export_row), "b\n") << change;
  };
  expect_order("debezium", 1, MakeDebeziumEvent("r", "a", 300, R"("lsn":300)"),
               MakeDebeziumEvent("u", "b", 0, R"("lsn":9000)"));
  expect_order("debezium", 2, MakeMySqlEvent("r", "a", 300, 0, "000001", 4),
               MakeMySqlEvent("u", "b", 0, 1, "000009", 4));
  expect_order("maxwell", 3, MakeMaxwellEvent("bootstrap-insert", "a", 300),
               MakeMaxwellEvent("update", "b", 0));
}

TEST_F(FeedOrderTest, PostgresIncrementalSnapshotIsPositionedBySequence) {
  const std::string snapshot_row = MakeDebeziumEvent(
      "r", "b", 9, R"("snapshot":"incremental","lsn":null,"sequence":"[\"500\",\"500\"]")");
  ExpectCurrentInAnyOrder({MakeDebeziumEvent("u", "a", 1, R"("lsn":99)"), snapshot_row}, "b");
  ExpectCurrentInAnyOrder({snapshot_row, MakeDebeziumEvent("u", "c", 5, R"("lsn":1000)")}, "c");
}

TEST_F(FeedOrderTest, OracleOrdersByCommitThenRedoRecord) {
  const auto make_event = [](const char* op, const char* name, const char* block, int ssn) {
    return MakeDebeziumEvent(
        op, name, 0,
        absl::Substitute(R"("scn":"99","commit_scn":"101","rs_id":" 0x000010.$0.0010 ","ssn":$1)",
                         block, ssn));
  };
  ExpectCurrentInAnyOrder(
      {MakeDebeziumEvent("r", "a", 9, R"("scn":"100","commit_scn":null)"),
       make_event("d", "a", "00000099", 11), make_event("c", "b", "000000a0", 9),
       make_event("u", "c", "000000a0", 10)},
      "c");
  ExpectCurrentInAnyOrder(
      {make_event("c", "a", "000000a0", 0), make_event("d", "a", "000000a1", 0)}, "");
}

TEST_F(FeedOrderTest, SqlServerOrdersByCommitLsnFirst) {
  ExpectCurrentInAnyOrder(
      {MakeDebeziumEvent("r", "a", 9, R"("commit_lsn":"0027:08","change_lsn":null)"),
       MakeDebeziumEvent("u", "b", 2, R"("commit_lsn":"0027:09","change_lsn":"0027:08")"),
       MakeDebeziumEvent("u", "c", 1, R"("commit_lsn":"0027:0a","change_lsn":"0027:01")")},
      "c");
}

TEST_F(FeedOrderTest, CanalOrdersByMessageTimeThenBatch) {
  format = "canal";
  ExpectCurrentInAnyOrder(
      {MakeCanalEvent("a", 3, 5, 9), MakeCanalEvent("b", 2, 5, 10), MakeCanalEvent("c", 1, 6, 1)},
      "c");
  ExpectCurrentInArrivalOrder({MakeCanalEvent("b", 3, 5, 9), MakeCanalEvent("a", 2, 5, 9)}, "a");
}

TEST_F(FeedOrderTest, MaxwellOrdersByPositionOrElseArrival) {
  format = "maxwell";
  const auto make_event = [](const char* name, int second, int server_id, const char* position) {
    return MakeMaxwellEvent(
        "update", name, second,
        absl::Substitute(R"("server_id":$0,"position":"m.$1",)", server_id, position));
  };
  ExpectCurrentInAnyOrder({make_event("a", 3, 1, "000006:999"),
                           make_event("b", 2, 1, "000006:1000"), make_event("c", 1, 1, "000007:4")},
                          "c");
  ExpectCurrentInAnyOrder({make_event("a", 1, 1, "000006:999"), make_event("b", 2, 2, "000001:4")},
                          "b");
  const std::string bootstrap_row = MakeMaxwellEvent("bootstrap-insert", "a", 9);
  ExpectCurrentInArrivalOrder({bootstrap_row, make_event("b", 2, 1, "000006:999")}, "b");
  ExpectCurrentInArrivalOrder({make_event("b", 2, 1, "000006:999"), bootstrap_row}, "a");
  ExpectCurrentInArrivalOrder({bootstrap_row, MakeMaxwellEvent("update", "b", 2, R"("xid":9,)"),
                               MakeMaxwellEvent("update", "c", 1, R"("xid":8,)")},
                              "c");
}

TEST_F(FeedOrderTest, SourceLogNamesALogWhosePositionsRestarted) {
  const std::string apply = "apply day - --source-table t --format debezium";
  RunCliOk(apply, absl::Substitute(MakeDebeziumEvent("u", "a", 0, R"("lsn":900)"), 1));
  RunCliOk(apply + " --source-log restored",
           absl::Substitute(MakeDebeziumEvent("u", "b", 5, R"("lsn":100)"), 1));
  EXPECT_EQ(RunCliWithoutHeader("export day --current --columns name"), "b\n");
}

TEST_F(FeedOrderTest, BatchOfAnotherTableIsNotApplied) {
  RunCliOk("apply day - --date 2021-01-01", "id,name\n1,a\n");
  dir().WriteFile("t.json", absl::Substitute(MakeDebeziumEvent("u", "b", 0, R"("lsn":1)"), 1));
  const std::string apply = "apply day t.json --format debezium";
  EXPECT_THAT(RunCliExpectingError(apply), testing::HasSubstr("--source-table day to skip"));
  RunCliOk(apply + " --source-table day");
  EXPECT_EQ(RunCliWithoutHeader("export day --columns name"), "a\n");
  RunCliOk(apply + " --source-table t");
  EXPECT_EQ(RunCliWithoutHeader("export day --columns name"), "a\nb\n");
}

TEST_F(FeedOrderTest, FilesOfOneLoadSelectOneSourceTable) {
  for (const auto& [file, source] :
       {std::pair("a", R"("db":"x","table":"day")"), std::pair("b", R"("db":"x","table":"other")"),
        std::pair("c", R"("db":"y","table":"day")")}) {
    dir().WriteFile(file, absl::StrCat(R"({"op":"c","after":{"id":1,"name":")", file,
                                       R"("},"source":{"ts_ms":1609588800000,)", source, "}}\n"));
  }
  for (const char* files : {"a b", "b a", "a c"}) {
    EXPECT_THAT(RunCliExpectingError(absl::StrCat("apply day ", files, " --format debezium")),
                testing::HasSubstr("the feed has events of both"));
  }
  RunCliOk("apply day a b c --format debezium --source-table x.day");
  EXPECT_EQ(RunCliWithoutHeader("export day --columns name"), "a\n");
}

}  // namespace
}  // namespace zipper::test
