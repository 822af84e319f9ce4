// What makes a TableSnapshot show the versions of an earlier commit. storage/past/ builds it.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/key_codec.h"

namespace rocksdb {
class Iterator;
}  // namespace rocksdb

namespace zipper::storage {

enum class AccessPattern;

// The version records and tombstones that turn the current versions into those of an earlier
// commit. They replace or hide those of the overlay, as the overlay's do those of the pages.
// Thread-safe.
class VersionShadow {
 public:
  virtual ~VersionShadow() = default;

  // If false, there is no record of the business key `key`.
  virtual bool MayContain(std::string_view key) const = 0;
  // Returns an iterator that merges the records with those of `overlay`, which was created for
  // `access_pattern` and `range`. It supports Seek, Next after a Seek, and SeekForPrev. If it
  // cannot read the records, it sets `status` and becomes invalid. `range` and `status` must
  // outlive it.
  virtual std::unique_ptr<rocksdb::Iterator> MergeWithOverlay(
      std::unique_ptr<rocksdb::Iterator> overlay, AccessPattern access_pattern,
      const KeyRange& range, absl::Status& status) const = 0;
};

struct PastView {
  // Whether a version that the view shows with `surrogate_key` had it at `commit`. The shadow gives
  // the other versions distinct negative keys.
  bool IsExact(SurrogateKey surrogate_key) const {
    return static_cast<uint64_t>(Number(surrogate_key)) < surrogate_key_limit;
  }

  PastCommit commit;
  // Higher surrogate keys were assigned after `commit`. 0 if no key can be traced back to it.
  uint64_t surrogate_key_limit = 0;
  // Has the current records, and the active loads of `commit`.
  TableSnapshot stored_snapshot;
  std::unique_ptr<const VersionShadow> shadow;  // Null if no later commit applied or undid a load.
};

// Returns the snapshot from which to read the histories of `snapshot`.
inline const TableSnapshot& GetStoredSnapshot(const TableSnapshot& snapshot) {
  return snapshot.past != nullptr ? snapshot.past->stored_snapshot : snapshot;
}
const TableSnapshot& GetStoredSnapshot(const TableSnapshot&& temporary) = delete;

inline const VersionShadow* GetVersionShadow(const TableSnapshot& snapshot) {
  return snapshot.past != nullptr ? snapshot.past->shadow.get() : nullptr;
}

}  // namespace zipper::storage
