#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/segment/page_directory.h"
#include "storage/segment/segment_writer.h"

namespace zipper::storage {

// The segment files of one open database, and its current PageDirectory. A file counts only while
// the metadata's segment list names it, so files can be added before that list changes and deleted
// afterwards. Not thread-safe.
class PageStore {
 public:
  using SegmentList = std::vector<std::shared_ptr<const Segment>>;

  // Starts without segments. `storage.family` is null in a format 1 table that is open read-only.
  explicit PageStore(const SegmentStorage& storage);

  const std::shared_ptr<const PageDirectory>& directory() const { return directory_; }

  // Opens the segments that the stored `segment_list` names, and makes them the current ones.
  absl::Status Load(std::string_view segment_list);
  // Moves `files` into the database, durably, and opens them.
  absl::StatusOr<SegmentList> IngestFiles(const SegmentFiles& files);
  // Makes `segments` the current ones, with incomplete overlay indexes in `reset_range`.
  // REQUIRES: the stored segment list names them.
  void SetSegments(SegmentList segments, const KeyRange& reset_range = {});
  // Deletes the files of the segments that are neither current nor in use by a snapshot.
  absl::Status DeleteUnusedFiles();

 private:
  struct RetiredSegment {
    SegmentId id;
    std::weak_ptr<const Segment> segment;
  };

  const SegmentStorage storage_;
  std::shared_ptr<const PageDirectory> directory_;
  std::vector<RetiredSegment> retired_segments_;
  bool may_have_unused_files_ = true;  // A crash may have left some.
};

}  // namespace zipper::storage
