#include "storage/backup/backup_tracker.h"

#include <algorithm>

#include "model/cancellation.h"
#include "storage/backup/erasure_log_file.h"
#include "storage/backup/tombstones.h"
#include "storage/catalog/pending_rename.h"
#include "storage/retention/erasure_log.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

absl::Status BackupTracker::ApplyCommit(StagedCommit& commit) {
  if (!IsEnabled()) return catalog_.ApplyCommit(commit);
  const CommitHeader& header = commit.header();
  const uint64_t previous_id = GetTableId(header.table);
  const bool was_renamed = header.kind != CommitHeader::Kind::kChange && IsRenamed(header.table);
  if (header.kind == CommitHeader::Kind::kImage) {
    // A dropped table can be imported into a cluster again.
    ZIPPER_RETURN_IF_ERROR(RemoveTombstone(resources_, header.table_id));
  }
  ZIPPER_RETURN_IF_ERROR(catalog_.ApplyCommit(commit));
  // An image with another id means that the cluster has dropped the table and re-created it. A drop
  // without a commit number discards a quarantined table, or a replica that is being rebuilt.
  if (header.commit_number != 0 && previous_id != 0 && previous_id != GetTableId(header.table) &&
      !was_renamed) {
    // A lost tombstone only makes rotation retain one more backup.
    AddTombstone(resources_, previous_id).IgnoreError();
  }
  RecordErasures(header.table).IgnoreError();
  return absl::OkStatus();
}

absl::Status BackupTracker::RecordErasures(std::string_view name) {
  if (!IsEnabled()) return absl::OkStatus();
  const CancellationScope uncancellable(nullptr);
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, catalog_.FindTable(name));
  const MutexLock lock(erasure_log_mutex_);
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<const TableSnapshot> snapshot, table->GetSnapshot());
  const uint64_t erasure_count = snapshot->state.erasures();
  const auto recorded = recorded_counts_.find({table->name(), table->id()});
  if (recorded != recorded_counts_.end() && recorded->second == erasure_count) {
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(StoredErasureLog log, ExportErasureLog(*snapshot));
  const TableState state = std::exchange(snapshot, nullptr)->state;
  absl::Status status = SaveErasureLog(resources_, log);
  if (status.ok() && state.has_rename()) {
    log.set_table_id(GetSharedLogId(state, table->name()));
    status = SaveErasureLog(resources_, log);
  }
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(
      name,
      AddErrorContext("the change took effect, but a restore would revert it, because it could "
                      "not be recorded in the backup directory; make that writable and retry",
                      status)));
  recorded_counts_[{table->name(), table->id()}] = erasure_count;
  return absl::OkStatus();
}

void BackupTracker::RecordPendingErasures() {
  for (const std::shared_ptr<Table>& table : catalog_.ListTables()) {
    RecordErasures(table->name()).IgnoreError();
  }
}

bool BackupTracker::IsRenamed(std::string_view name) const {
  if (const auto snapshot = catalog_.GetSnapshot(name);
      snapshot.ok() && HasPendingRename(**snapshot)) {
    return !IsRenamePlaceholder(**snapshot);
  }
  // A replica that rebuilds itself from an image skips the rename's commit.
  return std::ranges::count(catalog_.ListTables(), GetTableId(name), &Table::id) > 1;
}

uint64_t BackupTracker::GetTableId(std::string_view name) const {
  const absl::StatusOr<std::shared_ptr<Table>> table = catalog_.FindTable(name);
  return table.ok() ? (*table)->id() : 0;
}

}  // namespace zipper::storage
