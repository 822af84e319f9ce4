#pragma once

#include <condition_variable>
#include <memory>
#include <thread>

#include "model/mutex.h"
#include "server/cluster/replication/leader_term.h"

namespace zipper::cluster {

// Runs leader terms while the consumer group assigns the partition to this node, and bounds the
// size of its log by writing images and trimming. Thread-safe.
class PartitionLeader {
 public:
  PartitionLeader(const NodeContext& context, Follower& follower);
  ~PartitionLeader() { Stop(); }

  void SetAssigned(bool assigned);
  // Gives up leadership permanently. Join waits for that to complete.
  void Stop();
  void Join() {
    if (thread_.joinable()) thread_.join();
  }

  bool IsAssigned() const;
  // Returns null unless this node leads the partition.
  std::shared_ptr<LeaderTerm> GetActiveTerm() const;
  // Returns how long purged data has been overdue for deletion from the topic, or how long Kafka
  // has been rejecting trims, whichever is longer.
  absl::Duration GetOverdueTime() const;
  uint64_t takeover_count() const { return takeover_count_; }
  uint64_t image_count() const { return image_count_; }

 private:
  void Run(const std::stop_token& stop);
  // Waits until this node may lead the partition, and installs a term that has not begun yet.
  // Returns null once `stop` is requested.
  std::shared_ptr<LeaderTerm> WaitForNextTerm(const std::stop_token& stop);
  bool IsGuestWriting() const;
  absl::Status RunTerm(LeaderTerm& term, const std::stop_token& stop);
  absl::Status TrimLog(int64_t offset);
  bool IsImageDue(const PartitionState& state) const;

  const NodeContext& context_;
  Follower& follower_;
  std::atomic<uint64_t> takeover_count_ = 0;
  std::atomic<uint64_t> image_count_ = 0;
  Clock::time_point next_image_at_;  // Accessed only by `thread_`.

  // Acquired before the mutex of `follower_`.
  mutable Mutex mutex_;
  std::condition_variable_any assignment_changed_;
  bool is_assigned_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<LeaderTerm> term_ ABSL_GUARDED_BY(mutex_);
  absl::Time trim_failing_since_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();

  std::jthread thread_;
};

}  // namespace zipper::cluster
