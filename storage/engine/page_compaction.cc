#include "storage/engine/page_compaction.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "storage/engine/database.h"
#include "storage/engine/version_iterator.h"

namespace zipper::storage {
namespace {

// A sweep runs under the commit lock, so these bound how long a commit waits for it.
constexpr size_t kMaxSweptRecords = 16'384;
constexpr size_t kMaxSweptBytes = size_t{4} << 20;

// Returns a segment size that divides the merge of `entry` into equal parts near `target_bytes`,
// since cutting at that size would leave a small remainder each time a segment grows.
uint64_t ChooseSegmentBytes(const PageDirectory::Entry& entry, uint64_t target_bytes) {
  const double growth =
      std::min(1.0, static_cast<double>(entry.overlay->record_count()) /
                        static_cast<double>(std::max<uint64_t>(entry.version_count(), 1)));
  const double max_bytes = static_cast<double>(entry.segment->record_bytes()) * (1.05 + growth);
  const double part_count =
      std::max(1.0, std::round(max_bytes / static_cast<double>(target_bytes)));
  return std::max(static_cast<uint64_t>(max_bytes / part_count), target_bytes / 2);
}

// A newer record hides an older one, so deleting the oldest file first keeps the overlay's contents
// redundant at every step. RocksDB lists the files of level 0 from the newest to the oldest.
absl::Status DeleteFilesFromOldest(rocksdb::DB& db, rocksdb::ColumnFamilyHandle* family) {
  rocksdb::ColumnFamilyMetaData metadata;
  db.GetColumnFamilyMetaData(family, &metadata);
  for (const rocksdb::LevelMetaData& level : std::views::reverse(metadata.levels)) {
    for (const rocksdb::SstFileMetaData& file : std::views::reverse(level.files)) {
      ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(db.DeleteFile(file.name)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PageMerge> MergeIntoPages(const TableSnapshot& snapshot, const KeyRange& range) {
  const PageDirectory::Entry& entry = snapshot.pages->FindEntry(range.from);
  PageMerge merge{.range = range.Intersect(entry.range), .commit_number = snapshot.state.commit()};
  OverlayCursor overlay(snapshot, AccessPattern::kSequential, merge.range);
  overlay.SeekToFirst();
  ZIPPER_RETURN_IF_ERROR(overlay.status());
  if (!overlay.valid()) return merge;

  SegmentWriterOptions options = snapshot.resources().MakeSegmentWriterOptions();
  // A merge is small, and a purge that failed for lack of quota would leave the table read-only.
  options.uses_staging_quota = false;
  const Segment* segment = entry.segment.get();
  // Keys beyond a full segment start a new one.
  const bool rewrites_segment =
      segment != nullptr && !merge.range.EndsAtOrBefore(segment->first_key()) &&
      (overlay.key() <= segment->last_key() || segment->record_bytes() < options.segment_bytes / 2);
  KeyRange read_range{std::string(overlay.key()), merge.range.to};
  if (rewrites_segment) {
    read_range.from = std::min(read_range.from, segment->first_key());
    if (read_range.EndsAtOrBefore(segment->last_key())) {
      merge.range.to = read_range.to = KeyRange::WithPrefix(segment->last_key()).to;
    }
    options.segment_bytes = ChooseSegmentBytes(entry, options.segment_bytes);
    merge.replaced_segment = segment->id();
  }

  SegmentWriter writer(std::move(options));
  VersionIterator versions(snapshot, AccessPattern::kSequential, read_range);
  for (versions.SeekToFirst(); versions.valid(); versions.Next()) {
    ZIPPER_RETURN_IF_ERROR(snapshot.CheckNotAborted());
    const std::string_view key = versions.key();
    if (writer.is_segment_full() && key != writer.last_key() &&
        (!rewrites_segment || key <= segment->first_key() || key > segment->last_key())) {
      if (rewrites_segment && key <= segment->first_key()) merge.replaced_segment.reset();
      merge.range.to = key;
      break;
    }
    ZIPPER_RETURN_IF_ERROR(writer.Add(key, versions.start(), versions.value()));
  }
  ZIPPER_RETURN_IF_ERROR(versions.status());
  ZIPPER_ASSIGN_OR_RETURN(merge.files, writer.Finish());
  return merge;
}

absl::Status InstallPageMerge(Database& database, const PageMerge& merge) {
  PageStore& pages = database.page_store();
  PageStore::SegmentList segments = pages.directory()->GetSegments();
  if (merge.replaced_segment || !merge.files.empty()) {
    std::erase_if(segments,
                  [&](const auto& segment) { return segment->id() == merge.replaced_segment; });
    ZIPPER_ASSIGN_OR_RETURN(const PageStore::SegmentList added, pages.IngestFiles(merge.files));
    segments.append_range(added);
    std::ranges::sort(segments, {}, &Segment::first_key);
    ZIPPER_RETURN_IF_ERROR(database.WriteSegmentList(segments));
  }
  pages.SetSegments(std::move(segments), merge.range);
  return absl::OkStatus();
}

void MarkOverlayAsMerged(Database& database, const PageMerge& merge) {
  for (const auto& entry : database.page_store().directory()->FindEntries(merge.range)) {
    const KeyRange merged = entry.range.Intersect(merge.range);
    if (merged.from == entry.range.from && merged.to == entry.range.to) {
      entry.overlay->MarkComplete();
    }
  }
}

absl::StatusOr<bool> DeleteOverlayFiles(Database& database) {
  using Properties = rocksdb::DB::Properties;
  rocksdb::DB& db = database.db();
  uint64_t oldest_sequence = 0;
  if (!db.GetIntProperty(Properties::kOldestSnapshotSequence, &oldest_sequence) ||
      oldest_sequence != db.GetLatestSequenceNumber()) {
    return false;
  }
  ZIPPER_RETURN_IF_ERROR(database.Flush());
  // The pause below would wait for a compaction, while the caller blocks commits.
  if (database.IsOverlayCompactionPending() ||
      database.GetAggregatedProperty(Properties::kNumRunningCompactions) > 0) {
    return false;
  }
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(db.PauseBackgroundWork()));
  absl::Status status = DeleteFilesFromOldest(db, database.family_handle(ColumnFamily::kVersions));
  status.Update(FromRocksDbStatus(db.ContinueBackgroundWork()));
  ZIPPER_RETURN_IF_ERROR(status);
  return true;
}

absl::StatusOr<OverlaySweep> SweepOverlay(
    const TableSnapshot& snapshot, const KeyRange& range,
    absl::FunctionRef<void(std::string_view key)> on_unmerged_record) {
  rocksdb::ColumnFamilyHandle* family = snapshot.database->family_handle(ColumnFamily::kVersions);
  OverlaySweep sweep;
  PageCursor pages(*snapshot.pages, CachePolicy::kIfSpace);
  ByteWriter page_value;
  OverlayCursor overlay(snapshot, AccessPattern::kSequential, range);
  size_t record_count = 0;
  size_t read_bytes = 0;
  for (overlay.SeekToFirst(); overlay.valid(); overlay.Next()) {
    if (++record_count > kMaxSweptRecords || read_bytes > kMaxSweptBytes) {
      sweep.resume_position = overlay.record_key();
      break;
    }
    read_bytes += overlay.record_key().size() + overlay.value().size();
    const Time start = overlay.suffix().time();
    pages.SeekForward(overlay.key(), start);
    ZIPPER_RETURN_IF_ERROR(pages.status());
    // A version that the pages lack equals a tombstone.
    page_value.Clear();
    if (pages.IsAtKey(overlay.key()) && pages.start() == start) {
      pages.page().AppendRecordValue(pages.row(), page_value);
    }
    if (page_value.view() != overlay.value()) {
      on_unmerged_record(overlay.key());
      continue;
    }
    ZIPPER_RETURN_IF_ERROR(
        FromRocksDbStatus(sweep.deletes.Delete(family, ToSlice(overlay.record_key()))));
  }
  ZIPPER_RETURN_IF_ERROR(overlay.status());
  return sweep;
}

}  // namespace zipper::storage
