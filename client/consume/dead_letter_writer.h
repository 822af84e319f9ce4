// Copies the messages that cannot be loaded to a dead-letter topic.
#pragma once

#include <memory>

#include "client/consume/consume_spec.h"
#include "client/consume/topic_client.h"
#include "client/consume/topic_message.h"

namespace zipper::consume {

// After an error, only a new writer may continue. Not thread-safe.
class DeadLetterWriter {
 public:
  // Fails if `spec.dead_letter_topic` does not exist. `spec` must outlive the writer.
  static absl::StatusOr<std::unique_ptr<DeadLetterWriter>> Open(const ConsumeSpec& spec);

  // Enqueues the key, value and headers of `message`, with headers for its location and its error.
  absl::Status Write(const TopicMessage& message);
  // Waits until all in-sync replicas have every enqueued message.
  absl::Status Flush();

 private:
  explicit DeadLetterWriter(const ConsumeSpec& spec) : spec_(spec) {}

  absl::Status MakeWriteError(rd_kafka_resp_err_t code);

  const ConsumeSpec& spec_;
  std::unique_ptr<TopicClient> client_;
  kafka::TopicHandle topic_;
};

}  // namespace zipper::consume
