#include <algorithm>
#include <fstream>

#include "server/monitoring/job_registry.h"
#include "tests/server/helpers.h"

#include <gtest/gtest.h>

namespace zipper::test {
namespace {

constexpr char kSyncJobLabels[] = R"({kind="sync",name="a \"b\"",table="t"})";

JobReport MakeSyncReport(const std::string& error = "") {
  return {.kind = "sync", .name = R"(a "b")", .error = error};
}

std::string GetJobMetric(const TestServer& server, const std::string& name) {
  return GetMetric(server, "zipper_job_" + name + kSyncJobLabels);
}

TEST(JobsTest, FailureOfMissingTableLastsUntilSuccessOrRetirement) {
  const TestServer server;
  const auto client = server.Connect();
  ASSERT_TRUE(client->ReportJob("t", MakeSyncReport(std::string(5000, 'e'))).ok());
  EXPECT_EQ(client->ListJobs("t").value().at(0).error, std::string(1024, 'e'));
  EXPECT_EQ(GetJobMetric(server, "failed"), "1");
  EXPECT_EQ(GetJobMetric(server, "last_success_timestamp_seconds"), "");

  JobReport progress = MakeSyncReport();
  progress.lag = 7;
  progress.running = true;
  ASSERT_TRUE(client->ReportJob("t", progress).ok());
  EXPECT_EQ(GetJobMetric(server, "failed"), "0");
  EXPECT_EQ(GetJobMetric(server, "running"), "1");
  EXPECT_EQ(GetJobMetric(server, "lag"), "7");
  const absl::Time success_time = client->ListJobs("t").value().at(0).at;

  ASSERT_TRUE(client->ReportJob("t", MakeSyncReport("again")).ok());
  EXPECT_EQ(client->ListJobs("t").value().at(0).last_success_at, success_time);
  progress.retired = true;
  ASSERT_TRUE(client->ReportJob("t", progress).ok());
  EXPECT_TRUE(client->ListJobs("t").value().empty());
  EXPECT_EQ(GetJobMetric(server, "failed"), "");
  EXPECT_NE(GetJobMetric(server, "last_report_timestamp_seconds"), "");
}

TEST(JobsTest, FailureSurvivesRestartButItsMessageDoesNot) {
  TestServer server;
  ASSERT_TRUE(server.Connect()->ReportJob("t", MakeSyncReport()).ok());
  ASSERT_TRUE(server.Connect()->ReportJob("t", MakeSyncReport("key alice")).ok());
  const JobReport before = server.Connect()->ListJobs("t").value().at(0);
  server.Kill();
  std::ofstream(server.data_dir() + "/jobs", std::ios::app) << "a corrupt line\n";
  server.Start();
  const std::vector<JobReport> after = server.Connect()->ListJobs("t").value();
  ASSERT_EQ(after.size(), 1);
  EXPECT_EQ(after[0].name, before.name);
  EXPECT_EQ(after[0].error, "see the job's output; the server has restarted since");
  EXPECT_EQ(absl::ToUnixMicros(after[0].last_success_at.value()),
            absl::ToUnixMicros(before.last_success_at.value()));
  EXPECT_EQ(GetJobMetric(server, "failed"), "1");
}

TEST(JobsTest, EraseHidesTheMessageAndDropHidesTheJob) {
  const TestServer server;
  const auto client = server.Connect();
  ASSERT_TRUE(CreateTable(*client).ok());
  ASSERT_TRUE(client->ReportJob("t", MakeSyncReport("key alice")).ok());
  ASSERT_TRUE(client->Erase("t", {"alice"}).ok());
  EXPECT_EQ(client->ListJobs("t").value().at(0).error,
            "see the job's output; keys have been erased since");
  ASSERT_TRUE(client->Drop("t").ok());
  EXPECT_EQ(GetJobMetric(server, "failed"), "");
  ASSERT_TRUE(CreateTable(*client).ok());
  EXPECT_TRUE(client->ListJobs("t").value().empty());
}

TEST(JobsTest, ReadTokenReportsOnlyPublishersOfItsTables) {
  const TempDir directory;
  const TestServer server(
      {"--token-file", directory.WriteFile("tokens", "bi read secret-of-the-read t\n")});
  const auto client = server.Connect({.token = "secret-of-the-read"});
  EXPECT_TRUE(client->ReportJob("t", {.kind = "publish"}).ok());
  EXPECT_TRUE(absl::IsPermissionDenied(client->ReportJob("t", {.kind = "consume"})));
  EXPECT_TRUE(absl::IsPermissionDenied(client->ReportJob("other", {.kind = "publish"})));
  for (const std::string& name : {std::string("a\nb"), std::string(257, 'n')}) {
    EXPECT_TRUE(absl::IsInvalidArgument(client->ReportJob("t", {.kind = "publish", .name = name})));
  }
  EXPECT_EQ(client->ListJobs("t").value().size(), 1);
}

class JobRegistryTest : public testing::Test {
 protected:
  std::vector<std::string> ListNames(absl::Time now) {
    std::vector<std::string> names;
    for (const JobReport& report : registry_.List(*store_, "t", now)) names.push_back(report.name);
    return names;
  }

  const absl::Time start_time_ = absl::FromUnixSeconds(1'600'000'000);
  TempDir directory_;
  std::unique_ptr<storage::Store> store_ =
      storage::Store::Open({.data_dir = directory_ / "data"}).value();
  server::JobRegistry registry_{directory_ / "jobs"};
};

TEST_F(JobRegistryTest, ReportsExpire) {
  registry_.Record(*store_, "t", {.kind = "sync", .name = "nightly", .at = start_time_});
  registry_.Record(*store_, "t", {.kind = "sync", .name = "typo", .error = "e", .at = start_time_});
  EXPECT_EQ(ListNames(start_time_ + absl::Hours(47)).size(), 2);
  EXPECT_EQ(ListNames(start_time_ + absl::Hours(34 * 24)), std::vector<std::string>{"nightly"});
  EXPECT_TRUE(ListNames(start_time_ + absl::Hours(36 * 24)).empty());
}

TEST_F(JobRegistryTest, LimitEvictsTheOldestSuccessBeforeAnyFailure) {
  registry_.Record(*store_, "t", {.kind = "sync", .name = "0", .error = "e", .at = start_time_});
  for (size_t i = 1; i <= server::kMaxJobsPerTableAndKind; ++i) {
    registry_.Record(
        *store_, "t",
        {.kind = "sync", .name = absl::StrCat(i), .at = start_time_ + absl::Seconds(i)});
  }
  const std::vector<std::string> names = ListNames(start_time_);
  EXPECT_EQ(names.size(), server::kMaxJobsPerTableAndKind);
  EXPECT_TRUE(std::ranges::contains(names, "0"));
  EXPECT_FALSE(std::ranges::contains(names, "1"));
}

TEST_F(JobRegistryTest, TotalNumberOfJobsIsBounded) {
  std::string lines = absl::StrCat("t 0 sync \"\" ", absl::ToUnixMicros(start_time_), " 0 0 0 0\n");
  for (size_t i = 0; i < server::kMaxJobsPerKind; ++i) {
    absl::StrAppend(&lines, "t", i, " 0 publish \"\" ", absl::ToUnixMicros(start_time_) + i + 1,
                    " 0 0 0 0\n");
  }
  server::JobRegistry registry(directory_.WriteFile("full", lines));
  const auto count_jobs = [&](const std::string& table) {
    return registry.List(*store_, table, start_time_).size();
  };
  // The oldest job of the same kind is evicted, although the sync is older.
  registry.Record(*store_, "u",
                  {.kind = "publish", .name = "a", .at = start_time_ + absl::Hours(1)});
  EXPECT_EQ(count_jobs("t"), 1);
  EXPECT_EQ(count_jobs("t0"), 0);
  // Once a table has more jobs than the others, it displaces its own.
  for (const char* name : {"b", "c", "d"}) {
    registry.Record(*store_, "u",
                    {.kind = "publish", .name = name, .at = start_time_ + absl::Hours(1)});
  }
  EXPECT_EQ(count_jobs("u"), 2);
  EXPECT_EQ(count_jobs("t2"), 1);
}

}  // namespace
}  // namespace zipper::test
