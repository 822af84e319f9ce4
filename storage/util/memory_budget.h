#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "model/weighted_semaphore.h"
#include "storage/options.h"
#include "storage/store.h"
#include "storage/util/quota.h"

namespace zipper::storage {

// Divides a store's `memory_bytes` among the cache, sorts and threads. Thread-safe.
class MemoryBudget {
 public:
  // `on_change` is called after each change of cache_capacity().
  // REQUIRES: `options.thread_count` is not 0.
  MemoryBudget(const StoreOptions& options, const std::function<void()>& on_change);

  // A sort holds three runs (being filled, being sorted, sorted) and the keys of one.
  static constexpr size_t kRunBuffersPerSort = 4;

  // The number of threads of one load, batch or scan.
  uint32_t thread_count() const { return thread_count_; }
  // The maximum size of a sorted run. Runs stay in memory while they fit in work_memory().
  size_t run_bytes() const { return std::min<size_t>(total_bytes_ / 64, size_t{16} << 20); }
  // The size of one thread's unit of work.
  size_t chunk_bytes() const { return run_bytes() / 4; }
  // The most memory that one thread holds: the rows of one key in a load, or the results of one
  // batch.
  size_t max_thread_bytes() const { return total_bytes_ / 16; }
  // An SST file's index and filter are built in memory, so its size depends on the budget.
  uint64_t sst_file_bytes() const { return std::min<uint64_t>(max_thread_bytes(), 64 << 20); }

  // The memory for sorted runs, lookup results and scanned blocks. Like buffer_memory(), nothing
  // waits for it: a caller that cannot reserve it uses the disk, or does less at a time.
  Quota& work_memory() { return work_memory_; }
  // The memory for sorting rows while they arrive, and for write batches.
  Quota& buffer_memory() { return buffer_memory_; }
  // Has no limit. It accounts for memory that is bounded elsewhere, so that the cache shrinks.
  Quota& required_memory() { return required_memory_; }

  // A quarter of the budget is for the buffers of calls, the first reserved buffers, and allocator
  // fragmentation. The cache, which includes the memtables, gets what the quotas leave of the rest.
  uint64_t cache_capacity() const;

  // Has the contract of StoreMaintenance::ReserveReadMemory.
  absl::StatusOr<std::unique_ptr<ReadMemory>> ReserveReadMemory();

 private:
  friend class CommitMemory;

  const uint64_t total_bytes_;
  const uint32_t thread_count_;
  Quota work_memory_;
  Quota buffer_memory_;
  Quota required_memory_;
  // Separate, so that a small commit never waits for a large one.
  WeightedSemaphore small_commits_;
  WeightedSemaphore large_commits_;
  WeightedSemaphore streamed_reads_;
};

// The memory for building one commit, which the destructor releases. Its holder must not wait for a
// client, a reader or a table's lock, so that waiting for it cannot deadlock. Not thread-safe.
class CommitMemory {
 public:
  // The `input_bytes` of a commit that may rewrite any amount of history.
  static constexpr uint64_t kUnknownInputBytes = UINT64_MAX;

  explicit CommitMemory(MemoryBudget& budget)
      : budget_(budget), reservation_(budget.required_memory()) {}

  // Blocks until there is memory to process `input_bytes` of records, or `check_cancelled` fails.
  // Does nothing if an earlier call succeeded.
  absl::Status Acquire(uint64_t input_bytes, absl::FunctionRef<absl::Status()> check_cancelled);

 private:
  MemoryBudget& budget_;
  std::optional<WeightedSemaphore::Permit> permit_;
  Quota::Reservation reservation_;
};

}  // namespace zipper::storage
