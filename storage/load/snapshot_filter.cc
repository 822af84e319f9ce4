#include "storage/load/snapshot_filter.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "model/row_time.h"
#include "storage/engine/erasure_markers.h"
#include "storage/engine/range_splitter.h"
#include "storage/engine/resources.h"
#include "storage/engine/version_iterator.h"
#include "storage/util/ordered_tasks.h"
#include "storage/write/staged_row.h"

namespace zipper::storage {
namespace {

// The number of slots that are prefetched before the first of them is used.
constexpr size_t kProbeBatchSize = 32;
constexpr size_t kSpillBytes = size_t{256} << 10;
constexpr uint64_t kMinPagesToFilter = 4;

// Returns an upper bound on the live keys in `scope`, or an estimate if the overlay is not indexed.
uint64_t EstimateLiveKeys(const TableSnapshot& snapshot, const KeyRange& scope) {
  if (scope.from.empty()) return snapshot.state.live_keys();
  uint64_t version_count = 0;
  for (const PageDirectory::Entry& entry : snapshot.pages->FindEntries(scope)) {
    if (entry.segment == nullptr) break;
    uint64_t segment_count = 0;
    for (const PageInfo& page :
         entry.segment->pages().subspan(entry.segment->FindPage(scope.from))) {
      if (scope.EndsAtOrBefore(page.first_key)) break;
      segment_count += page.version_count;
    }
    version_count +=
        segment_count + (entry.overlay->record_count() * segment_count / entry.version_count());
  }
  return std::min(version_count, snapshot.state.live_keys());
}

// Whether a snapshot at `date` that repeats the row and the row time of `latest`, a key's latest
// version, leaves its statement implicit; see model/fold.h.
bool CanStayImplicit(const StoredVersion& latest, Time date) {
  return latest.has_no_later_journal_entry && latest.last_statement &&
         latest.last_statement->time < date && !IsRowTimeAffected(*latest.last_statement, date);
}

// Returns false once `table` is full.
absl::StatusOr<bool> FingerprintRange(const TableSnapshot& base, const KeyRange& range, Time date,
                                      FingerprintTable& table) {
  std::vector<FingerprintTable::Fingerprint> batch;
  VersionIterator versions(base, AccessPattern::kSequential, range);
  StoredVersion latest;
  ByteWriter key;
  for (versions.SeekToFirst(); versions.valid(); versions.SkipKey(key.view())) {
    key.Clear();
    key.WriteBytes(versions.key());
    if (!versions.ReadStoredVersion(latest) ||
        (latest.last_statement && !UnpackAnnotation(*latest.last_statement))) {
      return MakeCorruptRecordError("version");
    }
    if (!CanStayImplicit(latest, date)) continue;
    batch.push_back(table.ComputeFingerprint(key.view(), latest.version.row,
                                             FindRowTime(*latest.last_statement)));
    table.Prefetch(batch.back().key_hash);
    if (batch.size() < kProbeBatchSize) continue;
    ZIPPER_RETURN_IF_ERROR(base.CheckNotAborted());
    if (!table.InsertRows(batch)) return false;
    batch.clear();
  }
  ZIPPER_RETURN_IF_ERROR(versions.status());
  return table.InsertRows(batch);
}

}  // namespace

absl::StatusOr<std::unique_ptr<SnapshotFilter>> SnapshotFilter::Create(const TableSnapshot& base,
                                                                       const LoadPlan& plan,
                                                                       ExternalSorter& sorter) {
  // A replacement first undoes loads, which changes the live rows.
  if (!plan.spec.snapshot || !plan.moment || plan.spec.replace ||
      !plan.spec.replace_loads.empty()) {
    return nullptr;
  }
  Resources& resources = base.resources();
  const KeyRange scope = KeyRange::WithPrefix(plan.scope);
  const Quota& work_memory = resources.memory_budget().work_memory();
  // An eighth remains for the rows that are sorted.
  const uint64_t max_bytes = work_memory.limit() / 8 * 7;
  const uint64_t row_count = std::min(
      EstimateLiveKeys(base, scope),
      (max_bytes - std::min(max_bytes, work_memory.used())) / FingerprintTable::kBytesPerRow);
  if (row_count < kMinPagesToFilter * resources.options().page_versions) return nullptr;
  auto filter = std::make_unique<SnapshotFilter>(base, plan.date, sorter);
  if (!filter->memory_.TryReserve(row_count * FingerprintTable::kBytesPerRow)) return nullptr;
  filter->table_ = std::make_unique<FingerprintTable>(row_count);
  ZIPPER_ASSIGN_OR_RETURN(const ErasureMarkers markers, ErasureMarkers::Open(base, row_count));
  filter->has_erasures_ = !markers.empty();
  ZIPPER_RETURN_IF_ERROR(filter->FingerprintRows(base, scope));
  return filter;
}

SnapshotFilter::SnapshotFilter(const TableSnapshot& base, Time date, ExternalSorter& sorter)
    : sorter_(sorter),
      date_(date),
      commit_number_(base.state.commit()),
      memory_(base.resources().memory_budget().work_memory()),
      spill_file_(std::make_unique<SpillFile>(base.resources().staging_area())) {}

absl::Status SnapshotFilter::FingerprintRows(const TableSnapshot& base, const KeyRange& scope) {
  const MemoryBudget& budget = base.resources().memory_budget();
  RangeSplitter splitter(base, scope, budget.chunk_bytes());
  std::atomic<size_t> next_range_index = 0;
  return RunOrderedTasks(budget.thread_count(), budget.thread_count(), [&](const OrderedTask&) {
    while (true) {
      ZIPPER_ASSIGN_OR_RETURN(const std::optional<KeyRange> range,
                              splitter.GetSubrange(next_range_index++));
      if (!range) return absl::OkStatus();
      ZIPPER_ASSIGN_OR_RETURN(const bool has_space, FingerprintRange(base, *range, date_, *table_));
      if (!has_space) return absl::OkStatus();
    }
  });
}

absl::Status SnapshotFilter::Add(std::string_view key, std::string_view value) {
  if (table_ == nullptr) return sorter_.Add(key, value);
  StagedRow row;
  DecodeStagedRow(value, row);
  std::optional<RowTime> row_time;
  if (row.time && *row.time < date_) row_time = {*row.time, row.rank};
  // A row with its own rank at the snapshot's time is always materialized, and an erasure may drop
  // a row by its update time.
  const bool is_plain = !row.is_delete && (row_time || (!row.time && row.rank.empty())) &&
                        (!row.update_micros || !has_erasures_);
  const FingerprintTable::Fingerprint fingerprint =
      is_plain ? table_->ComputeFingerprint(key, row.row, row_time)
               : table_->MakeUnmatchableFingerprint(key);
  table_->Prefetch(fingerprint.key_hash);
  records_.WriteLengthPrefixed(key);
  records_.WriteLengthPrefixed(value);
  pending_records_.push_back({fingerprint, records_.size()});
  const bool is_full = pending_records_.size() == kProbeBatchSize || records_.size() >= kSpillBytes;
  return is_full ? MatchPendingRecords() : absl::OkStatus();
}

absl::Status SnapshotFilter::MatchPendingRecords() {
  using Match = FingerprintTable::Match;
  bool has_repeated_key = false;
  for (size_t offset = withheld_bytes_; const PendingRecord& pending : pending_records_) {
    const std::string_view record = records_.view().substr(offset, pending.end_offset - offset);
    offset = pending.end_offset;
    const Match match = table_->MatchRow(pending.fingerprint);
    has_repeated_key |= match == Match::kAfterUnchanged;
    if (match != Match::kUnchanged) {
      ZIPPER_RETURN_IF_ERROR(AddRecordsToSorter(record));
      continue;
    }
    std::memmove(records_.data() + withheld_bytes_, record.data(), record.size());
    withheld_bytes_ += record.size();
    ++withheld_row_count_;
  }
  pending_records_.clear();
  const bool should_spill = records_.size() >= kSpillBytes;
  records_.Truncate(withheld_bytes_);
  if (has_repeated_key) return RestoreWithheldRows();
  if (!should_spill) return absl::OkStatus();
  ZIPPER_RETURN_IF_ERROR(spill_file_->Append(records_.view()).status());
  spilled_sizes_.push_back(std::exchange(withheld_bytes_, 0));
  records_.Clear();
  return absl::OkStatus();
}

absl::Status SnapshotFilter::AddRecordsToSorter(std::string_view records) {
  for (ByteReader in(records); !in.done();) {
    const std::string_view key = in.ReadLengthPrefixed();
    ZIPPER_RETURN_IF_ERROR(sorter_.Add(key, in.ReadLengthPrefixed()));
  }
  return absl::OkStatus();
}

absl::Status SnapshotFilter::RestoreWithheldRows() {
  table_.reset();
  memory_.Release();
  withheld_row_count_ = 0;
  ZIPPER_RETURN_IF_ERROR(AddRecordsToSorter(records_.view()));
  for (uint64_t offset = 0; const size_t size : spilled_sizes_) {
    records_.Clear();
    ZIPPER_RETURN_IF_ERROR(spill_file_->Read(offset, size, records_.Extend(size)));
    ZIPPER_RETURN_IF_ERROR(AddRecordsToSorter(records_.view()));
    offset += size;
  }
  spill_file_.reset();
  return absl::OkStatus();
}

absl::StatusOr<const FingerprintTable*> SnapshotFilter::Finish(const TableSnapshot& base) {
  if (table_ != nullptr) ZIPPER_RETURN_IF_ERROR(MatchPendingRecords());
  if (table_ != nullptr && base.state.commit() != commit_number_) {
    ZIPPER_RETURN_IF_ERROR(RestoreWithheldRows());
  }
  return table_.get();
}

}  // namespace zipper::storage
