#include "storage/engine/cursor.h"

#include <rocksdb/snapshot.h>

#include "storage/engine/database.h"
#include "storage/engine/past_view.h"

namespace zipper::storage {
namespace {

// One seek costs about as much as this many calls of Next.
constexpr int kStepsBeforeSeek = 12;
constexpr uint64_t kVersionsPerBlock = 40;
// Caching the blocks of more keys would evict those of small reads, with no benefit.
constexpr uint64_t kMaxCachedKeys = 16'384;

}  // namespace

rocksdb::ReadOptions MakeReadOptions(const TableSnapshot& snapshot) {
  rocksdb::ReadOptions options;
  options.snapshot = snapshot.rocksdb_snapshot->snapshot();
  options.ignore_range_deletions = true;  // There are none, and looking for them takes time.
  return options;
}

RawCursor::RawCursor(const TableSnapshot& snapshot, ColumnFamily family, KeyRange range)
    : range_(std::move(range)), upper_bound_(range_.to) {
  rocksdb::ReadOptions options = MakeReadOptions(snapshot);
  options.total_order_seek = true;
  options.fill_cache = false;
  if (!range_.to.empty()) options.iterate_upper_bound = &upper_bound_;
  iterator_.reset(
      snapshot.database->db().NewIterator(options, snapshot.database->family_handle(family)));
  iterator_->Seek(range_.from);
}

Cursor::Cursor(const TableSnapshot& snapshot, ColumnFamily family, AccessPattern access_pattern,
               KeyRange range)
    : snapshot_(snapshot),
      family_(family),
      access_pattern_(access_pattern),
      range_(std::move(range)),
      upper_bound_(range_.to) {}

rocksdb::Iterator& Cursor::GetOrCreateIterator() {
  if (iterator_ == nullptr) {
    rocksdb::ReadOptions options = MakeReadOptions(snapshot_);
    // A seek within the current block costs less than probing the Bloom filters.
    options.total_order_seek = IsSequential(access_pattern_);
    options.prefix_same_as_start = !options.total_order_seek;
    options.fill_cache = access_pattern_ == AccessPattern::kRandomCached;
    if (IsSequential(access_pattern_) && !range_.to.empty()) {
      options.iterate_upper_bound = &upper_bound_;
    }
    iterator_.reset(
        snapshot_.database->db().NewIterator(options, snapshot_.database->family_handle(family_)));
    if (const VersionShadow* shadow = GetVersionShadow(snapshot_);
        shadow != nullptr && family_ == ColumnFamily::kVersions) {
      iterator_ =
          shadow->MergeWithOverlay(std::move(iterator_), access_pattern_, range_, shadow_status_);
    }
  }
  return *iterator_;
}

absl::Status Cursor::status() const {
  if (valid_ || iterator_ == nullptr) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(shadow_status_);
  return malformed_ ? MakeCorruptRecordError("key") : FromRocksDbStatus(iterator_->status());
}

rocksdb::Slice Cursor::EncodeSeekTarget(std::string_view key, RecordSuffix suffix) {
  seek_target_.Clear();
  AppendRecordKey(family_, key, suffix, seek_target_);
  return ToSlice(seek_target_.view());
}

void Cursor::SeekToFirst() {
  GetOrCreateIterator().Seek(range_.from);
  ParseCurrentKey();
}

void Cursor::Seek(std::string_view key, Time time) { SeekToSuffix(key, {EncodeTime(time)}); }

void Cursor::SeekToSuffix(std::string_view key, RecordSuffix suffix) {
  GetOrCreateIterator().Seek(EncodeSeekTarget(key, suffix));
  ParseCurrentKey();
}

void Cursor::SeekEarliest(std::string_view key, Time time) {
  GetOrCreateIterator().SeekForPrev(EncodeSeekTarget(key, {EncodeTime(time), UINT64_MAX}));
  ParseCurrentKey();
}

void Cursor::SeekForward(std::string_view key, Time time) {
  // Seeking a key that the cursor has already passed would skip the same tombstones again.
  if (IsSequential(access_pattern_) && iterator_ != nullptr) {
    for (int remaining_steps = access_pattern_ == AccessPattern::kSequential ? kStepsBeforeSeek : 0;
         ; --remaining_steps, Next()) {
      if (!valid_) return;
      const int comparison = key_.compare(key);
      if (comparison > 0 || (comparison == 0 && suffix_.encoded_time >= EncodeTime(time))) return;
      if (remaining_steps == 0) break;
    }
  }
  Seek(key, time);
}

void Cursor::SkipKey(std::string_view key) { SeekForward(key, Time::Beginning()); }

bool HasNoVersionRecords(const TableSnapshot& snapshot) {
  if (snapshot.state.versions() > 0 || snapshot.pages->has_pages()) return false;
  const RawCursor overlay(snapshot, ColumnFamily::kVersions, {});
  return !overlay->Valid() && overlay->status().ok();
}

AccessPattern ChooseAccessPattern(const TableSnapshot& snapshot, uint64_t key_count) {
  const uint64_t versions_between_keys =
      snapshot.state.versions() / std::max<uint64_t>(key_count, 1);
  if (versions_between_keys <= kStepsBeforeSeek / 2 && key_count > kStepsBeforeSeek) {
    return AccessPattern::kSequential;
  }
  if (key_count <= kMaxCachedKeys) return AccessPattern::kRandomCached;
  return versions_between_keys <= kVersionsPerBlock ? AccessPattern::kSkipSequential
                                                    : AccessPattern::kRandom;
}

}  // namespace zipper::storage
