#include "storage/catalog/catalog.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <cerrno>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "storage/catalog/error_number.h"
#include "storage/catalog/former_names.h"
#include "storage/format/format_version.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

// The file is overwritten in place, because its inode identifies the directory. The line fits in
// one sector, so that is atomic and needs no free space.
absl::Status UpgradeFormatFile(Resources& resources) {
  rocksdb::Env& env = resources.env();
  const std::string path = resources.options().data_dir + "/FORMAT";
  std::string format_line;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(rocksdb::ReadFileToString(&env, path, &format_line)));
  ZIPPER_RETURN_IF_ERROR(CheckFormatLine(format_line, path));
  if (format_line == MakeFormatLine()) return absl::OkStatus();
  std::unique_ptr<rocksdb::RandomRWFile> file;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewRandomRWFile(path, &file, {})));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file->Write(0, MakeFormatLine())));
  return FromRocksDbStatus(file->Sync());
}

absl::Status Catalog::CheckFormat() {
  rocksdb::Env& env = resources_.env();
  const std::string& directory = resources_.options().data_dir;
  const std::string path = directory + "/FORMAT";
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(env, directory));
  if (std::ranges::contains(names, kRestoreDirectoryName)) {
    return MakeError(Reason::kBadRequest, "a restore into ", directory,
                     " has not finished; run the restore again");
  }
  if (!std::ranges::contains(names, "FORMAT")) {
    // The store deletes files in these two directories, so it must have created them itself.
    if (std::ranges::contains(names, "tables") || std::ranges::contains(names, "staging")) {
      return MakeError(Reason::kBadRequest, directory,
                       " has no FORMAT file, but contains tables/ or staging/; it is corrupt, or "
                       "is not a data directory");
    }
    ZIPPER_RETURN_IF_ERROR(WriteFileAtomically(env, path, MakeFormatLine()));
  }
  std::string contents;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(rocksdb::ReadFileToString(&env, path, &contents)));
  return CheckFormatLine(contents, path);
}

absl::Status Catalog::Open() {
  rocksdb::Env& env = resources_.env();
  const std::string& directory = resources_.options().data_dir;
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, directory));
  ZIPPER_RETURN_IF_ERROR(CheckFormat());
  ZIPPER_ASSIGN_OR_RETURN(directory_lock_, LockFile(env, directory + "/LOCK"));
  // This keeps an older release out before any table changes. Each table is valid in format 2 as it
  // is: all its versions are in the overlay, and page compaction then moves them.
  ZIPPER_RETURN_IF_ERROR(UpgradeFormatFile(resources_));
  // The staging directory itself is kept, because it could not be created again on a full disk.
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, resources_.staging_area().directory()));
  ZIPPER_RETURN_IF_ERROR(RemoveDirectoryContents(env, resources_.staging_area().directory()));
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, GetTablesDirectory()));
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          ListDirectory(env, GetTablesDirectory()));
  for (const std::string& name : names) {
    if (!ValidateTableName(name).ok()) continue;
    auto table = OpenOrQuarantineTable(name);
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, table.status()));
    const MutexLock lock(tables_mutex_);
    tables_[name] = *std::move(table);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Table>> Catalog::OpenOrQuarantineTable(const std::string& name) {
  const std::string directory = absl::StrCat(GetTablesDirectory(), "/", name);
  absl::StatusOr<std::shared_ptr<Table>> table = Table::Open(resources_, name, directory);
  if (table.ok()) return table;
  // These errors do not indicate corrupt table files.
  if (HasErrorNumber(table.status(), {EMFILE, ENFILE, ENOMEM, ENOSPC})) return table;
  return Table::MakeQuarantined(resources_, name, directory, table.status());
}

absl::StatusOr<std::shared_ptr<Table>> Catalog::FindTable(std::string_view name) const {
  const MutexLock lock(tables_mutex_);
  if (const auto entry = tables_.find(name); entry != tables_.end()) return entry->second;
  return MakeError(Reason::kUnknownTable, "there is no table \"", ToPrintable(name), "\"");
}

absl::StatusOr<std::shared_ptr<const TableSnapshot>> Catalog::GetSnapshot(
    std::string_view name) const {
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, FindTable(name));
  absl::StatusOr<std::shared_ptr<const TableSnapshot>> snapshot = table->GetSnapshot();
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, snapshot.status()));
  return snapshot;
}

std::vector<std::shared_ptr<Table>> Catalog::ListTables() const {
  const MutexLock lock(tables_mutex_);
  return std::views::values(tables_) | std::ranges::to<std::vector>();
}

std::vector<std::shared_ptr<Table>> Catalog::ListTablesAfterPendingChange() const {
  const MutexLock lock(directory_mutex_);
  return ListTables();
}

absl::Status Catalog::ApplyCommit(StagedCommit& commit) {
  const CommitHeader& header = commit.header();
  if (header.kind == CommitHeader::Kind::kChange) {
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, FindTable(header.table));
    return table->ApplyCommit(commit);
  }
  if (header.kind == CommitHeader::Kind::kDrop) return ApplyDrop(header);
  const MutexLock lock(directory_mutex_);
  const absl::StatusOr<std::shared_ptr<Table>> table = FindTable(header.table);
  if (table.ok() && (*table)->id() == header.table_id) {
    const auto snapshot = (*table)->GetSnapshot();
    if (snapshot.ok() && (*snapshot)->state.commit() >= header.commit_number) {
      return absl::OkStatus();
    }
  }
  return InstallTable(header.table, [&](const std::string& directory) {
    return Table::CreateFiles(resources_, directory, commit);
  });
}

absl::Status Catalog::AddTable(const std::string& name, FileCreator create_files) {
  const MutexLock lock(directory_mutex_);
  return InstallTable(name, create_files);
}

absl::Status Catalog::MoveTable(Table& table, const std::string& new_name) {
  rocksdb::Env& env = resources_.env();
  const MutexLock lock(directory_mutex_);
  ZIPPER_RETURN_IF_ERROR(RecordFormerName(resources_, table));
  table.CloseForRename(new_name);
  const std::string new_directory = absl::StrCat(GetTablesDirectory(), "/", new_name);
  absl::Status status = RenameDurably(env, table.directory(), new_directory);
  const bool has_moved = status.ok() || !PathExists(env, table.directory()).value_or(true);
  const std::string& name = has_moved ? new_name : table.name();
  const std::string& directory = has_moved ? new_directory : table.directory();
  absl::StatusOr<std::shared_ptr<Table>> reopened = Table::Open(resources_, name, directory);
  status.Update(reopened.status());
  if (!reopened.ok()) {
    reopened = Table::MakeQuarantined(resources_, name, directory, reopened.status());
  }
  const MutexLock tables_lock(tables_mutex_);
  tables_.erase(table.name());
  tables_[name] = *std::move(reopened);
  return status;
}

absl::Status Catalog::ApplyDrop(const CommitHeader& header) {
  const std::shared_ptr<Table> table = FindTable(header.table).value_or(nullptr);
  if (table == nullptr || (table->id() != header.table_id && !table->quarantined())) {
    return absl::OkStatus();
  }
  RecordFormerName(resources_, *table).IgnoreError();  // A drop must succeed on a full disk.
  // This waits for the table's readers, so it must not hold `directory_mutex_`.
  table->Close();
  const MutexLock lock(directory_mutex_);
  return FindTable(header.table).value_or(nullptr) == table ? RemoveTable(header.table)
                                                            : absl::OkStatus();
}

// A table's directory is built in the staging directory and then renamed, so that it appears
// atomically.
absl::Status Catalog::InstallTable(const std::string& name, FileCreator create_files) {
  ZIPPER_RETURN_IF_ERROR(ValidateTableName(name));
  const std::string staging_path = resources_.staging_area().NewPath();
  const std::string directory = absl::StrCat(GetTablesDirectory(), "/", name);
  const absl::Cleanup remove_staging_path = [&] {
    RemoveRecursively(resources_.env(), staging_path).IgnoreError();
  };
  ZIPPER_RETURN_IF_ERROR(create_files(staging_path));
  ZIPPER_RETURN_IF_ERROR(RemoveTable(name));
  absl::Cleanup rollback = [&] {
    directory_mutex_.AssumeHeld();
    RemoveTable(name).IgnoreError();
  };
  ZIPPER_RETURN_IF_ERROR(RenameDurably(resources_.env(), staging_path, directory));
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<Table> table, Table::Open(resources_, name, directory));
  std::move(rollback).Cancel();
  const MutexLock lock(tables_mutex_);
  tables_[name] = std::move(table);
  return absl::OkStatus();
}

// Idempotent, so that it can be retried after a failure.
absl::Status Catalog::RemoveTable(const std::string& name) {
  rocksdb::Env& env = resources_.env();
  const absl::StatusOr<std::shared_ptr<Table>> table = FindTable(name);
  if (table.ok()) (*table)->Close();
  const std::string directory = absl::StrCat(GetTablesDirectory(), "/", name);
  const std::string staging_path = resources_.staging_area().NewPath();
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, directory));
  if (!exists && !table.ok()) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(exists ? RenameDurably(env, directory, staging_path)
                                : SyncDirectory(env, GetTablesDirectory()));
  {
    const MutexLock lock(tables_mutex_);
    tables_.erase(name);
  }
  return RemoveRecursively(env, staging_path);
}

}  // namespace zipper::storage
