// Reads the pages of a stored segment through the store's cache.
#pragma once

#include <rocksdb/cache.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "storage/page/page_reader.h"
#include "storage/segment/segment_format.h"
#include "storage/util/quota.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
}  // namespace rocksdb

namespace zipper::storage {

// Where a table's segments are stored and cached. These objects must outlive every read, and
// `cache` and `memory` every segment.
struct SegmentStorage {
  rocksdb::DB* db = nullptr;
  rocksdb::ColumnFamilyHandle* family = nullptr;
  rocksdb::Cache* cache = nullptr;
  Quota* memory = nullptr;  // Accounts for the descriptors and the overlay indexes.
};

// Whether a page that is read from disk is added to the cache.
enum class CachePolicy : uint8_t {
  kAlways,
  kIfSpace,  // Unless that would evict something. For reads that pass over much of a table.
};

enum class PageParts : uint8_t { kNarrow, kAll };

// Keeps one page in memory. Must not outlive its segment. Not thread-safe.
class PinnedPage {
 public:
  const PageReader& reader() const { return reader_; }

 private:
  friend class Segment;

  // Releases `handle` if the part is cached, and deletes the part otherwise.
  struct PartDeleter {
    void operator()(const PagePart* part) const;

    rocksdb::Cache* cache;
    rocksdb::Cache::Handle* handle;
  };
  using PartPointer = std::unique_ptr<const PagePart, PartDeleter>;

  PartPointer narrow_;
  PartPointer wide_;
  PageReader reader_;
};

// Thread-safe. A segment is immutable, so its reads need no RocksDB snapshot; its file is deleted
// only after this object is destroyed.
class Segment {
 public:
  static absl::StatusOr<std::shared_ptr<const Segment>> Open(const SegmentStorage& storage,
                                                             SegmentId id);
  Segment(const SegmentStorage& storage, SegmentId id, SegmentDescriptor descriptor);
  // Evicts its pages from the cache.
  ~Segment();

  SegmentId id() const { return id_; }
  const SegmentCodec& codec() const { return *descriptor_.codec; }
  std::span<const PageInfo> pages() const { return descriptor_.pages; }
  const std::string& first_key() const { return descriptor_.pages.front().first_key; }
  const std::string& last_key() const { return descriptor_.last_key; }
  uint64_t version_count() const { return version_count_; }
  uint64_t record_bytes() const { return record_bytes_; }

  // Returns the index of the last page whose first version sorts at or before (`key`, `time`), or
  // else 0.
  size_t FindPage(std::string_view key, Time time = Time::Open()) const;
  absl::Status ReadPage(size_t page_index, PageParts parts, CachePolicy policy,
                        PinnedPage& page) const;

 private:
  absl::Status ReadPart(uint32_t record_index, CachePolicy policy,
                        PinnedPage::PartPointer& part) const;

  const SegmentStorage storage_;
  const SegmentId id_;
  const uint64_t cache_id_;
  const SegmentDescriptor descriptor_;
  uint64_t version_count_ = 0;
  uint64_t record_bytes_ = 0;
  Quota::Reservation memory_;
};

// Whether the first version of `page` sorts after (`key`, `time`).
inline bool StartsAfter(const PageInfo& page, std::string_view key, Time time) {
  const int comparison = key.compare(page.first_key);
  return comparison < 0 || (comparison == 0 && page.first_start < time);
}

}  // namespace zipper::storage
