#pragma once

#include <ranges>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/arena.h"
#include "model/error.h"
#include "model/history.h"
#include "storage/read/time_span.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

using VersionVisitor = absl::FunctionRef<absl::Status(std::string_view key, const Version&)>;

// Visits the versions of one key in ascending order of start, although they are stored latest
// first. Not thread-safe.
class ChainReverser {
 public:
  // Calls `visitor` for the versions of `key` that overlap `span`. Returns false, without any call,
  // if they are too large to buffer. `Iterator` has these members of VersionIterator: IsAtKey,
  // ReadVersion, Next and status.
  // REQUIRES: `iterator` is at the latest version of `key` with start <= `span.to`, or past `key`.
  template <typename Iterator>
  absl::StatusOr<bool> TryVisitChain(Iterator& iterator, std::string_view key, TimeSpan span,
                                     VersionVisitor visitor) {
    if (!versions_.empty()) arena_.Reset();
    versions_.clear();
    Version version;
    for (size_t buffered_bytes = 0; iterator.IsAtKey(key); iterator.Next()) {
      if (!iterator.ReadVersion(version)) return MakeCorruptRecordError("version");
      if (!span.Overlaps(version.start, version.end)) break;
      if (version.start <= span.from) {
        ZIPPER_RETURN_IF_ERROR(visitor(key, version));
        break;
      }
      buffered_bytes += sizeof version + version.row.size();
      if (buffered_bytes > kMaxBufferedBytes) return false;
      version.row = arena_.Copy(version.row);
      versions_.push_back(version);
    }
    ZIPPER_RETURN_IF_ERROR(iterator.status());
    for (const Version& buffered : std::views::reverse(versions_)) {
      ZIPPER_RETURN_IF_ERROR(visitor(key, buffered));
    }
    return true;
  }

 private:
  static constexpr size_t kMaxBufferedBytes = size_t{1} << 20;

  std::vector<Version> versions_;
  Arena arena_;
};

}  // namespace zipper::storage
