// Implements grpc.health.v1. gRPC's built-in service would start threads that also poll the
// sockets, and every GetAsOf request read by one of them would need a thread handoff.
#pragma once

#include <atomic>

#include "server/health.grpc.pb.h"
#include "server/rpc/call_limits.h"

namespace zipper::server {

class HealthService final : public grpc::health::v1::Health::Service {
 public:
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  // Bounded because each Watch stream occupies a thread and requires no credential.
  static constexpr int kMaxWatchers = 256;

  explicit HealthService(Watchdog& watchdog) : watchdog_(watchdog) {}

  void SetServing(bool serving) { serving_ = serving; }

  grpc::Status Check(grpc::ServerContext* context, const Request* request,
                     Response* response) override;
  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* stream) override;

 private:
  Response::ServingStatus GetServingStatus(const Request& request) const;

  Watchdog& watchdog_;
  std::atomic<bool> serving_ = false;
  ConcurrencyLimiter watcher_limiter_{kMaxWatchers, "Watch streams"};
};

}  // namespace zipper::server
