// The definition of Service::RunWrite, for the files of write handlers.
#pragma once

#include "server/rpc/service.h"
#include "server/rpc/write_forwarder.h"

namespace zipper::server {

using Stub = v1::ZipperService::Stub;

// Checks the caller's access to each table of `request`. The last is the one whose leader runs it.
template <typename Request>
absl::Status SetWrittenTable(Call& call, const Request& request) {
  return call.SetTable(request.table());
}
inline absl::Status SetWrittenTable(Call& call, const v1::BeginMultipartLoadRequest& request) {
  return call.SetTable(request.spec().table());
}
inline absl::Status SetWrittenTable(Call& call, const v1::RenameTableRequest& request) {
  ZIPPER_RETURN_IF_ERROR(call.SetTable(request.new_name()));
  return call.SetTable(request.table());
}
inline absl::Status SetWrittenTable(Call& call, const v1::CloneTableRequest& request) {
  ZIPPER_RETURN_IF_ERROR(call.SetTable(request.table()));
  return call.SetTable(request.new_name());
}

template <typename StubMethod, typename Request, typename Response>
grpc::Status Service::RunWrite(const char* method_name, Context* context, StubMethod stub_method,
                               const Request& request, Response* response,
                               absl::FunctionRef<absl::Status(Call&)> handler) {
  return RunCall(method_name, context, [&](Call& call) -> absl::Status {
    ZIPPER_RETURN_IF_ERROR(SetWrittenTable(call, request));
    if constexpr (requires { request.dry_run(); }) {
      // The log takes the call's outcome from its receipt.
      if (request.dry_run()) call.SetReceipt({.dry_run = true});
    }
    WriteForwarder forwarder(call, node_.cluster, node_.peers);
    const auto forward = [&](const WriteForwarder::Route& route) {
      Stub leader_stub(route.channel);
      return forwarder.RelayLeaderStatus(
          route, (leader_stub.*stub_method)(route.context.get(), request, response));
    };
    return forwarder.RunOnLeader([&] { return handler(call); }, forward);
  });
}

}  // namespace zipper::server
