// Limits on the number of concurrent calls and on how long a call blocks on its client. All classes
// are thread-safe.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "model/mutex.h"

namespace grpc {
class ServerContext;
}  // namespace grpc

namespace zipper::server {

// A non-blocking counting semaphore.
class ConcurrencyLimiter {
 public:
  // `limit_name` identifies the limit in error messages.
  ConcurrencyLimiter(uint32_t max_count, const char* limit_name)
      : max_count_(max_count), limit_name_(limit_name) {}

  // Acquires a slot, or returns BUSY immediately if all `max_count` slots are in use.
  absl::Status TryAcquire();
  // REQUIRES: the caller has acquired a slot.
  void Release();
  uint32_t active_count() const { return active_count_; }

 private:
  const uint32_t max_count_;
  const char* const limit_name_;
  std::atomic<uint32_t> active_count_ = 0;
};

// Cancels calls that block on their clients for too long, since a synchronous stream has no
// timeout.
class Watchdog {
 public:
  // Schedules the call for cancellation unless Disarm is called within `timeout`, and before
  // `check`, if set, returns an error. `check` is called on another thread and must not block.
  void Arm(grpc::ServerContext& context, absl::Duration timeout,
           std::function<absl::Status()> check = nullptr);
  // Returns IDLE or the error of `check` if the call was cancelled. Must be called before `context`
  // is destroyed.
  absl::Status Disarm(grpc::ServerContext& context);
  // Cancels the calls whose timeout has expired. Call it several times per second.
  void CancelExpiredCalls();

 private:
  struct Timer {
    std::chrono::steady_clock::time_point start_time;
    absl::Duration timeout;
    std::function<absl::Status()> check;
    absl::Status status;
  };

  Mutex mutex_;
  std::map<grpc::ServerContext*, Timer> timers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::server
