#include "model/weighted_semaphore.h"

#include <gtest/gtest.h>

#include <optional>

namespace zipper {
namespace {

using Permit = WeightedSemaphore::Permit;

// Acquires `permit` unless that requires waiting.
bool TryAcquirePermit(Permit& permit, uint64_t weight) {
  return permit.Acquire(weight, [] { return absl::CancelledError(); }).ok();
}

bool IsWeightAvailable(WeightedSemaphore& semaphore, uint64_t weight) {
  Permit permit(semaphore);
  return TryAcquirePermit(permit, weight);
}

TEST(WeightedSemaphoreTest, GrantsPermitsInOrderOfArrival) {
  WeightedSemaphore semaphore(10);
  std::optional<Permit> first(std::in_place, semaphore);
  ASSERT_TRUE(TryAcquirePermit(*first, 6));
  EXPECT_TRUE(IsWeightAvailable(semaphore, 4));
  const auto release_first = [&] {
    EXPECT_FALSE(IsWeightAvailable(semaphore, 1));
    first.reset();
    return absl::OkStatus();
  };
  EXPECT_EQ(Permit(semaphore).Acquire(1000, release_first), absl::OkStatus());
  EXPECT_FALSE(first.has_value());
  EXPECT_TRUE(IsWeightAvailable(semaphore, 10));
}

TEST(WeightedSemaphoreTest, ExpiredPermitDoesNotCountUntilRenewed) {
  WeightedSemaphore semaphore(10);
  Permit permit(semaphore);
  ASSERT_TRUE(TryAcquirePermit(permit, 10));
  permit.SetExpiry(absl::Milliseconds(1));
  EXPECT_EQ(Permit(semaphore).Acquire(10, [] { return absl::OkStatus(); }), absl::OkStatus());
  permit.SetExpiry(absl::InfiniteDuration());
  EXPECT_FALSE(IsWeightAvailable(semaphore, 1));
}

}  // namespace
}  // namespace zipper
