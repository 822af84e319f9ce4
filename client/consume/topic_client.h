// A Kafka client whose errors name the cause of a failed connection.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/kafka/kafka_client.h"

namespace zipper::consume {

inline constexpr int kKafkaTimeoutMs = 10'000;

// Not thread-safe.
class TopicClient {
 public:
  // A consumer has the settings of kafka::OpenReaderClient.
  static absl::StatusOr<std::unique_ptr<TopicClient>> Open(const kafka::ConnectionOptions& options,
                                                           rd_kafka_type_t type,
                                                           kafka::ClientConfig config);

  rd_kafka_t* handle() const { return handle_.get(); }
  // Returns the first error with which the delivery of a produced message has failed.
  rd_kafka_resp_err_t delivery_error() const { return delivery_error_; }

  absl::StatusOr<kafka::TopicHandle> OpenTopic(const std::string& name) const;
  // Fails with UNAVAILABLE if a retry may succeed, and with another reason if `topic` does not
  // exist or may not be accessed.
  absl::StatusOr<int> FetchPartitionCount(rd_kafka_topic_t* topic);
  absl::StatusOr<std::vector<std::string>> ListTopics();
  // Returns UNAVAILABLE, with the latest connection error if there is one.
  absl::Status MakeRequestError(std::string_view action, rd_kafka_resp_err_t code);

 private:
  using Metadata = kafka::KafkaPtr<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

  TopicClient() = default;
  // Requests all topics if `topic` is null.
  absl::StatusOr<Metadata> FetchMetadata(rd_kafka_topic_t* topic);

  std::string connection_error_;
  bool is_unauthenticated_ = false;
  rd_kafka_resp_err_t delivery_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  kafka::ClientHandle handle_;
};

}  // namespace zipper::consume
