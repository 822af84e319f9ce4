#include "server/rpc/peers.h"

#include "absl/time/clock.h"
#include "model/error.h"
#include "proto/channel.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>

namespace zipper::server {
namespace {

// Time for a former leader that is still alive to reply. Only it knows whether the write committed.
constexpr absl::Duration kFormerLeaderGracePeriod = absl::Seconds(2);

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::Channel>> PeerConnections::GetChannel(
    const std::string& address) {
  const MutexLock lock(mutex_);
  // Drop disconnected channels, so that each new connection loads the current certificates.
  std::erase_if(channels_, [](const auto& entry) {
    return entry.second->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY;
  });
  if (const auto cached = channels_.find(address); cached != channels_.end()) return cached->second;
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (!tls_.cert_file.empty()) {
    const std::string& ca_file =
        tls_.peer_ca_file.empty() ? tls_.client_ca_file : tls_.peer_ca_file;
    ZIPPER_ASSIGN_OR_RETURN(credentials,
                            proto::MakeTlsCredentials(ca_file, tls_.cert_file, tls_.key_file));
  }
  return channels_[address] = proto::OpenChannel(address, credentials);
}

void PeerConnections::TrackWrite(std::weak_ptr<grpc::ClientContext> context, std::string table,
                                 std::string address) {
  const MutexLock lock(mutex_);
  forwarded_writes_.push_back(
      {std::move(context), std::move(table), std::move(address), absl::Now()});
}

void PeerConnections::CancelWritesToFormerLeaders(Cluster& cluster) {
  const MutexLock lock(mutex_);
  std::erase_if(forwarded_writes_,
                [](const ForwardedWrite& write) { return write.context.expired(); });
  for (ForwardedWrite& write : forwarded_writes_) {
    const absl::StatusOr<std::string> leader_address =
        cluster.GetLeaderAddress(write.table, absl::InfinitePast());
    if (!leader_address.ok() || *leader_address == write.address) {
      write.last_confirmed_time = absl::Now();
    } else if (const auto context = write.context.lock();
               context && absl::Now() - write.last_confirmed_time > kFormerLeaderGracePeriod) {
      context->TryCancel();
    }
  }
}

}  // namespace zipper::server
