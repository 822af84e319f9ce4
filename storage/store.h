// The public interface of the storage layer.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/load.h"
#include "model/query.h"
#include "storage/commit.h"
#include "storage/options.h"
#include "storage/table_view.h"

namespace zipper::storage {

// A load that is being received. It holds no lock, and changes nothing unless Finish succeeds. Must
// not outlive its store. Not thread-safe.
class Load {
 public:
  virtual ~Load() = default;

  // Validates and stages the rows of `block`. After an error, the load may only be destroyed.
  virtual absl::Status Add(RowBlock block) = 0;
  // Commits the load, if `row_count` equals the number of rows added. Waits for the table's earlier
  // writes. It can be cancelled until the commit begins; see model/cancellation.h.
  virtual absl::StatusOr<Receipt> Finish(uint64_t row_count) = 0;
};

struct TableStats {
  TableInfo info;
  uint64_t memtable_bytes = 0;
  uint64_t pending_compaction_bytes = 0;
  uint64_t background_errors = 0;
  uint64_t overlay_records = 0;       // An estimate of the records that are not in pages.
  uint64_t pending_page_records = 0;  // Those that page compaction merges if the table is idle.
  uint64_t page_compactions = 0;      // Since the store was opened, like the next two.
  uint64_t batch_commits = 0;
  uint64_t ingested_commits = 0;
  bool stalled = false;
  bool failed = false;  // A write failed, and none has succeeded since.
};

struct StoreStats {
  std::vector<TableStats> tables;
  uint64_t cache_bytes = 0;
  uint64_t staging_bytes = 0;
  uint64_t free_disk_bytes = 0;
};

// Holds the memory of one streamed read until it is destroyed. Must not outlive its store.
class ReadMemory {
 public:
  virtual ~ReadMemory() = default;
};

// A temporary file of records in the staging directory, within the staging quota. The destructor
// deletes it, and so does the store's next start. Must not outlive its store. Not thread-safe.
class SpoolFile {
 public:
  virtual ~SpoolFile() = default;

  // After an error, the file may only be destroyed.
  virtual absl::Status Append(std::string_view record) = 0;
  // Returns the record at `offset`, which is 0 for the first, and advances `offset` to the next.
  // REQUIRES: there is such a record.
  virtual absl::StatusOr<std::string> Read(uint64_t& offset) = 0;
  // Closes the file's descriptor until the next Append or Read.
  virtual void Close() = 0;
};

// Store has one interface for each kind of user. All are thread-safe, and their errors name the
// table.

// Serves read requests.
class StoreReader {
 public:
  virtual ~StoreReader() = default;

  // Sorted. Includes quarantined tables.
  virtual std::vector<std::string> ListTables() const = 0;
  // Fails with DAMAGED if and only if `table` is quarantined.
  virtual absl::StatusOr<TableView> GetView(std::string_view table) const = 0;
};

// Serves write requests. Every commit passes through the CommitLog. Writes to one table are
// serialized, and are durable when they return.
class StoreWriter {
 public:
  virtual ~StoreWriter() = default;

  virtual absl::StatusOr<TableInfo> CreateTable(std::string_view table, const Schema& schema,
                                                const std::string& author) = 0;
  absl::StatusOr<TableInfo> CreateTable(std::string_view table, const Schema& schema) {
    return CreateTable(table, schema, "");
  }
  virtual absl::StatusOr<TableInfo> AlterTable(std::string_view table,
                                               const Alteration& alteration) = 0;
  // The table keeps its id. Succeeds too if this was the last rename of `spec.new_name`, and there
  // is no `table`. With a CommitLog, it only begins the rename, and waits for the RenameSteps.
  virtual absl::StatusOr<TableInfo> RenameTable(std::string_view table,
                                                const NewNameSpec& spec) = 0;
  // The clone has a new id. Without a CommitLog it shares files with `table`; with one, it is
  // logged as an image.
  virtual absl::StatusOr<TableInfo> CloneTable(std::string_view table, const NewNameSpec& spec) = 0;
  virtual absl::Status DropTable(std::string_view table) = 0;

  virtual absl::StatusOr<std::unique_ptr<Load>> BeginLoad(std::string_view table,
                                                          LoadSpec spec) = 0;
  virtual absl::StatusOr<Receipt> Undo(std::string_view table, const RepairSpec& spec) = 0;
  virtual absl::StatusOr<Receipt> Redo(std::string_view table, const RepairSpec& spec) = 0;

  virtual absl::StatusOr<RetentionResult> Prune(std::string_view table, const PruneSpec& spec) = 0;
  // Reverts every archived prune since the last prune that discarded the archives.
  virtual absl::StatusOr<RetentionResult> Unarchive(std::string_view table,
                                                    const std::string& author) = 0;
  absl::StatusOr<RetentionResult> Unarchive(std::string_view table) { return Unarchive(table, ""); }
  // Erases keys, or lifts their erasures, in one commit.
  virtual absl::StatusOr<RetentionResult> EraseKeys(std::string_view table,
                                                    const EraseSpec& spec) = 0;
  absl::StatusOr<RetentionResult> Erase(std::string_view table,
                                        const std::vector<std::string>& key) {
    return EraseKeys(table, {.keys = {key}});
  }
};

// A rename that has begun. `table` rejects writes until it ends.
struct PendingRename {
  std::string table;
  std::string new_name;
};

// Finishes the renames of a store with a CommitLog, where the two names may have different leaders.
// Each step does nothing unless it is due, so it may be repeated at any time.
class RenameSteps {
 public:
  virtual ~RenameSteps() = default;

  virtual std::vector<PendingRename> ListPendingRenames() const = 0;
  // Logs an image of the table under `rename.new_name`. For the leader of that name.
  virtual absl::Status CopyRenamedTable(const PendingRename& rename) = 0;
  // Drops `rename.table` once that copy exists, or cancels the rename if another table has taken
  // the new name. For the leader of `rename.table`.
  virtual absl::Status EndRename(const PendingRename& rename) = 0;
};

// Maintains and monitors this node's own files. Makes no commit, so it needs no leadership.
class StoreMaintenance {
 public:
  virtual ~StoreMaintenance() = default;

  // Merges the table's whole overlay into pages, and drops superseded records from its files.
  // Changes no query result.
  virtual absl::Status Compact(std::string_view table) = 0;
  // Writes the table's memtables to SST files. Changes no query result.
  virtual absl::Status Flush(std::string_view table) = 0;

  // Runs the page compactions and purges that are due, until none is or `stop_token` is stopped.
  // Changes no query result. One thread should call it a few times per second.
  virtual void RunMaintenance(const std::stop_token& stop_token) = 0;

  // Backs up every table, online and incrementally, verifies the copy and removes old backups. A
  // table that cannot be read is reported in the result, unless no table can be.
  virtual absl::StatusOr<BackupResult> CreateBackup() = 0;

  // Blocks until there is memory for the buffers of a streamed read, or the call is cancelled.
  // REQUIRES: the caller holds no view, which would delay an erase while it waits.
  virtual absl::StatusOr<std::unique_ptr<ReadMemory>> ReserveReadMemory() = 0;

  virtual std::unique_ptr<SpoolFile> CreateSpoolFile() = 0;

  // Returns OK while every table that is not quarantined can be read, even if the disk is full.
  virtual absl::Status CheckHealth() const = 0;
  virtual StoreStats GetStats() const = 0;
};

// Serves a CommitLog that replicates commits between nodes. No call passes through the log.
class ReplicaStore : public StoreReader {
 public:
  virtual absl::StatusOr<std::unique_ptr<Commit>> NewCommit(CommitHeader header) = 0;
  // Does nothing if the table already contains `commit`. Rejects a change that would leave a gap in
  // the commit numbers. A drop or an image replaces a quarantined table of any id.
  virtual absl::Status ApplyCommit(Commit& commit) = 0;
  // Passes the header of an image of `table` to `on_header`, then visits every record of the table
  // as of that commit.
  virtual absl::Status ExportImage(std::string_view table,
                                   absl::FunctionRef<absl::Status(const CommitHeader&)> on_header,
                                   MutationVisitor visit) const = 0;
};

// The tables of one data directory.
class Store : public StoreWriter, public RenameSteps, public StoreMaintenance, public ReplicaStore {
 public:
  // Creates `options.data_dir` if it is missing. Rejects a directory that is in use or of a newer
  // format. A corrupt table is quarantined.
  static absl::StatusOr<std::unique_ptr<Store>> Open(StoreOptions options);
  // Restores backup `backup_number`, or the newest if 0, into the empty `options.data_dir`.
  static absl::StatusOr<BackupResult> RestoreBackup(const StoreOptions& options,
                                                    uint64_t backup_number);
  // Restores `table` from backup `backup_number`, or if 0 from the newest that contains it, into
  // `options.data_dir`, which no server may be using. Replaces the table only if it is corrupt.
  static absl::StatusOr<BackupResult> RestoreTable(const StoreOptions& options,
                                                   std::string_view table, uint64_t backup_number);
};

}  // namespace zipper::storage
