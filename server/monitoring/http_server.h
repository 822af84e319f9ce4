#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace zipper::server {

// Serves /metrics, /livez and /readyz over plain HTTP, so that probes need no certificate.
class HttpServer {
 public:
  // The callbacks run on the HTTP worker threads, and must be thread-safe.
  HttpServer(std::function<std::string()> scrape_metrics,
             std::function<absl::Status()> check_ready);
  ~HttpServer();

  // Listens on `address`, which is HOST:PORT, and returns it with the port actually bound.
  absl::StatusOr<std::string> Start(const std::string& address);

 private:
  const std::unique_ptr<httplib::Server> http_;
  std::thread thread_;
};

}  // namespace zipper::server
