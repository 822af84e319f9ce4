#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "storage/store.h"

namespace zipper::storage {

class Table;

// Validates `spec` against the current schema of `table`, and returns a load that stages rows. It
// takes the table's write lock only when it is finished.
absl::StatusOr<std::unique_ptr<Load>> BeginTableLoad(std::shared_ptr<Table> table, LoadSpec spec);

}  // namespace zipper::storage
