// The methods of Table that rewrite its files without changing its contents: page compaction, and
// the purge of deleted records.
#include <algorithm>
#include <chrono>
#include <utility>

#include "model/cancellation.h"
#include "storage/catalog/table.h"
#include "storage/engine/database.h"
#include "storage/engine/page_compaction.h"
#include "storage/util/low_priority.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// How long earlier reads may continue after an erase or a prune. Writes do not wait for them.
constexpr std::chrono::seconds kPurgeGracePeriod(10);
constexpr std::chrono::seconds kIdleThreshold(1);
// More frequent loads are left to RocksDB's own compaction, which is less eager and so writes less.
constexpr std::chrono::minutes kMinLevel0CompactionInterval(10);
constexpr std::chrono::seconds kRetryDelay(30);
// A step waits briefly, so that frequent commits cannot starve it, nor a long one other tables.
constexpr std::chrono::milliseconds kLockTimeout(20);

}  // namespace

absl::Status Table::CompletePurge() {
  const auto run_due_purges = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_) {
    ZIPPER_RETURN_IF_ERROR(RecoverLocked());
    return AddErrorContext(
        "the write took effect, but the deleted records stay in the files until the next write or "
        "restart",
        RunDuePurges());
  };
  RetiredEpochs readers;
  {
    const MutexLock lock(commit_mutex_);
    if (!pending_purges_.empty()) ZIPPER_RETURN_IF_ERROR(run_due_purges());
    if (pending_purges_.empty()) return absl::OkStatus();
    readers = retired_epochs_;
  }
  // If the call is cancelled, RunMaintenance completes the purge.
  readers.WaitForReaders();
  ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
  const MutexLock lock(commit_mutex_);
  // A reopen, a drop or the maintenance thread may have completed the purge.
  if (pending_purges_.empty()) return quarantined_ ? GetSnapshot().status() : absl::OkStatus();
  return run_due_purges();
}

absl::Status Table::RunDuePurges() {
  const absl::Status status = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_) {
    for (PendingPurge& purge : pending_purges_) {
      if (purge.readers) continue;
      ZIPPER_RETURN_IF_ERROR(CompactPagesLocked(purge.key_range));
      ZIPPER_RETURN_IF_ERROR(RetireEpoch());
      purge.readers = retired_epochs_;
    }
    retired_epochs_.PollReaders();
    while (!pending_purges_.empty()) {
      PendingPurge& purge = pending_purges_.front();
      if (!purge.readers || !purge.readers->PollReaders()) break;
      ZIPPER_RETURN_IF_ERROR(database_->page_store().DeleteUnusedFiles());
      ZIPPER_RETURN_IF_ERROR(database_->CompactRange(purge.key_range));
      if (pending_purges_.size() == 1) {
        ZIPPER_RETURN_IF_ERROR(
            FromRocksDbStatus(resources_.env().DeleteFile(GetPurgeMarkerPath())));
      }
      pending_purges_.pop_front();
    }
    return absl::OkStatus();
  }();
  if (!status.ok() && !HasReason(status, Reason::kCancelled)) failed_ = true;
  return status;
}

absl::Status Table::RetireEpoch() {
  std::shared_ptr<ReaderEpoch> previous_epoch =
      std::exchange(epoch_, std::make_shared<ReaderEpoch>());
  absl::Status status = PublishSnapshot();
  if (status.ok()) {
    retired_epochs_.Add(previous_epoch, kPurgeGracePeriod);
  } else {
    epoch_ = std::move(previous_epoch);
  }
  return status;
}

absl::Status Table::Compact() {
  return RunBetweenCommits([&](Database& database) {
    commit_mutex_.AssumeHeld();
    ZIPPER_RETURN_IF_ERROR(CompactPagesLocked({}));
    const absl::Status status = database.CompactRange({}, CancellationScope::current_flag());
    if (!status.ok()) return IsCancelled() ? MakeCancelledError() : status;
    return RecordWriteStatus(database.page_store().DeleteUnusedFiles());
  });
}

absl::Status Table::CompactPagesLocked(const KeyRange& range) {
  for (KeyRange remaining = range;;) {
    ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<const TableSnapshot> snapshot, GetSnapshot());
    ZIPPER_ASSIGN_OR_RETURN(const PageMerge merge, MergeIntoPages(*snapshot, remaining));
    snapshot.reset();
    ZIPPER_RETURN_IF_ERROR(InstallMerge(merge, /*is_current=*/false));
    remaining.from = merge.range.to;
    if (remaining.from.empty() || remaining.EndsAtOrBefore(remaining.from)) break;
  }
  for (std::optional<std::string> position = range.from; position;) {
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    ZIPPER_ASSIGN_OR_RETURN(position, Sweep({*position, range.to}, nullptr));
  }
  return absl::OkStatus();
}

absl::Status Table::InstallMerge(const PageMerge& merge, bool is_current) {
  ++page_generation_;
  ZIPPER_RETURN_IF_ERROR(RecordWriteStatus(InstallPageMerge(*database_, merge)));
  if (is_current) {
    MarkOverlayAsMerged(*database_, merge);
    unswept_range_ = has_unswept_range_ ? unswept_range_.Union(merge.range) : merge.range;
    has_unswept_range_ = true;
  }
  ZIPPER_RETURN_IF_ERROR(RecordWriteStatus(PublishSnapshot()));
  if (merge.replaced_segment || !merge.files.empty()) ++page_compactions_;
  return RecordWriteStatus(database_->page_store().DeleteUnusedFiles());
}

absl::StatusOr<bool> Table::RemoveMergedRecords() {
  PageStore& pages = database_->page_store();
  if (pages.directory()->MayHaveOverlay({})) {
    pages.SetSegments(pages.directory()->GetSegments(), unswept_range_);
    ZIPPER_RETURN_IF_ERROR(RecordWriteStatus(PublishSnapshot()));
  } else {
    const absl::StatusOr<bool> is_deleted = DeleteOverlayFiles(*database_);
    ZIPPER_RETURN_IF_ERROR(RecordWriteStatus(is_deleted.status()));
    if (!*is_deleted) return false;
  }
  has_unswept_range_ = false;
  return true;
}

absl::StatusOr<std::optional<std::string>> Table::Sweep(const KeyRange& range,
                                                        OverlayIndex* index) {
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<const TableSnapshot> snapshot, GetSnapshot());
  ZIPPER_ASSIGN_OR_RETURN(OverlaySweep sweep,
                          SweepOverlay(*snapshot, range, [&](std::string_view key) {
                            if (index != nullptr) index->Add(key);
                          }));
  if (sweep.deletes.Count() == 0) return std::move(sweep.resume_position);
  ++page_generation_;
  ZIPPER_RETURN_IF_ERROR(RecordWriteStatus(database_->WriteBatch(sweep.deletes)));
  ZIPPER_RETURN_IF_ERROR(RecordWriteStatus(PublishSnapshot()));
  if (index != nullptr) {
    swept_range_ = swept_range_ ? swept_range_->Union(range) : range;
  }
  return std::move(sweep.resume_position);
}

absl::Status Table::RecordWriteStatus(absl::Status status) {
  if (!status.ok()) failed_ = true;
  return status;
}

bool Table::HasWriter() {
  if (!writer_mutex_.try_lock()) return true;
  writer_mutex_.unlock();
  return false;
}

bool Table::RunMaintenance() {
  const absl::StatusOr<bool> has_worked = RunMaintenanceStep();
  if (has_worked.ok()) return *has_worked;
  // An aborted step is repeated if it is still due.
  if (!HasReason(has_worked.status(), Reason::kCancelled) &&
      !HasReason(has_worked.status(), Reason::kUnavailable)) {
    ++maintenance_failures_;
    next_retry_time_ = Clock::now() + kRetryDelay;
    QuarantineCorruptReplica(has_worked.status()).IgnoreError();
  }
  return false;
}

absl::StatusOr<bool> Table::RunMaintenanceStep() {
  std::shared_ptr<const TableSnapshot> snapshot;
  const PageDirectory::Entry* merged_entry = nullptr;
  std::optional<KeyRange> swept_range;
  uint64_t page_generation = 0;
  bool is_idle = !HasWriter();
  {
    if (!commit_mutex_.try_lock_for(kLockTimeout)) return false;
    const MutexLock lock(commit_mutex_, std::adopt_lock);
    SyncCommits();
    if (closed_ || HasFailed()) return false;
    // A failure is reported by HasFailed, and the next reopen repeats the purge.
    if (!RunDuePurges().ok() || Clock::now() < next_retry_time_) return false;
    ZIPPER_RETURN_IF_ERROR(RecordWriteStatus(database_->page_store().DeleteUnusedFiles()));
    ZIPPER_ASSIGN_OR_RETURN(snapshot, GetSnapshot());
    if (const PageDirectory::Entry* entry = scheduler_.FindEntryToSweep(*snapshot->pages)) {
      OverlayIndex& index = *entry->overlay;
      const KeyRange range = entry->range.Intersect({index.sweep_position()});
      ZIPPER_ASSIGN_OR_RETURN(std::optional<std::string> position, Sweep(range, &index));
      index.sweep_position() = position.value_or("");
      if (!position) index.MarkComplete();
      return true;
    }
    is_idle &= Clock::now() >= last_write_time_ + kIdleThreshold;
    page_generation = page_generation_;
    merged_entry = scheduler_.FindEntryToMerge(*snapshot->pages, is_idle);
    if (merged_entry == nullptr && has_unswept_range_) return RemoveMergedRecords();
    if (merged_entry == nullptr) swept_range = std::exchange(swept_range_, std::nullopt);
  }
  // Holding a snapshot makes the work below a reader: loads continue, and an erase or a drop waits
  // for it.
  if (merged_entry != nullptr) {
    ZIPPER_RETURN_IF_ERROR(
        MergeEntry(std::move(snapshot), *merged_entry, page_generation, is_idle));
    return true;
  }
  // A failure of these compactions is reported by HasFailed.
  if (swept_range) {
    snapshot->database->CompactOverlay(*swept_range, CancellationScope::current_flag());
  } else if (is_idle && Clock::now() >= next_level0_compaction_time_ &&
             snapshot->database->CompactLevel0()) {
    next_level0_compaction_time_ = Clock::now() + kMinLevel0CompactionInterval;
  }
  return false;
}

absl::Status Table::MergeEntry(std::shared_ptr<const TableSnapshot> snapshot,
                               const PageDirectory::Entry& entry, uint64_t page_generation,
                               bool is_idle) {
  const Clock::time_point start_time = Clock::now();
  absl::StatusOr<PageMerge> result;
  const auto merge_entry = [&] { result = MergeIntoPages(*snapshot, entry.range); };
  if (is_idle) {
    RunAtLowPriority(merge_entry);
  } else {
    merge_entry();
  }
  ZIPPER_ASSIGN_OR_RETURN(const PageMerge merge, std::move(result));
  scheduler_.RecordMerge(Clock::now() - start_time);
  // `snapshot` outlives the files of a discarded merge, so that a purge waits for their deletion. A
  // holder of the lock that waits for `snapshot` aborts this loop.
  while (!commit_mutex_.try_lock_for(kLockTimeout)) {
    ZIPPER_RETURN_IF_ERROR(snapshot->CheckNotAborted());
  }
  const MutexLock lock(commit_mutex_, std::adopt_lock);
  SyncCommits();
  if (closed_ || HasFailed() || page_generation != page_generation_) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(snapshot, GetSnapshot());
  const bool is_current = snapshot->state.commit() == merge.commit_number;
  snapshot.reset();
  return InstallMerge(merge, is_current);
}

}  // namespace zipper::storage
