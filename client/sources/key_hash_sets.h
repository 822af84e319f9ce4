// Sets of 64-bit key hashes that use bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace zipper::sources {

// Holds exactly the added hashes that lie in a range, whose end shrinks to keep at most `capacity`
// of them. A set of any size is covered by adding all its hashes once for each range.
class HashRangeSet {
 public:
  // REQUIRES: `capacity` >= 4.
  explicit HashRangeSet(size_t capacity) : capacity_(capacity) {}

  void Add(uint64_t hash);
  // Call it after the last Add of a range, and before Contains.
  void Seal();
  bool IsInRange(uint64_t hash) const { return first_ <= hash && hash <= last_; }
  bool Contains(uint64_t hash) const;
  // Empties the set and starts the following range. Returns false if there is none.
  bool StartNextRange();

 private:
  const size_t capacity_;
  uint64_t first_ = 0;
  uint64_t last_ = std::numeric_limits<uint64_t>::max();
  std::vector<uint64_t> hashes_;
};

// A Bloom filter of 16 MiB. Its rate of false positives is 10^-8 with 100,000 hashes, and 1% with
// 10 million.
class BloomFilter {
 public:
  void Add(uint64_t hash);
  bool MayContain(uint64_t hash) const;

 private:
  std::vector<bool> bits_;  // Empty until the first Add.
};

}  // namespace zipper::sources
