#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "server/cluster/replication/node_context.h"
#include "server/cluster/replication/replica.h"

namespace zipper::cluster {

// Reconstructs one table from the start of its partition's log, in a temporary store. Uses its own
// Kafka client, so the partition's follower continues meanwhile. Not thread-safe.
class TableReplay {
 public:
  // The temporary store is in `directory`, which the destructor removes.
  TableReplay(const NodeContext& context, std::string table, uint64_t log_id,
              std::filesystem::path directory);
  ~TableReplay();
  TableReplay(const TableReplay&) = delete;
  TableReplay& operator=(const TableReplay&) = delete;

  // Consumes at least the records before `end_offset`. After an error, the replay may only be
  // destroyed.
  absl::Status ConsumeUntil(int64_t end_offset, const std::stop_token& stop);
  // Returns an image of the table, staged in the node's own store.
  // REQUIRES: ConsumeUntil has succeeded.
  absl::StatusOr<std::unique_ptr<storage::Commit>> StageImage(const std::stop_token& stop) const;

 private:
  absl::Status Open();

  const NodeContext& context_;
  const std::string table_;
  const uint64_t log_id_;
  const std::filesystem::path directory_;
  LocalCommitTracker no_local_commits_;
  std::unique_ptr<storage::Store> store_;
  std::optional<Replica> replica_;
  ClientHandle client_;
  TopicHandle topic_;
  std::optional<PartitionReader> reader_;
};

}  // namespace zipper::cluster
