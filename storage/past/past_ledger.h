#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "model/commit_event.h"
#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

class ExternalSorter;

// A commit that applied, undid or redid a load.
struct LoadToggle {
  LoadNumber load{};
  uint64_t commit_number = 0;
  bool is_active = false;  // After the commit.
};

// Updates `active_loads` to after `toggle`. Applying a load also activates all loads before it that
// were never applied.
void ApplyToggle(const LoadToggle& toggle, ActiveLoads& active_loads);

// Starts a sequence of loads that consecutive commits applied.
struct LoadSequence {
  LoadNumber first_load{};
  uint64_t first_commit = 0;
};

// A table's ledger right after an earlier commit, and what later commits did to it. A later load
// that undoes no other adds nothing to its size, unless it is a snapshot of a table with row times.
struct PastLedger {
  // Takes time proportional to the number of later commits.
  // REQUIRES: `commit_number` is a commit of `snapshot`.
  static absl::StatusOr<PastLedger> Read(const TableSnapshot& snapshot, uint64_t commit_number);

  // Appends the later commits that toggled `load` to `toggles`, oldest first. Returns whether there
  // is one.
  bool AppendToggles(LoadNumber load, std::vector<LoadToggle>& toggles) const;
  // Adds the keys that toggles may have changed to `keys`, with empty values.
  absl::Status AddChangedKeys(const TableSnapshot& snapshot, ExternalSorter& keys) const;

  ActiveLoads active_loads;
  std::vector<LoadSequence> later_loads;  // Covers the loads after `active_loads.last_load`.
  std::vector<LoadToggle> repairs;        // The later undos and redos, by load and then commit.
  // The earliest statement time of the loads that later commits toggled.
  Time earliest_time = Time::Open();
  uint64_t surrogate_key_limit = 0;  // See PastView.

  // The toggles of snapshots, if the table has row times: they can also change a key for which
  // they have no statement. The two sets differ in the snapshots to consider; see row_time_keys.h.
  std::vector<LoadToggle> row_time_toggles;
  ActiveLoads row_time_loads_before;
  ActiveLoads row_time_loads_after;

  // PRUNED if the chains need statements that a prune has removed.
  absl::Status pruned_status;
  // Whether a toggled load that was active has an unconvertible cell; see unconvertible_cell.h.
  bool has_unconvertible_values = false;
  // NOT_CONVERTIBLE if keys are missing because a change of type dropped them.
  absl::Status missing_keys_status;
  // Whether AddChangedKeys may miss keys because of a prune.
  bool has_unlisted_keys = false;

  // The later prunes and unarchives.
  std::vector<uint64_t> retention_commits;
  // The first later commit that may have changed chains without listing their keys.
  std::optional<CommitEvent> unlisted_commit;
};

}  // namespace zipper::storage
