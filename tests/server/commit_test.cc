// Tests the RPCs that read a table's commits: Watch, ListCommits and those with a system time.
#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include "absl/time/clock.h"
#include "tests/server/helpers.h"

#include <gmock/gmock.h>

namespace zipper::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;

// Runs `zipper watch`, and returns once it has started or failed.
std::unique_ptr<Process> StartWatch(const TestServer& server, std::vector<std::string> arguments,
                                    const std::string& token) {
  arguments.insert(arguments.begin(), {GetZipperPath(), "watch", "--server", server.address()});
  auto watch = std::make_unique<Process>(arguments, RunOptions{"", {"ZIPPER_TOKEN=" + token}});
  EXPECT_TRUE(WaitUntil([&] { return !watch->err().empty(); }));
  return watch;
}

TEST(CommitRpcTest, JsonCallsTakeASystemTimeAndPageThroughCommits) {
  const TestServer server;
  ASSERT_EQ(CreateTable(*server.Connect()), absl::OkStatus());
  const auto call = [&](const std::string& method, const std::string& fields) {
    return CallJson(server.address(), method, R"({"table":"t",)" + fields + "}");
  };
  for (const std::string value : {"old", "new"}) {
    ASSERT_EQ(
        call("ApplyDelta", R"("date":"2021-01-01","upserts":[{"k":"a","v":")" + value + "\"}]")
            .status,
        absl::OkStatus());
  }
  const std::string system_time = R"("system_time":{"load":1})";
  const std::string key = R"("key":["a"],)";
  EXPECT_EQ(GetJsonValue(call("GetAsOf", key + system_time).json, "version.row.v"), "old");
  EXPECT_EQ(GetJsonValue(call("History", key + system_time).json, "versions.0.row.v"), "old");
  for (const std::string method : {"GetAsOf", "History", "DescribeTable", "Scan", "Count"}) {
    const bool has_key = method == "GetAsOf" || method == "History";
    EXPECT_EQ(
        GetJsonValue(call(method, (has_key ? key : "") + system_time).json, "pastCommit.commit"),
        "2")
        << method;
  }
  EXPECT_TRUE(absl::IsInvalidArgument(call("Changes", R"("load":1,)" + system_time).status));

  const std::string page = call("ListCommits", R"("first_commit":2,"page_size":1)").json;
  EXPECT_EQ(GetJsonValue(page, "commits.0.receipt.load"), "1");
  const std::string token = GetJsonValue(page, "nextPageToken");
  const std::string last_page = call("ListCommits", R"("page_token":")" + token + "\"").json;
  EXPECT_EQ(GetJsonValue(last_page, "commits.0.commit"), "3");
  EXPECT_EQ(GetJsonValue(last_page, "nextPageToken"), "");
  EXPECT_EQ(GetJsonValue(call("ListLoads", R"("first_load":2)").json, "loads.0.commit"), "3");
}

TEST(WatchTest, IdleWatchHoldsNothingAndEndsWithItsTableTokenOrServer) {
  const TempDir directory;
  const std::string admin_line = "ops admin secret-of-the-admin\n";
  TestServer server({"--token-file",
                     directory.WriteFile("tokens", admin_line + "bi read secret-of-the-reader\n"),
                     "--max-scans", "1", "--stall-timeout", "200ms", "--stop-timeout", "1h"});
  const auto client = server.Connect({.token = "secret-of-the-admin"});
  for (const char* table : {"dropped", "renamed", "kept"}) {
    ASSERT_EQ(client->Create(table, {.columns = {{"k"}}, .key = {"k"}}).status(), absl::OkStatus());
  }
  const auto dropped = StartWatch(server, {"dropped"}, "secret-of-the-admin");
  const auto renamed = StartWatch(server, {"renamed"}, "secret-of-the-admin");
  const auto revoked = StartWatch(server, {"kept"}, "secret-of-the-reader");
  const auto stopped =
      StartWatch(server, {"kept", "--reconnect-timeout", "0"}, "secret-of-the-admin");
  absl::SleepFor(absl::Milliseconds(600));  // Longer than --stall-timeout.
  EXPECT_EQ(client->Verify("kept").status(), absl::OkStatus());
  EXPECT_EQ(client->Erase("kept", {"a"}).status(), absl::OkStatus());

  EXPECT_EQ(client->Drop("dropped"), absl::OkStatus());
  EXPECT_THAT(dropped->Wait().err, HasSubstr("the watch ended after 1:"));
  EXPECT_EQ(client->Rename("renamed", {.new_name = "other"}).status(), absl::OkStatus());
  EXPECT_EQ(renamed->Wait().exit_code, 2);
  directory.WriteFile("tokens", admin_line);
  EXPECT_THAT(revoked->Wait().err, HasSubstr("token"));
  ASSERT_TRUE(WaitUntil([&] { return stopped->out().contains("\n2,erase,,,,,ops,"); }));
  EXPECT_EQ(server.Stop(), 0);
  EXPECT_THAT(stopped->Wait().err, AllOf(HasSubstr("stopping"), HasSubstr("ended after 2:")));
}

TEST(WatchTest, CliResumesAfterAStopAndAKillUntilItsTimeout) {
  TestServer server;
  ASSERT_EQ(CreateTable(*server.Connect()), absl::OkStatus());
  const auto watch = StartWatch(server, {"t", "--limit", "3", "--no-header"}, "");
  const auto apply_load = [&](const std::string& date) {
    return LoadRandomRows(*server.Connect(), 1, 8, date).status();
  };
  ASSERT_EQ(apply_load("2021-01-01"), absl::OkStatus());
  server.Restart();
  ASSERT_EQ(apply_load("2021-01-02"), absl::OkStatus());
  ASSERT_TRUE(WaitUntil([&] { return watch->out().contains("\n3,load,2,"); }));
  server.Kill();
  server.Start();
  ASSERT_EQ(apply_load("2021-01-03"), absl::OkStatus());
  const ProcessResult result = watch->Wait();
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_THAT(result.out, MatchesRegex("2,load,1,[^\n]*\n3,load,2,[^\n]*\n4,load,3,[^\n]*\n"));

  const auto timed_out = StartWatch(server, {"t", "--reconnect-timeout", "1"}, "");
  server.Kill();
  EXPECT_THAT(timed_out->Wait().err, AllOf(HasSubstr("Reconnecting: "), HasSubstr("cannot reach"),
                                           HasSubstr("ended after 4:")));
}

TEST(WatchTest, BlockedWatchDelaysNothingAndEndsAtTheStallTimeout) {
  TestServer server({"--stall-timeout", "200ms", "--stop-timeout", "1h", "--max-scans", "1"});
  auto client = server.Connect();
  ASSERT_EQ(CreateTable(*client), absl::OkStatus());
  // Each event describes its new names, so together they exceed the client's flow control window.
  constexpr int kColumnCount = 200;
  const auto make_name = [](int commit, int column) {
    return absl::StrCat(std::string(50, 'c'), "_", commit, "_", column);
  };
  for (int commit = 0; commit < 12; ++commit) {
    Alteration alteration;
    for (int column = 0; column < kColumnCount; ++column) {
      if (commit == 0) {
        alteration.add.push_back({make_name(commit, column)});
      } else {
        alteration.rename.emplace_back(make_name(commit - 1, column), make_name(commit, column));
      }
    }
    ASSERT_EQ(client->Alter("t", alteration).status(), absl::OkStatus());
  }
  const auto start_blocked_watch = [&] {
    auto call = std::make_unique<RawCall>(server.address(), "Watch");
    EXPECT_TRUE(call->Send(R"({"table":"t","since":{}})"));
    EXPECT_TRUE(call->Receive().has_value());
    return call;
  };
  auto watch = start_blocked_watch();
  ASSERT_TRUE(WaitUntil([&] { return server.log().contains("IDLE"); }));
  EXPECT_THAT(std::string(watch->Wait().status.message()), HasSubstr("[IDLE]"));

  std::ranges::replace(server.flags(), std::string("200ms"), std::string("1h"));
  server.Restart();
  client = server.Connect();
  watch = start_blocked_watch();
  absl::SleepFor(absl::Milliseconds(200));
  EXPECT_EQ(client->Verify("t").status(), absl::OkStatus());
  EXPECT_EQ(client->Erase("t", {"a"}).status(), absl::OkStatus());
  EXPECT_EQ(client->Drop("t"), absl::OkStatus());
  EXPECT_EQ(server.Stop(), 0);
  // A watch that was not blocked would have ended with its table.
  EXPECT_TRUE(absl::IsUnavailable(watch->Wait().status));
}

TEST(WatchTest, RejectsWatchesBeyondTheLimit) {
  const TestServer server;
  const auto client = server.Connect();
  ASSERT_EQ(client->Create("t", {.columns = {{"k"}}, .key = {"k"}}).status(), absl::OkStatus());
  std::atomic<int> started_count = 0;
  std::deque<std::jthread> watchers;
  for (int i = 0; i < 256; ++i) {
    watchers.emplace_back([&](const std::stop_token& stop_token) {
      const auto count_start = [&](const WatchUpdate&) {
        ++started_count;
        return absl::OkStatus();
      };
      EXPECT_TRUE(absl::IsCancelled(client->Watch("t", std::nullopt, stop_token, count_start)));
    });
  }
  ASSERT_TRUE(WaitUntil([&] { return started_count == 256; }));
  const auto try_watch = [&] {
    return client->Watch("t", std::nullopt, {},
                         [](const WatchUpdate&) { return absl::AbortedError("started"); });
  };
  EXPECT_EQ(ReasonOf(try_watch()), "BUSY");
  EXPECT_EQ(client->Describe("t").status(), absl::OkStatus());
  watchers.pop_back();
  EXPECT_TRUE(WaitUntil([&] { return absl::IsAborted(try_watch()); }));
}

}  // namespace
}  // namespace zipper::test
