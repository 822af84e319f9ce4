#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/bytes.h"
#include "storage/format/history_codec.h"
#include "storage/page/distinct_index.h"
#include "storage/page/integer_array_encoder.h"
#include "storage/page/page_record.h"
#include "storage/page/version_columns.h"

namespace zipper::storage {

// Writes the format that VersionColumns reads.
class VersionColumnsEncoder {
 public:
  // Starts a page of `row_count` versions.
  void Reset(size_t row_count);
  void Add(const StoredVersion& stored);
  // REQUIRES: all versions have been added.
  PageBounds Finish(ByteWriter& out);

 private:
  using Entry = std::array<uint64_t, VersionColumns::kFieldCount>;

  IntegerArrayEncoder integer_encoder_;
  DistinctIndex distinct_;
  std::vector<Entry> entries_;
  std::vector<uint64_t> entry_indexes_;
  std::vector<uint64_t> surrogate_keys_;
  std::vector<uint64_t> field_values_;
};

}  // namespace zipper::storage
