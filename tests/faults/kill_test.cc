// Tests of a real server process: SIGKILL during writes and recovery, and file permissions.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "absl/time/clock.h"
#include "model/error.h"
#include "tests/faults/workload.h"
#include "tests/support/test_server.h"

namespace zipper::test {
namespace {

// Keeps the table small, since each round reads all of it.
constexpr int kRoundsPerTable = 10;

TableClient MakeTableClient(Client& client) {
  return {.load = [&](const LoadSpec& spec, RowBlock rows) -> absl::StatusOr<Receipt> {
            ZIPPER_ASSIGN_OR_RETURN(const auto load, client.BeginLoad("t", spec));
            ZIPPER_RETURN_IF_ERROR(load->Add(std::move(rows)));
            return load->Finish();
          },
          .undo = [&](const RepairSpec& spec) { return client.Undo("t", spec); },
          .scan = [&](const Sink<VersionBlock>& sink) { return client.Scan("t", {}, sink); },
          .list_loads = [&] { return client.Loads("t"); },
          .verify = [&] { return client.Verify("t"); }};
}

bool HasCompactedPages(const TestServer& server) {
  return testing::Value(HttpGet(server.metrics_address(), "/metrics").body,
                        testing::ContainsRegex("zipper_page_compactions_total\\S* [1-9]"));
}

class Kill : public testing::TestWithParam<bool> {};

TEST_P(Kill, PreservesAcknowledgedWritesAndLoadAtomicity) {
  TestServer server({"--max-batch", GetParam() ? "1" : "0", "--page-versions", "8"});
  std::mt19937 random(GetEnvInt("ZIPPER_SEED", 1));
  const auto sleep_up_to = [&](absl::Duration max_duration) {
    absl::SleepFor(max_duration * std::uniform_real_distribution<>()(random));
  };
  std::unique_ptr<Client> client = server.Connect();
  std::unique_ptr<Workload> workload;
  for (int round = 0; round < GetEnvInt("ZIPPER_KILL_ROUNDS", 24) && !HasFailure(); ++round) {
    SCOPED_TRACE(absl::StrCat("round ", round));
    if (round % kRoundsPerTable == 0) {
      ASSERT_EQ(client->Drop("t").ok(), round > 0);
      ASSERT_EQ(client->Create("t", MakeIdValueSchema()).status(), absl::OkStatus());
      workload = std::make_unique<Workload>();
    }
    workload->Start(MakeTableClient(*client));
    // In these rounds, the kill is likely to interrupt a page compaction.
    if (round % 4 == 3) {
      EXPECT_TRUE(WaitUntil([&] { return HasCompactedPages(server); }));
    }
    const absl::Time start_time = absl::Now();
    workload->WaitForLoads(2);
    sleep_up_to(absl::Now() - start_time);
    workload->AllowFailures();
    server.Kill();
    workload->Stop();
    if (round % 3 == 0) {
      const Process killed_while_recovering({GetZipperdPath(), "--data-dir", server.data_dir(),
                                             "--listen", "127.0.0.1:0", "--metrics-listen", "off"});
      sleep_up_to(absl::Milliseconds(60));
    }
    client.reset();
    server.Start();
    client = server.Connect();
    workload->CheckTable(MakeTableClient(*client), workload->GetAcknowledgedWrites());
    workload->RetryUnacknowledgedLoads(MakeTableClient(*client));
  }
  workload->CheckTable(MakeTableClient(*client), workload->GetAcknowledgedWrites());
}

TEST(FilePermissions, AllowOnlyTheOwner) {
  namespace fs = std::filesystem;
  umask(0);
  TestServer server;
  const std::unique_ptr<Client> client = server.Connect();
  ASSERT_TRUE(client->Create("t", MakeIdValueSchema()).ok());
  for (const int day : {1, 2}) {
    ASSERT_TRUE(MakeTableClient(*client)
                    .load(MakeDeltaSpec(day), MakeIdValueRows(0, 1, std::to_string(day)))
                    .ok());
  }
  ASSERT_TRUE(client->Prune("t", {.before = "2000-01-09", .archive = true}).ok());
  ASSERT_TRUE(client->Backup().ok());
  ASSERT_EQ(server.Stop(), 0);
  const TempDir restore_directory;
  ASSERT_EQ(
      RunProgram({GetZipperdPath(), "restore", "--backup-dir", server.backup_dir(), "--data-dir",
                  restore_directory / "data", "--archive-dir", restore_directory / "archive"})
          .exit_code,
      0);
  for (const std::string& directory :
       {server.data_dir(), server.backup_dir(), server.archive_dir(), restore_directory.path()}) {
    EXPECT_FALSE(fs::is_empty(directory));
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory)) {
      EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, Kill, testing::Bool(),
                         [](const auto& info) { return info.param ? "Ingested" : "Batched"; });

}  // namespace
}  // namespace zipper::test
