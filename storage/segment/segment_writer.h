#pragma once

#include <rocksdb/options.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/time.h"
#include "storage/segment/segment_file.h"
#include "storage/util/quota.h"
#include "storage/util/staging_area.h"

namespace zipper::storage {

using SegmentFiles = std::vector<std::unique_ptr<SegmentFile>>;

struct SegmentWriterOptions {
  StagingArea* staging_area = nullptr;
  bool uses_staging_quota = true;
  Quota* memory = nullptr;  // Accounts for the buffers.
  rocksdb::Options file_options;
  uint32_t page_versions = 0;
  // Sizes count versions as records of `versions`, before encoding.
  uint64_t segment_bytes = 0;
  size_t batch_bytes = 0;  // One thread encodes this much at a time.
  size_t thread_count = 1;
};

// Divides sorted versions into pages and segments, encodes them on other threads, and writes the
// segments' files. A page ends between two business keys, unless one key's versions exceed a page;
// its pages then hold no other key. A segment always ends between two keys. Not thread-safe.
class SegmentWriter {
 public:
  explicit SegmentWriter(SegmentWriterOptions options);
  ~SegmentWriter();

  const std::string& last_key() const { return last_key_; }
  // Whether the next key would start a new segment.
  bool is_segment_full() const { return segment_bytes_ >= options_.segment_bytes; }

  // REQUIRES: calls are in ascending order of `key`, then descending order of `start`.
  absl::Status Add(std::string_view key, Time start, std::string_view value);
  // Returns the segments, in key order. Add must not be called afterwards.
  absl::StatusOr<SegmentFiles> Finish();

 private:
  struct Batch;

  absl::Status EndPageBeforeKey();
  absl::Status SplitChainIfPageIsFull();
  // Ends the current page before the record at `end_index` of the current batch.
  void EndPage(size_t end_index);
  absl::Status SubmitBatch(bool ends_segment);
  absl::Status WriteOldestBatch();

  const SegmentWriterOptions options_;
  Quota::Reservation memory_;
  SegmentFiles files_;
  std::shared_ptr<const SegmentCodec> codec_;  // Null until the segment's first batch is submitted.
  uint64_t segment_bytes_ = 0;
  std::unique_ptr<Batch> batch_;
  std::deque<std::unique_ptr<Batch>> submitted_batches_;
  std::string last_key_;
  size_t key_begin_index_ = 0;  // Of the first record of `last_key_` in `batch_`.
  bool is_chain_split_ = false;
};

}  // namespace zipper::storage
