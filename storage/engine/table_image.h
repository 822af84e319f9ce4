#pragma once

#include "absl/status/status.h"
#include "storage/commit.h"
#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

// Visits the records that make up an image of `snapshot`, in an order that Commit::Add accepts. An
// image is logical: it does not show which versions are in pages.
absl::Status ForEachImageRecord(const TableSnapshot& snapshot, MutationVisitor visit);

}  // namespace zipper::storage
