#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"
#include "storage/backup/backup_manifest.h"
#include "storage/backup/table_index.h"
#include "storage/engine/resources.h"

namespace zipper::storage {

// Builds tables from their backups in a directory that no server reads. Their archives stay in a
// subdirectory of the archive directory until Finish, so that no erased key appears there. Not
// thread-safe.
class TableRestorer {
 public:
  // Each table becomes a subdirectory of `directory`, which must exist and be empty. A table whose
  // id is in `used_table_ids` gets a new one: it has been renamed, and its restore is another
  // table.
  TableRestorer(const StoreOptions& options, std::string directory,
                std::set<uint64_t> used_table_ids);
  ~TableRestorer();

  // Restores `table` from backup `backup_number`, without the keys that were erased since.
  absl::Status Restore(const std::string& table, uint64_t backup_number);
  // Moves the archives into the archive directory, and leaves only the tables in `directory`.
  absl::Status Finish();

  // The size of the backup files that were read.
  uint64_t total_bytes() const { return total_bytes_; }
  // The faults that did not prevent a table's restore.
  const std::vector<BackupResult::Failure>& failures() const { return failures_; }

 private:
  absl::StatusOr<const BackupManifest*> GetManifest(uint64_t backup_number);
  absl::Status RestoreFiles(const std::string& table, const BackupManifest& manifest,
                            const std::string& source_directory);
  // Gives the table a restore id, unused surrogate keys and its own archive files. Returns its new
  // state, but with the table id that it has in the backup.
  absl::StatusOr<TableState> RewriteState(const std::string& table, absl::Time backup_time,
                                          const std::string& source_directory);
  absl::StatusOr<StoredErasureLog> CollectErasures(const std::string& table,
                                                   const TableState& state, uint64_t backup_number);
  absl::Status RemoveTemporaryDirectories();

  const std::string directory_;
  const std::string archive_directory_;
  const std::set<uint64_t> used_table_ids_;
  Resources resources_;  // With temporary data and archive directories.
  const TableIndex latest_index_;
  std::map<uint64_t, BackupManifest> manifests_;  // By backup number.
  std::vector<std::string> archive_files_;
  std::vector<BackupResult::Failure> failures_;
  uint64_t total_bytes_ = 0;
};

}  // namespace zipper::storage
