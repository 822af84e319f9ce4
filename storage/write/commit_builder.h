#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/assert.h"
#include "model/commit_event.h"
#include "storage/engine/staged_commit.h"
#include "storage/engine/table_snapshot.h"
#include "storage/format/key_list.h"
#include "storage/sort/external_sorter.h"
#include "storage/write/mutation_buffer.h"
#include "storage/write/mutation_sorter.h"

namespace zipper::storage {

class Table;

// Builds the commit that follows the snapshot `base`. It assigns surrogate keys, and keeps the
// indexes and counters consistent with the mutations. Not thread-safe.
class CommitBuilder {
 public:
  // Identifies the keys that one commit materialized statements of one load for.
  struct TouchedKeysId {
    uint64_t load_number = 0;
    uint64_t commit_number = 0;
    friend auto operator<=>(const TouchedKeysId&, const TouchedKeysId&) = default;
  };

  explicit CommitBuilder(const TableSnapshot& base);

  const TableSnapshot& base() const { return base_; }
  uint64_t commit_number() const { return state_.commit(); }
  TableState& state() { return state_; }
  bool is_discarded() const { return discarded_; }

  // Makes the commit purge deleted records from the table's files.
  // REQUIRES: nothing has been added.
  void RequirePurge() {
    ZIPPER_ASSERT(commit_ == nullptr);
    header_.purge = true;
  }
  // See StagedCommit::LimitBatchSize. REQUIRES: nothing has been added.
  void LimitBatchSize(uint64_t max_bytes) {
    ZIPPER_ASSERT(commit_ == nullptr);
    max_batch_bytes_ = max_bytes;
  }
  // Lets DrainBuffer take keys in any order, at the cost of sorting all mutations in Finish.
  // REQUIRES: nothing has been added.
  void AllowUnsortedKeys() {
    ZIPPER_ASSERT(commit_ == nullptr);
    unsorted_touched_keys_.emplace(base_.resources().memory_budget(),
                                   base_.resources().staging_area());
  }
  // Drops what has been added. The builder then only computes counts, and produces no commit.
  void Discard() {
    commit_.reset();
    discarded_ = true;
  }

  // Blocks until the store has memory to process `input_bytes` of records, which stays reserved
  // until the builder is destroyed. Call it before reading histories. Fails if cancelled.
  absl::Status WaitForMemory(uint64_t input_bytes = CommitMemory::kUnknownInputBytes) {
    return memory_.Acquire(input_bytes, [this] { return base_.CheckNotAborted(); });
  }

  // Moves the contents of `buffer` into the commit, and clears it.
  // REQUIRES: its keys are sorted after those of all earlier calls, unless AllowUnsortedKeys.
  absl::Status DrainBuffer(MutationBuffer& buffer);
  // REQUIRES: AllowUnsortedKeys has been called, and the commit deletes the stored lists of `id`.
  absl::Status AddUnsortedTouchedKey(std::string_view key, TouchedKeysId id);
  // Metadata keys may be added in any order, as for MutationSorter.
  absl::Status PutMetadata(std::string_view key, std::string_view value);
  absl::Status DeleteMetadata(std::string_view key);
  // Records the operation that makes this commit. Call it once, unless the commit is a load.
  // `record` has any other fields to store.
  absl::Status RecordCommit(CommitKind kind, const std::string& author,
                            const std::string& description, StoredCommit record = {});

  // Returns the sealed commit, or null after Discard().
  absl::StatusOr<std::unique_ptr<StagedCommit>> Finish();

 private:
  absl::Status AddBufferEntry(const MutationBuffer::Entry& entry);
  absl::Status AddMutation(const Mutation& mutation);
  absl::Status AddSortedMutation(const Mutation& mutation);
  absl::Status AddTouchedKey(std::string_view key, TouchedKeysId id);
  absl::Status FlushTouchedKeys(TouchedKeysId id, KeyListWriter& keys);
  absl::Status FlushAllTouchedKeys();
  absl::Status SortTouchedKeys();
  absl::Status AddIndexEntry(std::string_view key, uint64_t surrogate_key);
  absl::Status FlushIndexList();
  absl::Status IndexImportedSurrogateKeys();

  const TableSnapshot& base_;
  CommitMemory memory_{base_.resources().memory_budget()};
  TableState state_;
  CommitHeader header_;
  bool discarded_ = false;
  uint64_t max_batch_bytes_ = UINT64_MAX;
  std::unique_ptr<StagedCommit> commit_;
  // Has the metadata, and after AllowUnsortedKeys all mutations.
  MutationSorter mutation_sorter_;
  std::optional<ExternalSorter> unsorted_touched_keys_;  // Set by AllowUnsortedKeys.
  ExternalSorter imported_surrogate_keys_;
  KeyListWriter index_list_;
  std::map<TouchedKeysId, KeyListWriter> touched_keys_;
  uint64_t touched_list_count_ = 0;
  uint64_t reserved_surrogate_key_ = 0;  // The highest reserved surrogate key that is still unused.
  ByteWriter scratch_;
};

// Appends `commit` to the store's CommitLog, which calls `apply`. Without a log, calls `apply`
// directly.
absl::Status LogCommit(Resources& resources, StagedCommit& commit,
                       absl::FunctionRef<absl::Status()> apply);

// Takes the table's write lock, calls `build` with a builder on the latest snapshot, and applies
// the resulting commit. Fails if the table is being renamed, unless `allow_pending_rename`.
absl::Status WriteTable(Table& table, absl::FunctionRef<absl::Status(CommitBuilder&)> build,
                        bool allow_pending_rename = false);

}  // namespace zipper::storage
