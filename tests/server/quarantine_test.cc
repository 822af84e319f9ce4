// Tests of a server whose table "t" cannot be opened, and whose table "healthy" can.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/server/helpers.h"

namespace zipper::test {
namespace {

using testing::HasSubstr;

class QuarantineTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(CreateTable(*client_), absl::OkStatus());
    ASSERT_EQ(CreateTable(*client_, "healthy"), absl::OkStatus());
    ASSERT_TRUE(LoadRandomRows(*client_, 10, 10).ok());
    ASSERT_TRUE(client_->Compact("t").ok());
    ASSERT_EQ(server_.Stop(), 0);
  }

  void StartServer() {
    server_.Start();
    client_ = server_.Connect();
  }

  // Returns the contents of the files of "t", by path.
  std::map<std::string, std::string> ReadTableFiles() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(table_directory_)) {
      files[entry.path()] = ReadFile(entry.path());
    }
    return files;
  }

  ProcessResult RunZipper(std::vector<std::string> command) const {
    command.insert(command.begin(), GetZipperPath());
    return RunProgram(command, {.environment = {"ZIPPER_SERVER=" + server_.address()}});
  }

  TestServer server_;
  std::unique_ptr<Client> client_ = server_.Connect();
  const std::string table_directory_ = server_.data_dir() + "/tables/t";
};

TEST_F(QuarantineTest, CorruptTableReturnsDataLossAndOthersAreServed) {
  for (const auto& [path, bytes] : ReadTableFiles()) {
    if (path.ends_with(".sst")) std::ofstream(path) << std::string(bytes.size(), 'x');
  }
  const auto corrupt_files = ReadTableFiles();
  StartServer();

  for (const absl::Status& status :
       {client_->Describe("t").status(), client_->Verify("t").status(),
        client_->Compact("t").status(), client_->Erase("t", {"k"}).status(),
        LoadRandomRows(*client_, 1, 1).status(),
        CallJson(server_.address(), "GetAsOf", R"({"table":"t","key":["k"]})").status}) {
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr("zipperd restore --table t"));
  }
  EXPECT_EQ(ReasonOf(CreateTable(*client_)), "TABLE_EXISTS");
  EXPECT_TRUE(client_->Erase("healthy", {"k"}).ok());
  EXPECT_TRUE(client_->Verify("healthy").ok());

  const ProcessResult listing = RunZipper({"tables", "--output", "csv"});
  EXPECT_EQ(listing.exit_code, 0);
  EXPECT_THAT(listing.out, HasSubstr("\nhealthy,k,"));
  EXPECT_THAT(listing.out, HasSubstr("\nt,,"));
  EXPECT_THAT(listing.err, HasSubstr("table t: quarantined"));

  EXPECT_EQ(HttpGet(server_.metrics_address(), "/readyz").status, 200);
  EXPECT_EQ(GetMetric(server_, R"(zipper_table_quarantined{table="t"})"), "1");
  EXPECT_EQ(GetMetric(server_, R"(zipper_table_quarantined{table="healthy"})"), "0");
  EXPECT_TRUE(WaitUntil(
      [&] { return server_.log().contains(R"("event":"table_quarantined","table":"t")"); }));
  EXPECT_EQ(server_.Stop(), 0);
  EXPECT_TRUE(ReadTableFiles() == corrupt_files);
}

TEST_F(QuarantineTest, MissingFileQuarantinesTableUntilItReturns) {
  for (const char* name : {"CURRENT", "COMMITTED"}) {
    const std::string path = absl::StrCat(table_directory_, "/", name);
    std::filesystem::rename(path, path + ".moved");
    StartServer();
    EXPECT_TRUE(absl::IsDataLoss(client_->Describe("t").status())) << name;
    ASSERT_EQ(server_.Stop(), 0);
    std::filesystem::rename(path + ".moved", path);
  }
  StartServer();
  EXPECT_EQ(client_->Verify("t").value().keys, 10);
}

TEST_F(QuarantineTest, QuarantinedTableCanBeDroppedAndCreatedAgain) {
  std::ofstream(table_directory_ + "/COMMITTED") << "corrupt";
  StartServer();
  EXPECT_THAT(RunZipper({"drop", "t"}).err, HasSubstr("--yes"));
  EXPECT_EQ(RunZipper({"drop", "t", "--yes"}).exit_code, 0);
  EXPECT_FALSE(std::filesystem::exists(table_directory_));
  EXPECT_EQ(GetMetric(server_, R"(zipper_table_quarantined{table="t"})"), "");
  EXPECT_EQ(CreateTable(*client_), absl::OkStatus());
  EXPECT_TRUE(LoadRandomRows(*client_, 1, 1).ok());
}

}  // namespace
}  // namespace zipper::test
