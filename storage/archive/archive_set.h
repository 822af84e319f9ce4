// Ownership of archive files. Servers may share an archive directory, so each file's name has the
// id of an archive set, which belongs to one table and its replicas. A table deletes only files of
// its own set. Release 0.1.0 wrote files without a set id, which are never deleted.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/engine/resources.h"

namespace zipper::storage {

// Returns a random id, never 0.
uint64_t GenerateArchiveSetId();

struct ArchiveFileOwner {
  uint64_t set_id = 0;
  uint64_t commit_number = 0;  // Only this commit can start to refer to the file.
};

// Returns a different name on each call, since a commit may be attempted more than once.
std::string MakeArchiveFileName(std::string_view table, ArchiveFileOwner owner);
// Returns nullopt if `file_name` is not a result of MakeArchiveFileName.
std::optional<ArchiveFileOwner> ParseArchiveFileName(std::string_view file_name);

// An empty file in the data directory, written before a commit after which a set may have no table.
// The absence of a table is no evidence by itself: the data directory may be empty or incomplete.
struct ArchiveSetMarker {
  enum class Kind : uint8_t {
    kCreate,  // The commit gives the table its set. The set has no table if the commit fails.
    kDrop,    // The commit drops the table.
  };

  static absl::StatusOr<std::vector<ArchiveSetMarker>> List(const Resources& resources);
  // Durably deletes every marker, and no archive file.
  static absl::Status DeleteAll(const Resources& resources);
  absl::Status Write(const Resources& resources) const;
  absl::Status Delete(const Resources& resources) const;

  Kind kind = Kind::kCreate;
  uint64_t set_id = 0;
  uint64_t table_id = 0;  // 0 if the commit also creates the table.
  uint64_t commit_number = 0;
  std::string table;
};

}  // namespace zipper::storage
