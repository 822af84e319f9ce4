#include "storage/catalog/table.h"

#include <chrono>
#include <utility>

#include "model/cancellation.h"
#include "storage/engine/database.h"
#include "storage/engine/log_validator.h"
#include "storage/engine/sst_verifier.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// How long reads may continue when the database is closed or reopened. This is short, because the
// table's writes wait for them, and in a cluster so does the replication of its partition.
constexpr std::chrono::seconds kCloseGracePeriod(1);
constexpr size_t kProbeBytes = size_t{64} << 10;

absl::Status CheckNoCommitLost(const TableSnapshot& snapshot,
                               const CommitNumberFile& commit_number_file) {
  if (snapshot.state.commit() >= commit_number_file.commit_number()) return absl::OkStatus();
  return MakeError(Reason::kDamaged, "commit ", commit_number_file.commit_number(),
                   " was acknowledged, but the files end at commit ", snapshot.state.commit());
}

// Modifies no file, whereas opening read-write would truncate a corrupt WAL and delete it.
absl::StatusOr<std::shared_ptr<const TableSnapshot>> OpenReadOnlySnapshot(
    Resources& resources, const std::string& name, const std::string& directory,
    const CommitNumberFile& commit_number_file, std::shared_ptr<ReaderEpoch> epoch) {
  LogValidator log_validator(resources.env(), directory);
  ZIPPER_RETURN_IF_ERROR(log_validator.ValidateBeforeReplay());
  ZIPPER_ASSIGN_OR_RETURN(
      std::shared_ptr<Database> database,
      Database::Open(resources, directory, Database::Mode::kReadOnly, &log_validator));
  ZIPPER_RETURN_IF_ERROR(log_validator.ValidateAfterReplay());
  ZIPPER_ASSIGN_OR_RETURN(
      std::shared_ptr<const TableSnapshot> snapshot,
      TableSnapshot::Create(name, std::move(database), std::move(epoch), nullptr));
  ZIPPER_RETURN_IF_ERROR(CheckNoCommitLost(*snapshot, commit_number_file));
  return snapshot;
}

absl::Status CheckDiskIsWritable(Resources& resources) {
  const std::string path = resources.staging_area().NewPath();
  const rocksdb::Status status = rocksdb::WriteStringToFile(
      &resources.env(), std::string(kProbeBytes, 'z'), path, /*should_sync=*/true);
  resources.env().DeleteFile(path).PermitUncheckedError();
  return FromRocksDbStatus(status);
}

}  // namespace

absl::Status Table::CreateFiles(Resources& resources, const std::string& directory,
                                StagedCommit& image) {
  ZIPPER_ASSIGN_OR_RETURN(const std::shared_ptr<Database> database,
                          Database::Open(resources, directory, Database::Mode::kCreate));
  ZIPPER_RETURN_IF_ERROR(database->Write(image));
  return CommitNumberFile::Create(resources.env(), directory, image.header().commit_number);
}

absl::Status Table::VerifyFiles(Resources& resources, const std::string& directory) {
  ZIPPER_ASSIGN_OR_RETURN(const auto commit_number_file,
                          CommitNumberFile::Open(resources.env(), directory));
  ZIPPER_ASSIGN_OR_RETURN(const auto snapshot,
                          OpenReadOnlySnapshot(resources, "", directory, *commit_number_file,
                                               std::make_shared<ReaderEpoch>()));
  return VerifySstChecksums(*snapshot->database);
}

absl::StatusOr<std::shared_ptr<Table>> Table::Open(Resources& resources, std::string name,
                                                   std::string directory) {
  auto table = std::make_shared<Table>(resources, std::move(name), std::move(directory));
  const MutexLock lock(table->commit_mutex_);
  ZIPPER_RETURN_IF_ERROR(table->OpenReadOnly());
  table->failed_ = !table->OpenReadWrite().ok();
  return table;
}

std::shared_ptr<Table> Table::MakeQuarantined(Resources& resources, std::string name,
                                              std::string directory, const absl::Status& cause) {
  auto table = std::make_shared<Table>(resources, std::move(name), std::move(directory));
  table->Quarantine(cause);
  return table;
}

Table::Table(Resources& resources, std::string name, std::string directory)
    : resources_(resources),
      name_(std::move(name)),
      directory_(std::move(directory)),
      scheduler_(resources.options().page_versions) {}

// Switches reads to a read-only database, and closes the writable one.
absl::Status Table::OpenReadOnly() {
  if (writable_) database_->StopBackgroundWork();
  ZIPPER_ASSIGN_OR_RETURN(commit_number_file_,
                          CommitNumberFile::Open(resources_.env(), directory_));
  std::shared_ptr<ReaderEpoch> epoch = writable_ ? std::make_shared<ReaderEpoch>() : epoch_;
  ZIPPER_ASSIGN_OR_RETURN(
      std::shared_ptr<const TableSnapshot> snapshot,
      OpenReadOnlySnapshot(resources_, name_, directory_, *commit_number_file_, epoch));
  // No reader may see a commit that a power loss would roll back.
  if (snapshot->state.commit() > commit_number_file_->commit_number()) {
    ZIPPER_RETURN_IF_ERROR(SyncFiles(resources_.env(), directory_));
  }
  id_ = snapshot->state.table_id();
  database_ = snapshot->database;
  SetSnapshot(std::move(snapshot));
  if (std::exchange(writable_, false)) {
    ReplaceEpoch(std::move(epoch));
  }
  return absl::OkStatus();
}

absl::Status Table::OpenReadWrite() {
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<Database> database,
                          Database::Open(resources_, directory_, Database::Mode::kReadWrite));
  ZIPPER_ASSIGN_OR_RETURN(std::shared_ptr<const TableSnapshot> snapshot,
                          TableSnapshot::Create(name_, database, epoch_, nullptr));
  ZIPPER_RETURN_IF_ERROR(CheckNoCommitLost(*snapshot, *commit_number_file_));
  const uint64_t commit_number = snapshot->state.commit();
  database_ = std::move(database);
  writable_ = true;
  // Reads switch before anything else can fail, since this database's compactions delete files of
  // the read-only one.
  SetSnapshot(std::move(snapshot));
  // From here on, a retry may report this commit as applied.
  ZIPPER_RETURN_IF_ERROR(commit_number_file_->Write(commit_number));
  ZIPPER_ASSIGN_OR_RETURN(const bool is_purge_pending,
                          PathExists(resources_.env(), GetPurgeMarkerPath()));
  ++page_generation_;
  pending_purges_.assign(is_purge_pending ? 1 : 0, {});
  return RunDuePurges();
}

absl::StatusOr<std::shared_ptr<const TableSnapshot>> Table::GetSnapshot() const {
  const MutexLock lock(snapshot_mutex_);
  return snapshot_;
}

absl::Status Table::PublishSnapshot() {
  const auto previous = GetSnapshot();
  ZIPPER_ASSIGN_OR_RETURN(
      auto snapshot,
      TableSnapshot::Create(name_, database_, epoch_, previous.ok() ? previous->get() : nullptr));
  SetSnapshot(std::move(snapshot));
  return absl::OkStatus();
}

void Table::SetSnapshot(absl::StatusOr<std::shared_ptr<const TableSnapshot>> snapshot) {
  const auto previous = GetSnapshot();  // Released after the lock.
  const MutexLock lock(snapshot_mutex_);
  snapshot_ = std::move(snapshot);
}

bool Table::HasFailed() const {
  const auto snapshot = GetSnapshot();
  return failed_ || (snapshot.ok() && (*snapshot)->database->failed());
}

absl::Status Table::Recover() {
  if (!HasFailed()) return absl::OkStatus();
  const MutexLock lock(commit_mutex_);
  return RecoverLocked();
}

absl::Status Table::RecoverLocked() {
  if (closed_) return GetSnapshot().status();
  SyncCommits();
  if (!HasFailed()) return absl::OkStatus();
  const CancellationScope uncancellable(nullptr);
  failed_ = true;
  // Reopening aborts long reads, so it is not attempted while the disk still rejects writes.
  absl::Status status = CheckDiskIsWritable(resources_);
  if (status.ok()) status = OpenReadOnly();
  if (status.ok()) status = OpenReadWrite();
  failed_ = !status.ok();
  return QuarantineCorruptReplicaLocked(
      AddErrorContext("writes are rejected until the table can be reopened", status));
}

absl::Status Table::QuarantineCorruptReplica(const absl::Status& status) {
  if (status.ok()) return status;
  const MutexLock lock(commit_mutex_);
  return QuarantineCorruptReplicaLocked(status);
}

// A single server keeps serving reads instead, since its memtables may hold the only intact copy.
absl::Status Table::QuarantineCorruptReplicaLocked(const absl::Status& status) {
  if (closed_ || !HasReason(status, Reason::kDamaged) ||
      resources_.options().commit_log == nullptr) {
    return status;
  }
  QuarantineLocked(status);
  return GetSnapshot().status();
}

absl::Status Table::RunBetweenCommits(absl::FunctionRef<absl::Status(Database&)> callback) {
  if (!LockUnlessCancelled(commit_mutex_)) return MakeCancelledError();
  const MutexLock lock(commit_mutex_, std::adopt_lock);
  ZIPPER_RETURN_IF_ERROR(RecoverLocked());
  return callback(*database_);
}

absl::Status Table::ReadBetweenCommits(
    absl::FunctionRef<absl::Status(Database&, uint64_t commit_number)> callback) {
  // A full disk must not fail the read, so the errors of the purge and of the flush are ignored.
  while (true) {
    const bool is_purged = CompletePurge().ok();
    ZIPPER_RETURN_IF_ERROR(CheckNotCancelled());
    if (!LockUnlessCancelled(commit_mutex_)) return MakeCancelledError();
    const MutexLock lock(commit_mutex_, std::adopt_lock);
    if (is_purged && !pending_purges_.empty()) continue;  // Another purge commit was applied.
    // Flushing shrinks the WAL, which every backup copies in full.
    if (RecoverLocked().ok()) database_->Flush().IgnoreError();
    ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, GetSnapshot());
    return callback(*database_, snapshot->state.commit());
  }
}

absl::Status Table::CreateCheckpoint(
    const std::string& directory, absl::FunctionRef<absl::Status(const TableSnapshot&)> callback) {
  return ReadBetweenCommits([&](Database& database, uint64_t) {
    commit_mutex_.AssumeHeld();
    // The files may then hold erased records, or a commit that was not published.
    if (HasFailed() || !pending_purges_.empty()) {
      return MakeError(Reason::kStorageFailure,
                       "the table cannot be copied until a write to its files succeeds again");
    }
    ZIPPER_RETURN_IF_ERROR(database.CreateCheckpoint(directory));
    ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, GetSnapshot());
    return callback(*snapshot);
  });
}

void Table::CloseForRename(const std::string& new_name) {
  const MutexLock lock(commit_mutex_);
  renamed_ = true;
  CloseLocked(MakeError(Reason::kUnknownTable, "the table has been renamed to ", new_name));
}

void Table::Close() {
  const MutexLock lock(commit_mutex_);
  CloseLocked(MakeError(Reason::kUnknownTable, "the table has been dropped or replaced"));
}

void Table::Quarantine(const absl::Status& cause) {
  const MutexLock lock(commit_mutex_);
  if (!closed_) QuarantineLocked(cause);
}

void Table::QuarantineLocked(const absl::Status& cause) {
  quarantined_ = true;
  CloseLocked(MakeError(
      Reason::kDamaged, "quarantined because its files cannot be read (", cause.message(), "); ",
      resources_.options().commit_log != nullptr
          ? "wait until this node has repaired it from the log"
          : absl::StrCat("stop the server and run `zipperd restore --table ", name_, "`"),
      ", or drop the table"));
}

void Table::ReplaceEpoch(std::shared_ptr<ReaderEpoch> epoch) {
  const CancellationScope uncancellable(nullptr);
  retired_epochs_.Add(std::exchange(epoch_, std::move(epoch)), kCloseGracePeriod);
  retired_epochs_.LimitGracePeriod(kCloseGracePeriod);
  retired_epochs_.WaitForReaders();
}

void Table::CloseLocked(const absl::Status& error) {
  SyncCommits();
  closed_ = true;
  SetSnapshot(error);
  ReplaceEpoch(nullptr);
  pending_purges_.clear();
  database_.reset();
  commit_number_file_.reset();
}

absl::StatusOr<TableStats> Table::GetStats() const {
  using Properties = rocksdb::DB::Properties;
  ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, GetSnapshot());
  const Database& database = *snapshot->database;
  uint64_t overlay_records = 0;
  for (const PageDirectory::Entry& entry : snapshot->pages->entries()) {
    overlay_records += entry.overlay->record_count();
  }
  return TableStats{
      .info = snapshot->GetInfo(),
      .memtable_bytes = database.GetAggregatedProperty(Properties::kCurSizeAllMemTables),
      .pending_compaction_bytes =
          database.GetAggregatedProperty(Properties::kEstimatePendingCompactionBytes),
      .background_errors =
          database.GetAggregatedProperty(Properties::kBackgroundErrors) + maintenance_failures_,
      .overlay_records = overlay_records,
      .pending_page_records =
          scheduler_.CountPendingRecords(*snapshot->pages) + (has_unswept_range_ ? 1 : 0),
      .page_compactions = page_compactions_,
      .batch_commits = batch_commits_,
      .ingested_commits = ingested_commits_,
      .stalled = database.GetAggregatedProperty(Properties::kIsWriteStopped) > 0 ||
                 database.GetAggregatedProperty(Properties::kActualDelayedWriteRate) > 0,
      .failed = HasFailed()};
}

}  // namespace zipper::storage
