// Detects a closed range that was probably meant as a correction, but would close its key.
#pragma once

#include <span>
#include <string_view>

#include "model/history.h"
#include "storage/write/load_plan.h"
#include "storage/write/row_errors.h"
#include "storage/write/statement_builder.h"

namespace zipper::storage {

// Adds CLOSES_KEY to `errors` if a row of `builder` ends inside the open version of
// `chain`, and none stands for that version. New rows are allocated in `arena`.
void CheckOpenVersionIsNotClosed(const LoadPlan& plan, std::string_view key,
                                 const StatementBuilder& builder, std::span<const Version> chain,
                                 Arena& arena, RowErrors& errors);

}  // namespace zipper::storage
