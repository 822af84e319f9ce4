// Selects the backups to restore, and installs their tables in a data directory.
#include <rocksdb/env.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "storage/backup/backup.h"
#include "storage/backup/backup_manifest.h"
#include "storage/backup/stale_copy.h"
#include "storage/backup/table_restorer.h"
#include "storage/backup/tombstones.h"
#include "storage/catalog/catalog.h"
#include "storage/catalog/error_number.h"
#include "storage/format/format_version.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// Returns the backups in the backup directory, oldest first, or only `backup_number` unless it is
// 0.
absl::StatusOr<std::vector<uint64_t>> ListCandidateBackups(Resources& resources,
                                                           uint64_t backup_number) {
  const std::string& directory = resources.options().backup_dir;
  if (directory.empty()) {
    return WithDetail(
        MakeError(Reason::kNotConfigured,
                  "a restore requires a backup directory; specify it with `backup_dir`"),
        kOptionDetail, "backup_dir");
  }
  ZIPPER_ASSIGN_OR_RETURN(std::vector<uint64_t> backup_numbers,
                          ListBackups(resources.env(), directory));
  if (backup_numbers.empty()) {
    return MakeError(Reason::kBadRequest, directory, " contains no backup");
  }
  if (backup_number == 0) return backup_numbers;
  if (std::ranges::binary_search(backup_numbers, backup_number)) return std::vector{backup_number};
  return MakeError(Reason::kBadRequest, directory, " contains no backup ", backup_number, ", only ",
                   absl::StrJoin(backup_numbers, ", "));
}

absl::StatusOr<std::vector<std::string>> ListTablesInBackup(Resources& resources,
                                                            uint64_t backup_number) {
  ZIPPER_ASSIGN_OR_RETURN(
      const BackupManifest manifest,
      BackupManifest::Read(resources.env(),
                           GetBackupPath(resources.options().backup_dir, backup_number)));
  return manifest.ListTables();
}

// Returns the tables of backup `result.backup`, and those that it lacks although they were not
// dropped. Adds the latter to `result`.
absl::StatusOr<TableIndex> SelectTables(Resources& resources, BackupResult& result) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          ListTablesInBackup(resources, result.backup));
  TableIndex tables;
  for (const std::string& name : names)
    tables.push_back({.name = name, .backup_number = result.backup});
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<TableIndex> index,
                          ReadStoredTableIndex(resources, result.backup));
  if (!index) return tables;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<uint64_t> backup_numbers,
                          ListCandidateBackups(resources, 0));
  for (const IndexedTable& table : *index) {
    if (table.backup_number == result.backup) continue;
    if (!std::ranges::binary_search(backup_numbers, table.backup_number)) {
      result.failures.push_back(
          {table.name, absl::StrCat("it is only in backup ", table.backup_number,
                                    ", which is not in the backup directory")});
    } else if (std::ranges::contains(tables, table.name, &IndexedTable::name)) {
      result.failures.push_back(
          {table.name, absl::StrCat("backup ", table.backup_number,
                                    " has an earlier table of this name, which was never dropped; "
                                    "only the later one was restored")});
    } else {
      tables.push_back(table);
      result.missing_tables.push_back({table.name, table.backup_number});
    }
  }
  return tables;
}

// Builds `tables` in `directory`, and installs their archives. Leaves `directory` empty if it
// fails.
absl::Status BuildTables(Resources& resources, const TableIndex& tables,
                         const std::string& directory, std::set<uint64_t> used_table_ids,
                         BackupResult& result) {
  rocksdb::Env& env = resources.env();
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, directory));
  ZIPPER_RETURN_IF_ERROR(RemoveDirectoryContents(env, directory));
  absl::Cleanup remove_tables = [&] { RemoveDirectoryContents(env, directory).IgnoreError(); };
  TableRestorer restorer(resources.options(), directory, std::move(used_table_ids));
  for (const IndexedTable& table : tables) {
    ZIPPER_RETURN_IF_ERROR(
        AnnotateWithTable(table.name, restorer.Restore(table.name, table.backup_number)));
  }
  ZIPPER_RETURN_IF_ERROR(restorer.Finish());
  std::move(remove_tables).Cancel();
  result.failures.append_range(restorer.failures());
  result.tables = tables.size();
  result.bytes = restorer.total_bytes();
  return absl::OkStatus();
}

// Files left by an interrupted restore are ignored.
absl::Status CheckDirectoryIsEmpty(rocksdb::Env& env, const std::string& directory) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(env, directory));
  const bool interrupted = std::ranges::contains(names, kRestoreDirectoryName);
  for (const std::string& name : names) {
    if (name == "lost+found" || name == "LOCK" || name == kRestoreDirectoryName) continue;
    if (interrupted && (name == "FORMAT" || name == "FORMAT.new")) continue;
    return WithDetail(
        MakeError(Reason::kBadRequest, directory, " contains ", ToPrintable(name),
                  "; restore into an empty directory, or select one table with `table`"),
        kOptionDetail, "table");
  }
  return absl::OkStatus();
}

absl::Status CreateDataDirectory(Resources& resources, const TableIndex& tables,
                                 BackupResult& result) {
  rocksdb::Env& env = resources.env();
  const std::string& data_directory = resources.options().data_dir;
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, data_directory));
  ZIPPER_RETURN_IF_ERROR(CheckDirectoryIsEmpty(env, data_directory));
  ZIPPER_ASSIGN_OR_RETURN(const FileLock lock, LockFile(env, data_directory + "/LOCK"));
  // Another restore may have finished before the lock was acquired.
  ZIPPER_RETURN_IF_ERROR(CheckDirectoryIsEmpty(env, data_directory));
  // No server starts while this directory exists, and renaming it installs all tables atomically.
  const std::string restore_directory = absl::StrCat(data_directory, "/", kRestoreDirectoryName);
  ZIPPER_RETURN_IF_ERROR(BuildTables(resources, tables, restore_directory, {}, result));
  ZIPPER_RETURN_IF_ERROR(WriteFileAtomically(env, data_directory + "/FORMAT", MakeFormatLine()));
  return RenameDurably(env, restore_directory, data_directory + "/tables");
}

// Whether `status`, an error of Table::VerifyFiles, proves that a file is corrupt or missing.
bool IsFileCorruptOrMissing(const absl::Status& status) {
  if (HasErrorNumber(status, {EMFILE, ENFILE, ENOMEM, ENOSPC, EACCES, EPERM})) return false;
  // An empty or zeroed CURRENT file causes EISDIR.
  return HasReason(status, Reason::kDamaged) || HasErrorNumber(status, {ENOENT, EISDIR});
}

absl::Status CheckTableCanBeReplaced(Resources& resources, const std::string& table_directory) {
  const std::string& data_directory = resources.options().data_dir;
  const std::string format_path = data_directory + "/FORMAT";
  std::string format_line;
  ZIPPER_RETURN_IF_ERROR(
      FromRocksDbStatus(rocksdb::ReadFileToString(&resources.env(), format_path, &format_line)));
  ZIPPER_RETURN_IF_ERROR(CheckFormatLine(format_line, format_path));
  ZIPPER_ASSIGN_OR_RETURN(const bool is_cluster_member, IsClusterMember(resources));
  if (is_cluster_member) {
    return MakeError(Reason::kBadRequest, data_directory,
                     " belongs to a cluster node; start the node on an empty directory, and it "
                     "replicates every table from Kafka");
  }
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(resources.env(), table_directory));
  if (!exists) return absl::OkStatus();
  const absl::Status status = Table::VerifyFiles(resources, table_directory);
  if (IsFileCorruptOrMissing(status)) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(
      table_directory + " may be intact, so it was not replaced; fix this error, or drop the table",
      status));
  return MakeError(Reason::kTableExists, table_directory,
                   " is intact, and a restore would discard its loads since the backup; drop the "
                   "table first");
}

// Returns the ids of the data directory's readable tables, except that of `table`.
absl::StatusOr<std::set<uint64_t>> ListOtherTableIds(Resources& resources,
                                                     const std::string& table) {
  const std::string directory = resources.options().data_dir + "/tables/";
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          ListDirectory(resources.env(), directory));
  std::set<uint64_t> table_ids;
  for (const std::string& name : names) {
    if (name == table) continue;
    const auto snapshot = OpenTableCopy(resources, directory + name);
    if (snapshot.ok()) table_ids.insert((*snapshot)->state.table_id());
  }
  return table_ids;
}

// The table is built in the staging directory, which the next start empties. After a crash, the
// table is therefore unchanged, absent or restored.
absl::Status ReplaceTable(Resources& resources, const IndexedTable& table, BackupResult& result) {
  rocksdb::Env& env = resources.env();
  const std::string& data_directory = resources.options().data_dir;
  const std::string table_directory = absl::StrCat(data_directory, "/tables/", table.name);
  ZIPPER_ASSIGN_OR_RETURN(const FileLock lock, LockFile(env, data_directory + "/LOCK"));
  ZIPPER_RETURN_IF_ERROR(CheckTableCanBeReplaced(resources, table_directory));
  const std::string restore_directory =
      absl::StrCat(resources.staging_area().directory(), "/", kRestoreDirectoryName);
  ZIPPER_ASSIGN_OR_RETURN(std::set<uint64_t> used_ids, ListOtherTableIds(resources, table.name));
  ZIPPER_RETURN_IF_ERROR(
      BuildTables(resources, {table}, restore_directory, std::move(used_ids), result));
  const std::string restored_directory = absl::StrCat(restore_directory, "/", table.name);
  {
    ZIPPER_ASSIGN_OR_RETURN(const auto restored, OpenTableCopy(resources, restored_directory));
    ZIPPER_RETURN_IF_ERROR(RemoveTombstone(resources, restored->state.table_id()));
  }
  // The restored table is in the current format, which an older release would quarantine.
  ZIPPER_RETURN_IF_ERROR(UpgradeFormatFile(resources));
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, table_directory));
  if (exists) {
    ZIPPER_RETURN_IF_ERROR(RenameDurably(env, table_directory, restore_directory + "/.replaced"));
  }
  ZIPPER_RETURN_IF_ERROR(RenameDurably(env, restored_directory, table_directory));
  return RemoveRecursively(env, restore_directory);
}

}  // namespace

absl::StatusOr<BackupResult> RestoreFromBackup(Resources& resources, uint64_t backup_number) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<uint64_t> backup_numbers,
                          ListCandidateBackups(resources, backup_number));
  BackupResult result{.backup = backup_numbers.back()};
  ZIPPER_ASSIGN_OR_RETURN(const TableIndex tables, SelectTables(resources, result));
  ZIPPER_RETURN_IF_ERROR(CreateDataDirectory(resources, tables, result));
  return result;
}

absl::StatusOr<BackupResult> RestoreTableFromBackup(Resources& resources, std::string_view table,
                                                    uint64_t backup_number) {
  ZIPPER_RETURN_IF_ERROR(ValidateTableName(table));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<uint64_t> backup_numbers,
                          ListCandidateBackups(resources, backup_number));
  for (const uint64_t number : std::views::reverse(backup_numbers)) {
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                            ListTablesInBackup(resources, number));
    if (!std::ranges::contains(names, table)) continue;
    const IndexedTable selected{.name = std::string(table), .backup_number = number};
    BackupResult result{.backup = number};
    ZIPPER_ASSIGN_OR_RETURN(const bool has_tables,
                            PathExists(resources.env(), resources.options().data_dir + "/tables"));
    ZIPPER_RETURN_IF_ERROR(has_tables ? ReplaceTable(resources, selected, result)
                                      : CreateDataDirectory(resources, {selected}, result));
    return result;
  }
  return MakeError(Reason::kUnknownTable, "table ", ToAbsl(table), " is not in backup ",
                   absl::StrJoin(backup_numbers, " or "), " of ", resources.options().backup_dir);
}

}  // namespace zipper::storage
