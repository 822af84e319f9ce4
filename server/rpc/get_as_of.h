// Serves GetAsOf on completion queues, because a thread handoff would cost more than the lookup
// itself. The polling threads run nothing else, so a lookup never waits behind a load.
#pragma once

#include <latch>
#include <memory>
#include <thread>
#include <vector>

#include "server/rpc/service.h"

#include <grpcpp/server_builder.h>

namespace zipper::server {

class GetAsOfPoller {
 public:
  GetAsOfPoller(Service& service, grpc::ServerBuilder& builder);

  // Starts the polling threads. REQUIRES: the server is built.
  void Start();
  // Joins the polling threads. REQUIRES: the server is shut down and not yet destroyed.
  void Join();

 private:
  Service& service_;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::latch active_queues_;  // Counts the queues that can still request a call.
  std::vector<std::jthread> threads_;
};

}  // namespace zipper::server
