#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "model/load.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Visits each entry of the surrogate key index and of the lists of touched keys.
absl::Status ForEachListedKey(const TableSnapshot& snapshot,
                              absl::FunctionRef<void(std::string_view key)> visit);

// Removes the encoded `keys` from all records of the table: histories, key lists and the ledger.
// Writes no marker, and leaves the archives unchanged.
// REQUIRES: `keys` is sorted and has no duplicates.
absl::StatusOr<RetentionResult> RemoveKeys(std::span<const std::string> keys,
                                           CommitBuilder& builder);

}  // namespace zipper::storage
