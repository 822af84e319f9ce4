#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "server/cluster/kafka/client.h"

namespace zipper::cluster {

// This node's membership in the Kafka consumer group that assigns partitions to nodes. It fetches
// no records. Safety does not depend on it: two nodes that both act as the leader of a partition
// fence each other.
class ConsumerGroup {
 public:
  // Both run on the group's thread. The node is a member while `is_eligible` returns true.
  struct Callbacks {
    std::function<bool()> is_eligible;
    std::function<void(int partition, bool assigned)> on_assignment;
  };

  static absl::StatusOr<std::unique_ptr<ConsumerGroup>> Start(const Options& options,
                                                              Callbacks callbacks);

 private:
  ConsumerGroup(std::string topic, Callbacks callbacks)
      : topic_(std::move(topic)), callbacks_(std::move(callbacks)) {}

  static void OnRebalance(rd_kafka_t* handle, rd_kafka_resp_err_t event,
                          rd_kafka_topic_partition_list_t* partitions, void* group);
  void Run(const std::stop_token& stop);

  std::string topic_;
  Callbacks callbacks_;
  bool was_ever_assigned_ = false;
  ClientHandle handle_;
  std::jthread thread_;
};

}  // namespace zipper::cluster
