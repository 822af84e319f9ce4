#include "model/weighted_semaphore.h"

#include <algorithm>

namespace zipper {
namespace {

// How often a waiter checks for cancellation and for expired permits.
constexpr std::chrono::milliseconds kWaiterPollInterval{20};

}  // namespace

void WeightedSemaphore::GrantPermits() {
  const auto now = std::chrono::steady_clock::now();
  uint64_t total_weight = 0;
  for (Permit* permit : permits_) {
    if (permit->expiry_ > now) total_weight += permit->weight_;
    if (permit->is_granted_) continue;
    if (total_weight > capacity_) return;
    permit->is_granted_ = true;
    permit->granted_.notify_one();
  }
}

WeightedSemaphore::Permit::~Permit() {
  const MutexLock lock(semaphore_.mutex_);
  std::erase(semaphore_.permits_, this);
  semaphore_.GrantPermits();
}

absl::Status WeightedSemaphore::Permit::Acquire(uint64_t weight,
                                                absl::FunctionRef<absl::Status()> check_cancelled) {
  {
    const MutexLock lock(semaphore_.mutex_);
    weight_ = std::min(weight, semaphore_.capacity_);
    semaphore_.permits_.push_back(this);
  }
  absl::Status status;
  for (; status.ok(); status = check_cancelled()) {
    const MutexLock lock(semaphore_.mutex_);
    semaphore_.GrantPermits();
    if (!is_granted_) granted_.wait_for(semaphore_.mutex_, kWaiterPollInterval);
    if (is_granted_) break;
  }
  return status;
}

void WeightedSemaphore::Permit::SetExpiry(absl::Duration timeout) {
  const MutexLock lock(semaphore_.mutex_);
  expiry_ = timeout == absl::InfiniteDuration()
                ? std::chrono::steady_clock::time_point::max()
                : std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(timeout);
}

}  // namespace zipper
