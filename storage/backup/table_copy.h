// Copies one table and its archives into a backup, with a constant number of open files.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/backup/backup_manifest.h"
#include "storage/catalog/table.h"

namespace zipper::storage {

struct TableCopy {
  TableState state;
  std::vector<BackupManifest::File> files;
  // The error of the first archive that could not be copied. The copy is valid without it.
  absl::Status archive_status;
};

// Copies `table` as of one commit into `directory`, which it creates, and verifies the copy. Links
// the files that are identical in `previous_directory`, which need not exist. Fails with
// CONCURRENT_CHANGE if a commit deleted an archive before it was copied.
absl::StatusOr<TableCopy> CopyTable(Resources& resources, Table& table,
                                    const std::string& previous_directory,
                                    const std::string& directory);

}  // namespace zipper::storage
