#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "model/mutex.h"
#include "storage/catalog/catalog.h"

namespace zipper::storage {

// Records the changes that concern existing backups: drops, which let rotation remove a table's
// last backup, and erasures, which a restore reapplies. Does nothing without a backup directory.
// Thread-safe.
class BackupTracker {
 public:
  BackupTracker(Resources& resources, Catalog& catalog)
      : resources_(resources), catalog_(catalog) {}

  // Calls Catalog::ApplyCommit, and records its effects. A failure to record them is not an error.
  absl::Status ApplyCommit(StagedCommit& commit);
  // Makes the erasures of the table `name` durable in the backup directory.
  absl::Status RecordErasures(std::string_view name) ABSL_LOCKS_EXCLUDED(erasure_log_mutex_);
  // Records the erasures that a crash or a failed write left unrecorded. Cheap if there are none.
  void RecordPendingErasures();

 private:
  bool IsEnabled() const { return !resources_.options().backup_dir.empty(); }
  // Whether the table `name` lives on under another name, once it is dropped.
  bool IsRenamed(std::string_view name) const;
  // Returns 0 if there is no table `name`.
  uint64_t GetTableId(std::string_view name) const;

  Resources& resources_;
  Catalog& catalog_;
  // Held while an erasure log is rewritten.
  Mutex erasure_log_mutex_;
  // By table name and id, the value of TableState.erasures that the backup directory reflects.
  std::map<std::pair<std::string, uint64_t>, uint64_t> recorded_counts_
      ABSL_GUARDED_BY(erasure_log_mutex_);
};

}  // namespace zipper::storage
