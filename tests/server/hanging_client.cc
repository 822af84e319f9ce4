// Usage: hanging_client ADDRESS load|scan
//
// Starts that RPC on table "t" and suspends itself with SIGSTOP in the middle of it.
#include <csignal>
#include <iostream>

#include "client/client.h"

namespace {

absl::Status SuspendProcess() {
  std::cout << "suspended" << std::flush;
  std::raise(SIGSTOP);
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto client = zipper::Client::Connect({.server = argv[1]}).value();
  if (std::string_view(argv[2]) == "scan") {
    return client->Scan("t", {}, [](zipper::VersionBlock&) { return SuspendProcess(); }).raw_code();
  }
  const auto load = client->BeginLoad("t", {.columns = {"k", "v"}, .date = "2021-01-01"}).value();
  zipper::RowBlock block{.rows = 1, .values = zipper::Block(2)};
  for (zipper::Column& column : block.values) column.Append(zipper::Value::Text("half"));
  const absl::Status add_status = load->Add(std::move(block));
  return (add_status.ok() ? SuspendProcess() : add_status).raw_code();
}
