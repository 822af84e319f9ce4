#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "proto/channel.h"
#include "tests/server/helpers.h"

#include <gtest/gtest.h>

namespace zipper::test {
namespace {

constexpr char kTokens[] =
    "\xEF\xBB\xBF# name role token tables\r\n"
    "bi\tread   secret-of-the-read\r\n"
    "etl write secret-of-the-write  # nightly\n"
    "\n"
    "ops admin secret-of-the-admin\n"
    "team admin secret-of-the-team other,more\n";

class AuthTest : public testing::Test {
 protected:
  std::unique_ptr<Client> ConnectAs(const std::string& token_suffix) {
    return server_.Connect({.token = "secret-of-the-" + token_suffix});
  }
  // Calls `method` on table "t".
  absl::Status CallMethod(const std::string& method, const std::string& authorization) {
    std::string request = R"({"table":"t"})";
    if (method == "Load" || method == "BeginMultipartLoad") request = R"({"spec":{"table":"t"}})";
    if (method == "RenameTable") request = R"({"table":"t","new_name":"u"})";
    if (method == "LoadPart") request = R"({"header":{"table":"t"}})";
    if (method == "ListTables" || method == "Backup") request = "{}";
    Headers headers;
    if (!authorization.empty()) headers["authorization"] = authorization;
    return CallJson(server_.address(), method, request, headers).status;
  }

  TempDir dir_;
  TestServer server_{{"--token-file", dir_.WriteFile("tokens", kTokens)}};
};

TEST_F(AuthTest, EveryRpcRejectsMissingInvalidOrInsufficientToken) {
  // A method in neither set must require the admin role.
  const std::set<std::string> read_methods = {
      "ListTables",     "DescribeTable", "ListLoads", "GetAsOf",  "History",  "BatchAsOf",
      "BySurrogateKey", "Scan",          "Count",     "Changes",  "Verify",   "ListErasures",
      "ListCommits",    "Watch",         "ScanSince", "ListJobs", "SplitKeys"};
  const std::set<std::string> write_methods = {"ApplyDelta",
                                               "Load",
                                               "Undo",
                                               "Redo",
                                               "ReportJob",
                                               "BeginMultipartLoad",
                                               "LoadPart",
                                               "CommitMultipartLoad",
                                               "AbortMultipartLoad"};
  ASSERT_GT(GetMethodNames().size(), read_methods.size() + write_methods.size());
  for (const std::string& method : GetMethodNames()) {
    SCOPED_TRACE(method);
    for (const char* invalid_header :
         {"", "Bearer", "Bearer secret-of-the-admi", "Bearer secret-of-the-admix",
          "Bearer secret-of-the-admins", "Basic secret-of-the-admin"}) {
      EXPECT_TRUE(absl::IsUnauthenticated(CallMethod(method, invalid_header))) << invalid_header;
    }
    const auto is_authorized = [&](const std::string& token_suffix) {
      const absl::Status status = CallMethod(method, "Bearer secret-of-the-" + token_suffix);
      EXPECT_FALSE(absl::IsUnauthenticated(status));
      return !absl::IsPermissionDenied(status);
    };
    EXPECT_EQ(is_authorized("read"), read_methods.contains(method));
    EXPECT_EQ(is_authorized("write"),
              read_methods.contains(method) || write_methods.contains(method));
    EXPECT_TRUE(is_authorized("admin"));
    EXPECT_EQ(is_authorized("team"), method == "ListTables");
  }
}

TEST_F(AuthTest, ListTablesReturnsOnlyAccessibleTables) {
  ASSERT_TRUE(CreateTable(*ConnectAs("admin")).ok());
  ASSERT_TRUE(CreateTable(*ConnectAs("team"), "other").ok());
  EXPECT_EQ(ConnectAs("read")->Tables().value().size(), 2);
  const std::vector<TableInfo> tables = ConnectAs("team")->Tables().value();
  ASSERT_EQ(tables.size(), 1);
  EXPECT_EQ(tables[0].name, "other");
}

TEST_F(AuthTest, LedgerRecordsTokenNameAsAuthor) {
  ASSERT_TRUE(CreateTable(*ConnectAs("admin")).ok());
  ASSERT_TRUE(LoadRandomRows(*ConnectAs("write"), 1, 1).ok());
  ASSERT_TRUE(ConnectAs("admin")->Undo("t", {.loads = {LoadNumber{1}}, .author = "someone"}).ok());
  const LedgerEntry entry = ConnectAs("read")->Loads("t").value().at(0);
  EXPECT_EQ(entry.author, "etl");
  EXPECT_EQ(entry.repairs.at(0).author, "ops");
}

TEST_F(AuthTest, ReloadsChangedTokenFileUnlessMalformed) {
  dir_.WriteFile("tokens", "next admin secret-of-the-next\n");
  EXPECT_TRUE(WaitUntil([&] { return ConnectAs("next")->Tables().ok(); }));
  EXPECT_EQ(ReasonOf(ConnectAs("admin")->Tables().status()), "UNAUTHENTICATED");
  dir_.WriteFile("tokens", "next secret-of-the-last admin\n");
  EXPECT_TRUE(WaitUntil([&] { return absl::StrContains(server_.log(), "tokens:1"); }));
  EXPECT_TRUE(ConnectAs("next")->Tables().ok());
  EXPECT_FALSE(absl::StrContains(server_.log(), "secret"));
}

TEST_F(AuthTest, LogsAndMetricsContainNoRowValueOrToken) {
  const auto admin = ConnectAs("admin");
  ASSERT_TRUE(
      admin->Create("t", {.columns = {{"s"}, {"k"}, {"n", Type::kInt}}, .key = {"s", "k"}}).ok());
  const auto call_as_admin = [&](const char* method, const std::string& members) {
    return CallJson(server_.address(), method, R"({"table":"t",)" + members + "}",
                    {{"authorization", "Bearer secret-of-the-admin"}})
        .status;
  };
  const std::string load_fields =
      R"("date":"2021-01-01","load_id":"secret","scope":{"s":"secret"},)";
  EXPECT_TRUE(absl::StrContains(
      call_as_admin("ApplyDelta", load_fields + R"("upserts":[{"k":"secret","n":"secret"}])")
          .message(),
      "secret"));
  EXPECT_TRUE(
      call_as_admin("ApplyDelta", load_fields + R"("upserts":[{"k":"secret","n":1}])").ok());
  EXPECT_FALSE(call_as_admin("GetAsOf", R"("key":["secret","secret"],"as_of":"secret")").ok());
  EXPECT_TRUE(call_as_admin("Erase", R"("key":["secret","secret"])").ok());
  EXPECT_FALSE(ConnectAs("unknown")->Tables().ok());
  const std::string metrics = HttpGet(server_.metrics_address(), "/metrics").body;
  ASSERT_EQ(server_.Stop(), 0);
  for (const std::string& text : {metrics, server_.log()}) {
    EXPECT_TRUE(absl::StrContains(text, "BAD_ROW") && absl::StrContains(text, "UNAUTHENTICATED"))
        << text;
    EXPECT_FALSE(absl::StrContains(text, "secret")) << text;
  }
}

TEST(NetworkSecurityTest, InvalidTokenFileFailsStartupWithoutLeakingContents) {
  const TempDir dir;
  for (const char* tokens : {"", "secret-of-the-admin\n", "ops root secret-of-the-admin\n",
                             "ops admin secret\n", "ops admin secret-of-the-admin a, b\n",
                             "a read secret-of-the-admin\nb admin secret-of-the-admin\n"}) {
    const ProcessResult result =
        RunProgram({GetZipperdPath(), "--data-dir", dir / "data", "--listen", "127.0.0.1:0",
                    "--metrics-listen", "off", "--token-file", dir.WriteFile("tokens", tokens)});
    EXPECT_EQ(result.exit_code, 2) << tokens;
    EXPECT_TRUE(absl::StrContains(result.err, dir / "tokens")) << result.err;
    EXPECT_FALSE(absl::StrContains(result.err, "secret")) << result.err;
  }
}

TEST(NetworkSecurityTest, NonLoopbackListenRequiresTlsAndAuthentication) {
  const TempDir dir;
  // This data directory cannot be opened, so the server never listens even if the check is broken.
  const std::string data_directory = dir.WriteFile("file", "") + "/data";
  const auto is_rejected = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {GetZipperdPath(), "--data-dir", data_directory, "--listen",
                                 "0.0.0.0:0", "--metrics-listen", "off"});
    const ProcessResult result = RunProgram(flags);
    EXPECT_EQ(result.exit_code, 2);
    return absl::StrContains(result.err, "is not a loopback address");
  };
  EXPECT_TRUE(is_rejected({}));
  EXPECT_TRUE(is_rejected({"--token-file", dir.WriteFile("tokens", kTokens)}));
  EXPECT_TRUE(is_rejected({"--tls-cert", "cert", "--tls-key", "key"}));
  EXPECT_FALSE(
      is_rejected({"--tls-cert", "cert", "--tls-key", "key", "--token-file", dir / "tokens"}));
  EXPECT_FALSE(is_rejected({"--insecure"}));
}

TEST(NetworkSecurityTest, IsLoopbackAcceptsOnlyLocalAddresses) {
  for (const char* address :
       {"localhost:1", "127.0.0.1:1", "127.8.9.1:1", "[::1]:1", "[::1]", "localhost", "unix:/a"}) {
    EXPECT_TRUE(proto::IsLoopback(address)) << address;
  }
  for (const char* address :
       {"0.0.0.0:1", "[::]:1", ":1", "", "127.0.0.1.example:1", "localhost.example:1",
        "192.0.2.1:1", "ipv4:127.0.0.1:1,192.0.2.1:1"}) {
    EXPECT_FALSE(proto::IsLoopback(address)) << address;
  }
}

// Connect opens no connection, so nothing is resolved or sent.
TEST(NetworkSecurityTest, ClientRejectsPlaintextTokenToNonLoopbackServer) {
  const absl::Status status =
      Client::Connect({.server = "zipper.invalid:1", .token = "secret"}).status();
  EXPECT_TRUE(absl::StrContains(status.message(), "in plaintext")) << status;
  EXPECT_FALSE(Client::Connect({.token = "secret\n"}).ok());
}

}  // namespace
}  // namespace zipper::test
