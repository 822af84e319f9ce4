#include "storage/segment/page_store.h"

#include <rocksdb/convenience.h>
#include <rocksdb/db.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "model/error.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {

PageStore::PageStore(const SegmentStorage& storage)
    : storage_(storage),
      directory_(
          std::make_shared<PageDirectory>(SegmentList(), nullptr, KeyRange(), *storage.memory)) {}

absl::Status PageStore::Load(std::string_view segment_list) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<SegmentId> ids, DecodeSegmentList(segment_list));
  if (!ids.empty() && storage_.family == nullptr) return MakeCorruptRecordError("column family");
  SegmentList segments;
  for (const SegmentId id : ids) {
    ZIPPER_ASSIGN_OR_RETURN(segments.emplace_back(), Segment::Open(storage_, id));
  }
  SetSegments(std::move(segments));
  return absl::OkStatus();
}

absl::StatusOr<PageStore::SegmentList> PageStore::IngestFiles(const SegmentFiles& files) {
  SegmentList segments;
  if (files.empty()) return segments;
  std::vector<std::string> paths;
  for (const std::unique_ptr<SegmentFile>& file : files) paths.push_back(file->path());
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  options.write_global_seqno = false;
  // DeleteFilesInRanges skips level 0. No two segments overlap, so each fits in the last level.
  options.fail_if_not_bottommost_level = true;
  may_have_unused_files_ = true;
  ZIPPER_RETURN_IF_ERROR(
      FromRocksDbStatus(storage_.db->IngestExternalFile(storage_.family, paths, options)));
  for (const std::unique_ptr<SegmentFile>& file : files) {
    ZIPPER_ASSIGN_OR_RETURN(segments.emplace_back(), Segment::Open(storage_, file->id()));
  }
  return segments;
}

void PageStore::SetSegments(SegmentList segments, const KeyRange& reset_range) {
  const std::shared_ptr<const PageDirectory> previous = directory_;
  directory_ = std::make_shared<PageDirectory>(std::move(segments), previous.get(), reset_range,
                                               *storage_.memory);
  for (const std::shared_ptr<const Segment>& segment : previous->GetSegments()) {
    if (directory_->FindEntry(segment->first_key()).segment == segment) continue;
    retired_segments_.push_back({segment->id(), segment});
  }
}

absl::Status PageStore::DeleteUnusedFiles() {
  may_have_unused_files_ |= std::erase_if(retired_segments_, [](const RetiredSegment& retired) {
                              return retired.segment.expired();
                            }) > 0;
  if (!may_have_unused_files_) return absl::OkStatus();
  std::set<SegmentId> used_ids;
  for (const auto& segment : directory_->GetSegments()) used_ids.insert(segment->id());
  for (const RetiredSegment& retired : retired_segments_) used_ids.insert(retired.id);

  rocksdb::ColumnFamilyMetaData metadata;
  storage_.db->GetColumnFamilyMetaData(storage_.family, &metadata);
  std::vector<std::pair<rocksdb::Slice, rocksdb::Slice>> bounds;
  for (const rocksdb::SstFileMetaData& file : metadata.levels.back().files) {
    if (used_ids.contains(DecodeSegmentId(file.smallestkey))) continue;
    bounds.emplace_back(file.smallestkey, file.largestkey);
  }
  std::vector<rocksdb::RangePtr> ranges;
  ranges.reserve(bounds.size());
  for (const auto& [first, last] : bounds) ranges.emplace_back(&first, &last);
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(
      rocksdb::DeleteFilesInRanges(storage_.db, storage_.family, ranges.data(), ranges.size())));
  may_have_unused_files_ = false;
  return absl::OkStatus();
}

}  // namespace zipper::storage
