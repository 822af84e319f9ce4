#pragma once

#include <cstdint>
#include <list>
#include <memory>

#include "model/mutex.h"

namespace zipper::storage {

class PastState;

// Caches the earlier states of one commit of a table. The snapshots of that commit share it, so its
// entries are released with the last of them, which an erase or a prune waits for. Thread-safe.
class SnapshotCache {
 public:
  // The few entries that all caches of a store share. The least recently used is evicted.
  class Slots {
    friend class SnapshotCache;

    struct Entry {
      const SnapshotCache* owner = nullptr;
      uint64_t commit_number = 0;
      std::shared_ptr<PastState> state;
    };

    Mutex mutex_;
    std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);  // The most recently used first.
  };

  // `slots` must outlive the cache.
  explicit SnapshotCache(Slots& slots) : slots_(slots) {}
  SnapshotCache(const SnapshotCache&) = delete;
  SnapshotCache& operator=(const SnapshotCache&) = delete;
  ~SnapshotCache();

  // Returns the cached state of `commit_number`. If there is none, returns `state`, which it caches
  // unless it is null.
  std::shared_ptr<PastState> FindOrAdd(uint64_t commit_number, std::shared_ptr<PastState> state);

 private:
  Slots& slots_;
};

}  // namespace zipper::storage
