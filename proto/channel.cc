#include "proto/channel.h"

#include <arpa/inet.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "absl/base/internal/cycleclock.h"
#include "model/error.h"

#include <grpcpp/create_channel.h>

namespace zipper::proto {

bool IsLoopback(std::string_view address) {
  if (address.starts_with("unix:")) return true;
  const size_t colon = address.rfind(':');
  std::string host(address.substr(0, address.ends_with(']') ? std::string_view::npos : colon));
  if (host.starts_with('[') && host.ends_with(']')) {
    in6_addr ip{};
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &ip) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&ip);
  }
  in_addr ip{};
  return host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 && ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET);
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    return MakeError(Reason::kBadRequest, "cannot read ", path, ": ", std::strerror(errno));
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> MakeTlsCredentials(
    const std::string& ca_file, const std::string& cert_file, const std::string& key_file) {
  grpc::SslCredentialsOptions tls;
  for (const auto& [path, pem] :
       {std::pair(&ca_file, &tls.pem_root_certs), std::pair(&cert_file, &tls.pem_cert_chain),
        std::pair(&key_file, &tls.pem_private_key)}) {
    if (path->empty()) continue;
    ZIPPER_ASSIGN_OR_RETURN(*pem, ReadSmallFile(*path));
    if (!pem->contains("-----BEGIN")) {
      return MakeError(Reason::kBadRequest, *path, " is not a PEM file");
    }
  }
  return grpc::SslCredentials(tls);
}

std::shared_ptr<grpc::Channel> OpenChannel(
    const std::string& address, const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  // gRPC 1.51 takes locks between connect() and reading its errno. The first contended lock makes
  // Abseil read the CPU frequency from a missing file, which overwrites errno and fails the
  // connection. Initialize the frequency beforehand.
  absl::base_internal::CycleClock::Frequency();
  grpc::ChannelArguments arguments;
  // By default gRPC sends even loopback connections through http_proxy.
  if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Despite its name, this is the timeout of one connection attempt.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 10'000);
  // Keepalive pings distinguish a dead server from one that is busy with a long load.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 2 * kStreamWindowBytes);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kStreamWindowBytes);
  return grpc::CreateCustomChannel(address, credentials, arguments);
}

}  // namespace zipper::proto
