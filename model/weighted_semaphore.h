#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "model/mutex.h"

namespace zipper {

// A semaphore whose permits have a weight, such as bytes of memory. Waiters are served in order of
// arrival, so none starves. Thread-safe.
class WeightedSemaphore {
 public:
  explicit WeightedSemaphore(uint64_t capacity) : capacity_(capacity) {}

  uint64_t capacity() const { return capacity_; }

  // The destructor releases the permit. Not thread-safe.
  class Permit {
   public:
    explicit Permit(WeightedSemaphore& semaphore) : semaphore_(semaphore) {}
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

    // Blocks until `weight` is available, or all of the capacity if that is less. Calls
    // `check_cancelled` several times per second while it waits, and returns its error.
    // REQUIRES: this is the first call, and the thread holds no other permit of the semaphore.
    absl::Status Acquire(uint64_t weight, absl::FunctionRef<absl::Status()> check_cancelled);
    // Makes the permit stop counting toward the capacity after `timeout`. A later call makes it
    // count again without waiting, even if that exceeds the capacity.
    void SetExpiry(absl::Duration timeout);

   private:
    friend class WeightedSemaphore;

    WeightedSemaphore& semaphore_;
    // The semaphore's mutex guards the members below.
    uint64_t weight_ = 0;
    bool is_granted_ = false;
    std::chrono::steady_clock::time_point expiry_ = std::chrono::steady_clock::time_point::max();
    std::condition_variable_any granted_;
  };

 private:
  // Grants the waiting permits that fit, in order.
  void GrantPermits() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const uint64_t capacity_;
  Mutex mutex_;
  std::vector<Permit*> permits_ ABSL_GUARDED_BY(mutex_);  // In order of arrival.
};

}  // namespace zipper
