#pragma once

#include <xxhash.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "model/row_time.h"
#include "storage/util/mapped_array.h"

namespace zipper::storage {

// A hash table of stored rows, against which a snapshot's rows are matched as they arrive. It holds
// 126 bits for each row: a hash of its key and one of its cells and row time, both keyed with a
// random seed.
class FingerprintTable {
 public:
  struct Fingerprint {
    uint64_t key_hash = 0;  // Not 0.
    uint64_t row_hash = 0;  // Its bits in kStateMask are 0.
  };

  enum class Match : uint8_t {
    kUnchanged,  // The key's first row equals the stored one.
    kOther,
    kAfterUnchanged,  // An earlier row with this key hash was kUnchanged.
  };

  static constexpr size_t kBytesPerRow = 21;

  explicit FingerprintTable(uint64_t max_row_count);

  uint64_t HashKey(std::string_view key) const {
    return XXH3_64bits_withSeed(key.data(), key.size(), seed_) | 1;
  }
  Fingerprint ComputeFingerprint(std::string_view key, std::string_view row,
                                 const std::optional<RowTime>& row_time = std::nullopt) const {
    const uint64_t key_hash = HashKey(key);
    uint64_t seed = key_hash;
    if (row_time) {
      seed = XXH3_64bits_withSeed(&row_time->time.ticks, sizeof row_time->time.ticks, seed);
      seed = XXH3_64bits_withSeed(row_time->rank.data(), row_time->rank.size(), seed);
    }
    return {key_hash, XXH3_64bits_withSeed(row.data(), row.size(), seed) & ~kStateMask};
  }
  // The fingerprint of a row that matches no stored row, such as a delete.
  Fingerprint MakeUnmatchableFingerprint(std::string_view key) const {
    return {HashKey(key), kStateMask};
  }
  void Prefetch(uint64_t key_hash) const { __builtin_prefetch(&slots_[GetHomeIndex(key_hash)]); }

  // Adds stored rows. Returns false, having added none, if they would exceed `max_row_count`.
  // Thread-safe, but must precede all calls below.
  bool InsertRows(std::span<const Fingerprint> fingerprints);
  // Not thread-safe.
  Match MatchRow(Fingerprint fingerprint);
  // Whether MatchRow has returned kUnchanged for `key`. Thread-safe.
  bool IsUnchanged(std::string_view key) const;

 private:
  // The low bits of a slot's `row_hash`. A slot with neither has not been matched yet.
  static constexpr uint64_t kUnchangedFlag = 1;
  static constexpr uint64_t kOtherFlag = 2;
  static constexpr uint64_t kStateMask = kUnchangedFlag | kOtherFlag;

  size_t GetHomeIndex(uint64_t key_hash) const { return ((key_hash >> 32) * slots_.size()) >> 32; }
  size_t GetNextIndex(size_t index) const { return index + 1 < slots_.size() ? index + 1 : 0; }
  // Returns the slot with `key_hash`, or else an empty one.
  Fingerprint& FindSlot(uint64_t key_hash) const;

  const uint64_t seed_;
  MappedArray<Fingerprint> memory_;
  Fingerprint only_slot_;  // The table if `memory_` is empty.
  const std::span<Fingerprint> slots_;
  const uint64_t max_row_count_;
  std::atomic<uint64_t> row_count_ = 0;
};

}  // namespace zipper::storage
