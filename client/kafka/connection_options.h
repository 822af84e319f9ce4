// How zipperd and `zipper consume` connect to Kafka.
#pragma once

#include <array>
#include <string>

namespace zipper::kafka {

struct ConnectionOptions {
  bool uses_tls() const {
    return tls || !ca_file.empty() || !cert_file.empty() || !key_file.empty() || !user.empty() ||
           !password_file.empty();
  }

  std::string brokers;
  bool tls = false;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  std::string user;
  std::string password_file;
};

// A flag that both programs declare, and that sets one member of ConnectionOptions.
struct SecurityFlag {
  const char* name;
  const char* value_name;
  std::string ConnectionOptions::* member;
  const char* description;
};

inline constexpr char kTlsFlagDescription[] =
    "Connect to Kafka over TLS; implied by the next five flags";

inline constexpr auto kSecurityFlags = std::to_array<SecurityFlag>({
    {"--kafka-ca-file", "FILE", &ConnectionOptions::ca_file,
     "The brokers' CA. Default: the system's CAs"},
    {"--kafka-cert-file", "FILE", &ConnectionOptions::cert_file,
     "Client certificate for mutual TLS"},
    {"--kafka-key-file", "FILE", &ConnectionOptions::key_file, "Private key for --kafka-cert-file"},
    {"--kafka-user", "NAME", &ConnectionOptions::user, "User name for SASL PLAIN"},
    {"--kafka-password-file", "FILE", &ConnectionOptions::password_file,
     "Password of --kafka-user"},
});

}  // namespace zipper::kafka
