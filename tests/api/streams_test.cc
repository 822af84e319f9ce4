// Tests the streaming methods, including malformed and cancelled streams.
#include "tests/api/api_fixture.h"

#include <atomic>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "model/limits.h"

namespace zipper::test {
namespace {

// One row: the key "a" with the value "b".
constexpr char kBlock[] =
    R"({"block":{"rows":1,"values":[{"text":"YQ==","ends":[1]},{"text":"Yg==","ends":[1]}]}})";

RowBlock MakeSequentialRows(int first_key, int row_count, const std::string& value) {
  RowBlock block{.rows = static_cast<size_t>(row_count), .values = Block(2)};
  for (int i = first_key; i < first_key + row_count; ++i) {
    block.values[0].Append(Value::Text(absl::StrCat(i)));
    block.values[1].Append(Value::Text(value));
  }
  return block;
}

class StreamApiTest : public ApiTest {
 protected:
  StreamApiTest() { CreateTable(); }

  std::string MakeSpecMessage() const {
    return R"({"spec":{"table":")" + table_ + R"(","columns":["k","v"],"date":"2021-01-01"}})";
  }
  std::string SendAndGetReason(const std::vector<std::string>& messages) {
    RawCall call(GetNextAddress(), "Load");
    for (const std::string& message : messages) call.Send(message);
    return call.Finish().trailers["zipper-reason"];
  }
  absl::StatusOr<Receipt> LoadSequentialRows(Client& client, int day, int row_count,
                                             const std::string& value) const {
    const LoadSpec spec{.columns = {"k", "v"}, .date = FormatDay(day), .load_id = FormatDay(day)};
    ZIPPER_ASSIGN_OR_RETURN(const auto stream, client.BeginLoad(table_, spec));
    ZIPPER_RETURN_IF_ERROR(stream->Add(MakeSequentialRows(0, row_count, value)));
    return stream->Finish();
  }
  // The next load gets number 1 only if no earlier load was committed.
  void ExpectNothingLoaded() {
    EXPECT_EQ(LoadSequentialRows(*client_, 9, 1, "Z").value().load, LoadNumber{1});
    EXPECT_EQ(ScanVersions(), "0|Z[9,)");
  }
};

TEST_F(StreamApiTest, CommitRequiresEndMessageWithRowCount) {
  EXPECT_EQ(SendAndGetReason({MakeSpecMessage(), kBlock}), "BAD_REQUEST");
  EXPECT_EQ(SendAndGetReason({MakeSpecMessage(), kBlock, R"({"end":{"rows":2}})"}),
            "ROW_COUNT_MISMATCH");
  EXPECT_EQ(SendAndGetReason({kBlock, R"({"end":{"rows":1}})"}), "BAD_REQUEST");
  EXPECT_EQ(
      SendAndGetReason({MakeSpecMessage(), kBlock, MakeSpecMessage(), R"({"end":{"rows":1}})"}),
      "BAD_REQUEST");
  ExpectNothingLoaded();
  EXPECT_EQ(SendAndGetReason({MakeSpecMessage(), kBlock, R"({"end":{"rows":1}})"}), "");
}

TEST_F(StreamApiTest, CancelledStreamLeavesTableUnchanged) {
  {
    RawCall call(GetNextAddress(), "Load");
    ASSERT_TRUE(call.Send(MakeSpecMessage()) && call.Send(kBlock));
  }
  ASSERT_TRUE(client_->BeginLoad(table_, {.columns = {"k", "v"}, .date = FormatDay(1)})
                  .value()
                  ->Add(MakeSequentialRows(0, 9, "A"))
                  .ok());
  ExpectNothingLoaded();
}

TEST_F(StreamApiTest, RejectsMalformedBlock) {
  for (
      const char* parts : {
          R"("rows":1,"values":[{"text":"YQ==","ends":[1]}])",
          R"("rows":1,"values":[{"text":"YQ==","ends":[9]},{"ends":[0]}])",
          R"("rows":2,"values":[{"text":"YQ==","ends":[1]},{"ends":[0]}])",
          R"("rows":4000000000,"values":[{},{}])",
          R"("rows":1,"values":[{"text":"YQ==","ends":[1]},{"ends":[0]}],"times":{"numbers":[18628]})",
          R"("rows":1,"values":[{"text":"YQ==","ends":[1]},{"ends":[0]}],"deletes":[true,true])",
          R"("rows":1,"values":[{"text":"YQ==","ends":[1]},{"ends":[0]}],"lines":[1,2])",
      }) {
    EXPECT_EQ(SendAndGetReason({MakeSpecMessage(), absl::StrCat(R"({"block":{)", parts, "}}"),
                                R"({"end":{"rows":1}})"}),
              "BAD_REQUEST")
        << parts;
  }
  ExpectNothingLoaded();
}

TEST_F(StreamApiTest, InvalidUtf8ErrorReportsRowLocation) {
  const auto stream =
      client_->BeginLoad(table_, {.columns = {"k", "v"}, .date = FormatDay(1)}).value();
  RowBlock block = MakeSequentialRows(0, 1, "\xFF");
  block.origin = "users.csv";
  block.lines = {41};
  stream->Add(std::move(block)).IgnoreError();
  const absl::Status status = stream->Finish().status();
  EXPECT_EQ(ReasonOf(status), "BAD_ROW");
  EXPECT_TRUE(absl::StrContains(status.message(), "users.csv:41")) << status;
  EXPECT_EQ(ScanVersions({.selection = {.key_prefix = {"\xFF"}}}), "BAD_REQUEST");
}

TEST_F(StreamApiTest, RejectsOversizedMessage) {
  const auto stream =
      client_->BeginLoad(table_, {.columns = {"k", "v"}, .date = FormatDay(1)}).value();
  EXPECT_EQ(ReasonOf(stream->Add(MakeSequentialRows(0, 17, std::string(1 << 20, 'a')))),
            "TOO_LARGE");
  EXPECT_EQ(ReasonOf(stream->Finish().status()), "TOO_LARGE");
  RawCall call(GetNextAddress(), "Load");
  call.SendBytes(std::string(kMaxRequestBytes + 1, 'a'));
  EXPECT_TRUE(absl::IsResourceExhausted(call.Finish().status));
  ExpectNothingLoaded();
}

TEST_F(StreamApiTest, RejectsInvalidSpecBeforeFirstBlock) {
  EXPECT_EQ(ReasonOf(client_->BeginLoad(table_ + "x", {}).status()), "UNKNOWN_TABLE");
  EXPECT_EQ(
      ReasonOf(client_->BeginLoad(table_, {.columns = {"k", "x"}, .date = FormatDay(1)}).status()),
      "COLUMN_MISMATCH");
}

TEST_F(StreamApiTest, ConcurrentIdenticalLoadsApplyOnce) {
  std::atomic<int> applied_count = 0;
  std::vector<std::jthread> clients;
  clients.reserve(8);
  for (int i = 0; i < 8; ++i) {
    clients.emplace_back([&, address = GetNextAddress()] {
      const auto receipt =
          LoadSequentialRows(*Client::Connect({.server = address}).value(), 1, 2000, "A");
      ASSERT_EQ(receipt.status(), absl::OkStatus());
      EXPECT_EQ(receipt->load, LoadNumber{1});
      EXPECT_EQ(receipt->inserted, 2000);
      applied_count += receipt->repeated ? 0 : 1;
    });
  }
  clients.clear();
  EXPECT_EQ(applied_count, 1);
  EXPECT_EQ(LoadSequentialRows(*client_, 2, 1, "A").value().load, LoadNumber{2});
  EXPECT_EQ(client_->Describe(table_).value().versions, 2000);
}

TEST_F(StreamApiTest, BatchLookupIsOrderedAndUsesOneView) {
  constexpr int kRowCount = 20'000;
  constexpr int kBlockCount = 10;
  ASSERT_TRUE(LoadSequentialRows(*client_, 1, kRowCount, std::string(100, 'A')).ok());
  int request_count = 0;
  int result_count = 0;
  std::atomic<bool> changed = false;
  const auto next_keys = [&](KeyBlock& block) -> absl::StatusOr<bool> {
    if (request_count == 1) changed.wait(false);
    block = {.rows = kRowCount + 1, .keys = {MakeSequentialRows(0, kRowCount + 1, "").values[0]}};
    return request_count++ < kBlockCount;
  };
  const auto check_results = [&](VersionBlock& block) {
    EXPECT_TRUE(changed || LoadSequentialRows(*client_, 2, kRowCount, "B").ok());
    changed = true;
    changed.notify_all();
    for (size_t row = 0; row < block.size(); ++row) {
      const int key = result_count++ % (kRowCount + 1);
      const bool is_correct =
          key == kRowCount
              ? block.misses[row] == Miss::kUnknownKey && block.ends[row] == Time{}
              : block.values[0][row].text == absl::StrCat(key) && block.ends[row] == Time::Open() &&
                    block.values[1][row].text.size() == 100;
      if (!is_correct) return absl::InternalError(absl::StrCat("wrong result for key ", key));
    }
    return absl::OkStatus();
  };
  EXPECT_EQ(client_->AsOf(table_, {}, next_keys, check_results), absl::OkStatus());
  EXPECT_EQ(result_count, kBlockCount * (kRowCount + 1));
}

TEST_F(StreamApiTest, NonDeferredBlockOrStreamEndFlushesDeferredKeys) {
  constexpr int kRowCount = 3000;
  ASSERT_TRUE(LoadSequentialRows(*client_, 1, 5 * kRowCount, "A").ok());
  int request_count = 0;
  std::atomic<int> result_count = 0;
  const auto next_keys = [&](KeyBlock& block) -> absl::StatusOr<bool> {
    while (request_count == 3 && result_count < 3 * kRowCount)
      absl::SleepFor(absl::Milliseconds(1));
    block = {kRowCount,
             {MakeSequentialRows(request_count * kRowCount, kRowCount, "").values[0]},
             {},
             /*defer=*/request_count != 2};
    return request_count++ < 5;
  };
  const auto check_results = [&](VersionBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) {
      EXPECT_EQ(block.values[0][row].text, absl::StrCat(result_count++));
    }
    return absl::OkStatus();
  };
  EXPECT_EQ(client_->AsOf(table_, {}, next_keys, check_results), absl::OkStatus());
  EXPECT_EQ(result_count, 5 * kRowCount);
}

TEST_F(StreamApiTest, BatchLookupPropagatesCallbackErrors) {
  const auto infinite_keys = [](KeyBlock& block) -> absl::StatusOr<bool> {
    block = {.rows = 100, .keys = {MakeSequentialRows(0, 100, "").values[0]}};
    return true;
  };
  const auto discard_results = [](VersionBlock&) { return absl::OkStatus(); };
  EXPECT_EQ(client_->AsOf(table_, {}, infinite_keys,
                          [](VersionBlock&) { return absl::AbortedError("sink"); }),
            absl::AbortedError("sink"));
  int block_count = 0;
  const auto failing_keys = [&](KeyBlock& block) {
    return ++block_count < 3 ? infinite_keys(block) : absl::AbortedError("next");
  };
  EXPECT_EQ(client_->AsOf(table_, {}, failing_keys, discard_results), absl::AbortedError("next"));
  EXPECT_EQ(ReasonOf(client_->AsOf(table_, {.as_of = "soon"}, infinite_keys, discard_results)),
            "BAD_REQUEST");
}

TEST_F(StreamApiTest, MalformedMessageIsNotTreatedAsEndOfStream) {
  ASSERT_TRUE(client_->Describe(table_).ok());
  RawCall call(address_, "BatchAsOf");
  call.Send(R"({"table":")" + table_ + "\"}");
  call.SendBytes("\x2A\x7F");
  EXPECT_EQ(call.Finish().trailers["zipper-reason"], "BAD_REQUEST");
}

TEST_F(StreamApiTest, BlocksHaveColumnNamesAndInclusiveEnds) {
  ASSERT_TRUE(
      ApplyLoad(LoadMethod::kStream, {{"k|A@" + FormatDay(1), "k|B@" + FormatDay(3)}}).ok());
  EXPECT_EQ(
      GetJsonValue(CallMethod("Scan", R"("projection":{"columns":["v"]})").json, "block"),
      GetJsonValue(R"({"values":[{"name":"v","type":"TYPE_STRING","text":"QUI=","ends":[1,2]}],
                       "starts":{"type":"TYPE_DATE","numbers":["18628","18630"]},
                       "ends":{"type":"TYPE_DATE","numbers":["18629","2932896"]},
                       "surrogateKeys":["1","2"]})"));
}

TEST_F(StreamApiTest, ScanSupportsEveryFilter) {
  ASSERT_TRUE(ApplyLoad(LoadMethod::kStream, {{"a|A@" + FormatDay(1), "a|B@" + FormatDay(3),
                                               "b|A@" + FormatDay(2), "c|C@" + FormatDay(5)}})
                  .ok());
  EXPECT_EQ(ScanVersions({.as_of = FormatDay(2)}), "a|A[1,3) b|A[2,)");
  EXPECT_EQ(ScanVersions({.open_only = true, .limit = 2}), "a|B[3,) b|A[2,)");
  EXPECT_EQ(ScanVersions({.from = FormatDay(3), .to = FormatDay(4)}), "a|B[3,) b|A[2,)");
  EXPECT_EQ(ScanVersions({.selection = {.key_from = {"b"}, .key_to = {"c"}}}), "b|A[2,)");
  EXPECT_EQ(ScanVersions({.selection = {.equals = {{"v", "C"}}}}), "c|C[5,)");
  EXPECT_EQ(ScanVersions({.projection = {.columns = std::vector<std::string>{}},
                          .selection = {.key_prefix = {"a"}}}),
            "[1,3) [3,)");
}

TEST_F(StreamApiTest, ReturnsCountsChangesAndSurrogateKeyLookups) {
  ASSERT_TRUE(LoadSequentialRows(*client_, 1, 3, "A").ok());
  ASSERT_TRUE(LoadSequentialRows(*client_, 2, 1, "B").ok());
  std::vector<std::string> results;
  const auto record_counts = [&](CountBlock& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      results.push_back(absl::StrCat(ToAbsl(block.groups[0][i].text), "=", block.total[i], "~",
                                     block.changed[i]));
    }
    return absl::OkStatus();
  };
  const auto record_changes = [&](ChangeBlock& block) {
    results.push_back(absl::StrCat(block.keys[0].text, " ",
                                   ToAbsl(GetChangeKindName(block.kinds.at(0))), " ",
                                   block.before[0].text, ">", block.after[0].text,
                                   block.ends[0] == Time::Open() ? " open" : ""));
    return absl::OkStatus();
  };
  const auto record_versions = [&](VersionBlock& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      results.push_back(
          absl::StrCat(ToAbsl(block.values[1][i].text), ToAbsl(MissName(block.misses[i]))));
    }
    return absl::OkStatus();
  };
  EXPECT_TRUE(client_
                  ->Count(table_,
                          {.by = {"v"}, .daily_from = FormatDay(2), .daily_to = FormatDay(2)},
                          record_counts)
                  .ok());
  EXPECT_TRUE(client_->Changes(table_, {.load = LoadNumber{2}}, record_changes).ok());
  EXPECT_TRUE(
      client_->BySurrogateKey(table_, {}, {SurrogateKey{4}, SurrogateKey{99}}, record_versions)
          .ok());
  EXPECT_EQ(absl::StrJoin(results, ", "),
            "A=2~0, B=1~1, 0 changed A>B open, B, UNKNOWN_SURROGATE_KEY");
}

TEST_F(StreamApiTest, ReturnsLedgerEntryAndCheckpoint) {
  const absl::Time start_time = absl::Now() - absl::Seconds(1);
  const LoadSpec spec{.date = FormatDay(2),
                      .snapshot = true,
                      .load_id = "id",
                      .checkpoint = Checkpoint{"db", "\xFF"},
                      .comment = "caf\xE9.csv"};
  ASSERT_EQ(ApplyLoad(LoadMethod::kStream, {.upserts = {"k|A"}, .spec = spec}).status(),
            absl::OkStatus());
  const LedgerEntry entry = client_->Loads(table_).value().at(0);
  EXPECT_TRUE(entry.snapshot);
  EXPECT_EQ(entry.load_id, "id");
  EXPECT_EQ(entry.comment, R"(caf\xe9.csv)");
  EXPECT_EQ(entry.date, Calendar().Parse(FormatDay(2)).value());
  EXPECT_GT(entry.committed_at, start_time);
  const TableInfo info = client_->Compact(table_).value();
  EXPECT_EQ(info.last_time, entry.date);
  EXPECT_EQ(info.checkpoints.at(0).value, "\xFF");
}

}  // namespace
}  // namespace zipper::test
