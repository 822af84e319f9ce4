// Converts between absl::Status and grpc::Status. No other file does.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "proto/metadata.h"

#include <grpcpp/support/status.h>

namespace zipper::proto {

// Returns the reason name that clients see for `status`: INTERNAL if it has none.
std::string GetWireReason(const absl::Status& status);

// The message is prefixed with the reason in brackets, and truncated to fit in gRPC metadata.
grpc::Status ToGrpcStatus(const absl::Status& status);

// Returns the trailers that accompany the error `status`: its reason and its details.
std::vector<std::pair<std::string, std::string>> MakeErrorTrailers(const absl::Status& status);

// Converts the `status` of a call, with the details in its `trailers`. The result has no reason if
// gRPC itself generated `status`.
absl::Status FromGrpcStatus(const grpc::Status& status, const Metadata& trailers);

}  // namespace zipper::proto
