#include "storage/backup/stale_copy.h"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "storage/archive/archive_set.h"
#include "storage/archive/table_archives.h"
#include "storage/backup/erasure_log_file.h"
#include "storage/backup/surrogate_key_gap.h"
#include "storage/backup/table_index.h"
#include "storage/util/file_util.h"
#include "storage/util/random_id.h"
#include "storage/util/rocksdb_status.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {
namespace {

// Returns the inode number and birth time of the data directory's FORMAT file, which a rename or a
// remount preserves and a copy does not. Returns "" if they are unknown, as in a custom Env.
std::string GetDirectoryIdentity(const Resources& resources) {
  const std::string path = resources.options().data_dir + "/FORMAT";
  struct statx attributes = {};
  if (&resources.env() != rocksdb::Env::Default() ||
      statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &attributes) != 0) {
    return "";
  }
  if ((attributes.stx_mask & STATX_BTIME) == 0) attributes.stx_btime = {};
  return absl::StrCat(attributes.stx_ino, " ", attributes.stx_btime.tv_sec, " ",
                      attributes.stx_btime.tv_nsec, "\n");
}

// Returns "" if there is no file at `path`.
absl::StatusOr<std::string> ReadStoredIdentity(rocksdb::Env& env, const std::string& path) {
  ZIPPER_ASSIGN_OR_RETURN(const bool exists, PathExists(env, path));
  std::string identity;
  if (exists) {
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(rocksdb::ReadFileToString(&env, path, &identity)));
  }
  return identity;
}

// This file exists while a table in a copy still needs its repair. A drop or a restore deletes it
// with the table's directory.
std::string GetRepairMarkerPath(const Table& table) { return table.directory() + "/COPIED"; }

absl::Status RepairTable(Resources& resources, Table& table, bool is_copy,
                         const TableIndex& backup_index) {
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<const TableSnapshot> snapshot, table.GetSnapshot());
  const TableState state = std::exchange(snapshot, nullptr)->state;
  uint64_t next_surrogate_key = state.next_surrogate_key();
  for (const IndexedTable& backed_up : backup_index) {
    if (backed_up.table_id != state.table_id()) continue;
    next_surrogate_key = std::max(next_surrogate_key, backed_up.next_surrogate_key);
  }
  const bool is_older_than_backup = next_surrogate_key > state.next_surrogate_key();
  if (is_older_than_backup) ZIPPER_RETURN_IF_ERROR(ArchiveSetMarker::DeleteAll(resources));
  ZIPPER_ASSIGN_OR_RETURN(const bool has_repair_marker,
                          PathExists(resources.env(), GetRepairMarkerPath(table)));
  const bool is_stale = is_copy || is_older_than_backup || has_repair_marker;
  absl::StatusOr<StoredErasureLog> log = StoredErasureLog();
  if (!resources.options().backup_dir.empty()) {
    log = is_stale ? ReadErasuresForCopy(resources, state, table.name())
                   : ReadErasureLog(resources, state.table_id());
  }
  if (!is_stale) {
    // An unreadable backup directory must not keep a current table from being served. The next
    // backup reports it.
    return log.ok() ? ReapplyErasures(*log, table) : absl::OkStatus();
  }
  ZIPPER_RETURN_IF_ERROR(log.status());
  const absl::Time last_write_time =
      absl::FromUnixMicros(std::max(state.created_micros(), state.last_load_micros()));
  const auto build_commit = [&](CommitBuilder& builder) {
    builder.state().set_restore_id(GenerateNonzeroId());
    builder.state().set_next_surrogate_key(
        GetUnusedSurrogateKey(next_surrogate_key, last_write_time));
    SeparateArchives(resources, table.name(), builder.state());
    return builder.RecordCommit(CommitKind::kRestore, "",
                                "started from a copy of the data directory");
  };
  ZIPPER_RETURN_IF_ERROR(WriteTable(table, build_commit, /*allow_pending_rename=*/true));
  ZIPPER_RETURN_IF_ERROR(RemoveRecursively(resources.env(), GetRepairMarkerPath(table)));
  ZIPPER_RETURN_IF_ERROR(SyncDirectory(resources.env(), table.directory()));
  return ReapplyErasures(*log, table);
}

// Returns false if a table still needs its repair, and that could not be recorded.
absl::StatusOr<bool> RepairTables(Resources& resources, const Catalog& catalog, bool is_copy) {
  // The markers describe commits of the original, which may have succeeded after the copy.
  if (is_copy) ZIPPER_RETURN_IF_ERROR(ArchiveSetMarker::DeleteAll(resources));
  ZIPPER_ASSIGN_OR_RETURN(const bool is_cluster_member, IsClusterMember(resources));
  if (is_cluster_member || resources.options().commit_log != nullptr) return true;
  TableIndex backup_index;
  if (!resources.options().backup_dir.empty()) {
    backup_index = ReadLatestTableIndex(resources).value_or(TableIndex());
  }
  bool is_recorded = true;
  for (const std::shared_ptr<Table>& table : catalog.ListTables()) {
    const absl::Status status = RepairTable(resources, *table, is_copy, backup_index);
    if (status.ok()) continue;
    if (!HasReason(status, Reason::kDamaged)) return AnnotateWithTable(table->name(), status);
    // The table may contain erased keys, but must not keep the others from being served.
    table->Quarantine(status);
    if (is_copy && !WriteFileAtomically(resources.env(), GetRepairMarkerPath(*table), "").ok()) {
      is_recorded = false;
    }
  }
  return is_recorded;
}

}  // namespace

absl::Status RepairStaleTables(Resources& resources, const Catalog& catalog) {
  const StoreOptions& options = resources.options();
  const std::string identity_path = options.data_dir + "/IDENTITY";
  const std::string identity = GetDirectoryIdentity(resources);
  ZIPPER_ASSIGN_OR_RETURN(const std::string stored_identity,
                          ReadStoredIdentity(resources.env(), identity_path));
  const bool is_copy = !identity.empty() && !stored_identity.empty() && identity != stored_identity;
  const absl::StatusOr<bool> is_recorded = RepairTables(resources, catalog, is_copy);
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(
      options.data_dir + " is an old copy of a data directory, and could not be updated",
      is_recorded.status()));
  if (*is_recorded && !identity.empty() && identity != stored_identity) {
    // The server must start on a full disk. The next start then repeats this.
    WriteFileAtomically(resources.env(), identity_path, identity).IgnoreError();
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> IsClusterMember(const Resources& resources) {
  return PathExists(resources.env(), resources.options().data_dir + "/cluster");
}

}  // namespace zipper::storage
