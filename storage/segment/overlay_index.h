#pragma once

#include <xxhash.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/util/quota.h"

namespace zipper::storage {

// Summarizes the overlay records that differ from the pages in one key range, so that most reads
// need not search the overlay: their approximate count, and a Bloom filter of their business keys.
// It only grows, so it is valid for every snapshot that shares it. Reads are thread-safe; the
// caller serializes writes.
class OverlayIndex {
 public:
  // The filter is sized for pages with `version_count` versions, and allocated by the first Add.
  OverlayIndex(uint64_t version_count, Quota& memory)
      : word_count_((version_count / kVersionsPerWord) + 1), memory_(memory) {}

  // Whether the records that were stored before this object was created have all been added.
  bool is_complete() const { return is_complete_; }
  uint64_t record_count() const { return record_count_; }
  bool IsEmpty() const { return is_complete() && record_count() == 0; }

  bool MayContain(std::string_view key) const {
    if (!is_complete()) return true;
    if (record_count() == 0) return false;
    const Probe probe = ComputeProbe(key);
    return (words_[probe.word_index].load(std::memory_order_relaxed) & probe.mask) == probe.mask;
  }

  void Add(std::string_view key) {
    if (words_.empty()) {
      words_ = std::vector<std::atomic<uint64_t>>(word_count_);
      memory_.TryReserve(word_count_ * sizeof(uint64_t));
    }
    const Probe probe = ComputeProbe(key);
    std::atomic<uint64_t>& word = words_[probe.word_index];
    word.store(word.load(std::memory_order_relaxed) | probe.mask, std::memory_order_relaxed);
    record_count_.store(record_count() + 1, std::memory_order_release);
  }

  // The record key at which the sweep that completes this index resumes. Only for the writer.
  std::string& sweep_position() { return sweep_position_; }
  void MarkComplete() { is_complete_ = true; }

 private:
  static constexpr uint64_t kVersionsPerWord = 32;

  struct Probe {
    uint64_t word_index;
    uint64_t mask;
  };

  Probe ComputeProbe(std::string_view key) const {
    const uint64_t hash = XXH3_64bits(key.data(), key.size());
    const auto get_bit = [&](int shift) { return uint64_t{1} << ((hash >> shift) & 63); };
    return {((hash >> 32) * word_count_) >> 32, get_bit(0) | get_bit(6) | get_bit(12)};
  }

  const uint64_t word_count_;
  Quota::Reservation memory_;
  std::vector<std::atomic<uint64_t>> words_;  // Readers access it only if `record_count_` > 0.
  std::atomic<uint64_t> record_count_ = 0;
  std::atomic<bool> is_complete_ = false;
  std::string sweep_position_;
};

}  // namespace zipper::storage
