// Erase, and the lifting of an erasure. See docs/erasure.md.
#pragma once

#include "absl/status/statusor.h"
#include "model/load.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Erases `spec.keys`, or lifts their erasures, and records that in the ledger.
absl::StatusOr<RetentionResult> EraseKeys(const EraseSpec& spec, CommitBuilder& builder);

// Adds `erasure` to the ledger, after the table's last load.
absl::Status AppendErasure(StoredErasure erasure, CommitBuilder& builder);

}  // namespace zipper::storage
