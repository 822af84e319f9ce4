#include "storage/engine/resources.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/options.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>

#include <algorithm>
#include <thread>

#include "storage/format/history_codec.h"

namespace zipper::storage {
namespace {

// Extracts the business key, so that Bloom filters test whether a file has any record of it.
class BusinessKeyExtractor : public rocksdb::SliceTransform {
 public:
  explicit BusinessKeyExtractor(size_t suffix_bytes) : suffix_bytes_(suffix_bytes) {}

  const char* Name() const override { return "zipper.BusinessKey"; }
  bool InDomain(const rocksdb::Slice& key) const override { return key.size() > suffix_bytes_; }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override {
    return {key.data(), key.size() - suffix_bytes_};
  }

 private:
  size_t suffix_bytes_;
};

// RocksDB's info log prints keys in hex, and an erase could not remove them from it. RocksDB also
// reports its failures as statuses.
class NullLogger : public rocksdb::Logger {
 public:
  NullLogger() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

StoreOptions ApplyDefaults(StoreOptions options) {
  if (options.env == nullptr) options.env = rocksdb::Env::Default();
  if (options.thread_count == 0) {
    options.thread_count = std::max(1U, std::thread::hardware_concurrency());
  }
  // Each thread holds a chunk and its output.
  options.thread_count = std::min<uint64_t>(options.thread_count, options.memory_bytes >> 25);
  if (options.max_batch_bytes == 0) options.max_batch_bytes = options.memory_bytes / 16;
  return options;
}

}  // namespace

Resources::Resources(StoreOptions options)
    : options_(ApplyDefaults(std::move(options))),
      cache_(rocksdb::NewLRUCache(0, 4)),
      write_buffer_manager_(
          std::make_shared<rocksdb::WriteBufferManager>(options_.memory_bytes / 8, cache_)),
      memory_budget_(options_, [this] { ResizeCache(); }),
      staging_area_(options_),
      pager_(staging_area_, memory_budget_.run_bytes()) {
  ResizeCache();
}

void Resources::ResizeCache() {
  const MutexLock lock(cache_resize_mutex_);
  cache_->SetCapacity(memory_budget_.cache_capacity());
}

rocksdb::DBOptions Resources::MakeDatabaseOptions() const {
  rocksdb::DBOptions db_options;
  db_options.env = options_.env;
  db_options.info_log = std::make_shared<NullLogger>();
  db_options.write_buffer_manager = write_buffer_manager_;
  db_options.max_background_jobs = std::max<int>(2, static_cast<int>(options_.thread_count));
  db_options.db_host_id = "";
  db_options.stats_dump_period_sec = 0;
  db_options.stats_persist_period_sec = 0;
  db_options.allow_concurrent_memtable_write = false;
  db_options.allow_fallocate = false;
  db_options.max_total_wal_size = options_.memory_bytes / 4;
  // Every change starts a new MANIFEST, so that none retains the key bounds of a deleted file.
  // ValidateLogFiles also relies on this.
  db_options.max_manifest_file_size = 1;
  // A failed table is reopened instead, because Resume() can falsely report success.
  db_options.max_bgerror_resume_count = 0;
  return db_options;
}

rocksdb::ColumnFamilyOptions Resources::MakeColumnFamilyOptions(ColumnFamily family) const {
  rocksdb::BlockBasedTableOptions table_options;
  table_options.block_cache = cache_;
  table_options.cache_index_and_filter_blocks = true;
  table_options.pin_l0_filter_and_index_blocks_in_cache = true;
  // Debian builds RocksDB without the CRC32 instruction.
  table_options.checksum = rocksdb::kXXH3;
  // Lookups are bound by memory reads. These intervals shrink the index and shorten the scan within
  // a block.
  table_options.index_block_restart_interval = 8;
  table_options.block_restart_interval = 8;

  rocksdb::ColumnFamilyOptions options;
  options.compression = options_.compress ? rocksdb::kLZ4Compression : rocksdb::kNoCompression;
  if (family == ColumnFamily::kVersions) {
    // Page compaction soon deletes the records of the upper levels.
    options.compression_per_level = {rocksdb::kNoCompression, rocksdb::kNoCompression,
                                     options.compression};
    // For the same reason, merging level 0 early is mostly wasted work.
    options.level0_file_num_compaction_trigger = 12;
  }
  options.level_compaction_dynamic_level_bytes = true;
  options.write_buffer_size = options_.memory_bytes / 16;
  options.arena_block_size = size_t{256} << 10;
  options.target_file_size_base = memory_budget_.sst_file_bytes();
  if (family != ColumnFamily::kMeta) {
    options.prefix_extractor = std::make_shared<BusinessKeyExtractor>(GetSuffixSize(family));
    table_options.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table_options.whole_key_filtering = false;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table_options));
  return options;
}

rocksdb::ColumnFamilyOptions Resources::MakePageFamilyOptions() const {
  rocksdb::BlockBasedTableOptions table_options;
  table_options.no_block_cache = true;  // Segment caches the parsed pages instead.
  table_options.checksum = rocksdb::kXXH3;
  table_options.block_size = 1;  // One record in each block.

  // The family receives only ingested files, which are deleted whole.
  rocksdb::ColumnFamilyOptions options;
  options.compression = rocksdb::kNoCompression;
  options.num_levels = 2;
  options.disable_auto_compactions = true;
  options.arena_block_size = size_t{4} << 10;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table_options));
  return options;
}

SegmentWriterOptions Resources::MakeSegmentWriterOptions() {
  return {.staging_area = &staging_area_,
          .memory = &memory_budget_.required_memory(),
          .file_options = {MakeDatabaseOptions(), MakePageFamilyOptions()},
          .page_versions = options_.page_versions,
          .segment_bytes = options_.segment_bytes,
          .batch_bytes = memory_budget_.chunk_bytes() / 2,
          .thread_count = options_.thread_count};
}

}  // namespace zipper::storage
