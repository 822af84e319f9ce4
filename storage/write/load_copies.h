// Finds loads with identical content, through an index of their digests.
//
// Two loads with the same digest are copies of each other if the later one is anonymous: it has no
// load id and does not move a checkpoint, so nothing distinguishes it from a rerun of the earlier.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

absl::Status AddToDigestIndex(const StoredLoad& load, bool is_anonymous, CommitBuilder& builder);

// Returns the latest load in `active_loads` that has `digest`. Reads no other load's ledger entry.
absl::StatusOr<std::optional<LoadNumber>> FindLatestLoadWithDigest(const TableSnapshot& base,
                                                                   const ActiveLoads& active_loads,
                                                                   std::string_view digest);

// Returns the sorted union of `loads` and, for each of them that is active, its active copies.
absl::StatusOr<std::vector<LoadNumber>> AddActiveCopies(const TableSnapshot& base,
                                                        const std::vector<LoadNumber>& loads);

}  // namespace zipper::storage
