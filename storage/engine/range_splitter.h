#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/key_codec.h"

namespace zipper::storage {

// Returns the bytes of `range` as RangeSplitter measures them. A page counts in the range that
// contains its first key.
uint64_t EstimateRangeBytes(const TableSnapshot& snapshot, const KeyRange& range);

// Splits a range of business keys into subranges for parallel reads, computing each on first use. A
// subrange contains one key, or at most about `max_bytes` of versions in pages, before encoding,
// and as much of the overlay on disk. Thread-safe.
class RangeSplitter {
 public:
  RangeSplitter(const TableSnapshot& snapshot, KeyRange range, uint64_t max_bytes)
      : snapshot_(snapshot), range_(std::move(range)), max_bytes_(max_bytes) {}

  // Returns nullopt if `index` is past the last subrange.
  absl::StatusOr<std::optional<KeyRange>> GetSubrange(size_t index);

 private:
  absl::StatusOr<std::string> FindSubrangeEnd(const std::string& from) const;
  // These return the end of the first subrange of `range`, counting only the pages or the overlay.
  std::string FindEndInPages(const KeyRange& range) const;
  absl::StatusOr<std::string> FindEndInOverlay(const KeyRange& range) const;
  bool IsWithinSizeLimit(const KeyRange& range, const std::string& first_key,
                         std::string_view last_prefix) const;

  const TableSnapshot& snapshot_;
  const KeyRange range_;
  const uint64_t max_bytes_;
  Mutex mutex_;
  std::vector<std::string> subrange_ends_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::storage
