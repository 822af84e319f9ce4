// Builds the first commit of a table: an empty table, or a copy of another.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "storage/catalog/table.h"

namespace zipper::storage {

// REQUIRES: `schema` is valid.
absl::StatusOr<std::unique_ptr<StagedCommit>> StageEmptyTable(Resources& resources,
                                                              const std::string& name,
                                                              const Schema& schema,
                                                              const std::string& author);

// Returns the image of a table `rename.new_name` for which IsRenamePlaceholder is true.
absl::StatusOr<std::unique_ptr<StagedCommit>> StageRenamePlaceholder(Resources& resources,
                                                                     const PendingRename& rename);

// A copy has its own archive set, with hard links to the files of its source. If it is not
// committed, an ArchiveSetMarker lets ArchiveCollector delete those links.
enum class CopyKind : uint8_t {
  kClone,   // Gets a new table id, and one more commit.
  kRename,  // Keeps the table id and the commit number, since its source is about to be dropped.
};

// Fails if a copy of `source` could not link one of its archive files.
absl::Status CheckArchivesExist(const TableSnapshot& source);

// Returns an image of `source` named `spec.new_name`, which has every record.
absl::StatusOr<std::unique_ptr<StagedCommit>> StageTableCopy(const TableSnapshot& source,
                                                             CopyKind kind,
                                                             const NewNameSpec& spec);

// Creates the files of a clone of `source` in the new `directory`. The two share their SST files,
// so the cost is proportional to the number of files.
absl::Status CreateLinkedClone(Resources& resources, Table& source, const NewNameSpec& spec,
                               const std::string& directory);

}  // namespace zipper::storage
