#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "storage/backup/backup_tracker.h"
#include "storage/catalog/catalog.h"
#include "storage/lifecycle/new_table.h"
#include "storage/retention/archive_collector.h"
#include "storage/store.h"

namespace zipper::storage {

// Changes the set of tables. Each public method has the contract of the one in store.h, and its
// errors name the table. Thread-safe.
class TableManager {
 public:
  TableManager(Resources& resources, Catalog& catalog, BackupTracker& backup_tracker,
               ArchiveCollector& archive_collector)
      : resources_(resources),
        catalog_(catalog),
        backup_tracker_(backup_tracker),
        archive_collector_(archive_collector) {}

  absl::StatusOr<TableInfo> CreateTable(std::string_view name, const Schema& schema,
                                        const std::string& author);
  absl::StatusOr<TableInfo> CloneTable(std::string_view name, const NewNameSpec& spec);
  absl::Status DropTable(std::string_view name);

  // These are defined in table_rename.cc.
  absl::StatusOr<TableInfo> RenameTable(std::string_view name, const NewNameSpec& spec);
  std::vector<PendingRename> ListPendingRenames() const;
  absl::Status CopyRenamedTable(const PendingRename& rename);
  absl::Status EndRename(const PendingRename& rename);
  // Retries the renames that a crash or a failed write has interrupted, at most once in
  // kRenameRetryInterval. REQUIRES: the store is a single server's, and calls do not overlap.
  void ResumeRenames();

  // Waits until this store has every commit of `table`, or of all tables if it is empty.
  absl::Status CatchUp(std::string_view table) const;

 private:
  bool HasCommitLog() const { return resources_.options().commit_log != nullptr; }
  absl::StatusOr<TableInfo> DescribeTable(std::string_view name) const;
  absl::Status CheckNameIsUnused(std::string_view name) const;
  absl::Status CheckTableCanBeAdded(std::string_view name) const;
  absl::Status LogAndApply(StagedCommit& commit);
  absl::Status CommitDrop(Table& table);

  absl::Status AddLinkedClone(Table& source, const NewNameSpec& spec);
  // Repeats in `clone_name` the erases that `source` has committed since it was read.
  absl::Status CopyConcurrentErasures(const Table& source, const std::string& clone_name);
  // Returns the latest snapshot of `table`, even if that has been renamed or repaired.
  absl::StatusOr<std::shared_ptr<const TableSnapshot>> FindLatestSnapshot(const Table& table) const;

  // Fails if a pending rename has the new name `name`. The outcome of that rename depends on which
  // table has the name, so the table must keep it until then.
  absl::Status CheckIsNoRenameTarget(std::string_view name) const;
  absl::Status BeginRename(Table& table, const NewNameSpec& spec, TableInfo& info);
  absl::Status WaitForRename(const PendingRename& rename);
  absl::Status WaitUntilNotPending(const PendingRename& rename) const;
  absl::Status MakeRenameCancelledError(const PendingRename& rename) const;
  // Drops `table`, unless it no longer has the pending `rename`.
  absl::Status DropRenamedTable(const PendingRename& rename, const std::shared_ptr<Table>& table);
  // Returns null if `rename` is no longer pending.
  absl::StatusOr<std::shared_ptr<Table>> FindRenamedTable(const PendingRename& rename) const;
  // Returns the id of the table `rename.new_name` if `rename` was its last rename, and otherwise 0.
  absl::StatusOr<uint64_t> GetRenameResultId(const PendingRename& rename) const;
  absl::Status MoveTable(const std::shared_ptr<Table>& table, const std::string& new_name)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(name_mutex_);

  Resources& resources_;
  Catalog& catalog_;
  BackupTracker& backup_tracker_;
  ArchiveCollector& archive_collector_;
  // Makes the name and table count checks atomic with the addition of a table.
  Mutex name_mutex_;
  std::chrono::steady_clock::time_point next_resume_time_;
};

}  // namespace zipper::storage
