#include "storage/backup/table_restorer.h"

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "storage/archive/table_archives.h"
#include "storage/backup/erasure_log_file.h"
#include "storage/backup/surrogate_key_gap.h"
#include "storage/engine/database.h"
#include "storage/engine/metadata.h"
#include "storage/retention/erasure_log.h"
#include "storage/util/file_util.h"
#include "storage/util/random_id.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

StoreOptions UseTemporaryDirectories(StoreOptions options, const std::string& directory) {
  options.data_dir = directory + "/.temporary";  // Not a valid table name.
  if (!options.archive_dir.empty()) options.archive_dir += "/restoring";
  options.commit_log = nullptr;
  return options;
}

// Copies the file `from` to `to`, or only verifies it if it is an archive.
absl::Status RestoreFile(rocksdb::Env& env, const BackupManifest::File& file,
                         const std::string& from, const std::string& to) {
  std::unique_ptr<rocksdb::RandomAccessFile> source;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewRandomAccessFile(from, &source, {})));
  const absl::StatusOr<uint64_t> checksum = file.IsArchive()
                                                ? ComputeChecksum(*source, file.size)
                                                : CopyFile(env, *source, file.size, to);
  ZIPPER_RETURN_IF_ERROR(AddErrorContext(from, checksum.status()));
  if (*checksum == file.checksum) return absl::OkStatus();
  return WithDetail(MakeError(Reason::kDamaged, from,
                              " fails its checksum; select another backup with `backup_number`"),
                    kOptionDetail, "backup_number");
}

}  // namespace

TableRestorer::TableRestorer(const StoreOptions& options, std::string directory,
                             std::set<uint64_t> used_table_ids)
    : directory_(std::move(directory)),
      archive_directory_(options.archive_dir),
      used_table_ids_(std::move(used_table_ids)),
      resources_(UseTemporaryDirectories(options, directory_)),
      latest_index_(ReadLatestTableIndex(resources_).value_or(TableIndex())) {}

TableRestorer::~TableRestorer() { RemoveTemporaryDirectories().IgnoreError(); }

absl::Status TableRestorer::Restore(const std::string& table, uint64_t backup_number) {
  const std::string directory = absl::StrCat(directory_, "/", table);
  const std::string source_directory =
      GetBackupTablePath(GetBackupPath(resources_.options().backup_dir, backup_number), table);
  ZIPPER_ASSIGN_OR_RETURN(const BackupManifest* manifest, GetManifest(backup_number));
  ZIPPER_RETURN_IF_ERROR(RestoreFiles(table, *manifest, source_directory));
  ZIPPER_ASSIGN_OR_RETURN(TableState state,
                          RewriteState(table, manifest->start_time, source_directory));
  ZIPPER_ASSIGN_OR_RETURN(const StoredErasureLog log, CollectErasures(table, state, backup_number));
  if (const absl::Status status = VerifyErasureLog(resources_, state.table_id()); !status.ok()) {
    failures_.push_back({table, std::string(status.message())});
  }
  if (!log.entries().empty()) {
    ZIPPER_RETURN_IF_ERROR(
        CreateDirectories(resources_.env(), resources_.staging_area().directory()));
    ZIPPER_ASSIGN_OR_RETURN(const auto opened_table, Table::Open(resources_, table, directory));
    const absl::Cleanup close_table = [&] { opened_table->Close(); };
    ZIPPER_RETURN_IF_ERROR(ReapplyErasures(log, *opened_table));
    ZIPPER_ASSIGN_OR_RETURN(const auto snapshot, opened_table->GetSnapshot());
    state = snapshot->state;
  }
  for (const StoredArchive& archive : state.archives()) {
    if (!archive.inherited()) archive_files_.push_back(archive.file());
  }
  return SyncDirectory(resources_.env(), directory);
}

absl::Status TableRestorer::Finish() {
  for (const std::string& file : archive_files_) {
    ZIPPER_RETURN_IF_ERROR(RenameDurably(resources_.env(),
                                         absl::StrCat(resources_.options().archive_dir, "/", file),
                                         absl::StrCat(archive_directory_, "/", file)));
  }
  return RemoveTemporaryDirectories();
}

absl::StatusOr<const BackupManifest*> TableRestorer::GetManifest(uint64_t backup_number) {
  if (const auto entry = manifests_.find(backup_number); entry != manifests_.end()) {
    return &entry->second;
  }
  ZIPPER_ASSIGN_OR_RETURN(
      BackupManifest manifest,
      BackupManifest::Read(resources_.env(),
                           GetBackupPath(resources_.options().backup_dir, backup_number)));
  if (absl::Now() < manifest.start_time) {
    return MakeError(Reason::kBadRequest,
                     "the system clock is earlier than the backup's start time, ",
                     absl::FormatTime(manifest.start_time, absl::UTCTimeZone()),
                     "; correct the clock, or surrogate keys would be reused");
  }
  return &(manifests_[backup_number] = std::move(manifest));
}

absl::Status TableRestorer::RestoreFiles(const std::string& table, const BackupManifest& manifest,
                                         const std::string& source_directory) {
  const std::string directory = absl::StrCat(directory_, "/", table);
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(resources_.env(), directory));
  for (const BackupManifest::File& file : manifest.files) {
    if (file.table != table) continue;
    ZIPPER_RETURN_IF_ERROR(RestoreFile(resources_.env(), file,
                                       absl::StrCat(source_directory, "/", file.name),
                                       absl::StrCat(directory, "/", file.name)));
    total_bytes_ += file.size;
  }
  return absl::OkStatus();
}

absl::StatusOr<TableState> TableRestorer::RewriteState(const std::string& table,
                                                       absl::Time backup_time,
                                                       const std::string& source_directory) {
  ZIPPER_ASSIGN_OR_RETURN(
      const std::shared_ptr<Database> database,
      Database::Open(resources_, absl::StrCat(directory_, "/", table), Database::Mode::kReadWrite));
  ZIPPER_ASSIGN_OR_RETURN(
      const std::shared_ptr<const TableSnapshot> restored,
      TableSnapshot::Create("", database, std::make_shared<ReaderEpoch>(), nullptr));
  TableState state = restored->state;
  state.set_restore_id(GenerateNonzeroId());
  if (used_table_ids_.contains(state.table_id())) {
    state.set_table_id(GenerateNonzeroId());
    // The backup has the old id, so only the shared log takes later erases to its next restore.
    if (!state.has_rename()) state.mutable_rename()->set_new_name(table);
  }
  state.set_next_surrogate_key(GetUnusedSurrogateKey(state.next_surrogate_key(), backup_time));
  // A backup that lacks an archive refers to the file in the archive directory.
  const std::array archive_sources = {source_directory, archive_directory_};
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> faults,
                          RestoreArchives(resources_.env(), table, archive_sources,
                                          resources_.options().archive_dir, state));
  for (const std::string& fault : faults) failures_.push_back({table, fault});
  // The commit number is unchanged, so that a client whose write was lost gets an error. The
  // CommitNumberFile therefore could not detect the loss of this write, which must be flushed out
  // of the WAL.
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
      database->db().Put({}, database->family_handle(ColumnFamily::kMeta),
                         MakeMetadataKey(MetadataKind::kTableState), state.SerializeAsString())));
  ZIPPER_RETURN_IF_ERROR(database->Flush());
  state.set_table_id(restored->state.table_id());
  return state;
}

// The table's last backup adds the erasures that no log has, such as those of release 0.1.0.
absl::StatusOr<StoredErasureLog> TableRestorer::CollectErasures(const std::string& table,
                                                                const TableState& state,
                                                                uint64_t backup_number) {
  ZIPPER_ASSIGN_OR_RETURN(StoredErasureLog log, ReadErasuresForCopy(resources_, state, table));
  const auto last = std::ranges::find(latest_index_, state.table_id(), &IndexedTable::table_id);
  if (last == latest_index_.end() || last->backup_number == backup_number) return log;
  // That backup may be corrupt, which is a reason to restore an older one.
  const auto copy = OpenTableCopy(
      resources_,
      GetBackupTablePath(GetBackupPath(resources_.options().backup_dir, last->backup_number),
                         last->name));
  if (!copy.ok()) return log;
  if (const auto later_log = ExportErasureLog(**copy); later_log.ok())
    MergeErasureLog(*later_log, log);
  return log;
}

absl::Status TableRestorer::RemoveTemporaryDirectories() {
  ZIPPER_RETURN_IF_ERROR(RemoveRecursively(resources_.env(), resources_.options().data_dir));
  if (archive_directory_.empty()) return absl::OkStatus();
  return RemoveRecursively(resources_.env(), resources_.options().archive_dir);
}

}  // namespace zipper::storage
