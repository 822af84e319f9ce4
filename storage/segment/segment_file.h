// A segment's SST file outside a database: being written, or waiting to be ingested.
#pragma once

#include <rocksdb/options.h>

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "storage/segment/segment_format.h"
#include "storage/util/staging_area.h"

namespace rocksdb {
class SstFileWriter;
}  // namespace rocksdb

namespace zipper::storage {

// A new segment in the staging directory. The destructor deletes its file, unless an ingestion has
// moved it. Not thread-safe.
class SegmentFile {
 public:
  SegmentFile(StagingArea& staging_area, bool uses_staging_quota, const rocksdb::Options& options,
              std::shared_ptr<const SegmentCodec> codec);
  ~SegmentFile();

  SegmentId id() const { return id_; }
  const std::string& path() const { return path_; }

  absl::Status AddPage(PageInfo info, const EncodedPage& page);
  // Writes the descriptor, and syncs the file.
  // REQUIRES: a page has been added.
  absl::Status Finish(std::string_view last_key);

 private:
  absl::Status AddRecord(uint32_t record_index, std::string_view value);

  StagingArea& staging_area_;
  const bool uses_staging_quota_;
  Quota::Reservation staging_reservation_;
  const SegmentId id_;
  const std::string path_;
  std::unique_ptr<rocksdb::SstFileWriter> writer_;
  SegmentDescriptor descriptor_;
};

// Decodes the segment file at `path`, and visits its versions as records of `versions`, in order.
absl::Status ForEachRecordInSegmentFile(
    const rocksdb::Options& options, const std::string& path,
    absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit);

}  // namespace zipper::storage
