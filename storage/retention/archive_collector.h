#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "model/mutex.h"
#include "storage/catalog/catalog.h"

namespace zipper::storage {

// The garbage collector of the archive directory. It deletes a file only on evidence that no commit
// will refer to it again, so it needs no lock against writes or other nodes:
//
// - The table that owns the file's archive set is readable, has reached the commit in the file's
//   name, and does not refer to the file; or
// - an ArchiveSetMarker shows that the set has no table.
//
// It also installs the replacement files of erases. Thread-safe.
class ArchiveCollector {
 public:
  ArchiveCollector(Resources& resources, const Catalog& catalog)
      : resources_(resources), catalog_(catalog) {}

  // REQUIRES: the store has not yet started a write.
  void CollectAtStartup();
  // Collects the files of all tables, at most once in kCollectionInterval.
  void CollectPeriodically();
  // Collects the files of `table`. CollectPeriodically retries after a failure.
  absl::Status CollectTable(std::string_view table);

  // Makes the files of `table` collectable once it is dropped. Not for the drop with which a
  // replica rebuilds a table.
  // REQUIRES: the caller holds the table's write lock.
  void PrepareDrop(const Table& table);
  // Deletes the markers of the set of `table`, which would show that it has no table once that has
  // another name. REQUIRES: `table` rejects writes.
  absl::Status PrepareRename(const Table& table);

 private:
  using Clock = std::chrono::steady_clock;

  // Collects the files of `only_table`, or of all tables. If `is_quiescent`, no commit that was
  // begun can still take effect.
  absl::Status Collect(std::optional<std::string_view> only_table, bool is_quiescent);
  // Returns the files in `garbage` that have been garbage for `archive_deletion_delay`. If
  // `is_complete`, `garbage` is all that there is.
  std::set<std::string> SelectExpiredFiles(const std::set<std::string>& garbage, bool is_complete);

  Resources& resources_;
  const Catalog& catalog_;
  Mutex mutex_;  // No other Mutex is acquired under it.
  std::map<std::string, Clock::time_point> deletion_times_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point next_collection_time_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace zipper::storage
