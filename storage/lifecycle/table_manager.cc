#include "storage/lifecycle/table_manager.h"

#include <utility>

#include "model/cancellation.h"
#include "storage/backup/erasure_log_file.h"
#include "storage/catalog/pending_rename.h"
#include "storage/retention/erasure_log.h"
#include "storage/util/rocksdb_status.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

absl::StatusOr<TableInfo> TableManager::CreateTable(std::string_view name, const Schema& schema,
                                                    const std::string& author) {
  ZIPPER_RETURN_IF_ERROR(ValidateTableName(name));
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, schema.Validate()));
  if (!LockUnlessCancelled(name_mutex_)) return MakeCancelledError();
  const MutexLock lock(name_mutex_, std::adopt_lock);
  ZIPPER_RETURN_IF_ERROR(CheckTableCanBeAdded(name));
  const auto image = StageEmptyTable(resources_, std::string(name), schema, author);
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, image.status()));
  ZIPPER_RETURN_IF_ERROR(LogAndApply(**image));
  return DescribeTable(name);
}

absl::StatusOr<TableInfo> TableManager::CloneTable(std::string_view name, const NewNameSpec& spec) {
  ZIPPER_RETURN_IF_ERROR(ValidateTableName(spec.new_name));
  ZIPPER_RETURN_IF_ERROR(CatchUp(name));
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> source, catalog_.FindTable(name));
  ZIPPER_ASSIGN_OR_RETURN(auto snapshot, catalog_.GetSnapshot(name));
  ZIPPER_RETURN_IF_ERROR(CheckTableCanBeAdded(spec.new_name));
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, CheckNoPendingRename(*snapshot)));
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, CheckArchivesExist(*snapshot)));
  if (spec.dry_run) {
    TableInfo info = snapshot->GetInfo();
    info.name = spec.new_name;
    return info;
  }
  if (HasCommitLog()) {
    // The log rejects a second table of one name, so this long copy needs no `name_mutex_`.
    const auto image = StageTableCopy(*snapshot, CopyKind::kClone, spec);
    snapshot.reset();
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, image.status()));
    ZIPPER_RETURN_IF_ERROR(LogAndApply(**image));
    ZIPPER_RETURN_IF_ERROR(AddErrorContext(
        absl::StrCat("table ", spec.new_name, " was created, but may contain keys that were ",
                     "erased from ", source->name(), " meanwhile; drop it, and clone again"),
        CopyConcurrentErasures(*source, spec.new_name)));
  } else {
    snapshot.reset();
    ZIPPER_RETURN_IF_ERROR(AddLinkedClone(*source, spec));
  }
  return DescribeTable(spec.new_name);
}

absl::Status TableManager::AddLinkedClone(Table& source, const NewNameSpec& spec) {
  if (!LockUnlessCancelled(name_mutex_)) return MakeCancelledError();
  const MutexLock lock(name_mutex_, std::adopt_lock);
  ZIPPER_RETURN_IF_ERROR(CheckTableCanBeAdded(spec.new_name));
  const absl::Status status = catalog_.AddTable(spec.new_name, [&](const std::string& directory) {
    return CreateLinkedClone(resources_, source, spec, directory);
  });
  // Maintenance repeats both after a failure.
  backup_tracker_.RecordErasures(spec.new_name).IgnoreError();
  archive_collector_.CollectTable(spec.new_name).IgnoreError();
  return AnnotateWithTable(source.name(), status);
}

// An erase that commits later finds the clone, and names it.
absl::Status TableManager::CopyConcurrentErasures(const Table& source,
                                                  const std::string& clone_name) {
  ZIPPER_ASSIGN_OR_RETURN(auto snapshot, FindLatestSnapshot(source));
  ZIPPER_ASSIGN_OR_RETURN(const StoredErasureLog log, ExportErasureLog(*snapshot));
  snapshot.reset();
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> clone, catalog_.FindTable(clone_name));
  return ReapplyErasures(log, *clone);
}

absl::StatusOr<std::shared_ptr<const TableSnapshot>> TableManager::FindLatestSnapshot(
    const Table& table) const {
  ZIPPER_RETURN_IF_ERROR(CatchUp(table.name()));
  if (auto snapshot = table.GetSnapshot(); snapshot.ok() && !HasPendingRename(**snapshot)) {
    return snapshot;
  }
  ZIPPER_RETURN_IF_ERROR(CatchUp(""));
  std::shared_ptr<const TableSnapshot> latest;
  for (const std::shared_ptr<Table>& other : catalog_.ListTablesAfterPendingChange()) {
    if (other->id() != table.id()) continue;
    ZIPPER_ASSIGN_OR_RETURN(auto snapshot, other->GetSnapshot());
    if (!latest || snapshot->state.commit() > latest->state.commit()) latest = std::move(snapshot);
  }
  if (latest) return latest;
  return MakeError(Reason::kConcurrentChange, "table ", table.name(), " has been dropped");
}

absl::Status TableManager::DropTable(std::string_view name) {
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, catalog_.FindTable(name));
  if (!table->quarantined()) ZIPPER_RETURN_IF_ERROR(CheckIsNoRenameTarget(name));
  if (!LockUnlessCancelled(table->writer_mutex())) return MakeCancelledError();
  const MutexLock lock(table->writer_mutex(), std::adopt_lock);
  PendingSync unused_sync;
  if (const auto snapshot = table->GetWriteSnapshot(unused_sync); snapshot.ok()) {
    ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, CheckNoPendingRename(**snapshot)));
  } else if (table->is_renamed()) {
    return AnnotateWithTable(name, snapshot.status());
  }
  return CommitDrop(*table);
}

absl::Status TableManager::CommitDrop(Table& table) {
  CommitHeader header{CommitHeader::Kind::kDrop, table.name(), table.id()};
  if (const auto snapshot = table.GetSnapshot(); snapshot.ok()) {
    header.commit_number = (*snapshot)->state.commit() + 1;
  }
  StagedCommit drop(resources_, header);
  archive_collector_.PrepareDrop(table);
  ZIPPER_RETURN_IF_ERROR(LogAndApply(drop));
  return archive_collector_.CollectTable(table.name());
}

absl::Status TableManager::CatchUp(std::string_view table) const {
  return HasCommitLog() ? resources_.options().commit_log->CatchUp(table) : absl::OkStatus();
}

absl::StatusOr<TableInfo> TableManager::DescribeTable(std::string_view name) const {
  ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, catalog_.GetSnapshot(name));
  return snapshot->GetInfo();
}

absl::Status TableManager::CheckNameIsUnused(std::string_view name) const {
  if (!catalog_.FindTable(name).ok()) return absl::OkStatus();
  return MakeError(Reason::kTableExists, "table ", ToAbsl(name), " already exists");
}

absl::Status TableManager::CheckTableCanBeAdded(std::string_view name) const {
  ZIPPER_RETURN_IF_ERROR(CheckNameIsUnused(name));
  return resources_.descriptor_budget().CheckTableCount(catalog_.ListTables().size() + 1);
}

absl::Status TableManager::LogAndApply(StagedCommit& commit) {
  return AnnotateWithTable(commit.header().table, LogCommit(resources_, commit, [&] {
                             return backup_tracker_.ApplyCommit(commit);
                           }));
}

}  // namespace zipper::storage
