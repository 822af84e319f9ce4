// A real zipperd for tests.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/client.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace zipper::test {

// Runs zipperd on free loopback ports, with its own data, backup and archive directories. The
// process is killed on destruction.
class TestServer {
 public:
  // Starts the server. `flags` override the default ports and directories.
  explicit TestServer(std::vector<std::string> flags = {}, RunOptions options = {});

  // Starts the server again with the same directories and ports, and returns once it is listening.
  // Throws, with the server's log, if it exits instead.
  void Start();
  // Sends SIGTERM, and returns the exit code.
  int Stop();
  void Kill();
  void Restart() {
    Stop();
    Start();
  }

  // Returns a client of this server; `options.server` is overwritten.
  std::unique_ptr<Client> Connect(ClientOptions options = {}) const;

  const std::string& address() const { return address_; }
  const std::string& metrics_address() const { return metrics_address_; }
  std::string data_dir() const { return directory_ / "data"; }
  std::string backup_dir() const { return directory_ / "backup"; }
  std::string archive_dir() const { return directory_ / "archive"; }
  // Changes take effect at the next start.
  std::vector<std::string>& flags() { return flags_; }
  // process() and log() refer to the most recent start.
  Process& process() const { return *process_; }
  std::string log() const { return process_->err(); }

 private:
  TempDir directory_;
  std::vector<std::string> flags_;
  RunOptions options_;
  std::string address_ = "127.0.0.1:0";
  std::string metrics_address_ = "127.0.0.1:0";
  std::unique_ptr<Process> process_;
};

struct HttpReply {
  int status = 0;  // 0 if there was no response.
  std::string body;
};

// For a server's metrics and probes: HttpGet(server.metrics_address(), "/readyz").
HttpReply HttpGet(const std::string& address, const std::string& path);

}  // namespace zipper::test
