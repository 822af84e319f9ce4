#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

// Returns a snapshot whose versions are those of `snapshot` right after the commit that
// `system_time` names. It reads only the later commits' ledger entries. Their keys are refolded on
// demand: one by one for a few lookups, and otherwise all at once, into a cached run.
// REQUIRES: `system_time` is not empty, and `snapshot.past` is null.
absl::StatusOr<std::shared_ptr<const TableSnapshot>> MakePastSnapshot(
    const TableSnapshot& snapshot, const SystemTime& system_time);

}  // namespace zipper::storage
