#pragma once

#include <string>
#include <vector>

#include "model/error.h"
#include "server/cluster/kafka/topic.h"
#include "server/cluster/replication/record_codec.h"
#include "server/cluster/replication/state_files.h"
#include "server/cluster_options.h"
#include "storage/store.h"

namespace zipper::cluster {

// The dependencies that all replication components of a node share. Must outlive them.
struct NodeContext {
  std::vector<std::string> ListLocalTables(int partition) const {
    std::vector<std::string> tables = store.ListTables();
    std::erase_if(tables,
                  [&](const auto& table) { return topic.GetPartition(table) != partition; });
    return tables;
  }

  // Returns the record in `message`. ParseRecord defines `log_id`.
  absl::StatusOr<Record> ParseMessage(const rd_kafka_message_t& message, uint64_t log_id) const {
    // librdkafka skips a batch that fails its CRC, so every error must end the read.
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return MakeError(Reason::kUnavailable, "Kafka: ", rd_kafka_message_errstr(&message));
    }
    return ParseRecord({static_cast<const char*>(message.payload), message.len}, log_id,
                       topic.partition_count());
  }

  const Options& options;
  const Topic& topic;
  storage::ReplicaStore& store;
  StateFiles state_files;
};

}  // namespace zipper::cluster
