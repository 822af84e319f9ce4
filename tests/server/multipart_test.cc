// Tests of the RPCs of a multipart load.
#include <filesystem>
#include <functional>
#include <future>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "tests/server/helpers.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace zipper::test {
namespace {

using testing::HasSubstr;

class MultipartTest : public testing::Test {
 protected:
  using Rows = std::vector<std::pair<std::string, std::string>>;

  explicit MultipartTest(std::vector<std::string> flags = {"--memory", "64MiB"})
      : server_(std::move(flags)) {}
  void SetUp() override { ASSERT_TRUE(CreateTable(*client_).ok()); }

  static std::string GetReason(RawReply reply) { return reply.trailers["zipper-reason"]; }

  static std::string FormatBlock(const Rows& rows, const std::string& extra_members = "") {
    std::vector<std::string> columns;
    for (const auto member : {&Rows::value_type::first, &Rows::value_type::second}) {
      std::string text;
      std::vector<size_t> ends;
      for (const auto& row : rows) ends.push_back(text.append(row.*member).size());
      columns.push_back(absl::StrCat(R"({"text":")", absl::Base64Escape(text), R"(","ends":[)",
                                     absl::StrJoin(ends, ","), "]}"));
    }
    return absl::StrCat(R"({"block":{"rows":)", rows.size(), R"(,"values":[)",
                        absl::StrJoin(columns, ","), "]", extra_members, "}}");
  }
  static std::string FormatEnd(size_t row_count) {
    return absl::StrCat(R"({"end":{"rows":)", row_count, "}}");
  }

  RawReply TryBeginLoad(const std::string& extra_members = "") {
    return CallJson(
        server_.address(), "BeginMultipartLoad",
        R"({"spec":{"table":"t","columns":["k","v"],"date":"2021-01-01")" + extra_members + "}}");
  }
  // Sets `handle_`.
  void BeginLoad(const std::string& extra_members = "") {
    const RawReply reply = TryBeginLoad(extra_members);
    ASSERT_EQ(reply.status, absl::OkStatus());
    handle_ = GetJsonValue(reply.json, "handle");
  }
  std::unique_ptr<RawCall> OpenPart(const std::string& extra_members = "") {
    auto call = std::make_unique<RawCall>(server_.address(), "LoadPart");
    call->Send(R"({"header":{"table":"t","handle":")" + handle_ + "\"" + extra_members + "}}");
    return call;
  }
  // Sends each row in a block of its own.
  RawReply TrySendPart(const Rows& rows, const std::string& header_members = "") {
    const auto call = OpenPart(header_members);
    for (const auto& row : rows) call->Send(FormatBlock({row}));
    call->Send(FormatEnd(rows.size()));
    return call->Finish();
  }
  // Returns the part's id.
  std::string SendPart(const Rows& rows, const std::string& header_members = "") {
    const RawReply reply = TrySendPart(rows, header_members);
    EXPECT_EQ(reply.status, absl::OkStatus());
    return GetJsonValue(reply.json, "part");
  }
  RawReply CommitParts(const std::vector<std::string>& part_ids, const std::string& table = "t") {
    return CallJson(server_.address(), "CommitMultipartLoad",
                    absl::StrCat(R"({"table":")", table, R"(","handle":")", handle_,
                                 R"(","parts":[)", absl::StrJoin(part_ids, ","), "]}"));
  }
  RawReply AbortLoad() {
    return CallJson(server_.address(), "AbortMultipartLoad",
                    R"({"table":"t","handle":")" + handle_ + "\"}");
  }

  std::string ReadRows() {
    std::string text;
    const auto append_rows = [&](VersionBlock& block) {
      for (size_t row = 0; row < block.size(); ++row) {
        text.append(block.values[0][row].text).append("=").append(block.values[1][row].text) += " ";
      }
      return absl::OkStatus();
    };
    EXPECT_EQ(client_->Scan("t", {}, append_rows), absl::OkStatus());
    return text;
  }
  size_t CountStagingFiles() const {
    return std::ranges::distance(
        std::filesystem::directory_iterator(server_.data_dir() + "/staging"));
  }
  void WaitForStagingFiles(size_t file_count) {
    ASSERT_TRUE(WaitUntil([&] { return CountStagingFiles() == file_count; }));
  }

  TestServer server_;
  const std::unique_ptr<Client> client_ = server_.Connect();
  std::string handle_;
};

TEST_F(MultipartTest, CommitsOnlyListedPartsAsOneLoad) {
  BeginLoad(R"(,"load_id":"job")");
  const auto slow_attempt = OpenPart();
  slow_attempt->Send(FormatBlock({{"x", "slow"}}));
  const std::string first = SendPart({{"c", "3"}, {"a", "1"}});
  SendPart({{"b", "duplicate attempt"}});
  const std::string second = SendPart({{"b", "2"}});
  const std::string empty = SendPart({});
  WaitForStagingFiles(4);
  EXPECT_EQ(ReadRows(), "");
  EXPECT_EQ(GetMetric(server_, "zipper_open_multipart_loads"), "1");

  EXPECT_EQ(GetJsonValue(CommitParts({second, empty, first}).json, "receipt"),
            R"({"inserted":"3","load":"1","rows":"3"})");
  EXPECT_EQ(ReadRows(), "a=1 b=2 c=3 ");
  EXPECT_EQ(client_->Loads("t").value().at(0).load_id, "job");
  EXPECT_EQ(CountStagingFiles(), 0);
  EXPECT_EQ(GetMetric(server_, "zipper_staging_bytes"), "0");
  EXPECT_EQ(GetMetric(server_, "zipper_open_multipart_loads"), "0");
  EXPECT_EQ(GetMetric(server_, R"(zipper_rows_total{outcome="inserted",table="t"})"), "3");
  slow_attempt->Send(FormatEnd(1));
  EXPECT_THAT(std::string(slow_attempt->Finish().status.message()), HasSubstr("already committed"));
}

TEST_F(MultipartTest, LoadsPartsInListedOrder) {
  BeginLoad(R"(,"file_order":true)");
  const std::string first = SendPart({{"a", "listed last"}});
  ASSERT_EQ(CommitParts({SendPart({{"a", "listed first"}}), first}).status, absl::OkStatus());
  EXPECT_EQ(ReadRows(), "a=listed last ");
}

TEST_F(MultipartTest, RetriedAndConcurrentCommitsApplyOnce) {
  BeginLoad();
  const std::vector<std::string> parts = {SendPart({{"a", "1"}})};
  auto concurrent_commit = std::async(std::launch::async, [&] { return CommitParts(parts); });
  EXPECT_THAT((std::vector{GetJsonValue(CommitParts(parts).json, "receipt.repeated"),
                           GetJsonValue(concurrent_commit.get().json, "receipt.repeated")}),
              testing::UnorderedElementsAre("", "true"));
  // Without a load id, only the handle keeps a late retry from applying the rows again.
  ASSERT_TRUE(client_->Undo("t", {.loads = {LoadNumber{1}}}).ok());
  EXPECT_EQ(GetJsonValue(CommitParts(parts).json, "receipt.load"), "1");
  EXPECT_EQ(ReadRows(), "");
  EXPECT_EQ(GetReason(CommitParts({})), "BAD_REQUEST");
  EXPECT_EQ(GetJsonValue(AbortLoad().json, "receipt.load"), "1");
}

TEST_F(MultipartTest, IncompleteStreamLeavesNoPart) {
  BeginLoad();
  auto cancelled = OpenPart();
  cancelled->Send(FormatBlock({{"a", "1"}}));
  WaitForStagingFiles(1);
  EXPECT_EQ(GetReason(CommitParts({"1"})), "BAD_REQUEST");
  cancelled.reset();
  WaitForStagingFiles(0);

  const auto truncated = OpenPart();
  truncated->Send(FormatBlock({{"a", "1"}}));
  EXPECT_EQ(GetReason(truncated->Finish()), "BAD_REQUEST");
  const auto miscounted = OpenPart();
  miscounted->Send(FormatBlock({{"a", "1"}}));
  miscounted->Send(FormatEnd(2));
  EXPECT_EQ(GetReason(miscounted->Finish()), "ROW_COUNT_MISMATCH");
  EXPECT_EQ(CountStagingFiles(), 0);
  for (const char* id : {"1", "2", "3"}) EXPECT_EQ(GetReason(CommitParts({id})), "BAD_REQUEST");
  EXPECT_EQ(GetReason(CallJson(server_.address(), "LoadPart", FormatEnd(0))), "BAD_REQUEST");
}

TEST_F(MultipartTest, RejectedCommitNamesPartAndRowAndLeavesLoadOpen) {
  BeginLoad();
  const std::string valid = SendPart({{"a", "1"}, {"b", "2"}});
  const std::string invalid = SendPart({{"c", "3"}, {"d", "\xFF"}});
  const std::string conflicting =
      SendPart({{"e", "5"}, {"b", "other"}}, R"(,"origin":"task 7","row_offset":100)");
  const auto oversized = OpenPart();
  oversized->Send(R"({"block":{"rows":4000000000,"values":[{},{}]}})");
  oversized->Send(FormatEnd(4'000'000'000));
  const std::string malformed = GetJsonValue(oversized->Finish().json, "part");
  const auto get_error = [&](const std::vector<std::string>& parts) {
    return std::string(CommitParts(parts).status.message());
  };
  EXPECT_THAT(get_error({valid, invalid}), HasSubstr("part 2:2: key d: column v"));
  EXPECT_THAT(get_error({valid, conflicting}),
              testing::AllOf(HasSubstr("task 7:102"), HasSubstr("part 1:2")));
  EXPECT_THAT(get_error({malformed}), HasSubstr("[BAD_REQUEST] part 4: "));
  EXPECT_THAT(get_error({valid, valid}), HasSubstr("lists 1 more than once"));
  EXPECT_EQ(ReadRows(), "");
  EXPECT_EQ(CommitParts({valid}).status, absl::OkStatus());
  EXPECT_EQ(ReadRows(), "a=1 b=2 ");
}

TEST_F(MultipartTest, BeginValidatesSpec) {
  EXPECT_EQ(GetReason(TryBeginLoad(R"(,"snapshot":true,"patch":true)")), "BAD_REQUEST");
  EXPECT_EQ(GetReason(TryBeginLoad(R"(,"comment":")" + std::string(1 << 20, 'c') + "\"")),
            "TOO_LARGE");
  ASSERT_TRUE(client_->Drop("t").ok());
  EXPECT_EQ(GetReason(TryBeginLoad()), "UNKNOWN_TABLE");
}

TEST_F(MultipartTest, HandleIsValidOnlyForItsTable) {
  ASSERT_TRUE(CreateTable(*client_, "other").ok());
  BeginLoad();
  EXPECT_EQ(GetReason(CommitParts({SendPart({{"a", "1"}})}, "other")), "UNKNOWN_LOAD");
  EXPECT_EQ(client_->Describe("other").value().loads + client_->Describe("t").value().loads, 0);
}

TEST_F(MultipartTest, AbortAndRestartLeaveNothing) {
  for (const bool restarts : {false, true}) {
    BeginLoad();
    const std::string part = SendPart({{"a", "1"}});
    if (restarts) {
      server_.Kill();
      server_.Start();
    } else {
      EXPECT_EQ(AbortLoad().json, "{}");
    }
    EXPECT_EQ(CountStagingFiles(), 0);
    EXPECT_EQ(GetReason(TrySendPart({{"b", "2"}})), "UNKNOWN_LOAD");
    EXPECT_EQ(GetReason(CommitParts({part})), "UNKNOWN_LOAD");
    EXPECT_EQ(AbortLoad().status, absl::OkStatus());
    EXPECT_EQ(server_.Connect()->Describe("t").value().loads, 0);
  }
  BeginLoad();
  SendPart({{"a", "1"}});
  EXPECT_EQ(server_.Stop(), 0);
  EXPECT_EQ(CountStagingFiles(), 0);
}

TEST_F(MultipartTest, EraseAlterAndDropDiscardStagedRows) {
  const std::vector<std::function<absl::Status()>> changes = {
      [&] { return client_->Erase("t", {"a"}).status(); },
      [&] { return client_->Alter("t", {.mass_delete_share = 0.5}).status(); },
      [&] { return client_->Drop("t").ok() ? CreateTable(*client_) : absl::UnknownError(""); }};
  for (const auto& change_table : changes) {
    BeginLoad();
    const std::string part = SendPart({{"a", "1"}});
    const auto unfinished_part = OpenPart();
    unfinished_part->Send(FormatBlock({{"a", "2"}}));
    WaitForStagingFiles(2);
    ASSERT_EQ(change_table(), absl::OkStatus());
    EXPECT_EQ(GetReason(CommitParts({part})), "CONCURRENT_CHANGE");
    WaitForStagingFiles(0);
    unfinished_part->Send(FormatEnd(1));
    EXPECT_EQ(GetReason(unfinished_part->Finish()), "CONCURRENT_CHANGE");
    EXPECT_EQ(client_->Describe("t").value().loads, 0);
  }
}

TEST_F(MultipartTest, SurvivesOtherLoadsAndEraseBeforeFirstPart) {
  BeginLoad();
  ASSERT_TRUE(client_->Erase("t", {"erased"}).ok());
  const std::string part = SendPart({{"a", "1"}, {"erased", "2"}});
  ASSERT_TRUE(LoadRandomRows(*client_, 1, 0).ok());
  EXPECT_EQ(GetJsonValue(CommitParts({part}).json, "receipt.dropped"), "1");
  EXPECT_EQ(ReadRows(), "0= a=1 ");
}

TEST_F(MultipartTest, LimitsOpenLoadsByMemory) {
  for (int i = 0; i < 16; ++i) BeginLoad();
  EXPECT_EQ(GetReason(TryBeginLoad()), "BUSY");
  ASSERT_EQ(AbortLoad().status, absl::OkStatus());
  EXPECT_EQ(TryBeginLoad().status, absl::OkStatus());
}

class MultipartLimitsTest : public MultipartTest {
 protected:
  MultipartLimitsTest() : MultipartTest({"--max-staging", "1MiB", "--max-loads", "2"}) {}
};

TEST_F(MultipartLimitsTest, PartsStayWithinStagingAndLeaveSlotsForOtherWrites) {
  BeginLoad();
  EXPECT_EQ(GetReason(TrySendPart({{"a", std::string(size_t{1} << 20, 'v')}})), "NO_SPACE");
  EXPECT_EQ(GetMetric(server_, "zipper_staging_bytes"), "0");
  const auto running_part = OpenPart();
  running_part->Send(FormatBlock({{"a", "1"}}));
  WaitForStagingFiles(1);
  EXPECT_EQ(GetReason(TrySendPart({{"b", "2"}})), "BUSY");
  EXPECT_TRUE(LoadRandomRows(*client_, 1, 1).ok());
}

class MultipartTimeoutTest : public MultipartTest {
 protected:
  MultipartTimeoutTest() : MultipartTest({"--multipart-timeout", "500ms"}) {}
};

TEST_F(MultipartTimeoutTest, DiscardsAbandonedLoad) {
  // On a busy machine, a load may time out before its part arrives.
  ASSERT_TRUE(WaitUntil([&] {
    BeginLoad();
    return TrySendPart({{"a", "1"}}).status.ok();
  }));
  WaitForStagingFiles(0);
  EXPECT_EQ(GetReason(CommitParts({"1"})), "UNKNOWN_LOAD");
  EXPECT_TRUE(WaitUntil([&] { return server_.log().contains("multipart_load_discarded"); }));
}

}  // namespace
}  // namespace zipper::test
