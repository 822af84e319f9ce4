#include "client/kafka/kafka_client.h"

#include <array>
#include <tuple>

#include "model/error.h"
#include "model/secret_file.h"

namespace zipper::kafka {
namespace {

absl::Status ApplyConfig(rd_kafka_conf_t* conf, ClientConfig config) {
  std::array<char, 512> error{};
  for (const auto& [name, value] : config) {
    if (value.empty()) continue;
    if (rd_kafka_conf_set(conf, name, value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      return MakeError(Reason::kBadRequest, "Kafka: ", error.data());
    }
  }
  return absl::OkStatus();
}

absl::Status ApplySecurityConfig(rd_kafka_conf_t* conf, const ConnectionOptions& options) {
  if (!options.uses_tls()) return absl::OkStatus();
  if (options.cert_file.empty() != options.key_file.empty()) {
    return MakeError(Reason::kBadRequest, "--kafka-cert-file and --kafka-key-file need each other");
  }
  if (options.user.empty() != options.password_file.empty()) {
    return MakeError(Reason::kBadRequest, "--kafka-user and --kafka-password-file need each other");
  }
  ZIPPER_RETURN_IF_ERROR(ApplyConfig(conf, {{"security.protocol", "ssl"},
                                            {"ssl.endpoint.identification.algorithm", "https"},
                                            {"ssl.ca.location", options.ca_file},
                                            {"ssl.certificate.location", options.cert_file},
                                            {"ssl.key.location", options.key_file}}));
  if (options.user.empty()) return absl::OkStatus();
  const std::string password = ReadSecretFile(options.password_file).value_or("");
  if (password.empty()) {
    return MakeError(Reason::kBadRequest, "--kafka-password-file: cannot read a password from ",
                     options.password_file);
  }
  return ApplyConfig(conf, {{"security.protocol", "sasl_ssl"},
                            {"sasl.mechanism", "PLAIN"},
                            {"sasl.username", options.user},
                            {"sasl.password", password}});
}

absl::StatusOr<ClientHandle> CreateHandle(const ConnectionOptions& options, rd_kafka_type_t type,
                                          std::initializer_list<ClientConfig> configs,
                                          const ClientCustomizer& customize) {
  // librdkafka would take the credentials for a host name, and quote them in its errors.
  if (options.brokers.contains('@')) {
    return MakeError(Reason::kBadRequest,
                     "a broker's address must be HOST:PORT; pass credentials with --kafka-user and "
                     "--kafka-password-file");
  }
  KafkaPtr<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  ZIPPER_RETURN_IF_ERROR(ApplyConfig(conf.get(), {{"bootstrap.servers", options.brokers},
                                                  {"allow.auto.create.topics", "false"},
                                                  {"socket.nagle.disable", "true"},
                                                  {"socket.keepalive.enable", "true"},
                                                  {"reconnect.backoff.max.ms", "1000"}}));
  ZIPPER_RETURN_IF_ERROR(ApplySecurityConfig(conf.get(), options));
  for (const ClientConfig& config : configs)
    ZIPPER_RETURN_IF_ERROR(ApplyConfig(conf.get(), config));
  customize(conf.get());
  std::array<char, 512> error{};
  ClientHandle handle(rd_kafka_new(type, conf.get(), error.data(), error.size()));
  if (!handle) return MakeError(Reason::kBadRequest, "Kafka: ", error.data());
  std::ignore = conf.release();  // The handle owns it now.
  return handle;
}

}  // namespace

absl::StatusOr<ClientHandle> OpenClient(const ConnectionOptions& options, rd_kafka_type_t type,
                                        ClientConfig config, const ClientCustomizer& customize) {
  return CreateHandle(options, type, {config}, customize);
}

absl::StatusOr<ClientHandle> OpenReaderClient(const ConnectionOptions& options, ClientConfig config,
                                              const ClientCustomizer& customize) {
  const ClientConfig reader_config = {
      {"isolation.level", "read_committed"},
      // By default, a reader whose offset was deleted silently skips to the end.
      {"auto.offset.reset", "error"},
      {"check.crcs", "true"},
      {"enable.auto.commit", "false"},
      {"auto.commit.enable", "false"},
      {"enable.auto.offset.store", "false"},
      {"enable.partition.eof", "true"},
      {"fetch.wait.max.ms", "100"},
      {"fetch.error.backoff.ms", "100"}};
  return CreateHandle(options, RD_KAFKA_CONSUMER, {reader_config, config}, customize);
}

absl::Status MakeKafkaError(std::string_view action, rd_kafka_resp_err_t code) {
  return MakeError(Reason::kUnavailable, "Kafka: cannot ", ToAbsl(action), ": ",
                   rd_kafka_err2str(code));
}

}  // namespace zipper::kafka
