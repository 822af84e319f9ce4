// Makes it safe to start on an old copy of a data directory, by handling it like a restored
// backup.
#pragma once

#include "absl/status/status.h"
#include "storage/catalog/catalog.h"

namespace zipper::storage {

// Skips surrogate keys in each table if the data directory is a copy, and in a table that is older
// than its last backup. Reapplies the erasures that only the backup directory has. Changes no table
// of a cluster member, which gets the missing commits from the log. Quarantines a table whose
// repair meets corruption, and repairs it at the first start that can open it.
// REQUIRES: `catalog` is open, and has no other user yet.
absl::Status RepairStaleTables(Resources& resources, const Catalog& catalog);

// Whether the data directory belongs to a cluster.
absl::StatusOr<bool> IsClusterMember(const Resources& resources);

}  // namespace zipper::storage
