// Tests of zipperd's configuration, startup, monitoring, restore and shutdown.
#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "tests/server/helpers.h"

#include <gtest/gtest.h>

namespace zipper::test {
namespace {

TEST(FlagsTest, FlagOverridesEnvironmentOverridesConfigFile) {
  const TempDir dir;
  const std::string config_variable =
      "ZIPPERD_CONFIG=" + dir.WriteFile("zipperd.toml", "memory = \"100MB\"\ninsecure = true\n");
  const auto get_memory_budget = [](const std::vector<std::string>& flags,
                                    const std::vector<std::string>& environment) {
    return std::stod(
        GetMetric(TestServer(flags, {.environment = environment}), "zipper_memory_budget_bytes"));
  };
  EXPECT_EQ(get_memory_budget({}, {config_variable}), 100e6);
  EXPECT_EQ(
      get_memory_budget({}, {config_variable, "ZIPPERD_MEMORY=200Mi", "ZIPPERD_INSECURE=false"}),
      200 << 20);
  EXPECT_EQ(get_memory_budget({"--memory", "300MiB"}, {config_variable, "ZIPPERD_MEMORY=200Mi"}),
            300 << 20);
}

TEST(FlagsTest, ErrorNamesInvalidFlag) {
  const TempDir dir;
  for (const auto& [flag, value, expected_text] : std::vector<std::array<std::string, 3>>{
           {"--memory", "lots", "--memory"},
           {"--memory", "1MiB", "memory"},
           {"--idle-timeout", "5", "--idle-timeout"},
           {"--max-loads", "0", "--max-loads"},
           {"--metrics-listen", "9464", "--metrics-listen"},
           {"--listen", "127.0.0.1:99999", "--listen"},
           {"--listen", "127.0.0.1", "--listen"},
           {"--tls-cert", "cert", "--tls-key"},
           {"--config", dir / "absent", "absent"},
           {"--config", dir.WriteFile("typo", "token-fiel = \"x\"\n"), "token-fiel"}}) {
    const ProcessResult result =
        RunProgram({GetZipperdPath(), "--data-dir", dir / "data", "--listen", "127.0.0.1:0",
                    "--metrics-listen", "off", flag, value});
    EXPECT_EQ(result.exit_code, 2) << flag;
    EXPECT_TRUE(absl::StrContains(result.err, expected_text)) << result.err;
  }
}

TEST(FlagsTest, ErrorNamesFlagOfMissingDirectory) {
  const TestServer server({"--backup-dir", "", "--archive-dir", ""});
  const auto client = server.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  ASSERT_TRUE(LoadRandomRows(*client, 1, 1).ok());
  const absl::Status backup_status = client->Backup().status();
  EXPECT_TRUE(absl::StrContains(backup_status.message(), "--backup-dir")) << backup_status;
  const absl::Status prune_status =
      client->Prune("t", {.before = "2021-01-02", .archive = true}).status();
  EXPECT_TRUE(absl::StrContains(prune_status.message(), "with --archive-dir")) << prune_status;

  const TempDir dir;
  const auto result = RunProgram({GetZipperdPath(), "restore", "--data-dir", dir / "data"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_TRUE(absl::StrContains(result.err, "--backup-dir")) << result.err;
}

TEST(StartupTest, FailsIfPortOrDataDirectoryIsInUse) {
  const TestServer first_server;
  const TempDir dir;
  for (const auto& [flag, value] : {std::pair("--listen", first_server.address()),
                                    {"--metrics-listen", first_server.metrics_address()},
                                    {"--data-dir", first_server.data_dir()}}) {
    const ProcessResult result =
        RunProgram({GetZipperdPath(), "--data-dir", dir / "data", "--listen", "127.0.0.1:0",
                    "--metrics-listen", "off", flag, value});
    EXPECT_EQ(result.exit_code, 2) << flag;
    EXPECT_TRUE(absl::StrContains(result.err, value)) << result.err;
  }
}

TEST(ShutdownTest, FinishesRunningLoadAndRejectsNewCalls) {
  TestServer server;
  const auto client = server.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  const auto load = client->BeginLoad("t", {.columns = {"k", "v"}, .date = "2021-01-01"}).value();
  server.process().SendSignal(SIGTERM);
  ASSERT_TRUE(
      WaitUntil([&] { return HttpGet(server.metrics_address(), "/readyz").status == 503; }));
  EXPECT_EQ(HttpGet(server.metrics_address(), "/livez").status, 200);
  EXPECT_EQ(ReasonOf(client->Describe("t").status()), "UNAVAILABLE");
  EXPECT_EQ(load->Finish().status(), absl::OkStatus());
  EXPECT_EQ(server.process().Wait().exit_code, 0);
  server.Start();
  EXPECT_EQ(server.Connect()->Describe("t").value().loads, 1);
}

TEST(ShutdownTest, CancelsStreamAfterStopTimeout) {
  TestServer server({"--stop-timeout", "100ms"});
  const auto client = server.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  const auto load = client->BeginLoad("t", {.columns = {"k", "v"}, .date = "2021-01-01"}).value();
  EXPECT_EQ(server.Stop(), 0);
  EXPECT_FALSE(load->Finish().ok());
}

TEST(ClientConnectionTest, ReportsUnreachableServerAndReconnects) {
  TestServer server;
  const auto client = server.Connect();
  server.Kill();
  const absl::Status status = client->Tables().status();
  EXPECT_EQ(ReasonOf(status), "UNAVAILABLE");
  EXPECT_TRUE(
      absl::StrContains(status.message(), "cannot reach a Zipper server at " + server.address()))
      << status;
  server.Start();
  EXPECT_TRUE(WaitUntil([&] { return client->Tables().ok(); }));
}

TEST(ClientConnectionTest, BypassesProxyForLoopback) {
  const TestServer server;
  ASSERT_TRUE(CreateTable(*server.Connect()).ok());
  // The server's own HTTP port acts as a proxy that rejects every request.
  const std::string proxy = "http://" + server.metrics_address();
  const ProcessResult result =
      RunProgram({HANGING_CLIENT, server.address(), "scan"},
                 {.environment = {"grpc_proxy=" + proxy, "http_proxy=" + proxy,
                                  "no_proxy=", "no_grpc_proxy="}});
  EXPECT_EQ(result.exit_code, 0) << result.err;
}

TEST(RestoreTest, ReportsLostWriteToClientOnce) {
  TestServer server;
  const auto client = server.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  ASSERT_TRUE(LoadRandomRows(*client, 3, 1).ok());
  ASSERT_EQ(client->Backup().value().backup, 1);
  EXPECT_NE(GetMetric(server, "zipper_last_backup_timestamp_seconds"), "");
  for (const char* date : {"2021-01-02", "2021-01-03", "2021-01-04"}) {
    ASSERT_TRUE(LoadRandomRows(*client, 9, 1, date).ok());
  }
  server.Stop();

  const TempDir dir;
  const std::vector<std::string> restore_command = {
      GetZipperdPath(), "restore", "--backup-dir", server.backup_dir(), "--data-dir", dir / "data"};
  EXPECT_EQ(RunProgram(restore_command).out,
            "restored backup 1 (1 table) into " + dir / "data" + "\n");
  EXPECT_EQ(RunProgram(restore_command).exit_code, 2) << "the directory is no longer empty";
  server.flags() = {"--data-dir", dir / "data"};
  server.Start();
  ASSERT_TRUE(WaitUntil([&] { return client->Tables().ok(); }));
  EXPECT_TRUE(absl::StrContains(client->Describe("t").status().message(), "restored"));
  EXPECT_EQ(client->Describe("t").value().versions, 3);
}

TEST(MonitoringTest, MetricsCountLoadsAndOmitDroppedTables) {
  const TestServer server;
  const auto client = server.Connect();
  EXPECT_EQ(HttpGet(server.metrics_address(), "/readyz").status, 200);
  EXPECT_FALSE(LoadRandomRows(*client, 1, 1).ok());
  ASSERT_TRUE(CreateTable(*client).ok());
  ASSERT_TRUE(LoadRandomRows(*client, 3, 1).ok());
  EXPECT_FALSE(LoadRandomRows(*client, 3, 1, "2999-01-01").ok());
  for (const auto& [series, value] : std::vector<std::pair<std::string, double>>{
           {"zipper_ready", 1},
           {R"(zipper_calls_total{code="OK",method="Load",reason=""})", 1},
           {R"(zipper_calls_total{code="NOT_FOUND",method="Load",reason="UNKNOWN_TABLE"})", 1},
           {R"(zipper_call_seconds_count{method="Load"})", 3},
           {R"(zipper_loads_total{outcome="committed",table="t"})", 1},
           {R"(zipper_loads_total{outcome="refused",table="t"})", 1},
           {R"(zipper_rows_total{outcome="inserted",table="t"})", 3},
           {R"(zipper_table_live_keys{table="t"})", 3},
           {R"(zipper_table_last_business_timestamp_seconds{table="t"})", 1609459200},
           {R"(zipper_rocksdb_stalled{table="t"})", 0}}) {
    const std::string text = GetMetric(server, series);
    EXPECT_TRUE(!text.empty() && std::stod(text) == value) << series << " " << text;
  }
  ASSERT_TRUE(client->Drop("t").ok());
  EXPECT_FALSE(
      absl::StrContains(HttpGet(server.metrics_address(), "/metrics").body, "table=\"t\""));
}

TEST(MonitoringTest, LogIsJsonWithOneLinePerLoad) {
  TestServer server;
  const auto client = server.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  ASSERT_TRUE(LoadRandomRows(*client, 3, 1).ok());
  EXPECT_FALSE(LoadRandomRows(*client, 3, 1, "2999-01-01").ok());
  RawCall malformed(server.address(), "DescribeTable");
  malformed.SendBytes("\x0A\x01\xFF");
  EXPECT_FALSE(malformed.Finish().status.ok());
  ASSERT_EQ(server.Stop(), 0);
  std::string logged_fields;
  const std::vector<std::string> lines = absl::StrSplit(server.log(), '\n', absl::SkipEmpty());
  for (const std::string& line : lines) {
    EXPECT_NE(GetJsonValue(line, "time"), "") << line;
    if (GetJsonValue(line, "event") != "load") continue;
    for (const char* field : {"level", "table", "outcome", "inserted", "reason"}) {
      logged_fields += GetJsonValue(line, field) + ",";
    }
  }
  EXPECT_EQ(logged_fields, "info,t,committed,3,,warning,t,refused,,FUTURE_TIME,");
}

}  // namespace
}  // namespace zipper::test
