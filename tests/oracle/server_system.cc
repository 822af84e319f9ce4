// The SystemUnderTest that is a zipperd subprocess, reached through gRPC.
#include "tests/oracle/system_under_test.h"
#include "tests/support/test_server.h"

namespace zipper::oracle {
namespace {

class ServerSystem : public SystemUnderTest {
 public:
  explicit ServerSystem(const TableConfig& config)
      : server_({"--max-batch", std::to_string(config.max_batch_bytes), "--page-versions",
                 std::to_string(1 + (config.columns.size() % 2))}) {}

  Client& client() override { return *client_; }

  absl::Status RunMaintenance(MaintenanceStep step, const std::string& table) override {
    if (step != MaintenanceStep::kRestart) return client_->Compact(table).status();
    // Every write so far was acknowledged, so it must survive the kill.
    server_.Kill();
    server_.Start();
    client_ = server_.Connect();
    return absl::OkStatus();
  }

 private:
  test::TestServer server_;
  std::unique_ptr<Client> client_ = server_.Connect();
};

}  // namespace

absl::StatusOr<std::unique_ptr<SystemUnderTest>> MakeServerSystem(const TableConfig& config) {
  return std::make_unique<ServerSystem>(config);
}

}  // namespace zipper::oracle
