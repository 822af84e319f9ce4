#include "storage/engine/snapshot_cache.h"

#include <algorithm>
#include <iterator>

namespace zipper::storage {
namespace {

// Each entry may hold a sixteenth of the work memory, and one staging file.
constexpr size_t kSnapshotCacheSlotCount = 4;

}  // namespace

SnapshotCache::~SnapshotCache() {
  std::list<Slots::Entry> removed_entries;  // Destroyed after the lock is released.
  const MutexLock lock(slots_.mutex_);
  for (auto next = slots_.entries_.begin(); next != slots_.entries_.end();) {
    const auto entry = next++;
    if (entry->owner == this) removed_entries.splice(removed_entries.end(), slots_.entries_, entry);
  }
}

std::shared_ptr<PastState> SnapshotCache::FindOrAdd(uint64_t commit_number,
                                                    std::shared_ptr<PastState> state) {
  std::list<Slots::Entry> removed_entries;  // Destroyed after the lock is released.
  const MutexLock lock(slots_.mutex_);
  std::list<Slots::Entry>& entries = slots_.entries_;
  const auto cached = std::ranges::find_if(entries, [&](const Slots::Entry& entry) {
    return entry.owner == this && entry.commit_number == commit_number;
  });
  if (cached != entries.end()) {
    entries.splice(entries.begin(), entries, cached);
    return cached->state;
  }
  if (state == nullptr) return nullptr;
  entries.push_front({this, commit_number, state});
  if (entries.size() > kSnapshotCacheSlotCount) {
    removed_entries.splice(removed_entries.end(), entries, std::prev(entries.end()));
  }
  return state;
}

}  // namespace zipper::storage
