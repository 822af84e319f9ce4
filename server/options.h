// The values of zipperd's flags. docs/server.md describes them.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/cluster_options.h"
#include "storage/options.h"

namespace zipper::server {

struct TlsOptions {
  std::string cert_file;  // Empty disables TLS.
  std::string key_file;
  std::string client_ca_file;  // If set, clients need a certificate from this CA.
  std::string peer_ca_file;    // Verifies other nodes' certificates.
};

struct ServerOptions {
  storage::StoreOptions store;
  cluster::Options cluster;
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";
  std::string address_file;

  bool insecure = false;
  TlsOptions tls;
  std::string token_file;

  uint32_t max_loads = 64;
  uint32_t max_scans = 64;
  absl::Duration idle_timeout = absl::Minutes(5);
  absl::Duration multipart_timeout = absl::Hours(6);
  absl::Duration stall_timeout = absl::Minutes(1);
  absl::Duration stop_timeout = absl::Seconds(20);

  std::string log_format;
  std::string log_level = "info";
};

// Returns `status` with a message that names the flag of each option in its kOptionDetail: in place
// of the backquoted option name if the message has one, and otherwise at the end. Idempotent, so a
// forwarded error passes through unchanged.
absl::Status AddFlagNames(const absl::Status& status);

}  // namespace zipper::server
