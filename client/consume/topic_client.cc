#include "client/consume/topic_client.h"

#include <span>

#include "absl/time/clock.h"
#include "model/error.h"

namespace zipper::consume {

absl::StatusOr<std::unique_ptr<TopicClient>> TopicClient::Open(
    const kafka::ConnectionOptions& options, rd_kafka_type_t type, kafka::ClientConfig config) {
  std::unique_ptr<TopicClient> client(new TopicClient());
  // Except for the log, callbacks run within rd_kafka_poll and rd_kafka_flush.
  const auto register_callbacks = [&](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set(conf, "client.id", "zipper-consume", nullptr, 0);
    rd_kafka_conf_set_opaque(conf, client.get());
    rd_kafka_conf_set_log_cb(conf, [](const rd_kafka_t*, int, const char*, const char*) {});
    rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t*, int code, const char* text, void* opaque) {
      if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
      auto& self = *static_cast<TopicClient*>(opaque);
      self.connection_error_ = text;
      self.is_unauthenticated_ =
          code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
    });
    if (type != RD_KAFKA_PRODUCER) return;
    rd_kafka_conf_set_dr_msg_cb(
        conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
          rd_kafka_resp_err_t& error = static_cast<TopicClient*>(opaque)->delivery_error_;
          if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = message->err;
        });
  };
  ZIPPER_ASSIGN_OR_RETURN(client->handle_,
                          type == RD_KAFKA_CONSUMER
                              ? kafka::OpenReaderClient(options, config, register_callbacks)
                              : kafka::OpenClient(options, type, config, register_callbacks));
  return client;
}

absl::StatusOr<kafka::TopicHandle> TopicClient::OpenTopic(const std::string& name) const {
  kafka::TopicHandle topic(rd_kafka_topic_new(handle(), name.c_str(), nullptr));
  if (topic) return topic;
  return MakeError(Reason::kBadRequest, "\"", ToPrintable(name), "\" is not a valid topic name");
}

absl::Status TopicClient::MakeRequestError(std::string_view action, rd_kafka_resp_err_t code) {
  rd_kafka_poll(handle(), 0);
  absl::Status error = kafka::MakeKafkaError(action, code);
  if (connection_error_.empty()) return error;
  return ReplaceErrorMessage(error, absl::StrCat(error.message(), " (", connection_error_, ")"));
}

absl::StatusOr<TopicClient::Metadata> TopicClient::FetchMetadata(rd_kafka_topic_t* topic) {
  // While no broker is connected, short attempts report rejected credentials early.
  constexpr int kConnectTimeoutMs = 250;
  const absl::Time deadline = absl::Now() + absl::Milliseconds(kKafkaTimeoutMs);
  for (int timeout_ms = kConnectTimeoutMs;;) {
    const rd_kafka_metadata_t* metadata = nullptr;
    const auto code =
        rd_kafka_metadata(handle(), topic == nullptr ? 1 : 0, topic, &metadata, timeout_ms);
    rd_kafka_poll(handle(), 0);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      connection_error_.clear();
      is_unauthenticated_ = false;
      return Metadata(metadata);
    }
    if (is_unauthenticated_ || absl::Now() >= deadline) {
      return MakeRequestError("reach a broker", code);
    }
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT) timeout_ms *= 2;
    absl::SleepFor(absl::Milliseconds(10));
  }
}

absl::StatusOr<int> TopicClient::FetchPartitionCount(rd_kafka_topic_t* topic) {
  ZIPPER_ASSIGN_OR_RETURN(const Metadata metadata, FetchMetadata(topic));
  const std::string name = ToPrintable(rd_kafka_topic_name(topic));
  const auto code = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG;
  switch (code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      return metadata->topics->partition_cnt;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return MakeError(Reason::kBadRequest, "Kafka has no topic ", name);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return MakeError(Reason::kForbidden, "Kafka denies access to topic ", name);
    default:
      return MakeRequestError("describe topic " + name, code);
  }
}

absl::StatusOr<std::vector<std::string>> TopicClient::ListTopics() {
  ZIPPER_ASSIGN_OR_RETURN(const Metadata metadata, FetchMetadata(nullptr));
  std::vector<std::string> names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    names.emplace_back(topic.topic);
  }
  return names;
}

}  // namespace zipper::consume
