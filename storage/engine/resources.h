// The resources that a store's tables share: memory, staging space and RocksDB's options.
#pragma once

#include <cstdint>
#include <memory>

#include "model/mutex.h"
#include "storage/commit.h"
#include "storage/engine/descriptor_budget.h"
#include "storage/engine/snapshot_cache.h"
#include "storage/options.h"
#include "storage/segment/segment_writer.h"
#include "storage/sort/external_sorter.h"
#include "storage/util/memory_budget.h"
#include "storage/util/staging_area.h"
#include "storage/util/staging_pager.h"

namespace rocksdb {
class Cache;
class WriteBufferManager;
struct DBOptions;
struct ColumnFamilyOptions;
}  // namespace rocksdb

namespace zipper::storage {

// Thread-safe.
class Resources {
 public:
  explicit Resources(StoreOptions options);

  const StoreOptions& options() const { return options_; }
  rocksdb::Env& env() const { return *options_.env; }
  rocksdb::DBOptions MakeDatabaseOptions() const;
  rocksdb::ColumnFamilyOptions MakeColumnFamilyOptions(ColumnFamily family) const;
  rocksdb::ColumnFamilyOptions MakePageFamilyOptions() const;
  SegmentWriterOptions MakeSegmentWriterOptions();
  // Holds RocksDB's blocks and the pages.
  rocksdb::Cache& cache() const { return *cache_; }

  MemoryBudget& memory_budget() { return memory_budget_; }
  const MemoryBudget& memory_budget() const { return memory_budget_; }
  DescriptorBudget& descriptor_budget() { return descriptor_budget_; }
  StagingArea& staging_area() { return staging_area_; }
  const StagingArea& staging_area() const { return staging_area_; }
  Pager& pager() { return pager_; }
  SnapshotCache::Slots& cache_slots() { return cache_slots_; }
  ExternalSorter MakeSorter() { return {memory_budget_, staging_area_}; }

 private:
  void ResizeCache() ABSL_LOCKS_EXCLUDED(cache_resize_mutex_);

  StoreOptions options_;
  // Keeps a stale capacity from overwriting a newer one. No other Mutex is acquired under it.
  Mutex cache_resize_mutex_;
  std::shared_ptr<rocksdb::Cache> cache_;
  std::shared_ptr<rocksdb::WriteBufferManager> write_buffer_manager_;
  MemoryBudget memory_budget_;
  StagingArea staging_area_;
  DescriptorBudget descriptor_budget_{options_.max_tables};
  StagingPager pager_;
  SnapshotCache::Slots cache_slots_;
};

}  // namespace zipper::storage
