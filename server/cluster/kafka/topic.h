#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/cluster/kafka/client.h"

namespace zipper::cluster {

using TopicConfig = std::map<std::string, std::string>;

// Rejects a topic configuration that could lose an acknowledged commit, or retain erased data past
// `options.purge_delay`.
absl::Status ValidateTopicConfig(const Options& options, int replica_count,
                                 const TopicConfig& config);

// The Kafka topic that holds the commit log. Thread-safe.
class Topic {
 public:
  // Connects to Kafka. The topic need not exist.
  static absl::StatusOr<std::unique_ptr<Topic>> Open(const Options& options);

  // Finds the topic, or creates it if `may_create`, and validates its configuration. Must succeed
  // before any method below is called.
  absl::Status Initialize(bool may_create);

  const std::string& kafka_cluster_id() const { return kafka_cluster_id_; }
  int partition_count() const { return partition_count_; }
  int GetPartition(std::string_view table) const;
  std::unique_ptr<PartitionReader> NewReader(int partition, int64_t offset) const;

  // Return one offset for each partition. An end offset is past every committed record.
  absl::StatusOr<std::vector<int64_t>> FetchStartOffsets(absl::Duration timeout) const;
  absl::StatusOr<std::vector<int64_t>> FetchEndOffsets(absl::Duration timeout) const;

  absl::Status DeleteRecordsBefore(int partition, int64_t offset) const;

 private:
  explicit Topic(Options options) : options_(std::move(options)) {}

  absl::Status FetchMetadata();
  absl::Status CreateTopic() const;
  absl::StatusOr<TopicConfig> FetchConfig() const;
  absl::StatusOr<std::vector<int64_t>> FetchOffsetsWithRetries(int64_t logical_offset,
                                                               absl::Duration timeout) const;
  absl::StatusOr<std::vector<int64_t>> FetchOffsets(int64_t logical_offset,
                                                    absl::Duration timeout) const;

  Options options_;
  ClientHandle admin_client_;
  ClientHandle reader_client_;
  TopicHandle admin_topic_;
  TopicHandle reader_topic_;
  std::string kafka_cluster_id_;
  int broker_count_ = 0;
  int partition_count_ = 0;
  int min_replica_count_ = 0;  // The minimum over all partitions.
};

}  // namespace zipper::cluster
