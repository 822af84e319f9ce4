// The threads that replicate the log into the local store.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "model/mutex.h"
#include "server/cluster/replication/node_context.h"
#include "server/cluster/replication/replica.h"
#include "server/cluster/replication/table_repairer.h"

namespace zipper::cluster {

// A snapshot of one follower's replication progress.
struct FollowerProgress {
  PartitionState state;
  // True once the store has reached the log's end since the node started or began to rebuild.
  bool is_serving = false;
  // Every commit that was acknowledged before this time has been applied.
  Clock::time_point up_to_date_as_of;
  Clock::time_point last_record_at = Clock::now();
  int64_t end_offset = 0;
  bool is_idle = false;  // Every record that Kafka has delivered so far has been consumed.
  absl::Status error;    // Why replication is stalled. The follower keeps retrying.
};

// Consumes one partition on a background thread, and applies its commits. Thread-safe.
class Follower {
 public:
  // If `apply_commits` is false, modifies neither the store nor the state files.
  Follower(const NodeContext& context, int partition, PartitionState state, bool apply_commits);

  int partition() const { return partition_; }
  LocalCommitTracker& local_commits() { return local_commits_; }
  TableRepairer& repairer() { return repairer_; }
  bool is_serving() const { return is_serving_; }
  FollowerProgress GetProgress() const;
  absl::Status GetError() const;
  Clock::time_point GetUpToDateTime() const;
  // Returns an upper bound on the staleness of the store.
  absl::Duration GetLag() const;
  // Returns whether `predicate` became true within `timeout`. It runs under the follower's mutex,
  // so it must not lock.
  bool WaitUntil(absl::FunctionRef<bool(const FollowerProgress&)> predicate,
                 absl::Duration timeout) const;
  // Like WaitUntil, but does not wait.
  bool TestProgress(absl::FunctionRef<bool(const FollowerProgress&)> predicate) const {
    return WaitUntil(predicate, absl::ZeroDuration());
  }

  // Records that the partition's end offset was `offset` at some time after `requested_at`.
  void OnEndOffset(int64_t offset, Clock::time_point requested_at);
  void RequestStop() { thread_.request_stop(); }

 private:
  struct EndOffsetSample {
    int64_t offset;
    Clock::time_point requested_at;
  };

  void Run(const std::stop_token& stop);
  absl::Status ReadPartition(const std::stop_token& stop);
  absl::Status ConsumeMessage(const rd_kafka_message_t& message, const std::stop_token& stop);
  absl::Status PublishProgress(bool at_end, bool is_idle);
  void StopServing();
  // Returns ABORTED if the follower must restart.
  absl::Status RunRepairAction(TableRepairer::Action action);
  void PopReachedEndOffsets() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status SaveState();

  const NodeContext& context_;
  const int partition_;
  const bool apply_commits_;
  LocalCommitTracker local_commits_;
  TableRepairer repairer_;
  const Clock::time_point started_at_ = Clock::now();

  // Accessed only by `thread_`.
  Replica replica_;
  int64_t transaction_end_offset_ = 0;
  int64_t saved_next_offset_;
  Clock::time_point saved_at_;
  Clock::time_point catch_up_started_at_ = started_at_;

  mutable Mutex mutex_;
  mutable std::condition_variable_any progress_changed_;
  FollowerProgress progress_ ABSL_GUARDED_BY(mutex_);
  // Every record before this offset has been applied.
  int64_t applied_offset_ ABSL_GUARDED_BY(mutex_) = 0;
  // The end offsets past `applied_offset_`, oldest first.
  std::deque<EndOffsetSample> pending_end_offsets_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> is_serving_ = false;  // A lock-free copy of `progress_.is_serving`.

  std::jthread thread_;
};

// Runs a Follower for every partition, and polls Kafka for the end offsets once a second.
// Thread-safe.
class FollowerSet {
 public:
  FollowerSet(const NodeContext& context, std::vector<PartitionState> states, bool apply_commits);
  ~FollowerSet();

  const std::vector<std::unique_ptr<Follower>>& followers() const { return followers_; }
  Follower& GetFollower(std::string_view table) const;
  // Triggers an immediate poll of the end offsets.
  void RequestPoll();
  // The number of Kafka polls that have succeeded.
  uint64_t successful_poll_count() const { return successful_poll_count_; }
  // The number of polls that have failed since the last successful one.
  int failed_poll_count() const { return failed_poll_count_; }

 private:
  void PollEndOffsets(const std::stop_token& stop);

  const NodeContext& context_;
  std::vector<std::unique_ptr<Follower>> followers_;
  std::atomic<uint64_t> successful_poll_count_ = 0;
  std::atomic<int> failed_poll_count_ = 0;
  Mutex mutex_;
  std::condition_variable_any poll_requested_;
  bool is_poll_requested_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace zipper::cluster
