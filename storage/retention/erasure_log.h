// Carries a table's erasures to a restored copy of it. The log holds salted hashes, never keys.
#pragma once

#include "absl/status/statusor.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Returns the markers and the ledger's erasure records of `snapshot`.
absl::StatusOr<StoredErasureLog> ExportErasureLog(const TableSnapshot& snapshot);

// Adds the records and markers of `from` to `into`, which is of the same table or empty. Of two
// markers for one key, the later is kept. Returns whether `into` changed.
bool MergeErasureLog(const StoredErasureLog& from, StoredErasureLog& into);

// Repeats the erases and lifts in `log` that the table lacks. Discards the commit if there is none.
// REQUIRES: `log` was exported from a table with the same salt, and nothing was added to `builder`.
absl::Status ApplyErasureLog(const StoredErasureLog& log, CommitBuilder& builder);

}  // namespace zipper::storage
