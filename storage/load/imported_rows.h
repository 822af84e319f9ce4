// The staging of rows that are imported from another SCD type 2 table. See docs/importing.md.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "model/load.h"
#include "storage/write/load_plan.h"
#include "storage/write/staged_row.h"

namespace zipper::storage {

// Returns whether row `row` of `block` is a dimension's placeholder for facts without a member.
bool IsUnknownMember(const LoadPlan& plan, const RowBlock& block, size_t row);

// Sets `staged.end` to an upper bound of the row's exclusive end, and `staged.exact_range` if
// RangeResolver needs it to compute the final one. Updates `plan.end_unit_micros`.
// REQUIRES: `block` has ends, the row is no delete, and its start is staged.
absl::Status StageRowEnd(LoadPlan& plan, const RowBlock& block, size_t row, StagedRow& staged);

}  // namespace zipper::storage
