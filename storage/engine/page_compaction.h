// Page compaction moves versions from the overlay into pages, in two steps that each leave the
// table's contents unchanged, so that a crash or a commit may come between them:
//   1. A merge writes new segments from a snapshot, without a lock. They replace the old segment.
//   2. A sweep deletes the overlay records that equal what the pages now hold. If the whole overlay
//      is known to be such, its files are deleted instead, which reads and writes no record.
#pragma once

#include <rocksdb/write_batch.h>

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/key_codec.h"
#include "storage/segment/segment_writer.h"

namespace zipper::storage {

// The result of a merge. It may be installed only if no other merge has been installed, and no
// sweep has deleted a record, since its snapshot was taken.
struct PageMerge {
  KeyRange range;              // The keys whose overlay records it includes.
  uint64_t commit_number = 0;  // Of its snapshot.
  std::optional<SegmentId> replaced_segment;
  SegmentFiles files;
};

// Merges the overlay records at the beginning of `range` with the segment that owns them. The
// result's range ends at that segment's range, or earlier once a segment of new keys is full.
absl::StatusOr<PageMerge> MergeIntoPages(const TableSnapshot& snapshot, const KeyRange& range);

// Replaces the segments of `database` according to `merge`, durably.
absl::Status InstallPageMerge(Database& database, const PageMerge& merge);

// Marks the overlay indexes within the range of `merge` as complete, so that they need no sweep.
// REQUIRES: `merge` has just been installed, and no commit has followed its snapshot.
void MarkOverlayAsMerged(Database& database, const PageMerge& merge);

// Deletes the overlay's files. Returns false, and deletes none, if an earlier snapshot may still
// read them or a compaction is running.
// REQUIRES: no overlay record differs from the pages, and nothing is written during the call.
absl::StatusOr<bool> DeleteOverlayFiles(Database& database);

struct OverlaySweep {
  rocksdb::WriteBatch deletes;
  std::optional<std::string> resume_position;  // Unset if it reached the end of its range.
};

// Reads a bounded number of overlay records from the beginning of `range`, whose bounds may be
// record keys. Collects deletes for those that the pages make redundant, and passes the business
// key of each other record to `on_unmerged_record`. REQUIRES: no commit is applied between
// `snapshot` and the writing of the deletes.
absl::StatusOr<OverlaySweep> SweepOverlay(
    const TableSnapshot& snapshot, const KeyRange& range,
    absl::FunctionRef<void(std::string_view key)> on_unmerged_record);

}  // namespace zipper::storage
