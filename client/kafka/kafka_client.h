// RAII wrappers for librdkafka, and the creation of its clients.
#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "client/kafka/connection_options.h"

namespace zipper::kafka {

template <auto kDestroy>
struct KafkaDeleter {
  template <typename T>
  void operator()(T* pointer) const {
    kDestroy(pointer);
  }
};

template <typename T, auto kDestroy>
using KafkaPtr = std::unique_ptr<T, KafkaDeleter<kDestroy>>;

using ClientHandle = KafkaPtr<rd_kafka_t, rd_kafka_destroy>;
using TopicHandle = KafkaPtr<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using PartitionList =
    KafkaPtr<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using KafkaMessage = KafkaPtr<rd_kafka_message_t, rd_kafka_message_destroy>;
using ClientConfig = std::initializer_list<std::pair<const char*, std::string>>;
// May register callbacks.
using ClientCustomizer = std::function<void(rd_kafka_conf_t*)>;

// Creates a client without waiting for a broker. Entries of `config` with an empty value are
// ignored.
absl::StatusOr<ClientHandle> OpenClient(const ConnectionOptions& options, rd_kafka_type_t type,
                                        ClientConfig config, const ClientCustomizer& customize);
// As OpenClient, for a consumer that reads only committed records, reports the end of a partition,
// stores no offsets in Kafka, and fails at an offset that does not exist.
absl::StatusOr<ClientHandle> OpenReaderClient(const ConnectionOptions& options, ClientConfig config,
                                              const ClientCustomizer& customize);

absl::Status MakeKafkaError(std::string_view action, rd_kafka_resp_err_t code);

}  // namespace zipper::kafka
