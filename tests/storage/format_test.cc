// Every later release must read all data that release 0.1.0 stored.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/support/stored_files.h"
#include "tests/support/test_server.h"

namespace zipper::test {
namespace {

class Format1Test : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(
        RunProgram({"tar", "-xzf", GetFixturePath("files.tar.gz"), "-C", dir_.path()}).exit_code,
        0);
  }

  static std::string GetFixturePath(const std::string& name) {
    return GetSourcePath("tests/storage/format1/" + name);
  }

  TestServer StartServer(const std::string& data_directory) const {
    return TestServer({"--data-dir", dir_ / data_directory, "--archive-dir", dir_ / "archive",
                       "--page-versions", "1"});
  }

  static void CompactTables(const TestServer& server) {
    for (const char* table : {"people", "types"}) {
      EXPECT_EQ(server.Connect()->Compact(table).status(), absl::OkStatus());
    }
  }

  static void ExpectGoldenQueryResults(const TestServer& server) {
    const std::string binary_directory = std::filesystem::path(GetZipperPath()).parent_path();
    const ProcessResult result = RunProgram(
        {GetFixturePath("run-queries")},
        {"", {"ZIPPER_SERVER=" + server.address(), "PATH=" + binary_directory + ":/usr/bin:/bin"}});
    EXPECT_EQ(result.exit_code, 0) << result.err;
    EXPECT_EQ(result.out, ReadFile(GetFixturePath("expected_output.txt")));
  }

  void RestoreBackup(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {GetZipperdPath(), "restore", "--backup-dir", dir_ / "backup"});
    const ProcessResult result = RunProgram(flags);
    EXPECT_EQ(result.exit_code, 0) << result.err;
  }

  TempDir dir_;
};

TEST_F(Format1Test, OpensDataDirectoryAndArchive) {
  ExpectGoldenQueryResults(StartServer("data"));
  EXPECT_EQ(ReadFile(dir_ / "data/FORMAT"), "zipper format 2\n");
}

TEST_F(Format1Test, ResultsAreUnchangedDuringCompaction) {
  const TestServer server = StartServer("data");
  const std::jthread compaction_thread([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) CompactTables(server);
  });
  ExpectGoldenQueryResults(server);
}

TEST_F(Format1Test, ResultsAreUnchangedAfterCompaction) {
  CompactTables(StartServer("data"));
  EXPECT_GT(ReadSegmentFiles(dir_ / "data").size(), 2);
  ExpectGoldenQueryResults(StartServer("data"));
}

TEST_F(Format1Test, RestoresBackup) {
  RestoreBackup({"--data-dir", dir_ / "restored"});
  ExpectGoldenQueryResults(StartServer("restored"));
}

TEST_F(Format1Test, CompactsRestoredBackup) {
  RestoreBackup({"--data-dir", dir_ / "restored"});
  const TestServer server = StartServer("restored");
  CompactTables(server);
  ExpectGoldenQueryResults(server);
}

TEST_F(Format1Test, RestoreOfOneTableUpgradesDirectory) {
  std::filesystem::remove_all(dir_ / "data/tables/types");
  RestoreBackup({"--data-dir", dir_ / "data", "--table", "types"});
  EXPECT_EQ(ReadFile(dir_ / "data/FORMAT"), "zipper format 2\n");
}

TEST_F(Format1Test, UpgradedDirectoryKeepsItsIdentity) {
  StartServer("data");
  const std::string identity = ReadFile(dir_ / "data/IDENTITY");
  std::ofstream(dir_ / "data/FORMAT") << "zipper format 1\n";  // Keeps the inode.
  // The second start would detect a FORMAT file that the first had replaced.
  StartServer("data");
  ExpectGoldenQueryResults(StartServer("data"));
  EXPECT_EQ(ReadFile(dir_ / "data/IDENTITY"), identity);
}

TEST_F(Format1Test, RejectsNewerFormatWithoutModifyingIt) {
  dir_.WriteFile("data/FORMAT", "zipper format 3\n");
  const auto list_files = [&] {
    return RunProgram({"ls", "-lR", "--full-time", dir_ / "data"}).out;
  };
  const std::string listing_before = list_files();
  const ProcessResult server_result =
      RunProgram({GetZipperdPath(), "--data-dir", dir_ / "data", "--listen", "127.0.0.1:0",
                  "--metrics-listen", "127.0.0.1:0"});
  EXPECT_EQ(server_result.exit_code, 2);
  EXPECT_THAT(server_result.err, testing::HasSubstr("has format 3"));
  EXPECT_EQ(list_files(), listing_before);
}

}  // namespace
}  // namespace zipper::test
