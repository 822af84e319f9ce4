// Replays one partition's records as commits on the local store.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <optional>

#include "model/mutex.h"
#include "server/cluster/replication/record_codec.h"
#include "storage/store.h"

namespace zipper::cluster {

using Clock = std::chrono::steady_clock;

// Returns the last commit of `table` in `store`, or nullopt if there is no such table.
absl::StatusOr<std::optional<LastCommit>> GetLocalLastCommit(const storage::StoreReader& store,
                                                             std::string_view table);

bool IsQuarantined(const storage::StoreReader& store, std::string_view table);
// Returns the tables in `last_commits` that are quarantined in `store`, sorted.
std::vector<std::string> ListQuarantinedTables(const storage::StoreReader& store,
                                               const LastCommitMap& last_commits);

// Returns whether `store` lacks a commit in `last_commits`. That happens if a table's files were
// removed, or if a table skipped commits while it was quarantined, and opened again after a
// restart.
bool IsStoreBehind(const storage::StoreReader& store, const LastCommitMap& last_commits);

// Returns the state of a replica that has consumed no record of log `log_id`.
PartitionState MakeInitialState(uint64_t log_id);

// Tracks the commits that this node is writing to the log. Their writers apply them to the store,
// so the replica skips them. Thread-safe.
class LocalCommitTracker {
 public:
  // Registers a commit before its first record is written.
  void Begin(uint64_t stream_id);
  // Reports whether the writer applied the commit to the store, or abandoned it.
  void Complete(uint64_t stream_id, bool applied);

  bool Contains(uint64_t stream_id) const;
  // Waits until the commit is complete, removes it, and returns whether its writer applied it.
  // REQUIRES: no other thread is waiting.
  bool WaitForCompletion(uint64_t stream_id);
  bool HasWaiter() const;

 private:
  mutable Mutex mutex_;
  std::condition_variable_any commit_completed_;
  std::map<uint64_t, bool> is_applied_by_stream_id_ ABSL_GUARDED_BY(mutex_);
  bool has_waiter_ ABSL_GUARDED_BY(mutex_) = false;
};

// The state machine of one partition. It skips the changes of a quarantined table, so that the
// other tables advance. Not thread-safe.
class Replica {
 public:
  // If `store` is null, only tracks the state of the log. If `only_table` is not empty, applies
  // only that table's commits.
  Replica(PartitionState state, storage::ReplicaStore* store, LocalCommitTracker& local_commits,
          std::string only_table = "")
      : state_(std::move(state)),
        store_(store),
        local_commits_(local_commits),
        only_table_(std::move(only_table)) {}

  const PartitionState& state() const { return state_; }

  // Discards incomplete commits, and returns the offset from which to consume. If that offset is
  // before `log_start_offset`, the replica rebuilds from the next complete image.
  int64_t Restart(int64_t log_start_offset);
  // `list_local_tables` returns the partition's tables in the store. After an error, call Restart.
  // An ABORTED status only requests that restart, and is not a failure.
  absl::Status Consume(const Record& record, int64_t offset,
                       absl::FunctionRef<std::vector<std::string>()> list_local_tables);
  // REQUIRES: there is no record between the last consumed one and `offset`.
  void SkipTo(int64_t offset);

  // Checks that the tables' last commits in the store equal those in the log, except for
  // quarantined tables. REQUIRES: the replica is at the log's end, and this node is not writing.
  absl::Status VerifyLastCommits(const std::vector<std::string>& local_tables) const;

 private:
  // A commit whose CommitEnd record has not been consumed yet.
  struct PendingCommit {
    int64_t first_offset = 0;
    bool is_local = false;
    ChunkReader reader;
    std::unique_ptr<storage::Commit> staged_commit;  // Null if the store does not need the commit.
  };

  bool ShouldApply(const Header& header) const;
  absl::Status ConsumeChunk(const Chunk& chunk, int64_t offset);
  absl::Status ConsumeCommitEnd(const CommitEnd& commit_end);
  absl::Status ApplyCommit(const CommitEnd& commit_end, PendingCommit& pending);
  // `is_replaced` means that an image of `table` follows, so the log has not dropped it.
  absl::Status DropLocalTable(const std::string& table, bool is_replaced);
  absl::Status ConsumeImageEnd(const PartitionImageEnd& image_end,
                               const std::vector<std::string>& local_tables);

  PartitionState state_;
  storage::ReplicaStore* store_;
  LocalCommitTracker& local_commits_;
  std::string only_table_;
  std::map<uint64_t, PendingCommit> pending_commits_;
};

}  // namespace zipper::cluster
