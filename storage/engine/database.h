#pragma once

#include <rocksdb/db.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/cancellation.h"
#include "storage/engine/background_error_guard.h"
#include "storage/engine/resources.h"
#include "storage/format/key_codec.h"
#include "storage/segment/page_store.h"

namespace zipper::storage {

class StagedCommit;

// One table's RocksDB instance. Reads are thread-safe; the caller serializes writes.
class Database {
 public:
  enum class Mode { kCreate, kReadWrite, kReadOnly };

  // `wal_filter`, if not null, observes the replay of the WALs during this call.
  static absl::StatusOr<std::shared_ptr<Database>> Open(Resources& resources,
                                                        const std::string& directory, Mode mode,
                                                        rocksdb::WalFilter* wal_filter = nullptr);
  Database(Resources& resources, std::unique_ptr<BackgroundErrorGuard> error_guard,
           std::unique_ptr<rocksdb::DB> db, std::vector<rocksdb::ColumnFamilyHandle*> families);
  ~Database();

  Resources& resources() const { return resources_; }
  rocksdb::DB& db() const { return *db_; }
  rocksdb::ColumnFamilyHandle* family_handle(ColumnFamily family_handle) const {
    return families_[static_cast<size_t>(family_handle)];
  }

  // REQUIRES: the database has a family called `name`.
  rocksdb::ColumnFamilyHandle* FindFamilyHandle(const std::string& name) const;
  PageStore& page_store() { return page_store_; }

  // Atomic. Only a snapshot that is not taken during this call is guaranteed to see either all of
  // `commit` or none of it. Unless `sync` is false and `commit` is a batch, it and all earlier
  // writes are durable when it returns.
  absl::Status Write(StagedCommit& commit, bool sync = true);
  absl::Status SyncWal();
  // Writes changes that are local to this node. Atomic, and durable when they return.
  absl::Status WriteBatch(rocksdb::WriteBatch& batch, bool sync = true);
  absl::Status WriteSegmentList(const PageStore::SegmentList& segments);
  absl::Status Flush();
  // Rewrites the metadata column family and the overlay and journal files that overlap `key_range`,
  // dropping the records that no snapshot can see. Stops with an error once `cancellation_flag` is
  // set.
  absl::Status CompactRange(const KeyRange& key_range,
                            CancellationFlag* cancellation_flag = nullptr);
  // Drops the deleted overlay records in `key_range` from the files. A failure is reported by
  // failed(), as for any compaction.
  void CompactOverlay(const KeyRange& key_range, CancellationFlag* cancellation_flag);
  // Compacts the level 0 files of `versions`, each of which every read must search, into the base
  // level. Returns false if there are none, or if RocksDB has a flush or a compaction pending. A
  // failure is reported by failed(), as for any compaction.
  bool CompactLevel0();
  // Whether RocksDB is about to compact `versions` by itself.
  bool IsOverlayCompactionPending() const;

  // Visits the files of a consistent copy, and deletes none meanwhile. Only the first `size` bytes
  // of each are valid. REQUIRES: no write is running.
  absl::Status ForEachLiveFile(
      absl::FunctionRef<absl::Status(const rocksdb::LiveFileStorageInfo&)> visit);
  // Creates that copy in the new `directory`, durably. It hard-links the SST files where possible.
  absl::Status CreateCheckpoint(const std::string& directory);

  // Whether a write, a flush or a compaction has failed. The database then rejects writes.
  bool failed() const { return error_guard_->failed(); }
  // Permanently stops flushes and compactions. Reads still work.
  void StopBackgroundWork();

  // Returns the integer `property`, summed over the column families.
  uint64_t GetAggregatedProperty(const std::string& property) const;
  uint64_t GetDiskBytes() const;

 private:
  absl::Status IngestFiles(const StagedCommit& commit);
  absl::Status IndexOverlayRecords(StagedCommit& commit);
  absl::Status CompactFamily(const rocksdb::CompactRangeOptions& options, ColumnFamily family,
                             const KeyRange& key_range);

  Resources& resources_;
  std::unique_ptr<BackgroundErrorGuard> error_guard_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;  // `pages` follows those of ColumnFamily.
  PageStore page_store_;
};

}  // namespace zipper::storage
