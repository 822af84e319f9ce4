#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace zipper::server {

// Returns the credentials for the gRPC listener, which reload the TLS files when they change. Fails
// if a file is invalid, or if --listen is not a loopback address and the server lacks TLS or
// authentication (unless --insecure is set).
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeServerCredentials(
    const ServerOptions& options);

}  // namespace zipper::server
