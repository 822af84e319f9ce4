#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "storage/page/page_record.h"
#include "storage/page/segment_codec.h"

namespace zipper::storage {

struct EncodedPage {
  std::string narrow;  // Keys, times, surrogate keys and the narrow slots.
  std::string wide;    // Ranks and the wide slots. Empty if all of them are NULL.
  PageBounds bounds;
};

// Encodes pages. Holds lookup tables and scratch buffers, so reuse it. Not thread-safe.
class PageBuilder {
 public:
  // `codec` must outlive the builder, and must not be moved meanwhile.
  explicit PageBuilder(const SegmentCodec& codec);
  PageBuilder(PageBuilder&&) noexcept;
  PageBuilder& operator=(PageBuilder&&) noexcept;
  ~PageBuilder();

  // Replaces the contents of `page`. Returns DAMAGED if a value is not the canonical encoding of a
  // version and its row.
  // REQUIRES: `records` has 1 to kMaxPageRecords elements, sorted by key.
  absl::Status Build(std::span<const PageRecord> records, EncodedPage& page);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace zipper::storage
