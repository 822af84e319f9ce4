#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "storage/engine/history_reader.h"
#include "storage/past/past_ledger.h"

namespace zipper::storage {

// Computes the chains that keys had at an earlier commit, in ascending key order. Not thread-safe.
//
// The rows come from folding a key's history with the loads that were active then. No record says
// which surrogate keys they had, so each is traced through the later commits to a version or a
// withdrawn key of today. One that cannot be traced is negative; see PastView::IsExact.
class KeyRefolder {
 public:
  // `snapshot` and `ledger` must outlive the refolder.
  KeyRefolder(const TableSnapshot& snapshot, const PastLedger& ledger, AccessPattern access_pattern,
              const KeyRange& range = {})
      : snapshot_(snapshot), ledger_(ledger), reader_(snapshot, access_pattern, range) {}

  // Reads the history of `key`, at least from `from` on.
  // REQUIRES: `from` is at most the ledger's `earliest_time`.
  absl::Status Read(std::string_view key, Time from);
  // Computes past_versions() of the `key` that was read last.
  absl::Status Refold(std::string_view key);

  // The versions in the part of the history that was read. They are valid until the next Read.
  std::span<const Version> current_versions() const { return stored_.history.versions; }
  std::span<const Version> past_versions() const {
    return toggles_.empty() ? current_versions() : past_.history.versions;
  }
  // Call this for each row in a loop that reads them all. See Arena::RecordRead.
  void RecordRead(std::string_view row) { arena_.RecordRead(row); }

 private:
  // Sets `toggles_`, and returns the time of the earliest statement of their loads.
  Time CollectToggles();
  void Fold(std::string_view key, const ActiveLoads& active_loads, FoldResult& result);
  // Gives the versions that start before `time` in both chains their current surrogate keys, and
  // returns their number.
  size_t CopyStableSurrogateKeys(Time time);
  void TraceSurrogateKeys(std::string_view key, size_t untraced_count);

  const TableSnapshot& snapshot_;
  const PastLedger& ledger_;
  HistoryReader reader_;
  Arena arena_;
  StoredHistory stored_;
  std::vector<LoadToggle> toggles_;  // Of the loads that affect `stored_`, sorted by commit.
  FoldResult past_;
  FoldResult step_;
};

// Whether two versions have the same bounds, surrogate key and row.
inline bool IsSameVersion(const Version& a, const Version& b) {
  return a.start == b.start && a.end == b.end && a.surrogate_key == b.surrogate_key &&
         a.row == b.row;
}

}  // namespace zipper::storage
