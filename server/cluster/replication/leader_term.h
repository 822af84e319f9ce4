#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "model/mutex.h"
#include "server/cluster/replication/follower.h"

namespace zipper::cluster {

// One period during which this node is a partition's only writer. Any write with an unknown outcome
// ends the term, and the next term reads the log first, so no write builds on a stale table.
// A leader also consumes its own partition, through `follower`. Thread-safe.
class LeaderTerm {
 public:
  LeaderTerm(const NodeContext& context, Follower& follower, LeaderMarker marker)
      : context_(context), follower_(follower), leader_marker_(std::move(marker)) {}

  // Fences the previous leader, writes a marker, and waits until the follower has consumed it.
  // REQUIRES: called at most once.
  absl::Status Begin();
  // May be called from any thread at any time. Calls in progress fail soon after.
  void End() { has_ended_ = true; }
  // Ends the term, and tells the other nodes that the partition has no leader.
  void Resign();
  // Returns whether the term has begun and is not known to have ended.
  bool IsActive() const;

  // Has the contract of CommitLog::Append.
  absl::Status Append(storage::Commit& commit, absl::FunctionRef<absl::Status()> apply);
  // Returns whether the term was active at some time after `since`. Writes a marker to prove that,
  // unless another write already has.
  bool ConfirmLeadership(Clock::time_point since);
  // Writes the local `table` to a log that has no table of that name.
  absl::Status PublishTable(const std::string& table);
  // Writes an image (a full copy) of every table. Writes to a table block while it is being copied.
  absl::Status WritePartitionImage();

 private:
  class TableWriteLock;
  class CommitWriter;

  absl::Status MakeNotLeaderError() const;
  std::string SerializeRecord(Record& record) const;
  absl::StatusOr<int64_t> WriteTransaction(const std::vector<std::string>& records);
  absl::StatusOr<int64_t> WriteLeaderMarker(const LeaderMarker& marker);
  absl::Status WriteCommit(storage::Commit& commit, absl::FunctionRef<absl::Status()> apply);
  absl::Status WaitForFollower(int64_t offset) const;
  absl::StatusOr<uint64_t> WriteTableImage(const std::string& table, bool is_already_in_log);

  const NodeContext& context_;
  Follower& follower_;
  const LeaderMarker leader_marker_;
  const uint64_t id_ = GenerateRandomId();
  uint64_t log_id_ = 0;
  std::atomic<bool> has_begun_ = false;
  std::atomic<bool> has_ended_ = false;
  std::atomic<Clock::time_point> confirmed_at_;

  // The two mutexes are never held together.
  Mutex producer_mutex_;
  std::unique_ptr<TransactionalProducer> producer_ ABSL_GUARDED_BY(producer_mutex_);

  Mutex mutex_;
  std::condition_variable_any table_unlocked_;
  LastCommitMap last_commits_ ABSL_GUARDED_BY(mutex_);
  // Tables with a commit or an image in flight.
  std::set<std::string> locked_tables_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::cluster
