#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/mutex.h"
#include "storage/past/key_refolder.h"
#include "storage/past/past_ledger.h"
#include "storage/past/record_run.h"
#include "storage/segment/overlay_index.h"

namespace zipper::storage {

// The records of a VersionShadow.
struct ShadowRecords {
  ShadowRecords(Resources& resources, uint64_t max_key_count);

  RecordRun run;
  OverlayIndex keys;
};

// Refolds `key`, and passes the version records that differ from the current ones to `add`, in
// stored order.
absl::Status AddShadowRecords(
    std::string_view key, const PastLedger& ledger, KeyRefolder& refolder,
    absl::FunctionRef<absl::Status(std::string_view record_key, std::string_view value)> add);

// The difference between two commits of a table, which reads share through a SnapshotCache. It
// refers to no snapshot. Thread-safe.
class PastState {
 public:
  explicit PastState(PastLedger ledger) : ledger_(std::move(ledger)) {}

  const PastLedger& ledger() const { return ledger_; }
  // Returns the records of all keys, or null if they are neither retained nor in use.
  std::shared_ptr<const ShadowRecords> FindRecords() const { return records_.load().lock(); }
  // Returns FindRecords(), after building them from `snapshot`, of the later commit, or waiting for
  // the thread that does. Retains them unless they take much of the staging space, which loads
  // need.
  absl::StatusOr<std::shared_ptr<const ShadowRecords>> GetOrBuildRecords(
      const TableSnapshot& snapshot) ABSL_LOCKS_EXCLUDED(build_mutex_);

 private:
  const PastLedger ledger_;
  Mutex build_mutex_;
  std::shared_ptr<const ShadowRecords> retained_records_ ABSL_GUARDED_BY(build_mutex_);
  std::atomic<std::weak_ptr<const ShadowRecords>> records_;
};

}  // namespace zipper::storage
