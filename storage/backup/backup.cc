#include "storage/backup/backup.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "model/cancellation.h"
#include "storage/backup/backup_manifest.h"
#include "storage/backup/erasure_log_file.h"
#include "storage/backup/table_copy.h"
#include "storage/backup/table_index.h"
#include "storage/backup/tombstones.h"
#include "storage/catalog/catalog.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

constexpr int kMaxCopyAttempts = 5;

// A backup is created and removed under a temporary name, so that each backup-N is complete.
std::string GetTemporaryBackupPath(const Resources& resources) {
  return resources.options().backup_dir + "/backup-unfinished";
}

// Copies `table`, or the table that has replaced it. Returns nullopt if it has been dropped. Leaves
// no files unless it returns a copy.
absl::StatusOr<std::optional<TableCopy>> CopyLatestTable(Resources& resources,
                                                         const Catalog& catalog,
                                                         std::shared_ptr<Table> table,
                                                         const TableIndex& previous_index) {
  const std::string name = table->name();
  auto previous = std::ranges::find(previous_index, table->id(), &IndexedTable::table_id);
  if (previous == previous_index.end()) {
    previous = std::ranges::find(previous_index, name, &IndexedTable::name);
  }
  const IndexedTable previous_copy =
      previous == previous_index.end() ? IndexedTable{name} : *previous;
  const std::string previous_directory =
      GetBackupTablePath(GetBackupPath(resources.options().backup_dir, previous_copy.backup_number),
                         previous_copy.name);
  const std::string directory = GetBackupTablePath(GetTemporaryBackupPath(resources), name);
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<TableCopy> copy = CopyTable(resources, *table, previous_directory, directory);
    if (copy.ok()) return *std::move(copy);
    ZIPPER_RETURN_IF_ERROR(RemoveRecursively(resources.env(), directory));
    if (HasReason(copy.status(), Reason::kUnknownTable)) {
      const std::vector<std::shared_ptr<Table>> tables = catalog.ListTablesAfterPendingChange();
      const auto replacement = std::ranges::find(tables, name, &Table::name);
      if (replacement == tables.end() || *replacement == table) return std::nullopt;
      table = *replacement;
    } else if (!HasReason(copy.status(), Reason::kConcurrentChange) ||
               attempt >= kMaxCopyAttempts) {
      return copy.status();
    }
  }
}

// Appends the table with the id of `table` to `tables`, if it has another name now.
void AppendIfRenamed(const Catalog& catalog, const Table& table,
                     std::vector<std::shared_ptr<Table>>& tables) {
  for (const std::shared_ptr<Table>& other : catalog.ListTablesAfterPendingChange()) {
    if (table.id() != 0 && other->id() == table.id() && !std::ranges::contains(tables, other)) {
      tables.push_back(other);
    }
  }
}

// Copies the tables of backup `result.backup` and writes its manifest. Returns those tables.
absl::StatusOr<TableIndex> CopyTables(Resources& resources, const Catalog& catalog,
                                      const TableIndex& previous_index, BackupResult& result) {
  BackupManifest manifest{.start_time = absl::Now()};
  TableIndex index;
  absl::Status first_error;
  std::vector<std::shared_ptr<Table>> tables = catalog.ListTablesAfterPendingChange();
  for (size_t i = 0; i < tables.size(); ++i) {  // NOLINT(modernize-loop-convert): `tables` grows.
    const std::shared_ptr<Table> table = tables[i];
    const std::string& name = table->name();
    if (std::ranges::contains(index, name, &IndexedTable::name)) {
      if (!std::ranges::contains(index, table->id(), &IndexedTable::table_id)) {
        result.failures.push_back({name, "it was renamed during the backup; run the backup again"});
      }
      continue;
    }
    const absl::StatusOr<std::optional<TableCopy>> copy =
        CopyLatestTable(resources, catalog, table, previous_index);
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    absl::Status status = copy.status();
    if (HasReason(status, Reason::kNoSpace)) return AnnotateWithTable(name, status);
    if (status.ok()) {
      const std::optional<TableCopy>& table_copy = *copy;
      if (!table_copy || table_copy->state.table_id() != table->id()) {
        AppendIfRenamed(catalog, *table, tables);
      }
      if (!table_copy) continue;
      manifest.files.append_range(table_copy->files);
      index.push_back({name, table_copy->state.table_id(), table_copy->state.next_surrogate_key(),
                       result.backup});
      status = table_copy->archive_status;
      status.Update(VerifyErasureLog(resources, table_copy->state.table_id()));
    }
    if (!status.ok()) result.failures.push_back({name, std::string(status.message())});
    first_error.Update(AnnotateWithTable(name, status));
  }
  if (index.empty()) ZIPPER_RETURN_IF_ERROR(AddErrorContext("no backup was created", first_error));
  ZIPPER_RETURN_IF_ERROR(manifest.Write(resources.env(), GetTemporaryBackupPath(resources)));
  result.tables = index.size();
  result.bytes = manifest.GetTotalBytes();
  return index;
}

// Retains the newest `backups_kept` backups and those that their indexes refer to, and returns
// their count.
absl::StatusOr<uint64_t> RotateBackups(Resources& resources) {
  rocksdb::Env& env = resources.env();
  const std::string& directory = resources.options().backup_dir;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<uint64_t> backup_numbers, ListBackups(env, directory));
  const size_t newest_count = std::max<uint32_t>(resources.options().backups_kept, 1);
  if (backup_numbers.size() <= newest_count) return backup_numbers.size();
  std::set<uint64_t> retained_numbers;
  for (const uint64_t backup_number : std::span(backup_numbers).last(newest_count)) {
    retained_numbers.insert(backup_number);
    // The newest index covers every table. An older one only serves a restore of its own backup.
    const absl::StatusOr<std::optional<TableIndex>> index =
        ReadStoredTableIndex(resources, backup_number);
    if (backup_number != backup_numbers.back() && HasReason(index.status(), Reason::kDamaged))
      continue;
    ZIPPER_RETURN_IF_ERROR(index.status());
    for (const IndexedTable& table : index->value_or(TableIndex()))
      retained_numbers.insert(table.backup_number);
  }
  const std::string temporary_path = GetTemporaryBackupPath(resources);
  for (const uint64_t backup_number : backup_numbers) {
    if (retained_numbers.contains(backup_number)) continue;
    ZIPPER_RETURN_IF_ERROR(
        RenameDurably(env, GetBackupPath(directory, backup_number), temporary_path));
    ZIPPER_RETURN_IF_ERROR(RemoveRecursively(env, temporary_path));
  }
  return std::ranges::count_if(backup_numbers,
                               [&](uint64_t number) { return retained_numbers.contains(number); });
}

// REQUIRES: the backup directory is locked.
absl::StatusOr<BackupResult> AddBackup(Resources& resources, const Catalog& catalog) {
  rocksdb::Env& env = resources.env();
  const std::string& directory = resources.options().backup_dir;
  const std::string temporary_path = GetTemporaryBackupPath(resources);
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, temporary_path));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<uint64_t> backup_numbers, ListBackups(env, directory));
  BackupResult result{.backup = backup_numbers.empty() ? 1 : backup_numbers.back() + 1};
  ZIPPER_ASSIGN_OR_RETURN(TableIndex previous_index, ReadLatestTableIndex(resources));
  ZIPPER_ASSIGN_OR_RETURN(TableIndex index, CopyTables(resources, catalog, previous_index, result));

  ZIPPER_ASSIGN_OR_RETURN(std::set<uint64_t> dropped_ids, ListTombstones(resources));
  std::erase_if(previous_index,
                [&](const IndexedTable& table) { return dropped_ids.contains(table.table_id); });
  MergeTableIndex(previous_index, index);
  for (const IndexedTable& table : std::span(index).subspan(result.tables)) {
    result.missing_tables.push_back({table.name, table.backup_number});
  }
  ZIPPER_RETURN_IF_ERROR(WriteTableIndex(resources, temporary_path, result.backup, index));
  ZIPPER_RETURN_IF_ERROR(
      RenameDurably(env, temporary_path, GetBackupPath(directory, result.backup)));

  // The next backup needs the tombstone of a table that was dropped after it had been copied.
  for (const IndexedTable& table : index) dropped_ids.erase(table.table_id);
  for (const uint64_t table_id : dropped_ids) RemoveTombstone(resources, table_id).IgnoreError();
  return result;
}

}  // namespace

absl::StatusOr<BackupResult> BackUpTables(Resources& resources, const Catalog& catalog) {
  rocksdb::Env& env = resources.env();
  const std::string& directory = resources.options().backup_dir;
  if (directory.empty()) {
    return WithDetail(MakeError(Reason::kNotConfigured,
                                "the server has no backup directory; start it with `backup_dir`"),
                      kOptionDetail, "backup_dir");
  }
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, directory));
  const absl::StatusOr<FileLock> lock = LockFile(env, directory + "/backup.lock");
  if (HasReason(lock.status(), Reason::kUnavailable)) {
    return MakeError(Reason::kBusy, "another backup is running; retry when it has finished");
  }
  ZIPPER_RETURN_IF_ERROR(lock.status());
  const std::string temporary_path = GetTemporaryBackupPath(resources);
  ZIPPER_RETURN_IF_ERROR(RemoveRecursively(env, temporary_path));
  const absl::Cleanup remove_temporary_path = [&] {
    RemoveRecursively(env, temporary_path).IgnoreError();
  };
  ZIPPER_ASSIGN_OR_RETURN(BackupResult result, AddBackup(resources, catalog));
  ZIPPER_ASSIGN_OR_RETURN(result.kept, RotateBackups(resources));
  return result;
}

}  // namespace zipper::storage
