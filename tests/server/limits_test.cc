#include <csignal>

#include "absl/strings/match.h"
#include "server/monitoring/memory.h"
#include "tests/server/helpers.h"

#include <gtest/gtest.h>

namespace zipper::test {
namespace {

// Enough rows to overflow the socket buffers and gRPC's flow-control windows together.
constexpr uint64_t kLargeRowCount = 40'000;
constexpr size_t kRowBytes = 1000;

class LimitsTest : public testing::Test {
 protected:
  void StartServer(std::vector<std::string> flags) {
    client_ = server_.emplace(std::move(flags)).Connect();
    ASSERT_EQ(CreateTable(*client_), absl::OkStatus());
  }
  bool WaitForMetric(const std::string& series, const char* expected) {
    return WaitUntil([&] { return GetMetric(*server_, series) == expected; });
  }
  absl::StatusOr<std::unique_ptr<LoadStream>> BeginLoad() {
    return client_->BeginLoad("t", {.columns = {"k", "v"}, .date = "2021-01-01"});
  }

  std::optional<TestServer> server_;
  std::unique_ptr<Client> client_;
};

TEST_F(LimitsTest, MaxLoadsRejectsLoadsButNotReads) {
  StartServer({"--max-loads", "1"});
  const auto running_load = BeginLoad().value();
  EXPECT_EQ(ReasonOf(BeginLoad().status()), "BUSY");
  EXPECT_TRUE(client_->Verify("t").ok());
  EXPECT_TRUE(CallJson(server_->address(), "GetAsOf", R"({"table":"t","key":["k"]})").status.ok());
  EXPECT_TRUE(running_load->Finish().ok());
  EXPECT_TRUE(BeginLoad().ok());
}

TEST_F(LimitsTest, MaxScansRejectsScansButNotLookupsOrLoads) {
  StartServer({"--max-scans", "1"});
  RawCall batch(server_->address(), "BatchAsOf");
  ASSERT_TRUE(WaitForMetric("zipper_active_scans", "1"));
  EXPECT_EQ(ReasonOf(client_->Verify("t").status()), "BUSY");
  EXPECT_TRUE(client_->Describe("t").ok());
  EXPECT_TRUE(LoadRandomRows(*client_, 1, 1).ok());
  EXPECT_TRUE(batch.Finish().status.ok());
  EXPECT_TRUE(client_->Verify("t").ok());
}

TEST_F(LimitsTest, MaxTablesRejectsCreate) {
  StartServer({"--max-tables", "1"});
  EXPECT_FALSE(CreateTable(*client_, "second").ok());
}

TEST_F(LimitsTest, MaxStagingRejectsLoadAndReleasesSpace) {
  StartServer({"--memory", "64MiB", "--max-staging", "1MiB"});
  EXPECT_EQ(ReasonOf(LoadRandomRows(*client_, 2 * kLargeRowCount, kRowBytes).status()), "NO_SPACE");
  EXPECT_EQ(GetMetric(*server_, "zipper_staging_bytes"), "0");
  EXPECT_EQ(LoadRandomRows(*client_, 1, 1).value().load, LoadNumber{1});
}

TEST_F(LimitsTest, IdleLoadIsCanceledWithReason) {
  StartServer({"--idle-timeout", "300ms"});
  const auto idle_load = BeginLoad().value();
  ASSERT_TRUE(WaitForMetric("zipper_active_loads", "0"));
  EXPECT_EQ(ReasonOf(idle_load->Finish().status()), "IDLE");
  EXPECT_EQ(client_->Describe("t").value().loads, 0);
}

TEST_F(LimitsTest, KilledClientLeavesTableUnchanged) {
  StartServer({});
  Process loader({HANGING_CLIENT, server_->address(), "load"});
  ASSERT_TRUE(WaitUntil([&] { return loader.out() == "suspended"; }));
  EXPECT_EQ(LoadRandomRows(*client_, 1, 1).value().load, LoadNumber{1})
      << "an open load must hold no lock";
  loader.SendSignal(SIGKILL);
  ASSERT_TRUE(WaitForMetric("zipper_active_loads", "0"));
  EXPECT_EQ(client_->Describe("t").value().versions, 1);
}

TEST_F(LimitsTest, IdleBatchLookupDoesNotBlockDrop) {
  StartServer({"--stall-timeout", "1s"});
  RawCall batch(server_->address(), "BatchAsOf");
  batch.Send(R"({"table":"t","keys":{"rows":1,"keys":[{"text":"YQ==","ends":[1]}]}})");
  ASSERT_TRUE(batch.Receive());
  EXPECT_EQ(client_->Drop("t"), absl::OkStatus());
  EXPECT_TRUE(absl::StartsWith(batch.Wait().status.message(), "[IDLE]"));
}

TEST_F(LimitsTest, StalledScanDoesNotBlockDrop) {
  StartServer({"--stall-timeout", "1s"});
  ASSERT_TRUE(LoadRandomRows(*client_, kLargeRowCount, kRowBytes).ok());
  RawCall scan(server_->address(), "Scan");
  scan.Send(R"({"table":"t"})");
  ASSERT_TRUE(WaitForMetric(
      R"(zipper_calls_total{code="DEADLINE_EXCEEDED",method="Scan",reason="IDLE"})", "1"));
  EXPECT_EQ(client_->Drop("t"), absl::OkStatus());
  EXPECT_FALSE(scan.Finish().status.ok());
}

TEST_F(LimitsTest, SuspendedClientDoesNotBlockDrop) {
  StartServer({"--stall-timeout", "1s"});
  ASSERT_TRUE(LoadRandomRows(*client_, kLargeRowCount, kRowBytes).ok());
  const Process reader({HANGING_CLIENT, server_->address(), "scan"});
  ASSERT_TRUE(WaitUntil([&] { return reader.out() == "suspended"; }));
  ASSERT_TRUE(WaitForMetric("zipper_active_scans", "0"));
  EXPECT_EQ(client_->Drop("t"), absl::OkStatus());
}

TEST(DefaultMemoryTest, IsAtMostHalfOfLowestCgroupLimit) {
  const TempDir root;
  const auto get_default_mib = [&] { return server::GetDefaultMemoryBytes(root.path()) >> 20; };
  EXPECT_EQ(get_default_mib(), 1024);
  root.WriteFile("proc/self/cgroup", "0::/pod/app\n");
  root.WriteFile("sys/fs/cgroup/pod/app/memory.max", "max\n");
  EXPECT_EQ(get_default_mib(), 1024);
  root.WriteFile("sys/fs/cgroup/pod/memory.max", "536870912\n");
  EXPECT_EQ(get_default_mib(), 256);
  root.WriteFile("proc/self/cgroup", "5:cpu:/x\n4:memory:/not/mounted\n");
  root.WriteFile("sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n");
  EXPECT_EQ(get_default_mib(), 128);
  root.WriteFile("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  EXPECT_EQ(get_default_mib(), 64);
}

}  // namespace
}  // namespace zipper::test
