// Tests of `zipper backup` and `zipperd restore`, with real servers and directories.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/test_server.h"

namespace zipper::test {
namespace {

class BackupCliTest : public testing::Test {
 protected:
  ProcessResult RunZipper(std::vector<std::string> arguments, const std::string& input = "") const {
    arguments.insert(arguments.begin(), GetZipperPath());
    return RunProgram(arguments, {input, {"ZIPPER_SERVER=" + server_.address()}});
  }

  void LoadKey(const std::string& table, const std::string& key) const {
    ASSERT_EQ(RunZipper({"apply", table, "-", "--date", "2021-01-01"}, "id,value\n" + key + ",v\n")
                  .exit_code,
              0);
  }

  void CreateLoadedTable(const std::string& table) const {
    ASSERT_EQ(RunZipper({"create", table, "--key", "id", "--columns", "id,value"}).exit_code, 0);
    LoadKey(table, "first");
  }

  int64_t GetMaxSurrogateKey() const {
    int64_t max_surrogate_key = 0;
    const absl::Status status = server_.Connect()->Scan("t", {}, [&](VersionBlock& block) {
      for (const SurrogateKey key : block.surrogate_keys) {
        max_surrogate_key = std::max<int64_t>(max_surrogate_key, Number(key));
      }
      return absl::OkStatus();
    });
    EXPECT_TRUE(status.ok()) << status;
    return max_surrogate_key;
  }

  TestServer server_;
  TempDir dir_;
};

TEST_F(BackupCliTest, QuarantinedTableIsReportedRetainedAndRestoredAlone) {
  CreateLoadedTable("t");
  CreateLoadedTable("u");
  ASSERT_EQ(RunZipper({"backup"}).exit_code, 0);
  LoadKey("u", "second");
  server_.Stop();
  std::filesystem::resize_file(server_.data_dir() + "/tables/t/CURRENT", 3);
  server_.flags() = {"--backups-kept", "1"};
  server_.Start();
  for (int i = 0; i < 2; ++i) {
    const ProcessResult backup = RunZipper({"backup"});
    EXPECT_EQ(backup.exit_code, 1);
    EXPECT_THAT(backup.err, testing::HasSubstr("is incomplete: table t: "));
    EXPECT_THAT(backup.err, testing::HasSubstr("Retaining backup 1"));
  }
  server_.Stop();

  const ProcessResult restore =
      RunProgram({GetZipperdPath(), "restore", "--table", "t", "--backup-dir", server_.backup_dir(),
                  "--data-dir", server_.data_dir()});
  EXPECT_EQ(restore.exit_code, 0) << restore.err;
  server_.Start();
  EXPECT_EQ(RunZipper({"get", "t", "first"}).exit_code, 0);
  EXPECT_EQ(RunZipper({"get", "u", "second"}).exit_code, 0);
  EXPECT_EQ(RunZipper({"backup"}).exit_code, 0);
  EXPECT_FALSE(std::filesystem::exists(server_.backup_dir() + "/backup-1"));
}

TEST_F(BackupCliTest, RestoreRaisesDescriptorLimit) {
  CreateLoadedTable("t");
  ASSERT_EQ(RunZipper({"backup"}).exit_code, 0);
  const ProcessResult restore =
      RunProgram({"prlimit", "--nofile=8:", GetZipperdPath(), "restore", "--backup-dir",
                  server_.backup_dir(), "--data-dir", dir_ / "restored"});
  EXPECT_EQ(restore.exit_code, 0) << restore.err;
}

TEST_F(BackupCliTest, ServerOnCopyOfDataDirectoryReusesNoSurrogateKey) {
  CreateLoadedTable("t");
  server_.Stop();
  std::filesystem::copy(server_.data_dir(), dir_ / "copy",
                        std::filesystem::copy_options::recursive);
  std::filesystem::rename(server_.data_dir(), dir_ / "renamed");
  server_.flags() = {"--data-dir", dir_ / "renamed", "--backup-dir", ""};
  server_.Start();
  LoadKey("t", "second");
  EXPECT_EQ(GetMaxSurrogateKey(), 2);

  server_.flags() = {"--data-dir", dir_ / "copy", "--backup-dir", ""};
  server_.Restart();
  LoadKey("t", "third");
  const int64_t surrogate_key = GetMaxSurrogateKey();
  EXPECT_GT(surrogate_key, 2);
  server_.Restart();
  LoadKey("t", "fourth");
  EXPECT_EQ(GetMaxSurrogateKey(), surrogate_key + 1);
}

TEST_F(BackupCliTest, RetainsBackupOfFirstReleaseOnEmptyDataDirectory) {
  ASSERT_EQ(RunProgram({"tar", "-xzf", GetSourcePath("tests/storage/format1/files.tar.gz"), "-C",
                        dir_.path()})
                .exit_code,
            0);
  server_.flags() = {"--backup-dir", dir_ / "backup", "--backups-kept", "1"};
  server_.Restart();
  for (int i = 0; i < 2; ++i)
    EXPECT_THAT(RunZipper({"backup"}).err, testing::HasSubstr("Retaining backup 1"));
  const ProcessResult restore = RunProgram({GetZipperdPath(), "restore", "--backup-dir",
                                            dir_ / "backup", "--data-dir", dir_ / "restored"});
  EXPECT_EQ(restore.exit_code, 0) << restore.err;
  EXPECT_THAT(restore.out, testing::HasSubstr("is from backup 1"));
}

}  // namespace
}  // namespace zipper::test
