#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "storage/catalog/table.h"
#include "storage/util/file_util.h"

namespace zipper::storage {

// This subdirectory exists in a data directory from the start of a restore to its end.
inline constexpr const char* kRestoreDirectoryName = "restoring";

// Sets the data directory's FORMAT file to the current format, which older releases reject.
// REQUIRES: the caller holds the directory's lock.
absl::Status UpgradeFormatFile(Resources& resources);

// The data directory, and the tables in it. Thread-safe.
class Catalog {
 public:
  explicit Catalog(Resources& resources) : resources_(resources) {}

  // Locks the data directory, creating it if it is missing, and opens every table. A table whose
  // files cannot be opened is quarantined.
  absl::Status Open();

  absl::StatusOr<std::shared_ptr<Table>> FindTable(std::string_view name) const;
  // Returns the latest snapshot of the table `name`. An error names the table.
  absl::StatusOr<std::shared_ptr<const TableSnapshot>> GetSnapshot(std::string_view name) const;
  std::vector<std::shared_ptr<Table>> ListTables() const;  // Sorted by name.
  // Like ListTables, but first waits for any table that is being added, moved or removed.
  std::vector<std::shared_ptr<Table>> ListTablesAfterPendingChange() const;
  // Applies a commit of any kind; see Store::ApplyCommit.
  absl::Status ApplyCommit(StagedCommit& commit);

  // Creates a table's files in the given directory, which does not exist yet, and closes them.
  using FileCreator = absl::FunctionRef<absl::Status(const std::string& directory)>;
  // Adds the table `name` atomically. REQUIRES: no table has that name.
  absl::Status AddTable(const std::string& name, FileCreator create_files);
  // Closes `table`, and opens its files as a new Table. After an error, that has either name.
  // REQUIRES: no table is called `new_name`, and the caller holds no snapshot of `table`.
  absl::Status MoveTable(Table& table, const std::string& new_name);

 private:
  // Writes the FORMAT file if the directory is new.
  absl::Status CheckFormat();
  absl::StatusOr<std::shared_ptr<Table>> OpenOrQuarantineTable(const std::string& name);
  absl::Status ApplyDrop(const CommitHeader& header);
  absl::Status InstallTable(const std::string& name, FileCreator create_files)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(directory_mutex_);
  absl::Status RemoveTable(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(directory_mutex_);
  std::string GetTablesDirectory() const { return resources_.options().data_dir + "/tables"; }

  Resources& resources_;
  FileLock directory_lock_;
  // Held while a table's directory is added, moved or removed.
  mutable Mutex directory_mutex_;
  mutable Mutex tables_mutex_ ABSL_ACQUIRED_AFTER(directory_mutex_);
  std::map<std::string, std::shared_ptr<Table>, std::less<>> tables_ ABSL_GUARDED_BY(tables_mutex_);
};

}  // namespace zipper::storage
