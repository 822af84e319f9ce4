// The cluster's Kafka clients, and the producer and reader of one partition.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/kafka/kafka_client.h"
#include "server/cluster_options.h"

namespace zipper::cluster {

using kafka::ClientConfig;
using kafka::ClientHandle;
using kafka::KafkaMessage;
using kafka::KafkaPtr;
using kafka::MakeKafkaError;
using kafka::PartitionList;
using kafka::TopicHandle;

// As kafka::OpenClient, for a client that writes to the server's log.
absl::StatusOr<ClientHandle> CreateClient(const Options& options, rd_kafka_type_t type,
                                          ClientConfig config,
                                          const kafka::ClientCustomizer& customize = nullptr);

// Fetches the partition leaders of `topic` now. librdkafka would defer that for up to a second.
void RefreshTopicMetadata(rd_kafka_t* handle, rd_kafka_topic_t* topic);

// Writes to one partition under its transactional id. Not thread-safe. After an error it is unknown
// what was written, and only a new producer may continue.
class TransactionalProducer {
 public:
  // Fences the partition's earlier producers, and aborts their open transactions. Open and
  // WriteTransaction fail soon after `cancelled` is set. `cancelled` must outlive the producer.
  static absl::StatusOr<std::unique_ptr<TransactionalProducer>> Open(
      const Options& options, int partition, const std::atomic<bool>& cancelled);

  // Commits `records` in one transaction, acknowledged by all in-sync replicas. Returns the offset
  // of the last record.
  absl::StatusOr<int64_t> WriteTransaction(const std::vector<std::string>& records);

 private:
  TransactionalProducer(int partition, const std::atomic<bool>& cancelled)
      : partition_(partition), cancelled_(cancelled) {}

  absl::Status RunWithRetries(rd_kafka_error_t* (*operation)(rd_kafka_t*, int));

  int partition_;
  const std::atomic<bool>& cancelled_;
  int64_t last_offset_ = -1;
  ClientHandle handle_;
  TopicHandle topic_;
};

// Creates the client that the readers of all partitions share.
absl::StatusOr<ClientHandle> CreateReaderClient(const Options& options);

// Reads one partition's committed records. At most one may exist for each partition.
class PartitionReader {
 public:
  PartitionReader(rd_kafka_topic_t* topic, int partition, int64_t offset);
  ~PartitionReader();
  PartitionReader(const PartitionReader&) = delete;
  PartitionReader& operator=(const PartitionReader&) = delete;

  // Returns a record, an event such as end of partition, or null after `timeout`.
  KafkaMessage Next(absl::Duration timeout);

 private:
  rd_kafka_topic_t* topic_;
  int partition_;
};

}  // namespace zipper::cluster
