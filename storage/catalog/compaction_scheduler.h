#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "storage/segment/page_directory.h"

namespace zipper::storage {

// Decides which part of a table's overlay to process next. The benefit of a merge is the share of
// its segment's versions that are overlay records: a busy table waits for a large share, so that it
// is rewritten rarely, and an idle table for a small one. Not thread-safe, unless noted.
class CompactionScheduler {
 public:
  using Clock = std::chrono::steady_clock;
  using Entry = PageDirectory::Entry;

  explicit CompactionScheduler(uint32_t page_versions) : page_versions_(page_versions) {}

  // Returns an entry whose overlay index is incomplete and that is not due for a merge anyway.
  const Entry* FindEntryToSweep(const PageDirectory& directory) const;
  // Returns null if no merge is due.
  const Entry* FindEntryToMerge(const PageDirectory& directory, bool is_idle);
  // Records that the merge of the last FindEntryToMerge took `duration`.
  void RecordMerge(Clock::duration duration);

  // Returns the number of overlay records that are due for a merge if the table is idle, counting
  // one for each incomplete index. Thread-safe.
  uint64_t CountPendingRecords(const PageDirectory& directory) const;

 private:
  bool IsDueWhenBusy(const Entry& entry) const;
  bool IsDueWhenIdle(const Entry& entry) const;

  const uint32_t page_versions_;
  // An idle pass visits the entries once, in key order. This is the key at which it resumes.
  std::optional<std::string> idle_pass_position_ = "";
  bool is_idle_merge_ = false;
  Clock::duration idle_pass_duration_{};
  Clock::time_point next_idle_pass_time_;
};

}  // namespace zipper::storage
