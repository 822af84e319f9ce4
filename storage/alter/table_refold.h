#pragma once

#include "absl/status/statusor.h"
#include "storage/alter/history_converter.h"
#include "storage/write/commit_builder.h"

namespace zipper::storage {

// Converts every stored history to `layout`, folds it again, and adds the mutations to `builder`,
// in parallel. Fails, naming the keys, if one does not convert or changes in a fixed column.
// REQUIRES: the state of `builder` has the new schema, and its conversion if there is one.
// REQUIRES: if the key types change, `builder` allows unsorted keys.
absl::StatusOr<UnconvertedLoads> RefoldTable(const TableLayout& layout, CommitBuilder& builder);

}  // namespace zipper::storage
