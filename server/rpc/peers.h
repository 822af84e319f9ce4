#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "server/cluster.h"
#include "server/options.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace zipper::server {

// Channels to the other nodes, for forwarded writes. Thread-safe.
class PeerConnections {
 public:
  explicit PeerConnections(TlsOptions tls) : tls_(std::move(tls)) {}

  absl::StatusOr<std::shared_ptr<grpc::Channel>> GetChannel(const std::string& address);

  // Tracks a write to `table` that is being forwarded to `address`, until `context` is destroyed.
  void TrackWrite(std::weak_ptr<grpc::ClientContext> context, std::string table,
                  std::string address);
  // Cancels the tracked writes whose table has a new leader: the old leader may be frozen or
  // partitioned, and would block them for a minute. Call it several times per second.
  void CancelWritesToFormerLeaders(Cluster& cluster);

 private:
  struct ForwardedWrite {
    std::weak_ptr<grpc::ClientContext> context;
    std::string table;
    std::string address;
    absl::Time last_confirmed_time;  // When `table` was last seen to have no other leader.
  };

  const TlsOptions tls_;
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<grpc::Channel>> channels_ ABSL_GUARDED_BY(mutex_);
  std::vector<ForwardedWrite> forwarded_writes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::server
