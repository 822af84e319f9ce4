#include "storage/write/fingerprint_table.h"

#include <algorithm>

#include "absl/random/random.h"

namespace zipper::storage {

FingerprintTable::FingerprintTable(uint64_t max_row_count)
    : seed_(absl::Uniform<uint64_t>(absl::BitGen())),
      memory_(
          std::min<uint64_t>((max_row_count * kBytesPerRow / sizeof(Fingerprint)) + 1, UINT32_MAX)),
      slots_(memory_.elements().empty() ? std::span(&only_slot_, 1) : memory_.elements()),
      max_row_count_(std::min<uint64_t>(max_row_count, slots_.size() - 1)) {}

bool FingerprintTable::InsertRows(std::span<const Fingerprint> fingerprints) {
  if (row_count_.fetch_add(fingerprints.size()) + fingerprints.size() > max_row_count_)
    return false;
  for (const Fingerprint& fingerprint : fingerprints) {
    for (size_t index = GetHomeIndex(fingerprint.key_hash);; index = GetNextIndex(index)) {
      const std::atomic_ref slot_key_hash(slots_[index].key_hash);
      uint64_t found_hash = slot_key_hash.load(std::memory_order_relaxed);
      const bool is_claimed = found_hash == 0 && slot_key_hash.compare_exchange_strong(
                                                     found_hash, fingerprint.key_hash);
      if (!is_claimed && found_hash != fingerprint.key_hash) continue;
      // If two keys share a hash, neither is ever unchanged.
      std::atomic_ref(slots_[index].row_hash)
          .fetch_or(is_claimed ? fingerprint.row_hash : kOtherFlag, std::memory_order_relaxed);
      break;
    }
  }
  return true;
}

FingerprintTable::Fingerprint& FingerprintTable::FindSlot(uint64_t key_hash) const {
  size_t index = GetHomeIndex(key_hash);
  while (slots_[index].key_hash != key_hash && slots_[index].key_hash != 0) {
    index = GetNextIndex(index);
  }
  return slots_[index];
}

FingerprintTable::Match FingerprintTable::MatchRow(Fingerprint fingerprint) {
  Fingerprint& slot = FindSlot(fingerprint.key_hash);
  if (slot.key_hash == 0) return Match::kOther;
  if ((slot.row_hash & kUnchangedFlag) != 0) return Match::kAfterUnchanged;
  const bool is_unchanged = slot.row_hash == fingerprint.row_hash;
  slot.row_hash |= is_unchanged ? kUnchangedFlag : kOtherFlag;
  return is_unchanged ? Match::kUnchanged : Match::kOther;
}

bool FingerprintTable::IsUnchanged(std::string_view key) const {
  return (FindSlot(HashKey(key)).row_hash & kUnchangedFlag) != 0;
}

}  // namespace zipper::storage
