#include "storage/catalog/compaction_scheduler.h"

#include <algorithm>
#include <utility>

namespace zipper::storage {
namespace {

// A merge is due once there is one overlay record for this many versions in the segment.
constexpr uint64_t kVersionsPerRecordWhenBusy = 1;
constexpr uint64_t kVersionsPerRecordWhenIdle = 256;
// And at least this many pages of records, since each merge also syncs several files.
constexpr uint64_t kMinPagesWhenBusy = 16;
// The pause after an idle pass, as a multiple of the time that its merges took.
constexpr int kIdlePauseFactor = 20;

double ComputeBenefit(const PageDirectory::Entry& entry) {
  return static_cast<double>(entry.overlay->record_count()) /
         static_cast<double>(entry.version_count() + 1);
}

}  // namespace

bool CompactionScheduler::IsDueWhenBusy(const Entry& entry) const {
  return entry.overlay->record_count() >=
         std::max(kMinPagesWhenBusy * page_versions_,
                  entry.version_count() / kVersionsPerRecordWhenBusy);
}

bool CompactionScheduler::IsDueWhenIdle(const Entry& entry) const {
  return entry.overlay->record_count() >=
         std::max<uint64_t>(page_versions_, entry.version_count() / kVersionsPerRecordWhenIdle);
}

const CompactionScheduler::Entry* CompactionScheduler::FindEntryToSweep(
    const PageDirectory& directory) const {
  for (const Entry& entry : directory.entries()) {
    if (!entry.overlay->is_complete() && !IsDueWhenBusy(entry)) return &entry;
  }
  return nullptr;
}

const CompactionScheduler::Entry* CompactionScheduler::FindEntryToMerge(
    const PageDirectory& directory, bool is_idle) {
  const Entry* best = nullptr;
  for (const Entry& entry : directory.entries()) {
    if (IsDueWhenBusy(entry) &&
        (best == nullptr || ComputeBenefit(entry) > ComputeBenefit(*best))) {
      best = &entry;
    }
  }
  is_idle_merge_ = best == nullptr && is_idle && Clock::now() >= next_idle_pass_time_;
  if (!is_idle_merge_) return best;
  if (idle_pass_position_) {
    for (const Entry& entry : directory.FindEntries({*idle_pass_position_})) {
      if (!IsDueWhenIdle(entry)) continue;
      idle_pass_position_ = entry.range.to;
      if (entry.range.to.empty()) idle_pass_position_.reset();
      return &entry;
    }
  }
  idle_pass_position_ = "";
  next_idle_pass_time_ = Clock::now() + (kIdlePauseFactor * std::exchange(idle_pass_duration_, {}));
  return nullptr;
}

void CompactionScheduler::RecordMerge(Clock::duration duration) {
  if (is_idle_merge_) idle_pass_duration_ += duration;
}

uint64_t CompactionScheduler::CountPendingRecords(const PageDirectory& directory) const {
  uint64_t record_count = 0;
  for (const Entry& entry : directory.entries()) {
    if (IsDueWhenIdle(entry)) record_count += entry.overlay->record_count();
    if (!entry.overlay->is_complete()) ++record_count;
  }
  return record_count;
}

}  // namespace zipper::storage
