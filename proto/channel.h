// Creates gRPC channels to a Zipper server, for clients and for other nodes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace grpc {
class Channel;
class ChannelCredentials;
}  // namespace grpc

namespace zipper::proto {

// The flow-control window of one stream. It is fixed, to bound memory use.
inline constexpr int kStreamWindowBytes = 2 << 20;

// Whether `address` (HOST:PORT or unix:PATH) is local to this machine. The only host name that
// qualifies is "localhost".
bool IsLoopback(std::string_view address);

// Returns the contents of a small file, such as a certificate.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// Any path may be empty. Without `ca_file` the system's root certificates are trusted; without
// `cert_file` no client certificate is presented.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> MakeTlsCredentials(
    const std::string& ca_file, const std::string& cert_file, const std::string& key_file);

// The channel connects lazily, on its first call.
std::shared_ptr<grpc::Channel> OpenChannel(
    const std::string& address, const std::shared_ptr<grpc::ChannelCredentials>& credentials);

}  // namespace zipper::proto
