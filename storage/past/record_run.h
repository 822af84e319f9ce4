#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "model/bytes.h"
#include "storage/engine/resources.h"
#include "storage/sort/spill_file.h"

namespace zipper::storage {

// A sorted run of records that supports seeks. It keeps up to MemoryBudget::run_bytes in the work
// memory, and the rest in the staging directory. Thread-safe once the last record is added.
class RecordRun {
 public:
  explicit RecordRun(Resources& resources)
      : resources_(resources), memory_(resources.memory_budget().work_memory()) {}

  // REQUIRES: keys are added in ascending order.
  absl::Status Add(std::string_view key, std::string_view value);

  uint64_t spilled_bytes() const { return spilled_bytes_; }

  // A read error looks like the end of the data, so always check status(). Not thread-safe.
  class Iterator {
   public:
    explicit Iterator(const RecordRun& run) : run_(run) {}

    bool valid() const { return valid_; }
    const absl::Status& status() const { return status_; }
    // These three REQUIRE valid().
    std::string_view key() const { return key_; }
    std::string_view value() const { return value_; }
    void Next();

    // Positions at the first record whose key is >= `target`.
    void Seek(std::string_view target);
    // Positions at the last record whose key is <= `target`.
    void SeekForPrev(std::string_view target);

   private:
    // Positions at the first record of the block at `index`, if there is one.
    void SeekToBlock(size_t index);
    void ReadRecord();

    const RecordRun& run_;
    bool valid_ = false;
    absl::Status status_;
    size_t block_index_ = SIZE_MAX;
    std::string spill_buffer_;
    std::string_view block_;
    ByteReader remaining_{{}};  // The records of `block_` after the current one.
    std::string_view key_;
    std::string_view value_;
  };

 private:
  struct RecordBlock {
    std::string first_key;
    std::string bytes;  // Empty if the block is spilled or still open.
    uint64_t file_offset = 0;
    size_t spilled_size = 0;
  };

  absl::Status CloseBlock();
  // Returns the number of blocks whose first key is <= `key`.
  size_t CountBlocksUpTo(std::string_view key) const;

  Resources& resources_;
  Quota::Reservation memory_;
  size_t heap_bytes_ = 0;
  uint64_t spilled_bytes_ = 0;
  std::vector<RecordBlock> blocks_;
  ByteWriter open_block_;  // The records of the last block.
  std::unique_ptr<SpillFile> spill_file_;
};

}  // namespace zipper::storage
