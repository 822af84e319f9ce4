// The methods of TableManager that rename a table. A commit first records the new name, after which
// the table rejects writes. Every later step can be repeated, so any node or restart can finish it:
//
//   no table has the new name    a single server moves the directory; a cluster logs a copy
//   that copy has the new name   the original is dropped
//   another table has it         a second commit cancels the rename
//
// The first table that the log accepts under the new name thus decides the outcome. A leader that
// cannot stage the copy logs an empty placeholder instead, and drops it after the cancellation.
#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "absl/time/clock.h"
#include "model/cancellation.h"
#include "storage/catalog/former_names.h"
#include "storage/catalog/pending_rename.h"
#include "storage/lifecycle/table_manager.h"
#include "storage/util/rocksdb_status.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {
namespace {

constexpr absl::Duration kRenamePollInterval = absl::Milliseconds(20);
// An attempt may reopen the table, which aborts its long reads.
constexpr std::chrono::seconds kRenameRetryInterval(10);

bool IsPending(const PendingRename& rename, const TableSnapshot& snapshot) {
  return HasPendingRename(snapshot) && snapshot.state.rename().new_name() == rename.new_name;
}

// Returns the pending rename of the placeholder for `rename`.
PendingRename GetPlaceholderRename(const PendingRename& rename) { return {rename.new_name, ""}; }

absl::Status CancelRename(const PendingRename& rename, CommitBuilder& builder) {
  if (!IsPending(rename, builder.base())) builder.Discard();
  // The record stays, since the table may need its shared erasure log; see BackupTracker.
  builder.state().mutable_rename()->clear_old_name();
  builder.state().mutable_rename()->set_new_name(rename.table);
  return builder.RecordCommit(CommitKind::kRename, "",
                              "cancelled the rename to " + rename.new_name);
}

}  // namespace

absl::StatusOr<TableInfo> TableManager::RenameTable(std::string_view name,
                                                    const NewNameSpec& spec) {
  ZIPPER_RETURN_IF_ERROR(ValidateTableName(spec.new_name));
  ZIPPER_RETURN_IF_ERROR(CatchUp(spec.new_name));
  const PendingRename rename{std::string(name), spec.new_name};
  const absl::StatusOr<std::shared_ptr<Table>> table = catalog_.FindTable(name);
  if (!table.ok()) {
    // This may be the retry of a call whose response was lost.
    if (GetRenameResultId(rename).value_or(0) == 0) return table.status();
    return DescribeTable(spec.new_name);
  }
  ZIPPER_RETURN_IF_ERROR(CheckIsNoRenameTarget(name));
  TableInfo info;
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(name, BeginRename(**table, spec, info)));
  if (spec.dry_run) return info;
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(
      absl::StrCat("the rename of table ", rename.table, " to ", rename.new_name,
                   " has begun, and the table rejects writes until it ends; repeat the rename"),
      WaitForRename(rename)));
  if (GetRenameResultId(rename).value_or(0) == info.table_id) return DescribeTable(spec.new_name);
  const std::shared_ptr<Table> original = catalog_.FindTable(name).value_or(nullptr);
  if (original != nullptr && original->id() == info.table_id) {
    return MakeRenameCancelledError(rename);
  }
  return info;  // The renamed table has already been dropped or renamed again.
}

absl::Status TableManager::MakeRenameCancelledError(const PendingRename& rename) const {
  // A retry would find the new name in use until the placeholder is dropped.
  ZIPPER_RETURN_IF_ERROR(WaitUntilNotPending(GetPlaceholderRename(rename)));
  if (catalog_.GetSnapshot(rename.new_name).ok()) {
    return MakeError(Reason::kTableExists, "another table was named ", rename.new_name,
                     " during the rename, so table ", rename.table, " keeps its name");
  }
  return MakeError(Reason::kStorageFailure, "table ", rename.table,
                   " keeps its name, because the owner of ", rename.new_name,
                   " could not copy it; the event rename_failed in that node's log has the cause");
}

absl::Status TableManager::BeginRename(Table& table, const NewNameSpec& spec, TableInfo& info) {
  const auto build_commit = [&](CommitBuilder& builder) {
    const TableSnapshot& base = builder.base();
    info = base.GetInfo();
    info.name = spec.new_name;
    const bool has_begun = IsPending({table.name(), spec.new_name}, base);
    if (has_begun || spec.dry_run) builder.Discard();
    if (has_begun) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(CheckNoPendingRename(base));
    ZIPPER_RETURN_IF_ERROR(CheckNameIsUnused(spec.new_name));
    if (HasCommitLog()) ZIPPER_RETURN_IF_ERROR(CheckArchivesExist(base));
    ZIPPER_ASSIGN_OR_RETURN(const uint64_t reused_commit,
                            ReadReusedCommit(resources_, spec.new_name));
    builder.state().set_reused_commit(std::max(base.state.reused_commit(), reused_commit));
    builder.state().mutable_rename()->set_old_name(table.name());
    builder.state().mutable_rename()->set_new_name(spec.new_name);
    return builder.RecordCommit(CommitKind::kRename, spec.author,
                                absl::StrCat("renamed from ", table.name(), " to ", spec.new_name));
  };
  return WriteTable(table, build_commit, /*allow_pending_rename=*/true);
}

absl::Status TableManager::WaitForRename(const PendingRename& rename) {
  if (!HasCommitLog()) {
    const CancellationScope uncancellable(nullptr);
    return EndRename(rename);
  }
  ZIPPER_RETURN_IF_ERROR(WaitUntilNotPending(rename));
  return CatchUp(rename.new_name);
}

absl::Status TableManager::WaitUntilNotPending(const PendingRename& rename) const {
  while (true) {
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, FindRenamedTable(rename));
    if (table == nullptr) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    absl::SleepFor(kRenamePollInterval);
  }
}

std::vector<PendingRename> TableManager::ListPendingRenames() const {
  std::vector<PendingRename> renames;
  for (const std::shared_ptr<Table>& table : catalog_.ListTables()) {
    const auto snapshot = table->GetSnapshot();
    if (snapshot.ok() && HasPendingRename(**snapshot)) {
      renames.push_back({table->name(), (*snapshot)->state.rename().new_name()});
    }
  }
  return renames;
}

void TableManager::ResumeRenames() {
  if (std::chrono::steady_clock::now() < next_resume_time_) return;
  for (const PendingRename& rename : ListPendingRenames()) {
    // After a failure the table stays readable, and the error of each write names the rename.
    if (EndRename(rename).ok()) continue;
    next_resume_time_ = std::chrono::steady_clock::now() + kRenameRetryInterval;
  }
}

absl::Status TableManager::CopyRenamedTable(const PendingRename& rename) {
  if (rename.new_name.empty()) return absl::OkStatus();
  // The order of these checks matters: a copy keeps its name until its rename has ended.
  if (catalog_.FindTable(rename.new_name).ok()) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(CatchUp(rename.table));
  auto snapshot = catalog_.GetSnapshot(rename.table);
  if (HasReason(snapshot.status(), Reason::kUnknownTable)) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(snapshot.status());
  if (!IsPending(rename, **snapshot)) return absl::OkStatus();
  const auto image = StageTableCopy(**snapshot, CopyKind::kRename, {.new_name = rename.new_name});
  // These errors mean that the server is stopping, or that the read was aborted.
  const bool is_interrupted = HasReason(image.status(), Reason::kCancelled) ||
                              HasReason(image.status(), Reason::kUnavailable);
  snapshot->reset();
  if (image.ok()) return LogAndApply(**image);
  if (is_interrupted) return image.status();
  ZIPPER_ASSIGN_OR_RETURN(const auto placeholder, StageRenamePlaceholder(resources_, rename));
  ZIPPER_RETURN_IF_ERROR(LogAndApply(*placeholder));
  return AddErrorContext("the copy failed, which cancels the rename", image.status());
}

absl::Status TableManager::EndRename(const PendingRename& rename) {
  std::shared_ptr<Table> table;
  {
    if (!LockUnlessCancelled(name_mutex_)) return MakeCancelledError();
    const MutexLock lock(name_mutex_, std::adopt_lock);
    ZIPPER_ASSIGN_OR_RETURN(table, FindRenamedTable(rename));
    if (table == nullptr) return absl::OkStatus();
    if (!rename.new_name.empty() && !catalog_.FindTable(rename.new_name).ok()) {
      return HasCommitLog() ? absl::OkStatus() : MoveTable(table, rename.new_name);
    }
  }
  if (rename.new_name.empty()) {
    const absl::Status status = CheckIsNoRenameTarget(rename.table);
    if (HasReason(status, Reason::kConcurrentChange)) return absl::OkStatus();
    return status.ok() ? DropRenamedTable(rename, table) : status;
  }
  // A lagging replica may still have an earlier table of the new name.
  ZIPPER_RETURN_IF_ERROR(CatchUp(rename.new_name));
  const absl::StatusOr<uint64_t> result_id = GetRenameResultId(rename);
  if (HasCommitLog() && HasReason(result_id.status(), Reason::kUnknownTable)) {
    return absl::OkStatus();
  }
  ZIPPER_RETURN_IF_ERROR(result_id.status());
  if (*result_id != table->id()) {
    return WriteTable(*table, std::bind_front(CancelRename, rename), /*allow_pending_rename=*/true);
  }
  return DropRenamedTable(rename, table);
}

absl::Status TableManager::DropRenamedTable(const PendingRename& rename,
                                            const std::shared_ptr<Table>& table) {
  const MutexLock lock(table->writer_mutex());
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> current_table, FindRenamedTable(rename));
  return current_table == table ? CommitDrop(*table) : absl::OkStatus();
}

absl::Status TableManager::MoveTable(const std::shared_ptr<Table>& table,
                                     const std::string& new_name) {
  // An erase that is still waiting for its purge would return as soon as the table is closed.
  ZIPPER_RETURN_IF_ERROR(table->CompletePurge());
  ZIPPER_RETURN_IF_ERROR(archive_collector_.PrepareRename(*table));
  return catalog_.MoveTable(*table, new_name);
}

absl::Status TableManager::CheckIsNoRenameTarget(std::string_view name) const {
  // After a failover, this node may have the copy but not yet the commit that began its rename.
  std::string old_name;
  if (const auto snapshot = catalog_.GetSnapshot(name); snapshot.ok()) {
    old_name = (*snapshot)->state.rename().old_name();
  }
  if (!old_name.empty()) ZIPPER_RETURN_IF_ERROR(CatchUp(old_name));
  for (const PendingRename& rename : ListPendingRenames()) {
    if (rename.new_name != name) continue;
    ZIPPER_RETURN_IF_ERROR(CatchUp(rename.table));
    ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Table> table, FindRenamedTable(rename));
    if (table == nullptr) continue;
    return MakeError(Reason::kConcurrentChange, "a rename to ", rename.new_name,
                     " has not ended; nothing was written, so try again");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Table>> TableManager::FindRenamedTable(
    const PendingRename& rename) const {
  std::shared_ptr<Table> table = catalog_.FindTable(rename.table).value_or(nullptr);
  if (table == nullptr) return table;
  const auto snapshot = table->GetSnapshot();
  if (HasReason(snapshot.status(), Reason::kUnknownTable)) return std::shared_ptr<Table>();
  ZIPPER_RETURN_IF_ERROR(AnnotateWithTable(rename.table, snapshot.status()));
  if (!IsPending(rename, **snapshot)) table.reset();
  return table;
}

absl::StatusOr<uint64_t> TableManager::GetRenameResultId(const PendingRename& rename) const {
  ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, catalog_.GetSnapshot(rename.new_name));
  const StoredRename& last_rename = snapshot->state.rename();
  const bool is_result =
      last_rename.old_name() == rename.table && last_rename.new_name() == rename.new_name;
  return is_result ? snapshot->state.table_id() : uint64_t{0};
}

}  // namespace zipper::storage
