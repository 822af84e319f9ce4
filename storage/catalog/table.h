#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "storage/catalog/compaction_scheduler.h"
#include "storage/catalog/retired_epochs.h"
#include "storage/engine/commit_number_file.h"
#include "storage/engine/staged_commit.h"
#include "storage/engine/table_snapshot.h"
#include "storage/store.h"

namespace zipper::storage {

struct PageMerge;

// The result of the sync that a group of commits shares. Not valid() if there is none to wait for.
using PendingSync = std::shared_future<absl::Status>;

// One table's directory: applies commits to it, and publishes a snapshot after each. Thread-safe.
class Table {
 public:
  // Writes `image` to the table in `directory`, which is new or a checkpoint, and closes it.
  static absl::Status CreateFiles(Resources& resources, const std::string& directory,
                                  StagedCommit& image);
  // Reads all files of the closed table in `directory` to detect corruption. Modifies none.
  static absl::Status VerifyFiles(Resources& resources, const std::string& directory);
  // If the files can be read but not written, as on a full disk, opens the table read-only; Recover
  // makes it writable later. Modifies no file if it fails.
  static absl::StatusOr<std::shared_ptr<Table>> Open(Resources& resources, std::string name,
                                                     std::string directory);
  // Returns a table that could not be opened because of `cause`. It does not access its files.
  static std::shared_ptr<Table> MakeQuarantined(Resources& resources, std::string name,
                                                std::string directory, const absl::Status& cause);
  Table(Resources& resources, std::string name, std::string directory);

  const std::string& name() const { return name_; }
  const std::string& directory() const { return directory_; }
  uint64_t id() const { return id_; }  // 0 if the table was never opened.
  // If true, every method that returns a status fails with DAMAGED.
  bool quarantined() const { return quarantined_; }
  // If true, the table is closed, and another Table has its files.
  bool is_renamed() const { return renamed_; }
  // Returns the latest snapshot. Never waits for a write.
  absl::StatusOr<std::shared_ptr<const TableSnapshot>> GetSnapshot() const;

  // Held from the start of building a commit until it is applied.
  Mutex& writer_mutex() ABSL_LOCK_RETURNED(writer_mutex_) { return writer_mutex_; }
  // Locks `writer_mutex()`, unless the call is cancelled while it waits.
  bool LockWriter() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true, writer_mutex_);
  // Returns the snapshot on which to build the next commit. If it has commits that are not yet
  // durable, sets `pending_sync`, and nothing learned from it may be reported before that succeeds.
  absl::StatusOr<std::shared_ptr<const TableSnapshot>> GetWriteSnapshot(
      PendingSync& pending_sync) const;
  // Returns once the commits of `pending_sync` are durable and published, or have failed.
  // REQUIRES: the caller holds neither a snapshot of this table nor `writer_mutex()`.
  absl::Status WaitForSync(const PendingSync& pending_sync);
  // Reopens the table if a write has failed, since RocksDB then rejects all writes. Reads continue
  // whether or not this succeeds.
  absl::Status Recover();
  // Does nothing if the table already contains `commit`. If `commit` requires a purge, leaves that
  // to CompletePurge or RunMaintenance. If `pending_sync` is not null and other writers are
  // waiting, a small commit shares their sync, and sets it. REQUIRES: the caller holds no snapshot
  // of this table.
  absl::Status ApplyCommit(StagedCommit& commit, PendingSync* pending_sync = nullptr);
  // Removes the records that purge commits have deleted from the files. First waits for the reads
  // that can still see them, without blocking writes, and aborts those after kPurgeGracePeriod.
  // REQUIRES: the caller holds neither a snapshot of this table nor `writer_mutex()`.
  absl::Status CompletePurge();
  // Runs `callback` while no commit is being applied.
  absl::Status RunBetweenCommits(absl::FunctionRef<absl::Status(Database&)> callback);
  // Like RunBetweenCommits, but first completes a pending purge and flushes if possible, passes the
  // last commit number, and also works on a table that rejects writes.
  absl::Status ReadBetweenCommits(
      absl::FunctionRef<absl::Status(Database&, uint64_t commit_number)> callback);
  // Creates a copy of the table in the new `directory`, with hard links to its SST files. Passes
  // the copied commit to `callback`, before any later one is applied.
  absl::Status CreateCheckpoint(const std::string& directory,
                                absl::FunctionRef<absl::Status(const TableSnapshot&)> callback);
  // Merges the whole overlay into pages, and rewrites the other files. Writes wait for it.
  absl::Status Compact();
  // Advances a pending purge, and runs one step of page compaction. Returns whether more may be
  // due. Only one thread may call it.
  bool RunMaintenance();
  // In a cluster, quarantines the table if `status` reports corruption, so that the node repairs it
  // from the log. Returns `status`, or else the table's new error.
  // REQUIRES: the caller holds no snapshot of this table.
  absl::Status QuarantineCorruptReplica(const absl::Status& status);
  // Closes the table because of `cause`, unless it is closed already.
  // REQUIRES: the caller holds no snapshot of this table.
  void Quarantine(const absl::Status& cause);
  // Waits for readers, aborts them after kCloseGracePeriod, and closes the files permanently.
  void Close();
  // Like Close, but later calls fail with an error that mentions `new_name`.
  void CloseForRename(const std::string& new_name);

  absl::StatusOr<TableStats> GetStats() const;

 private:
  using Clock = std::chrono::steady_clock;

  // The deleted records of one purge commit, which are still in the files.
  struct PendingPurge {
    KeyRange key_range;
    // Of all snapshots that can see the records. Unset until the pages have been rewritten.
    std::optional<RetiredEpochs> readers;
  };

  absl::Status OpenReadOnly() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::Status OpenReadWrite() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  bool HasFailed() const;
  absl::Status RecoverLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::Status WriteCommit(StagedCommit& commit) ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::Status WriteUnsyncedCommit(StagedCommit& commit, PendingSync& pending_sync)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Makes the unsynced commits durable and publishes them, if there are any. Call it before
  // anything else publishes a snapshot or copies the files. A failure is reported by HasFailed.
  void SyncCommits() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Records the result of a write, and reports it to the writers of the unsynced commits.
  absl::Status FinishWrite(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Makes `epoch` the current epoch, and waits for the readers of all earlier ones.
  void ReplaceEpoch(std::shared_ptr<ReaderEpoch> epoch)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Makes every later call fail with `error`.
  void CloseLocked(const absl::Status& error) ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::Status QuarantineCorruptReplicaLocked(const absl::Status& status)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  void QuarantineLocked(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::Status PublishSnapshot() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  void SetSnapshot(absl::StatusOr<std::shared_ptr<const TableSnapshot>> snapshot);
  std::string GetPurgeMarkerPath() const { return directory_ + "/PURGE"; }

  // These are defined in table_maintenance.cc, and those that apply commits in table_commit.cc.
  // Rewrites the pages of the pending purges, and completes those whose readers have finished.
  absl::Status RunDuePurges() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Publishes a snapshot in a new epoch, and starts the grace period of the previous one.
  absl::Status RetireEpoch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Moves every overlay record in `range` into pages.
  absl::Status CompactPagesLocked(const KeyRange& range)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // If `is_current`, no commit has followed the snapshot of `merge`, and its sweep is deferred.
  absl::Status InstallMerge(const PageMerge& merge, bool is_current)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Deletes the overlay's files if no record differs from the pages, and otherwise schedules the
  // sweep of `unswept_range_`. Returns false if it must be called again later.
  absl::StatusOr<bool> RemoveMergedRecords() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Runs one SweepOverlay, adds the unmerged records to `index` unless it is null, and returns the
  // position at which to resume.
  absl::StatusOr<std::optional<std::string>> Sweep(const KeyRange& range, OverlayIndex* index)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Returns `status`. If it is an error, the next write reopens the table.
  absl::Status RecordWriteStatus(absl::Status status);
  bool HasWriter();
  absl::StatusOr<bool> RunMaintenanceStep();
  // Merges `entry` of `snapshot`, and installs the result unless `page_generation` is outdated. The
  // merge of an idle table runs at a low priority.
  absl::Status MergeEntry(std::shared_ptr<const TableSnapshot> snapshot,
                          const PageDirectory::Entry& entry, uint64_t page_generation,
                          bool is_idle);

  Resources& resources_;
  const std::string name_;
  const std::string directory_;
  Mutex writer_mutex_;

  // Held while a commit is applied or the database is reopened. A follower applies commits under it
  // without `writer_mutex_`.
  Mutex commit_mutex_ ABSL_ACQUIRED_AFTER(writer_mutex_);
  std::shared_ptr<Database> database_ ABSL_GUARDED_BY(commit_mutex_);
  bool writable_ ABSL_GUARDED_BY(commit_mutex_) = false;
  std::unique_ptr<CommitNumberFile> commit_number_file_ ABSL_GUARDED_BY(commit_mutex_);
  std::shared_ptr<ReaderEpoch> epoch_ ABSL_GUARDED_BY(commit_mutex_) =
      std::make_shared<ReaderEpoch>();
  RetiredEpochs retired_epochs_ ABSL_GUARDED_BY(commit_mutex_);
  std::deque<PendingPurge> pending_purges_ ABSL_GUARDED_BY(commit_mutex_);  // In commit order.
  Clock::time_point last_write_time_ ABSL_GUARDED_BY(commit_mutex_) = Clock::now();
  // Incremented by each change that invalidates a running merge; see PageMerge.
  uint64_t page_generation_ ABSL_GUARDED_BY(commit_mutex_) = 0;
  // Contains the overlay records that sweeps have deleted, but that are still in the files.
  std::optional<KeyRange> swept_range_ ABSL_GUARDED_BY(commit_mutex_);
  // Contains the overlay records that are in pages and in no index, but are not yet deleted.
  KeyRange unswept_range_ ABSL_GUARDED_BY(commit_mutex_);
  std::atomic<bool> has_unswept_range_ = false;

  std::atomic<uint64_t> id_ = 0;
  std::atomic<uint32_t> waiting_writer_count_ = 0;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> quarantined_ = false;
  std::atomic<bool> renamed_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<uint64_t> batch_commits_ = 0;
  std::atomic<uint64_t> ingested_commits_ = 0;
  std::atomic<uint64_t> page_compactions_ = 0;
  std::atomic<uint64_t> maintenance_failures_ = 0;

  // Only the maintenance thread modifies these.
  CompactionScheduler scheduler_;
  Clock::time_point next_level0_compaction_time_;
  Clock::time_point next_retry_time_;

  mutable Mutex snapshot_mutex_ ABSL_ACQUIRED_AFTER(commit_mutex_);
  absl::StatusOr<std::shared_ptr<const TableSnapshot>> snapshot_ ABSL_GUARDED_BY(snapshot_mutex_);
  // Set while commits await a shared sync. Only writers see them.
  std::shared_ptr<const TableSnapshot> unsynced_snapshot_ ABSL_GUARDED_BY(snapshot_mutex_);
  PendingSync pending_sync_ ABSL_GUARDED_BY(snapshot_mutex_);
  std::optional<std::promise<absl::Status>> sync_promise_ ABSL_GUARDED_BY(commit_mutex_);
};

}  // namespace zipper::storage
