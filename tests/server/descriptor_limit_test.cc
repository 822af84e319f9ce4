// Tests of a server under a low limit on file descriptors.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "tests/server/helpers.h"

namespace zipper::test {
namespace {

class DescriptorLimitTest : public testing::Test {
 protected:
  // Stops the running server, if any, and starts one under the limits `soft_and_hard`.
  void RestartServer(const std::string& soft_and_hard, const std::vector<std::string>& flags = {}) {
    if (server_) {
      server_->SendSignal(SIGTERM);
      ASSERT_EQ(server_->Wait().exit_code, 0);
    }
    const std::string address_file = directory_ / "address";
    std::filesystem::remove(address_file);
    std::vector<std::string> command = {"prlimit",
                                        "--nofile=" + soft_and_hard,
                                        GetZipperdPath(),
                                        "--data-dir",
                                        directory_ / "data",
                                        "--backup-dir",
                                        directory_ / "backup",
                                        "--listen",
                                        "127.0.0.1:0",
                                        "--metrics-listen",
                                        "off",
                                        "--address-file",
                                        address_file};
    command.append_range(flags);
    server_.emplace(command);
    WaitUntil([&] { return std::filesystem::exists(address_file) || !server_->running(); });
    ASSERT_TRUE(server_->running()) << server_->err();
    const std::string addresses = ReadFile(address_file);
    client_ = Client::Connect({.server = addresses.substr(0, addresses.find('\n'))}).value();
  }

  absl::Status LoadKey(const std::string& table, const std::string& key) {
    ZIPPER_ASSIGN_OR_RETURN(
        const auto load, client_->BeginLoad(table, {.columns = {"k", "v"}, .date = "2021-01-01"}));
    RowBlock block{.rows = 1, .values = Block(2)};
    for (Column& column : block.values) column.Append(Value::Text(key));
    ZIPPER_RETURN_IF_ERROR(load->Add(std::move(block)));
    return load->Finish().status();
  }

  void CreateAndLoadTables(int table_count) {
    for (int i = 0; i < table_count; ++i) {
      ASSERT_EQ(CreateTable(*client_, absl::StrCat("t", i)), absl::OkStatus());
      ASSERT_EQ(LoadKey(absl::StrCat("t", i), "first"), absl::OkStatus());
    }
  }

  // Loads a second key into each table, verifies it, and backs up all tables.
  void ExpectTablesWork(size_t table_count) {
    const std::vector<TableInfo> tables = client_->Tables().value();
    ASSERT_EQ(tables.size(), table_count);
    for (const TableInfo& table : tables) {
      ASSERT_EQ(LoadKey(table.name, "second"), absl::OkStatus());
      const VerifyReport report = client_->Verify(table.name).value();
      EXPECT_EQ(report.fault_count, 0);
      EXPECT_EQ(report.keys, table.live_keys + 1);
    }
    EXPECT_EQ(client_->Backup().value().tables, table_count);
  }

  TempDir directory_;
  std::optional<Process> server_;
  std::unique_ptr<Client> client_;
};

TEST_F(DescriptorLimitTest, TablesBeyondSoftLimitRestartAndBackUp) {
  ASSERT_NO_FATAL_FAILURE(RestartServer("64:512"));
  ASSERT_NO_FATAL_FAILURE(CreateAndLoadTables(20));
  ASSERT_NO_FATAL_FAILURE(RestartServer("64:512"));
  ExpectTablesWork(20);
}

TEST_F(DescriptorLimitTest, TableBeyondHardLimitIsRejectedAndOthersRestartAndBackUp) {
  ASSERT_NO_FATAL_FAILURE(RestartServer("160:160"));
  ASSERT_NO_FATAL_FAILURE(CreateAndLoadTables(20));
  const absl::Status status = CreateTable(*client_, "excess");
  EXPECT_EQ(ReasonOf(status), "BUSY");
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr("(ulimit -Hn) of at least 2048"));
  ASSERT_NO_FATAL_FAILURE(RestartServer("160:160"));
  ExpectTablesWork(20);
}

TEST_F(DescriptorLimitTest, TableWithMoreSstFilesThanHardLimitRestartsAndBacksUp) {
  // Each ingested load of a new key adds a file that overlaps no other, so none are merged.
  ASSERT_NO_FATAL_FAILURE(RestartServer("64:64", {"--max-batch", "1"}));
  ASSERT_NO_FATAL_FAILURE(CreateAndLoadTables(1));
  for (int i = 0; i < 80; ++i)
    ASSERT_EQ(LoadKey("t0", absl::StrCat("key", 100 + i)), absl::OkStatus());
  ASSERT_GT(
      std::ranges::distance(std::filesystem::directory_iterator(directory_ / "data/tables/t0")),
      64);
  ASSERT_NO_FATAL_FAILURE(RestartServer("64:64"));
  ExpectTablesWork(1);
}

}  // namespace
}  // namespace zipper::test
