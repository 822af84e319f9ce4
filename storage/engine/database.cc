#include "storage/engine/database.h"

#include <rocksdb/convenience.h>
#include <rocksdb/snapshot.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "model/assert.h"
#include "storage/engine/sst_properties_guard.h"
#include "storage/engine/staged_commit.h"
#include "storage/engine/wal_sync_guard.h"
#include "storage/format/history_codec.h"
#include "storage/format/metadata_keys.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// A batch of this size triggers a flush, because inserts and seeks are slow in a memtable that
// holds a day's changes.
constexpr size_t kFlushAfterBatchBytes = size_t{1} << 20;
constexpr const char* kPageFamilyName = "pages";

}  // namespace

absl::StatusOr<std::shared_ptr<Database>> Database::Open(Resources& resources,
                                                         const std::string& directory, Mode mode,
                                                         rocksdb::WalFilter* wal_filter) {
  rocksdb::DBOptions options = resources.MakeDatabaseOptions();
  options.create_if_missing = mode == Mode::kCreate;
  options.create_missing_column_families = mode != Mode::kReadOnly;
  options.max_file_opening_threads = static_cast<int>(resources.options().thread_count);
  options.wal_filter = wal_filter;
  auto error_guard = std::make_unique<BackgroundErrorGuard>(
      options, AddSstPropertiesGuard(AddWalSyncGuard(
                   resources.descriptor_budget().WrapFileSystem(options.env->GetFileSystem()))));
  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors = {
      {rocksdb::kDefaultColumnFamilyName, resources.MakeColumnFamilyOptions(ColumnFamily::kMeta)},
      {"versions", resources.MakeColumnFamilyOptions(ColumnFamily::kVersions)},
      {"journal", resources.MakeColumnFamilyOptions(ColumnFamily::kJournal)}};
  // A format 1 table has no `pages`, until it is opened for writing.
  std::vector<std::string> family_names;
  if (mode != Mode::kCreate) {
    ZIPPER_RETURN_IF_ERROR(
        FromRocksDbStatus(rocksdb::DB::ListColumnFamilies(options, directory, &family_names)));
    if (family_names.size() < kColumnFamilyCount) return MakeCorruptRecordError("column family");
  }
  if (mode != Mode::kReadOnly || std::ranges::contains(family_names, kPageFamilyName)) {
    descriptors.emplace_back(kPageFamilyName, resources.MakePageFamilyOptions());
  }
  std::vector<rocksdb::ColumnFamilyHandle*> families;
  rocksdb::DB* db = nullptr;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
      mode == Mode::kReadOnly
          ? rocksdb::DB::OpenForReadOnly(options, directory, descriptors, &families, &db)
          : rocksdb::DB::Open(options, directory, descriptors, &families, &db)));
  auto database = std::make_shared<Database>(resources, std::move(error_guard),
                                             std::unique_ptr<rocksdb::DB>(db), families);
  for (size_t i = 0; i < kColumnFamilyCount; ++i) {
    if (families[i]->GetID() != i) return MakeCorruptRecordError("column family");
  }
  std::string segment_list;
  const rocksdb::Status status =
      db->Get({}, MakeMetadataKey(MetadataKind::kSegmentList), &segment_list);
  if (!status.IsNotFound()) ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(status));
  ZIPPER_RETURN_IF_ERROR(database->page_store_.Load(segment_list));
  return database;
}

Database::Database(Resources& resources, std::unique_ptr<BackgroundErrorGuard> error_guard,
                   std::unique_ptr<rocksdb::DB> db,
                   std::vector<rocksdb::ColumnFamilyHandle*> families)
    : resources_(resources),
      error_guard_(std::move(error_guard)),
      db_(std::move(db)),
      families_(std::move(families)),
      page_store_({.db = db_.get(),
                   .family = families_.size() > kColumnFamilyCount ? families_.back() : nullptr,
                   .cache = &resources.cache(),
                   .memory = &resources.memory_budget().required_memory()}) {}

Database::~Database() {
  for (rocksdb::ColumnFamilyHandle* family : families_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
}

rocksdb::ColumnFamilyHandle* Database::FindFamilyHandle(const std::string& name) const {
  return *std::ranges::find(families_, name, &rocksdb::ColumnFamilyHandle::GetName);
}

absl::Status Database::Write(StagedCommit& commit, bool sync) {
  ZIPPER_RETURN_IF_ERROR(commit.Seal());
  if (commit.batch() != nullptr) {
    ZIPPER_RETURN_IF_ERROR(IndexOverlayRecords(commit));
    return WriteBatch(*commit.batch(), sync);
  }
  PageStore::SegmentList segments = page_store_.directory()->GetSegments();
  if (!commit.segment_files().empty()) {
    ZIPPER_ASSERT(segments.empty());
    ZIPPER_ASSIGN_OR_RETURN(segments, page_store_.IngestFiles(commit.segment_files()));
  }
  ZIPPER_RETURN_IF_ERROR(IngestFiles(commit));
  // A sweep indexes the new overlay records.
  page_store_.SetSegments(std::move(segments));
  return absl::OkStatus();
}

absl::Status Database::IndexOverlayRecords(StagedCommit& commit) {
  const PageDirectory& directory = *page_store_.directory();
  const PageDirectory::Entry* entry = &directory.entries().front();
  return commit.ForEach([&](const Mutation& mutation) {
    if (mutation.family != ColumnFamily::kVersions) return absl::OkStatus();
    const std::string_view key = GetBusinessKey(mutation.family, mutation.key);
    if (key < entry->range.from || entry->range.EndsAtOrBefore(key)) {
      entry = &directory.FindEntry(key);
    }
    entry->overlay->Add(key);
    return absl::OkStatus();
  });
}

absl::Status Database::WriteSegmentList(const PageStore::SegmentList& segments) {
  std::vector<SegmentId> ids;
  for (const std::shared_ptr<const Segment>& segment : segments) ids.push_back(segment->id());
  rocksdb::WriteBatch batch;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
      batch.Put(MakeMetadataKey(MetadataKind::kSegmentList), EncodeSegmentList(ids))));
  return WriteBatch(batch);
}

// Unlike DB::SyncWAL, a write records a failure as a background error.
absl::Status Database::SyncWal() {
  rocksdb::WriteBatch empty_batch;
  return WriteBatch(empty_batch);
}

absl::Status Database::WriteBatch(rocksdb::WriteBatch& batch, bool sync) {
  rocksdb::WriteOptions options;
  options.sync = sync;
  options.memtable_insert_hint_per_batch = true;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(db_->Write(options, &batch)));
  if (batch.GetDataSize() >= kFlushAfterBatchBytes) {
    rocksdb::FlushOptions flush_options;
    flush_options.wait = false;
    flush_options.allow_write_stall = true;
    // The commit is durable even if this flush fails; the next write reports the failure.
    db_->Flush(flush_options, families_).PermitUncheckedError();
  }
  return absl::OkStatus();
}

absl::Status Database::IngestFiles(const StagedCommit& commit) {
  std::vector<rocksdb::IngestExternalFileArg> arguments;
  for (size_t i = 0; i < kColumnFamilyCount; ++i) {
    if (commit.sst_paths(static_cast<ColumnFamily>(i)).empty()) continue;
    rocksdb::IngestExternalFileArg& argument = arguments.emplace_back();
    argument.column_family = families_[i];
    argument.external_files = commit.sst_paths(static_cast<ColumnFamily>(i));
    argument.options.move_files = true;
    argument.options.write_global_seqno = false;
  }
  // Earlier commits must not exist only in the WAL once this one is in SST files.
  ZIPPER_RETURN_IF_ERROR(Flush());
  // Without a snapshot, files may be ingested with sequence number 0, which older snapshots can
  // see.
  const rocksdb::ManagedSnapshot snapshot(db_.get());
  // An ingestion looks for the levels of the newest version in the current SuperVersion, and fails
  // an assertion if a background job has just added a deeper level and not yet installed its own.
  const bool may_gain_level = std::ranges::any_of(arguments, [&](const auto& argument) {
    rocksdb::ColumnFamilyMetaData metadata;
    db_->GetColumnFamilyMetaData(argument.column_family, &metadata);
    return metadata.levels.back().files.empty();
  });
  if (may_gain_level) ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(db_->PauseBackgroundWork()));
  absl::Status status = FromRocksDbStatus(db_->IngestExternalFiles(arguments));
  if (may_gain_level) status.Update(FromRocksDbStatus(db_->ContinueBackgroundWork()));
  return status;
}

absl::Status Database::Flush() {
  rocksdb::FlushOptions options;
  options.allow_write_stall = true;
  return FromRocksDbStatus(db_->Flush(options, families_));
}

absl::Status Database::CompactRange(const KeyRange& key_range,
                                    CancellationFlag* cancellation_flag) {
  ZIPPER_RETURN_IF_ERROR(Flush());
  // Waits for running compactions. One that started while an older snapshot existed retains that
  // snapshot's records, in new files that kForceOptimized would skip.
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(db_->PauseBackgroundWork()));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(db_->ContinueBackgroundWork()));
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  options.canceled = cancellation_flag;
  options.max_subcompactions = resources_.options().thread_count;
  ZIPPER_RETURN_IF_ERROR(CompactFamily(options, ColumnFamily::kVersions, key_range));
  ZIPPER_RETURN_IF_ERROR(CompactFamily(options, ColumnFamily::kJournal, key_range));
  ZIPPER_RETURN_IF_ERROR(CompactFamily(options, ColumnFamily::kMeta, {}));
  // A MANIFEST lists the key bounds of the files that its change replaces. Rewriting one more file
  // starts a MANIFEST that lists none of those replaced above.
  const std::string state_key = MakeMetadataKey(MetadataKind::kTableState);
  return CompactFamily(options, ColumnFamily::kMeta, {state_key, state_key});
}

absl::Status Database::CompactFamily(const rocksdb::CompactRangeOptions& options,
                                     ColumnFamily family, const KeyRange& key_range) {
  const rocksdb::Slice from(key_range.from);
  const rocksdb::Slice to(key_range.to);
  return FromRocksDbStatus(db_->CompactRange(options, family_handle(family),
                                             key_range.from.empty() ? nullptr : &from,
                                             key_range.to.empty() ? nullptr : &to));
}

void Database::CompactOverlay(const KeyRange& key_range, CancellationFlag* cancellation_flag) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.allow_write_stall = true;
  options.canceled = cancellation_flag;
  // Flushing every family also deletes the WAL.
  if (Flush().ok()) CompactFamily(options, ColumnFamily::kVersions, key_range).IgnoreError();
}

bool Database::CompactLevel0() {
  using Properties = rocksdb::DB::Properties;
  rocksdb::ColumnFamilyHandle* versions = family_handle(ColumnFamily::kVersions);
  std::string level0_file_count;
  uint64_t base_level = 0;
  if (!db_->GetProperty(versions, Properties::kNumFilesAtLevelPrefix + "0", &level0_file_count) ||
      level0_file_count == "0" ||
      !db_->GetIntProperty(versions, Properties::kBaseLevel, &base_level) ||
      GetAggregatedProperty(Properties::kNumImmutableMemTable) > 0 ||
      IsOverlayCompactionPending()) {
    return false;
  }
  rocksdb::ColumnFamilyMetaData metadata;
  db_->GetColumnFamilyMetaData(versions, &metadata);
  std::vector<std::string> file_names;
  for (const rocksdb::SstFileMetaData& file : metadata.levels[0].files) {
    file_names.push_back(file.name);
  }
  rocksdb::CompactionOptions options;
  options.compression = rocksdb::kDisableCompressionOption;  // Use the column family's setting.
  options.output_file_size_limit = resources_.memory_budget().sst_file_bytes();
  return !db_->CompactFiles(options, versions, file_names, static_cast<int>(base_level))
              .IsAborted();
}

absl::Status Database::ForEachLiveFile(
    absl::FunctionRef<absl::Status(const rocksdb::LiveFileStorageInfo&)> visit) {
  // A read-only database rejects this call, but deletes no files anyway.
  const bool deletions_disabled = db_->DisableFileDeletions().ok();
  const absl::Cleanup enable_deletions = [&] {
    if (deletions_disabled) db_->EnableFileDeletions(/*force=*/false).PermitUncheckedError();
  };
  std::vector<rocksdb::LiveFileStorageInfo> files;
  ZIPPER_RETURN_IF_ERROR(
      FromRocksDbStatus(db_->GetLiveFilesStorageInfo({.wal_size_for_flush = UINT64_MAX}, &files)));
  for (const rocksdb::LiveFileStorageInfo& file : files) {
    if (file.file_type != rocksdb::kOptionsFile) ZIPPER_RETURN_IF_ERROR(visit(file));
  }
  return absl::OkStatus();
}

// rocksdb::Checkpoint would write through this database's file system, whose BackgroundErrorGuard
// would take the copy's MANIFEST and its errors for those of the database.
absl::Status Database::CreateCheckpoint(const std::string& directory) {
  rocksdb::Env& env = resources_.env();
  ZIPPER_RETURN_IF_ERROR(CreateDirectories(env, directory));
  ZIPPER_RETURN_IF_ERROR(ForEachLiveFile([&](const rocksdb::LiveFileStorageInfo& file) {
    const std::string from = file.directory + "/" + file.relative_filename;
    const std::string to = directory + "/" + file.relative_filename;
    if (!file.replacement_contents.empty()) {
      return WriteFileAtomically(env, to, file.replacement_contents);
    }
    if (file.file_type == rocksdb::kTableFile && env.LinkFile(from, to).ok()) {
      return absl::OkStatus();
    }
    std::unique_ptr<rocksdb::RandomAccessFile> source;
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewRandomAccessFile(from, &source, {})));
    return CopyFile(env, *source, file.size, to).status();
  }));
  return SyncDirectory(env, directory);
}

// Not the sum over all families: `pages`, which is never compacted, can stay pending.
bool Database::IsOverlayCompactionPending() const {
  uint64_t is_pending = 0;
  return db_->GetIntProperty(family_handle(ColumnFamily::kVersions),
                             rocksdb::DB::Properties::kCompactionPending, &is_pending) &&
         is_pending != 0;
}

void Database::StopBackgroundWork() { rocksdb::CancelAllBackgroundWork(db_.get(), /*wait=*/true); }

uint64_t Database::GetAggregatedProperty(const std::string& property) const {
  uint64_t sum = 0;
  return db_->GetAggregatedIntProperty(property, &sum) ? sum : 0;
}

uint64_t Database::GetDiskBytes() const {
  std::vector<rocksdb::Env::FileAttributes> files;
  if (!resources_.env().GetChildrenFileAttributes(db_->GetName(), &files).ok()) return 0;
  uint64_t bytes = 0;
  for (const rocksdb::Env::FileAttributes& file : files) bytes += file.size_bytes;
  return bytes;
}

}  // namespace zipper::storage
