#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace zipper::storage {

// Numbers the distinct values of a page in order of first occurrence. The caller stores the values.
class DistinctIndex {
 public:
  static constexpr uint64_t kHashMultiplier = 0x9E37'79B9'7F4A'7C15;

  // Folds `word` into `hash`. The high bits of the result are the well-mixed ones.
  static uint64_t CombineHash(uint64_t hash, uint64_t word) {
    return (std::rotl(hash, 29) ^ word ^ (word >> 32)) * kHashMultiplier;
  }

  // Removes all values. REQUIRES: `max_count` < 65,536.
  void Reset(size_t max_count) {
    buckets_.assign(std::bit_ceil((4 * max_count) + 2), 0);
    shift_ = 64 - std::countr_zero(buckets_.size());
    size_ = 0;
  }
  size_t size() const { return size_; }

  // Returns the number for which `is_equal(number)` holds, or else assigns the next one, size().
  template <typename Predicate>
  size_t FindOrInsert(uint64_t hash, Predicate is_equal) {
    size_t bucket = hash >> shift_;
    for (; buckets_[bucket] != 0; bucket = (bucket + 1) & (buckets_.size() - 1)) {
      if (is_equal(buckets_[bucket] - size_t{1})) return buckets_[bucket] - 1;
    }
    buckets_[bucket] = static_cast<uint16_t>(++size_);
    return size_ - 1;
  }

 private:
  std::vector<uint16_t> buckets_;  // A number plus one, or 0 if empty.
  int shift_ = 0;
  size_t size_ = 0;
};

}  // namespace zipper::storage
