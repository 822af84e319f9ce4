// The configuration of a Store.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace zipper::storage {

class CommitLog;

struct StoreOptions {
  std::string data_dir;
  std::string backup_dir;   // If empty, backups are rejected.
  std::string archive_dir;  // If empty, archives are rejected.
  // How long an unreferenced archive file is kept, for replicas that lag behind this store.
  std::chrono::milliseconds archive_deletion_delay{0};
  uint32_t backups_kept = 7;
  // The memory budget for caches, memtables and sorts. At least kMinMemoryBytes.
  uint64_t memory_bytes = uint64_t{1} << 30;
  // The total disk space that running loads may use for sorted runs and large commits.
  uint64_t staging_bytes = uint64_t{256} << 30;
  uint32_t max_tables = 256;
  uint32_t thread_count = 0;        // Per load, batch or scan; 0 for one per core.
  CommitLog* commit_log = nullptr;  // If null, commits are local. Must outlive the store.

  // For tests.
  rocksdb::Env* env = nullptr;
  bool compress = true;
  uint32_t page_versions = 1024;  // The number of versions at which a page is full. At most 2,048.
  uint64_t segment_bytes = uint64_t{24} << 20;  // The size of a segment's versions before encoding.
  uint64_t max_batch_bytes = 0;  // Larger commits are ingested. If 0, derived from `memory_bytes`.

  static constexpr uint64_t kMinMemoryBytes = uint64_t{64} << 20;
};

}  // namespace zipper::storage
