// A scope is a prefix of business keys, so it must not outlive the last of them. The ledger then
// keeps its salted hash, which still matches later keys and loads.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "storage/engine/key_hasher.h"
#include "storage/engine/table_snapshot.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Returns whether two ledger entries of `base` have the same scope, erased or not.
bool HaveSameScope(const TableSnapshot& base, const StoredLoad& a, const StoredLoad& b);

// Returns whether any key with versions or statements in `base` starts with `scope`.
absl::StatusOr<bool> HasStoredKeyInScope(const TableSnapshot& base, std::string_view scope);

// Replaces the scope of `load` with its hash, and removes the id and the comment, which often
// repeat the scope's values.
void EraseScope(const KeyHasher& hasher, StoredLoad& load);

// Copies the changed scope of `load`, a stored snapshot, to its record of kind kSnapshot.
absl::Status UpdateSnapshotScope(const StoredLoad& load, CommitBuilder& builder);

// Erases the scope of the new ledger entry `load` if it stores no row, and its scope has only
// erased keys. Returns whether it did.
// REQUIRES: the counts of `load` are set.
absl::StatusOr<bool> EraseScopeOfEmptyLoad(const TableSnapshot& base, StoredLoad& load);

}  // namespace zipper::storage
