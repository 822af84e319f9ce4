// Cooperative cancellation of the call that a thread works for.
//
// The server attaches a flag to the thread of each call, and sets it when the client cancels or
// disconnects, the deadline passes, or the server stops. Every loop and wait whose duration depends
// on the data calls CheckNotCancelled. A thread without a flag is never cancelled.
#pragma once

#include <atomic>
#include <chrono>
#include <utility>

#include "model/error.h"
#include "model/mutex.h"

namespace zipper {

using CancellationFlag = std::atomic<bool>;

// Attaches `flag` to the current thread until destroyed. A null `flag` disables cancellation, for
// work that must complete once it has begun, such as applying a commit.
class CancellationScope {
 public:
  explicit CancellationScope(CancellationFlag* flag)
      : outer_flag_(std::exchange(current_flag_, flag)) {}
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope() { current_flag_ = outer_flag_; }

  // The current thread's flag, or null. Attach it to each thread that works for the same call.
  static CancellationFlag* current_flag() { return current_flag_; }

 private:
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
  static constinit inline thread_local CancellationFlag* current_flag_ = nullptr;
  CancellationFlag* outer_flag_;
};

// Costs two loads, so it may be called for each row.
inline bool IsCancelled() {
  const CancellationFlag* flag = CancellationScope::current_flag();
  return flag != nullptr && flag->load(std::memory_order_relaxed);
}

[[gnu::cold]] inline absl::Status MakeCancelledError() {
  return MakeError(Reason::kCancelled,
                   "the call was cancelled by its client, its deadline or the server's stop");
}

inline absl::Status CheckNotCancelled() {
  return IsCancelled() ? MakeCancelledError() : absl::OkStatus();
}

// Locks `mutex`, unless the call is cancelled while it waits. Returns whether it holds the lock.
inline bool LockUnlessCancelled(Mutex& mutex) ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true, mutex) {
  constexpr std::chrono::milliseconds kPollInterval(50);
  while (!mutex.try_lock_for(kPollInterval)) {
    if (IsCancelled()) return false;
  }
  return true;
}

}  // namespace zipper
