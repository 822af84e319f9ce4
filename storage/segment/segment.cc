#include "storage/segment/segment.h"

#include <rocksdb/db.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "model/error.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

// Its size differs from that of RocksDB's own keys in the same cache.
class PartCacheKey {
 public:
  PartCacheKey(uint64_t cache_id, uint32_t record_index) {
    std::memcpy(bytes_.data(), &cache_id, sizeof cache_id);
    std::memcpy(bytes_.data() + sizeof cache_id, &record_index, sizeof record_index);
  }

  rocksdb::Slice slice() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, sizeof(uint64_t) + sizeof(uint32_t)> bytes_{};
};

absl::Status ReadSegmentRecord(const SegmentStorage& storage, SegmentId id, uint32_t record_index,
                               rocksdb::PinnableSlice& value) {
  const rocksdb::Status status =
      storage.db->Get({}, storage.family, MakeSegmentRecordKey(id, record_index), &value);
  return status.IsNotFound() ? MakeCorruptRecordError("segment") : FromRocksDbStatus(status);
}

}  // namespace

void PinnedPage::PartDeleter::operator()(const PagePart* part) const {
  if (handle != nullptr) {
    cache->Release(handle);
  } else {
    delete part;
  }
}

absl::StatusOr<std::shared_ptr<const Segment>> Segment::Open(const SegmentStorage& storage,
                                                             SegmentId id) {
  rocksdb::PinnableSlice value;
  ZIPPER_RETURN_IF_ERROR(ReadSegmentRecord(storage, id, kDescriptorIndex, value));
  ZIPPER_ASSIGN_OR_RETURN(SegmentDescriptor descriptor,
                          SegmentDescriptor::Parse(ToStringView(value)));
  return std::make_shared<Segment>(storage, id, std::move(descriptor));
}

Segment::Segment(const SegmentStorage& storage, SegmentId id, SegmentDescriptor descriptor)
    : storage_(storage),
      id_(id),
      cache_id_(storage.cache->NewId()),
      descriptor_(std::move(descriptor)),
      memory_(*storage.memory) {
  uint64_t memory_bytes = codec().memory_bytes();
  for (const PageInfo& page : pages()) {
    version_count_ += page.version_count;
    record_bytes_ += page.record_bytes;
    memory_bytes += sizeof page + page.first_key.size();
  }
  memory_.TryReserve(memory_bytes);
}

Segment::~Segment() {
  for (uint32_t i = 0; i < GetNarrowPartIndex(pages().size()); ++i) {
    storage_.cache->Erase(PartCacheKey(cache_id_, i).slice());
  }
}

size_t Segment::FindPage(std::string_view key, Time time) const {
  const std::span<const PageInfo> later_pages = pages().subspan(1);
  return std::ranges::partition_point(
             later_pages, [&](const PageInfo& page) { return !StartsAfter(page, key, time); }) -
         later_pages.begin();
}

absl::Status Segment::ReadPage(size_t page_index, PageParts parts, CachePolicy policy,
                               PinnedPage& page) const {
  const PageInfo& info = pages()[page_index];
  page.reader_ = {};
  page.wide_.reset();
  ZIPPER_RETURN_IF_ERROR(ReadPart(GetNarrowPartIndex(page_index), policy, page.narrow_));
  if (parts == PageParts::kAll && info.has_wide_part) {
    ZIPPER_RETURN_IF_ERROR(ReadPart(GetWidePartIndex(page_index), policy, page.wide_));
  }
  page.reader_ = PageReader(codec(), *page.narrow_, page.wide_.get());
  return page.reader_.size() == info.version_count ? absl::OkStatus()
                                                   : MakeCorruptRecordError("page");
}

absl::Status Segment::ReadPart(uint32_t record_index, CachePolicy policy,
                               PinnedPage::PartPointer& part) const {
  rocksdb::Cache& cache = *storage_.cache;
  const PartCacheKey key(cache_id_, record_index);
  rocksdb::Cache::Handle* handle = cache.Lookup(key.slice());
  if (handle == nullptr) {
    rocksdb::PinnableSlice value;
    ZIPPER_RETURN_IF_ERROR(ReadSegmentRecord(storage_, id_, record_index, value));
    ZIPPER_ASSIGN_OR_RETURN(std::unique_ptr<PagePart> parsed,
                            PagePart::Parse(ToStringView(value), codec()));
    const size_t charge = parsed->memory_bytes();
    // The cache's shards fill unevenly, so it begins to evict below its capacity.
    if (policy == CachePolicy::kIfSpace &&
        cache.GetUsage() + charge > cache.GetCapacity() / 16 * 15) {
      part = {parsed.release(), {}};
      return absl::OkStatus();
    }
    const auto delete_part = [](const rocksdb::Slice& /*key*/, void* cached) {
      delete static_cast<PagePart*>(cached);
    };
    // Cannot fail, since the cache's capacity is not strict.
    ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
        cache.Insert(key.slice(), parsed.release(), charge, delete_part, &handle)));
  }
  part = {static_cast<const PagePart*>(cache.Value(handle)), {&cache, handle}};
  return absl::OkStatus();
}

}  // namespace zipper::storage
