#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "storage/options.h"
#include "storage/util/quota.h"

namespace zipper::storage {

// The directory for a store's temporary files, and the quota on their total size. Thread-safe.
class StagingArea {
 public:
  // REQUIRES: `options.env` is not null.
  explicit StagingArea(const StoreOptions& options);

  rocksdb::Env& env() const { return env_; }
  const std::string& directory() const { return directory_; }
  Quota& quota() { return quota_; }
  const Quota& quota() const { return quota_; }

  // Returns a path in directory() that no earlier call has returned.
  std::string NewPath();
  // Adds `bytes` to `reservation`, or returns NO_SPACE.
  // REQUIRES: `reservation` belongs to quota().
  absl::Status Reserve(Quota::Reservation& reservation, uint64_t bytes) const;

 private:
  rocksdb::Env& env_;
  const std::string directory_;
  Quota quota_;
  std::atomic<uint64_t> path_count_ = 0;
};

}  // namespace zipper::storage
