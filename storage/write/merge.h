// The write path shared by loads, undos and redos: the history of each affected key is read, folded
// again, and rewritten where it differs.
#pragma once

#include "absl/status/statusor.h"
#include "storage/write/commit_builder.h"
#include "storage/write/merge_spec.h"

namespace zipper::storage {

// Merges `spec.keys` into the table in parallel, and adds the mutations to `builder`.
absl::StatusOr<MergeResult> MergeKeys(const MergeSpec& spec, CommitBuilder& builder);

}  // namespace zipper::storage
