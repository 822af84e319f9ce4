// Updates a table's metadata records after its histories have been converted.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "storage/alter/history_converter.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Marks the `unconverted` loads in the ledger. If `key_types` is not empty, it has the old and the
// new key types, and the scopes of all loads are converted too.
absl::Status ConvertLedger(const UnconvertedLoads& unconverted, std::span<const KeyTypes> key_types,
                           CommitBuilder& builder);

// Converts the keys in the surrogate key index, the lists of touched keys and the records of pruned
// keys. Removes a key that does not convert, but fails if an archive may have its versions.
// Adds the slots of new defaults to the records of the pruned keys that have lost that value.
// REQUIRES: `builder` allows unsorted keys, unless `key_types` is empty.
absl::Status ConvertKeyIndexes(std::span<const KeyTypes> key_types, CommitBuilder& builder);

}  // namespace zipper::storage
