// Alters a table's schema. See docs/schema-changes.md.
#pragma once

#include "absl/status/statusor.h"
#include "model/query.h"
#include "model/schema.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Builds the complete commit of `alteration`, and returns the table as it is afterwards. A change
// of a type or a policy, or a default, converts every history and folds it again. A change of a key
// column's type makes the commit a purge.
absl::StatusOr<TableInfo> BuildAlterCommit(const Alteration& alteration, CommitBuilder& builder);

}  // namespace zipper::storage
