#include "tests/support/test_server.h"

#include <csignal>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include <httplib.h>

namespace zipper::test {

TestServer::TestServer(std::vector<std::string> flags, RunOptions options)
    : flags_(std::move(flags)), options_(std::move(options)) {
  std::filesystem::create_directory(backup_dir());
  std::filesystem::create_directory(archive_dir());
  Start();
}

void TestServer::Start() {
  const std::string address_file = directory_ / "address";
  std::vector<std::string> command = {
      GetZipperdPath(), "--data-dir",     data_dir(),  "--backup-dir", backup_dir(),
      "--archive-dir",  archive_dir(),    "--listen",  address_,       "--metrics-listen",
      metrics_address_, "--address-file", address_file};
  command.insert(command.end(), flags_.begin(), flags_.end());
  const auto is_listening = [&] { return std::filesystem::exists(address_file); };
  // Retry, because another test's connection may briefly occupy the previous port.
  WaitUntil([&] {
    process_.reset();
    std::filesystem::remove(address_file);
    process_ = std::make_unique<Process>(command, options_);
    WaitUntil([&] { return is_listening() || !process_->running(); });
    return is_listening() || !log().contains("cannot listen");
  });
  if (!is_listening()) throw std::runtime_error("zipperd did not start:\n" + log());
  std::istringstream(ReadFile(address_file)) >> address_ >> metrics_address_;
}

int TestServer::Stop() {
  process_->SendSignal(SIGTERM);
  return process_->Wait().exit_code;
}

void TestServer::Kill() {
  process_->SendSignal(SIGKILL);
  process_->Wait();
}

std::unique_ptr<Client> TestServer::Connect(ClientOptions options) const {
  options.server = address_;
  absl::StatusOr<std::unique_ptr<Client>> client = Client::Connect(options);
  if (!client.ok()) throw std::runtime_error(client.status().ToString());
  return *std::move(client);
}

HttpReply HttpGet(const std::string& address, const std::string& path) {
  httplib::Client client("http://" + address);
  client.set_read_timeout(60);
  const httplib::Result result = client.Get(path);
  return result ? HttpReply{result->status, result->body} : HttpReply{};
}

}  // namespace zipper::test
