// A mutex that Clang's thread safety analysis can check. docs/architecture.md has the lock order.
//
// It wraps a standard mutex because ThreadSanitizer cannot see into Debian's absl::Mutex, which is
// built without instrumentation.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "absl/base/thread_annotations.h"
#include "absl/time/time.h"

namespace zipper {

// Has the standard's method names, so std::condition_variable_any can wait on it directly. Write
// the wait as a loop, because the analysis does not know that a predicate runs under the lock.
class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return mutex_.try_lock(); }
  bool try_lock_for(std::chrono::milliseconds timeout) ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return mutex_.try_lock_for(timeout);
  }
  // Tells the analysis that the caller holds the mutex, as in a callback. Checks nothing.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  std::timed_mutex mutex_;
};

// Holds `mutex` until destroyed.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.lock();
  }
  // REQUIRES: the caller holds `mutex`, as after a successful try_lock().
  MutexLock(Mutex& mutex, std::adopt_lock_t) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) : mutex_(mutex) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

// Sleeps for `duration`. Returns false, at once, if `stop` is requested.
inline bool SleepUnlessStopped(const std::stop_token& stop, absl::Duration duration) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoMilliseconds(duration),
                                         [] { return false; });
  return !stop.stop_requested();
}

}  // namespace zipper
