// One load whose rows arrive on several streams. Each stream's blocks are spooled to a file, and
// the commit replays the chosen files through an ordinary storage::Load.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "server/rpc/message_memory.h"
#include "storage/store.h"
#include "zipper/v1/load.pb.h"

namespace zipper::server {

// The error for a handle that names no load on this node.
absl::Status MakeUnknownHandleError(const std::string& table);

// Must not outlive its store. Thread-safe.
class MultipartLoad {
 public:
  using Clock = std::chrono::steady_clock;
  using PartId = uint64_t;

  // `spec` is valid for `table` at `position`.
  MultipartLoad(const storage::StoreReader& store, std::string table, TablePosition position,
                LoadSpec spec);

  const std::string& table() const { return table_; }
  // False once it is committed or discarded.
  bool is_open() const { return is_open_; }
  size_t part_count() const { return part_count_; }
  Clock::time_point last_use_time() const { return last_use_time_; }

  // Adds an incomplete part, which owns the empty `file`.
  absl::StatusOr<PartId> BeginPart(const v1::PartHeader& header,
                                   std::unique_ptr<storage::SpoolFile> file);
  // These three REQUIRE that `id` is an incomplete part, or the load is no longer open.
  absl::Status AppendBlock(PartId id, const v1::RowBlock& block);
  // Completes the part, if `row_count` is the number of its rows.
  absl::Status FinishPart(PartId id, uint64_t row_count);
  void RemovePart(PartId id);

  // Loads the rows of `part_ids`, in order, and deletes every part. If that has already succeeded,
  // returns the same receipt with `repeated` set. After an error, the load stays open.
  absl::StatusOr<Receipt> Commit(const std::vector<PartId>& part_ids, const std::string& author,
                                 storage::StoreWriter& writer, MessagePermit& permit);
  // Waits for a running commit. Returns its receipt if the load is committed, and otherwise deletes
  // every part.
  absl::StatusOr<std::optional<Receipt>> Abort();

  // Fails with CONCURRENT_CHANGE if the table's later commits invalidate the load. An erase does if
  // there are parts, since they may contain its keys.
  absl::Status CheckTable();
  // Deletes every part, and makes later calls fail with `error`. Returns false and does nothing if
  // the load is not open, or is being committed.
  bool TryDiscard(absl::Status error);

 private:
  struct Part {
    std::unique_ptr<storage::SpoolFile> file;  // One serialized v1::RowBlock in each record.
    std::string origin;
    uint64_t row_offset = 0;
    uint64_t block_count = 0;
    uint64_t row_count = 0;
    bool is_complete = false;
  };

  absl::Status CheckTableLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<std::vector<const Part*>> FindCompleteParts(const std::vector<PartId>& part_ids);
  absl::StatusOr<Receipt> LoadParts(const std::vector<PartId>& part_ids, const std::string& author,
                                    storage::StoreWriter& writer, MessagePermit& permit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  static absl::Status ReplayPart(const Part& part, storage::Load& load, MessagePermit& permit);
  void Close(absl::Status error) ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);

  const storage::StoreReader& store_;
  const std::string table_;
  std::atomic<bool> is_open_ = true;
  std::atomic<size_t> part_count_ = 0;
  std::atomic<Clock::time_point> last_use_time_ = Clock::now();

  // Held during a commit. Only its holder reads or removes complete parts.
  Mutex commit_mutex_;
  std::unique_ptr<const LoadSpec> spec_ ABSL_GUARDED_BY(commit_mutex_);  // Null unless open.
  std::optional<Receipt> receipt_ ABSL_GUARDED_BY(commit_mutex_);
  size_t committed_parts_hash_ ABSL_GUARDED_BY(commit_mutex_) = 0;

  Mutex mutex_ ABSL_ACQUIRED_AFTER(commit_mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);     // OK while the load is open.
  TablePosition position_ ABSL_GUARDED_BY(mutex_);  // Of the last successful CheckTable.
  std::map<PartId, Part> parts_ ABSL_GUARDED_BY(mutex_);
  PartId last_part_id_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace zipper::server
