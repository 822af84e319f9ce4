#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "storage/util/quota.h"

namespace rocksdb {
class FileSystem;
}  // namespace rocksdb

namespace zipper::storage {

// Divides the process's limit on file descriptors (RLIMIT_NOFILE), so that the tables fit in it
// however many SST files they have. Thread-safe.
class DescriptorBudget {
 public:
  explicit DescriptorBudget(uint32_t max_tables);

  // Returns BUSY if `table_count` tables exceed `max_tables`, or do not fit in the limit.
  absl::Status CheckTableCount(size_t table_count) const;

  // Returns a wrapper of `target` for a RocksDB instance. It opens a directory only to sync it.
  // An SST file stays open if the budget allows, and is otherwise opened for each read. The
  // wrapper and its files must not outlive the budget.
  std::shared_ptr<rocksdb::FileSystem> WrapFileSystem(
      const std::shared_ptr<rocksdb::FileSystem>& target);

 private:
  const uint32_t max_tables_;
  const uint64_t descriptor_limit_;
  Quota open_sst_files_;
};

}  // namespace zipper::storage
