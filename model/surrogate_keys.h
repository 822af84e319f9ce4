// Assigns existing surrogate keys to the versions of a recomputed chain.
#pragma once

#include <cstdint>

#include "model/history.h"
#include "model/row.h"

namespace zipper {

// Gives each version of `after` the surrogate key that it inherits from `before`, or 0 if it needs
// a new one, and sets `after.withdrawn`. Returns the number of surrogate keys withdrawn by the
// commit `commit_number`.
uint64_t InheritSurrogateKeys(const RowRules& rules, const History& before, uint64_t commit_number,
                              History& after);

// Sorts `history.withdrawn` by start, then surrogate key.
void SortWithdrawn(History& history);

}  // namespace zipper
