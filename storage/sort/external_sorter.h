#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/async_task.h"
#include "model/bytes.h"
#include "storage/format/key_codec.h"
#include "storage/util/memory_budget.h"
#include "storage/util/staging_area.h"

namespace zipper::storage {

class SpillFile;

// Sorts records by key in bounded memory, and returns them in key ranges that threads can read in
// parallel. Records are collected into sorted runs, which spill to the staging directory once the
// store's work memory is exhausted. If other sorters hold the store's buffer memory, the runs are
// spilled unsorted, and Finish sorts them. Add therefore never waits for memory.
class ExternalSorter {
 public:
  struct Record {
    std::string_view key;
    std::string_view value;
  };

  // The records of one key range, sorted by key.
  struct Chunk {
    std::vector<Record> records;
    ByteWriter spill_buffer;  // Backs the `records` that were read from the spill file.
  };

  ExternalSorter(MemoryBudget& memory_budget, StagingArea& staging_area);
  ~ExternalSorter();

  // REQUIRES: `key` has 1 to 16,383 bytes, and Finish has not been called.
  absl::Status Add(std::string_view key, std::string_view value);
  uint64_t record_count() const { return record_count_; }
  uint64_t size_bytes() const { return total_bytes_ + input_buffer_.size(); }

  // Ends the input. Returns ranges that cover all keys, each with about one chunk of records.
  absl::StatusOr<std::vector<KeyRange>> Finish();
  // Reads `range` into `chunk` and calls `visit`: once, or once per subrange if the range is too
  // large. Rejects a key whose records exceed the per-thread memory limit. Thread-safe.
  // REQUIRES: Finish has been called.
  absl::Status ReadRange(const KeyRange& range, Chunk& chunk,
                         absl::FunctionRef<absl::Status(const KeyRange& subrange)> visit) const;
  // Calls Finish, and visits every record in key order.
  absl::Status Drain(absl::FunctionRef<absl::Status(const Record&)> visit);

 private:
  struct IndexEntry {
    std::string key;
    size_t offset = 0;
  };

  struct Run {
    ByteWriter bytes;  // Empty if spilled.
    uint64_t file_offset = 0;
    size_t size = 0;
    std::vector<IndexEntry>
        sparse_index;  // One entry per about `index_interval_` bytes. Empty if unsorted.
  };

  absl::Status ProcessFullInputBuffer();
  absl::Status SwapRunBuffers();
  void FreeRunBuffers();
  absl::StatusOr<uint64_t> AppendToSpillFile(std::string_view bytes);
  absl::Status SpillUnsorted();
  absl::Status SortSpilledRun(Run& run);
  absl::Status SortAndStoreRun();
  // Writes the records of `sort_input_` to `out` in key order, and indexes them in `run`.
  void SortRun(Run& run, ByteWriter& out);
  void DownsampleIndexes();
  // Returns false, with only some of the keys, if their records exceed the per-thread memory limit.
  absl::StatusOr<bool> CollectRange(const KeyRange& range, ByteWriter& spill_buffer,
                                    std::vector<std::string_view>& keys) const;

  const MemoryBudget& memory_budget_;
  StagingArea& staging_area_;
  Quota::Reservation memory_reservation_;
  Quota::Reservation buffer_reservation_;
  Quota::Reservation overhead_reservation_;
  ByteWriter input_buffer_;
  size_t max_input_bytes_;
  size_t target_run_bytes_;
  uint64_t record_count_ = 0;
  uint64_t total_bytes_ = 0;
  bool defers_sorting_ = false;
  bool is_finished_ = false;

  // While `sort_task_` runs, only it accesses the members below.
  alignas(kCacheLineBytes) ByteWriter sort_input_;
  ByteWriter sort_output_;
  std::vector<Run> runs_;
  std::unique_ptr<SpillFile> spill_file_;
  size_t index_interval_;
  size_t index_bytes_ = 0;
  // Randomizes the offsets of index entries. Otherwise runs with similar keys would index the same
  // keys, and each gap between them would hold a full interval of every run.
  std::minstd_rand index_jitter_;
  AsyncTask sort_task_;
};

}  // namespace zipper::storage
