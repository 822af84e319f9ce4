// Routes a write RPC to the leader of its table's partition.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/cluster.h"
#include "server/rpc/call.h"
#include "server/rpc/peers.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

namespace zipper::server {

// Handles one call, which it forwards at most one hop. Not thread-safe.
class WriteForwarder {
 public:
  // The connection and client context for one attempt to forward the write.
  struct Route {
    std::string address;
    std::shared_ptr<grpc::Channel> channel;
    std::shared_ptr<grpc::ClientContext> context;
  };

  WriteForwarder(Call& call, Cluster& cluster, PeerConnections& peers)
      : call_(call), cluster_(cluster), peers_(peers) {}

  // Calls `run_locally` if this node is the leader, and `forward` otherwise. Retries during a
  // leader change, unless Call::MarkAccepted has been called. REQUIRES: Call::SetTable succeeded.
  absl::Status RunOnLeader(absl::FunctionRef<absl::Status()> run_locally,
                           absl::FunctionRef<absl::Status(const Route&)> forward);
  // Converts the leader's `result` to the call's status, and passes its commit trailers on.
  absl::Status RelayLeaderStatus(const Route& route, const grpc::Status& result);

 private:
  // Returns a connected route to the leader, or nullopt if this node is the leader.
  absl::StatusOr<std::optional<Route>> FindLeader(absl::Time deadline);

  Call& call_;
  Cluster& cluster_;
  PeerConnections& peers_;
};

}  // namespace zipper::server
