#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/bytes.h"
#include "storage/engine/table_snapshot.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/spill_file.h"
#include "storage/write/fingerprint_table.h"
#include "storage/write/load_plan.h"

namespace zipper::storage {

// Keeps a snapshot's unchanged rows out of its sort and its fold. A row is withheld only if the
// fold would count it as unchanged and write nothing. Withheld rows go to a file, unsorted, and are
// added to the sorter after all if their keys repeat or the table changes before the load commits.
// The filter therefore holds no table snapshot while rows arrive. Not thread-safe.
class SnapshotFilter {
 public:
  // Fingerprints as many of the live rows of `base` as fit in the free work memory. Returns null
  // unless `plan` is a dated snapshot of enough keys to gain from that.
  static absl::StatusOr<std::unique_ptr<SnapshotFilter>> Create(const TableSnapshot& base,
                                                                const LoadPlan& plan,
                                                                ExternalSorter& sorter);
  SnapshotFilter(const TableSnapshot& base, Time date, ExternalSorter& sorter);

  // Adds a record to the sorter, now or later, or withholds it. `value` is a staged row.
  absl::Status Add(std::string_view key, std::string_view value);
  // Completes the sorter's input for a merge into `base`. Returns the table of the withheld keys,
  // or null if the sorter has every row.
  absl::StatusOr<const FingerprintTable*> Finish(const TableSnapshot& base);
  uint64_t withheld_row_count() const { return withheld_row_count_; }

 private:
  struct PendingRecord {
    FingerprintTable::Fingerprint fingerprint;
    size_t end_offset = 0;  // In `records_`.
  };

  absl::Status FingerprintRows(const TableSnapshot& base, const KeyRange& scope);
  absl::Status MatchPendingRecords();
  absl::Status AddRecordsToSorter(std::string_view records);
  absl::Status RestoreWithheldRows();

  ExternalSorter& sorter_;
  const Time date_;
  const uint64_t commit_number_;
  bool has_erasures_ = true;
  Quota::Reservation memory_;
  std::unique_ptr<FingerprintTable> table_;  // Null once the withheld rows have been restored.
  // Withheld records that are not yet spilled, then the pending ones, whose slots are being
  // fetched.
  ByteWriter records_;
  size_t withheld_bytes_ = 0;
  std::vector<PendingRecord> pending_records_;
  uint64_t withheld_row_count_ = 0;
  std::unique_ptr<SpillFile> spill_file_;
  std::vector<size_t> spilled_sizes_;
};

}  // namespace zipper::storage
