// The methods of Table that apply commits. Small commits share a sync: while other writers wait, a
// commit is written without one, and the next is built on it. The last of the group syncs for all,
// and only then are they published and acknowledged.
#include <rocksdb/write_batch.h>

#include <chrono>
#include <utility>

#include "model/assert.h"
#include "model/cancellation.h"
#include "storage/catalog/table.h"
#include "storage/engine/database.h"
#include "storage/util/file_util.h"

namespace zipper::storage {
namespace {

// A larger commit gains little from sharing a sync.
constexpr size_t kMaxUnsyncedCommitBytes = size_t{256} << 10;
// How long a commit waits for a later one to sync, before it syncs itself.
constexpr std::chrono::milliseconds kMaxSyncDelay(4);

}  // namespace

bool Table::LockWriter() {
  ++waiting_writer_count_;
  const bool is_locked = LockUnlessCancelled(writer_mutex_);
  --waiting_writer_count_;
  return is_locked;
}

absl::StatusOr<std::shared_ptr<const TableSnapshot>> Table::GetWriteSnapshot(
    PendingSync& pending_sync) const {
  const MutexLock lock(snapshot_mutex_);
  pending_sync = pending_sync_;
  if (unsynced_snapshot_ != nullptr) return unsynced_snapshot_;
  return snapshot_;
}

absl::Status Table::WaitForSync(const PendingSync& pending_sync) {
  if (!pending_sync.valid()) return absl::OkStatus();
  // A long holder of the lock, such as a compaction, syncs first.
  while (pending_sync.wait_for(kMaxSyncDelay) != std::future_status::ready) {
    if (!commit_mutex_.try_lock_for(kMaxSyncDelay)) continue;
    const MutexLock lock(commit_mutex_, std::adopt_lock);
    if (pending_sync.wait_for(std::chrono::seconds(0)) != std::future_status::ready) SyncCommits();
  }
  return pending_sync.get();
}

absl::Status Table::ApplyCommit(StagedCommit& commit, PendingSync* pending_sync) {
  const MutexLock lock(commit_mutex_);
  if (HasFailed()) ZIPPER_RETURN_IF_ERROR(RecoverLocked());
  const CommitHeader& header = commit.header();
  ZIPPER_ASSERT(header.kind == CommitHeader::Kind::kChange);
  {
    PendingSync unused_sync;
    ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, GetWriteSnapshot(unused_sync));
    const uint64_t last_commit_number = snapshot->state.commit();
    if (header.table_id != snapshot->state.table_id() ||
        header.commit_number > last_commit_number + 1) {
      return MakeError(Reason::kConcurrentChange, "commit ", header.commit_number,
                       " does not follow the table's last commit, ", last_commit_number);
    }
    if (header.commit_number <= last_commit_number) return absl::OkStatus();
  }
  ZIPPER_RETURN_IF_ERROR(commit.Seal());
  ZIPPER_ASSERT(writable_);
  // A cluster reports a commit as applied as soon as this returns.
  const bool shares_sync = pending_sync != nullptr && waiting_writer_count_ > 0 &&
                           resources_.options().commit_log == nullptr && !header.purge &&
                           commit.batch() != nullptr &&
                           commit.batch()->GetDataSize() <= kMaxUnsyncedCommitBytes;
  const absl::Status status =
      shares_sync ? WriteUnsyncedCommit(commit, *pending_sync) : WriteCommit(commit);
  last_write_time_ = Clock::now();
  if (status.ok()) ++(commit.batch() != nullptr ? batch_commits_ : ingested_commits_);
  return shares_sync && status.ok() ? status : FinishWrite(status);
}

absl::Status Table::WriteCommit(StagedCommit& commit) {
  const bool purge = commit.header().purge;
  // The marker file makes the next start finish the purge if this process does not.
  if (purge) {
    ZIPPER_RETURN_IF_ERROR(WriteFileAtomically(resources_.env(), GetPurgeMarkerPath(), ""));
  }
  ZIPPER_RETURN_IF_ERROR(database_->Write(commit));
  ZIPPER_RETURN_IF_ERROR(commit_number_file_->Write(commit.header().commit_number));
  if (purge) pending_purges_.push_back({commit.changed_keys()});
  return PublishSnapshot();
}

absl::Status Table::WriteUnsyncedCommit(StagedCommit& commit, PendingSync& pending_sync) {
  ZIPPER_ASSIGN_OR_RETURN(const auto previous, GetWriteSnapshot(pending_sync));
  ZIPPER_RETURN_IF_ERROR(database_->Write(commit, /*sync=*/false));
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<const TableSnapshot> snapshot,
                          TableSnapshot::Create(name_, database_, epoch_, previous.get()));
  if (!sync_promise_) pending_sync = sync_promise_.emplace().get_future();
  const MutexLock lock(snapshot_mutex_);
  unsynced_snapshot_ = std::move(snapshot);
  pending_sync_ = pending_sync;
  return absl::OkStatus();
}

void Table::SyncCommits() {
  if (!sync_promise_) return;
  const auto sync_and_publish = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_) {
    PendingSync unused_sync;
    ZIPPER_ASSIGN_OR_RETURN(auto snapshot, GetWriteSnapshot(unused_sync));
    ZIPPER_RETURN_IF_ERROR(database_->SyncWal());
    ZIPPER_RETURN_IF_ERROR(commit_number_file_->Write(snapshot->state.commit()));
    SetSnapshot(std::move(snapshot));
    return absl::OkStatus();
  };
  FinishWrite(sync_and_publish()).IgnoreError();
}

absl::Status Table::FinishWrite(const absl::Status& status) {
  absl::Status result = AddErrorContext("the write failed, and may or may not have taken effect",
                                        RecordWriteStatus(status));
  if (!sync_promise_) return result;
  std::shared_ptr<const TableSnapshot> released_snapshot;  // Released after the lock.
  {
    const MutexLock lock(snapshot_mutex_);
    released_snapshot = std::exchange(unsynced_snapshot_, nullptr);
    pending_sync_ = {};
  }
  std::exchange(sync_promise_, std::nullopt)->set_value(result);
  return result;
}

}  // namespace zipper::storage
