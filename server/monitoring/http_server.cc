#include "server/monitoring/http_server.h"

#include "absl/strings/strip.h"
#include "model/error.h"

#include <httplib.h>

namespace zipper::server {

HttpServer::HttpServer(std::function<std::string()> scrape_metrics,
                       std::function<absl::Status()> check_ready)
    : http_(std::make_unique<httplib::Server>()) {
  // httplib defaults to SO_REUSEPORT, which would let two servers share a port silently.
  http_->set_socket_options([](int socket) {
    const int enabled = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
  });
  // A keep-alive connection would occupy one of the few worker threads.
  http_->set_keep_alive_max_count(1);
  http_->set_payload_max_length(0);
  http_->Get("/metrics", [scrape_metrics = std::move(scrape_metrics)](const httplib::Request&,
                                                                      httplib::Response& response) {
    response.set_content(scrape_metrics(), "text/plain; version=0.0.4");
  });
  http_->Get("/livez", [](const httplib::Request&, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  http_->Get("/readyz", [check_ready = std::move(check_ready)](const httplib::Request&,
                                                               httplib::Response& response) {
    const absl::Status ready = check_ready();
    response.status = ready.ok() ? 200 : 503;
    response.set_content((ready.ok() ? "ok" : ReasonOf(ready)) + "\n", "text/plain");
  });
}

HttpServer::~HttpServer() {
  if (!thread_.joinable()) return;
  http_->stop();
  thread_.join();
}

absl::StatusOr<std::string> HttpServer::Start(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = std::stoi(address.substr(colon + 1));
  const std::string host = address.substr(0, colon);
  const std::string unbracketed_host(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  if (port == 0) {
    port = http_->bind_to_any_port(unbracketed_host);
  } else if (!http_->bind_to_port(unbracketed_host, port)) {
    port = -1;
  }
  if (port < 0) {
    return MakeError(
        Reason::kUnavailable, "cannot listen on ", address,
        " for metrics; if the port is in use, set --metrics-listen to another address or to off");
  }
  thread_ = std::thread([this] { http_->listen_after_bind(); });
  // stop() has no effect until the accept loop is running.
  while (!http_->is_running()) std::this_thread::yield();
  return absl::StrCat(host, ":", port);
}

}  // namespace zipper::server
