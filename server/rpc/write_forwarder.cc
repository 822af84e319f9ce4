#include "server/rpc/write_forwarder.h"

#include "absl/time/clock.h"
#include "model/assert.h"
#include "proto/status_conversion.h"

namespace zipper::server {
namespace {

constexpr absl::Duration kLeaderWaitTimeout = absl::Seconds(30);
constexpr absl::Duration kLeaderRetryInterval = absl::Milliseconds(50);
constexpr absl::Duration kConnectTimeout = absl::Milliseconds(200);

}  // namespace

absl::Status WriteForwarder::RunOnLeader(absl::FunctionRef<absl::Status()> run_locally,
                                         absl::FunctionRef<absl::Status(const Route&)> forward) {
  ZIPPER_ASSERT(!call_.table().empty());
  const absl::Time deadline = call_.ComputeDeadline(kLeaderWaitTimeout);
  while (true) {
    call_.set_forwarded_to_leader(false);  // In case FindLeader fails.
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<Route> route, FindLeader(deadline));
    call_.set_forwarded_to_leader(route.has_value());
    absl::Status status = route ? forward(*route) : run_locally();
    // Only NOT_OWNER guarantees that nothing was written.
    const bool can_retry =
        HasReason(status, Reason::kNotOwner) && !call_.accepted() && !call_.IsForwarded();
    if (!can_retry || absl::Now() + kLeaderRetryInterval >= deadline || call_.IsCancelled()) {
      return status;
    }
    absl::SleepFor(kLeaderRetryInterval);
  }
}

absl::Status WriteForwarder::RelayLeaderStatus(const Route& route, const grpc::Status& result) {
  const auto& trailers = route.context->GetServerTrailingMetadata();
  for (auto [trailer, end] = trailers.equal_range(proto::kCommitKey); trailer != end; ++trailer) {
    const auto token = proto::CommitToken::Parse({trailer->second.data(), trailer->second.size()});
    if (token) call_.AddCommitTrailer(*token);
  }
  absl::Status status = proto::FromGrpcStatus(result, trailers);
  if (status.ok() || !ReasonOf(status).empty()) return status;
  if (call_.IsCancelled()) return MakeClientCancelledError();
  if (absl::IsCancelled(status)) status = absl::CancelledError("the table has a new owner");
  return MakeError(Reason::kUnavailable, "no response from ", route.address,
                   ", the owner of table ", call_.table(), " (", status.message(),
                   "); the write may have been committed");
}

absl::StatusOr<std::optional<WriteForwarder::Route>> WriteForwarder::FindLeader(
    absl::Time deadline) {
  const std::string& table = call_.table();
  Route route;
  std::string channel_address;
  // Retrying is safe because nothing has been sent yet, and a dead leader is soon replaced.
  while (true) {
    // A forwarded write does not wait here: the forwarding node waits and retries.
    ZIPPER_ASSIGN_OR_RETURN(
        route.address,
        cluster_.GetLeaderAddress(table, call_.IsForwarded() ? absl::InfinitePast() : deadline));
    if (route.address.empty()) return std::nullopt;
    if (call_.IsForwarded()) {
      return MakeError(Reason::kNotOwner, "table ", table, " is changing owners; retry the write");
    }
    if (route.address != channel_address) {
      ZIPPER_ASSIGN_OR_RETURN(route.channel, peers_.GetChannel(route.address));
      channel_address = route.address;
    }
    if (route.channel->WaitForConnected(absl::ToChronoTime(absl::Now() + kConnectTimeout))) break;
    if (absl::Now() >= deadline || call_.IsCancelled()) {
      return MakeError(Reason::kUnavailable, "cannot connect to ", route.address,
                       ", the owner of table ", table, "; nothing was written");
    }
  }
  route.context = call_.MakeForwardingContext();
  peers_.TrackWrite(route.context, table, route.address);
  return std::optional(std::move(route));
}

}  // namespace zipper::server
