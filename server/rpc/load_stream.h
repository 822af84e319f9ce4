// The request stream of Load and of LoadPart: a first message, any number of blocks, and an end.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "proto/message_conversion.h"
#include "server/rpc/message_memory.h"
#include "server/rpc/run_write.h"

namespace zipper::server {

// Not thread-safe.
template <typename Request>
class LoadStream {
 public:
  LoadStream(Node& node, Call& call, grpc::ServerContext& context,
             grpc::ServerReader<Request>& reader)
      : call_(call),
        context_(context),
        reader_(reader),
        forwarder_(call, node.cluster, node.peers),
        permit_(node.message_memory) {}

  // Must be called first. `has_field` tests for the field `field_name`, which the message must set.
  absl::Status ReadFirstRequest(bool (Request::*has_field)() const, const char* field_name) {
    first_field_name_ = field_name;
    ZIPPER_RETURN_IF_ERROR(ReadRequest());
    return (request_.*has_field)() ? absl::OkStatus() : MakeSequenceError();
  }
  // Valid until ReceiveBlocks is called.
  const Request& first_request() const { return request_; }

  // Calls `run_locally` if this node leads the call's table. Otherwise relays the stream to
  // `stub_method` of the leader.
  template <typename StubMethod, typename Response>
  absl::Status RunOnLeader(StubMethod stub_method, Response* response,
                           absl::FunctionRef<absl::Status()> run_locally) {
    return forwarder_.RunOnLeader(run_locally, [&](const WriteForwarder::Route& route) {
      Stub leader_stub(route.channel);
      return Relay(route, *(leader_stub.*stub_method)(route.context.get(), response));
    });
  }

  // Tells the client to send its rows, and calls `add_block` for each block, which it may modify.
  // Returns the row count of the `end` message.
  absl::StatusOr<uint64_t> ReceiveBlocks(absl::FunctionRef<absl::Status(v1::RowBlock&)> add_block) {
    Accept(/*has_extended_spec=*/true);
    while (true) {
      ZIPPER_RETURN_IF_ERROR(ReadBlockOrEnd());
      if (request_.has_end()) {
        permit_.Release();
        return request_.end().rows();
      }
      permit_.DisableExpiry();
      ZIPPER_RETURN_IF_ERROR(add_block(*request_.mutable_block()));
    }
  }

 private:
  // A canceled stream reads like a finished one, so only the `end` message completes it.
  absl::Status ReadRequest() {
    ZIPPER_ASSIGN_OR_RETURN(const bool received,
                            call_.RunWithTimeout([&] { return reader_.Read(&request_); }));
    if (received) return absl::OkStatus();
    return MakeError(
        call_.IsCancelled() ? Reason::kCancelled : Reason::kBadRequest,
        "the stream ended, or contained a malformed message, before the `end` message; "
        "nothing was loaded");
  }

  absl::Status ReadBlockOrEnd() {
    ZIPPER_RETURN_IF_ERROR(permit_.Receive(request_, [&] { return ReadRequest(); }));
    return request_.has_block() || request_.has_end() ? absl::OkStatus() : MakeSequenceError();
  }

  absl::Status MakeSequenceError() const {
    return MakeError(Reason::kBadRequest, "the stream must contain one `", first_field_name_,
                     "`, then any number of `block` messages, then one `end`");
  }

  void Accept(bool has_extended_spec) {
    if (has_extended_spec) context_.AddInitialMetadata(proto::kExtendedSpecKey, "1");
    call_.MarkAccepted();
    reader_.SendInitialMetadata();
  }

  absl::Status Relay(const WriteForwarder::Route& route, grpc::ClientWriter<Request>& leader) {
    leader.Write(request_);
    leader.WaitForInitialMetadata();
    absl::Status status;
    const auto& leader_metadata = route.context->GetServerInitialMetadata();
    if (leader_metadata.contains(proto::kAcceptedKey)) {
      Accept(leader_metadata.contains(proto::kExtendedSpecKey));
      do {
        status = ReadBlockOrEnd();
      } while (status.ok() && leader.Write(request_) && !request_.has_end());
    }
    permit_.Release();
    if (!status.ok()) route.context->TryCancel();
    status.Update(forwarder_.RelayLeaderStatus(route, leader.Finish()));
    return status;
  }

  Call& call_;
  grpc::ServerContext& context_;
  grpc::ServerReader<Request>& reader_;
  WriteForwarder forwarder_;
  MessagePermit permit_;
  const char* first_field_name_ = "";
  Request request_;
};

}  // namespace zipper::server
