#include "client/sources/key_hash_sets.h"

#include <algorithm>
#include <array>

namespace zipper::sources {
namespace {

constexpr size_t kBloomFilterBitCount = size_t{1} << 27;

std::array<size_t, 3> GetBloomFilterBits(uint64_t hash) {
  const uint64_t step = hash >> 32;
  return {hash % kBloomFilterBitCount, (hash + step) % kBloomFilterBitCount,
          (hash + (2 * step)) % kBloomFilterBitCount};
}

}  // namespace

void HashRangeSet::Add(uint64_t hash) {
  if (!IsInRange(hash)) return;
  hashes_.push_back(hash);
  if (hashes_.size() < capacity_) return;
  const auto new_last = hashes_.begin() + static_cast<std::ptrdiff_t>((capacity_ * 3 / 4) - 1);
  std::ranges::nth_element(hashes_, new_last);
  last_ = *new_last;
  hashes_.erase(new_last + 1, hashes_.end());
}

void HashRangeSet::Seal() { std::ranges::sort(hashes_); }

bool HashRangeSet::Contains(uint64_t hash) const {
  return std::ranges::binary_search(hashes_, hash);
}

bool HashRangeSet::StartNextRange() {
  if (last_ == std::numeric_limits<uint64_t>::max()) return false;
  first_ = last_ + 1;
  last_ = std::numeric_limits<uint64_t>::max();
  hashes_.clear();
  return true;
}

void BloomFilter::Add(uint64_t hash) {
  if (bits_.empty()) bits_.resize(kBloomFilterBitCount);
  for (const size_t bit : GetBloomFilterBits(hash)) bits_[bit] = true;
}

bool BloomFilter::MayContain(uint64_t hash) const {
  return !bits_.empty() &&
         std::ranges::all_of(GetBloomFilterBits(hash), [&](size_t bit) { return bits_[bit]; });
}

}  // namespace zipper::sources
