// A backup's file TABLES. It lists the backup's own tables, and those of earlier backups that it
// lacks although the server did not drop them. Rotation retains the backups that it refers to, and
// a restore reads those tables from them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

struct IndexedTable {
  std::string name;
  // Distinguishes the table from a re-created one of the same name. 0 if its copy cannot be opened.
  uint64_t table_id = 0;
  uint64_t next_surrogate_key = 0;
  uint64_t backup_number = 0;  // The last backup that contains the table.
};

// Sorted by descending `backup_number`.
using TableIndex = std::vector<IndexedTable>;

// Writes the index of backup `backup_number`, whose files are in `backup_path`.
absl::Status WriteTableIndex(Resources& resources, const std::string& backup_path,
                             uint64_t backup_number, const TableIndex& index);
// Returns the contents of that backup's TABLES, or nullopt if it has none, as in release 0.1.0.
absl::StatusOr<std::optional<TableIndex>> ReadStoredTableIndex(Resources& resources,
                                                               uint64_t backup_number);
// Returns the index of the newest backup, without the tables whose backup has been deleted. Derives
// it from the tables themselves if that backup has no valid TABLES.
absl::StatusOr<TableIndex> ReadLatestTableIndex(Resources& resources);
// Appends the tables of `older_index` that `index` lacks, under any name.
void MergeTableIndex(const TableIndex& older_index, TableIndex& index);

// Opens the copy of a table in `directory`, and modifies none of its files.
absl::StatusOr<std::shared_ptr<const TableSnapshot>> OpenTableCopy(Resources& resources,
                                                                   const std::string& directory);

}  // namespace zipper::storage
