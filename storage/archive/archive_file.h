// The archive file, which holds the history that one prune removed, in key order.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/history.h"
#include "model/load.h"
#include "storage/archive/archive_frames.h"

namespace zipper::storage {

// The destructor deletes the file unless Finish() has succeeded.
class ArchiveWriter {
 public:
  ArchiveWriter(rocksdb::Env& env, std::string path) : frames_(env, std::move(path)) {}

  // REQUIRES: `key` is sorted after all earlier keys.
  absl::Status Add(std::string_view key, const History& removed);
  // Syncs the file, and returns the checksum of its entire contents.
  absl::StatusOr<uint64_t> Finish() { return frames_.Finish(); }

 private:
  ArchiveFrameWriter frames_;
  ByteWriter value_;
};

// Calls `visitor` for each key in the archive, with its rows in `arena`. Corruption may be detected
// only at the end, so commit what was visited only if this returns OK.
absl::Status ReadArchive(
    rocksdb::Env& env, const std::string& path, uint64_t expected_checksum, Arena& arena,
    absl::FunctionRef<absl::Status(std::string_view key, const History& removed)> visitor);

// The functions below read the entire archive, and hold one record at a time.

using ArchiveKeyPredicate = absl::FunctionRef<absl::StatusOr<bool>(std::string_view key)>;

absl::Status VerifyArchive(rocksdb::Env& env, const std::string& path, uint64_t expected_checksum);
// Counts the history of the keys for which `is_selected` returns true.
absl::StatusOr<RetentionResult> CountArchivedHistory(rocksdb::Env& env, const std::string& path,
                                                     uint64_t expected_checksum,
                                                     ArchiveKeyPredicate is_selected);
// Writes a copy without the keys for which `is_omitted` returns true to `target_path`. The copy
// also has `expected_checksum`.
absl::Status CopyArchiveWithoutKeys(rocksdb::Env& env, const std::string& path,
                                    uint64_t expected_checksum, ArchiveKeyPredicate is_omitted,
                                    const std::string& target_path);

}  // namespace zipper::storage
