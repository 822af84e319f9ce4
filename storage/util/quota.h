#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "model/assert.h"

namespace zipper::storage {

// A limited quantity, such as bytes of memory, of which threads reserve parts. Thread-safe.
class Quota {
 public:
  // `on_change`, if set, is called after each change of used().
  explicit Quota(uint64_t limit, std::function<void()> on_change = nullptr)
      : limit_(limit), on_change_(std::move(on_change)) {}

  uint64_t limit() const { return limit_; }
  uint64_t used() const { return used_; }

  // The destructor releases the reserved amount. Not thread-safe.
  class Reservation {
   public:
    explicit Reservation(Quota& quota) : quota_(quota) {}
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { Release(); }

    void Release() {
      if (reserved_ == 0) return;
      ZIPPER_ASSERT(quota_.used_ >= reserved_);
      quota_.used_ -= std::exchange(reserved_, 0);
      if (quota_.on_change_) quota_.on_change_();
    }

    bool TryReserve(uint64_t amount) {
      if (quota_.used_.fetch_add(amount) + amount > quota_.limit_) {
        quota_.used_ -= amount;
        return false;
      }
      reserved_ += amount;
      if (quota_.on_change_) quota_.on_change_();
      return true;
    }

    // Raises the reserved amount to `total`, unless it is already that large.
    bool TryGrowTo(uint64_t total) { return total <= reserved_ || TryReserve(total - reserved_); }

   private:
    Quota& quota_;
    uint64_t reserved_ = 0;
  };

 private:
  uint64_t limit_;
  std::function<void()> on_change_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace zipper::storage
