// The records of a segment: an immutable run of consecutive pages, stored as one SST file of the
// `pages` column family. docs/storage.md describes the layout.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/time.h"
#include "storage/page/page_builder.h"
#include "storage/page/segment_codec.h"

namespace zipper::storage {

// Random, so that a segment can be written before its table exists.
enum class SegmentId : uint64_t {};

// A record's key is the segment's id followed by one of these indexes.
constexpr uint32_t GetNarrowPartIndex(size_t page_index) {
  return static_cast<uint32_t>(2 * page_index);
}
constexpr uint32_t GetWidePartIndex(size_t page_index) {
  return GetNarrowPartIndex(page_index) + 1;
}
inline constexpr uint32_t kDescriptorIndex = UINT32_MAX;

std::string MakeSegmentRecordKey(SegmentId id, uint32_t record_index);
SegmentId DecodeSegmentId(std::string_view record_key);

// The value of the metadata record that lists a table's segments, in key order.
std::string EncodeSegmentList(std::span<const SegmentId> ids);
absl::StatusOr<std::vector<SegmentId>> DecodeSegmentList(std::string_view bytes);

struct PageInfo {
  // The business key and the start of the page's first version.
  std::string first_key;
  Time first_start;
  uint32_t version_count = 0;
  bool has_wide_part = false;
  uint64_t record_bytes = 0;  // The size of its versions as records of `versions`.
  PageBounds bounds;
};

// What a reader needs to find and decode a segment's pages.
struct SegmentDescriptor {
  static absl::StatusOr<SegmentDescriptor> Parse(std::string_view bytes);
  std::string Serialize() const;

  std::shared_ptr<const SegmentCodec> codec;
  std::vector<PageInfo> pages;  // Not empty.
  std::string last_key;
};

}  // namespace zipper::storage
