// A simple, unoptimized implementation of "Change feeds" in docs/semantics.md.
#pragma once

#include <vector>

#include "tests/oracle/reference_fold.h"

namespace zipper::oracle {

// Sets the time of each event among `statements` to its start, and its rank to its order. Sorts the
// statements of each feed load by time and rank.
// REQUIRES: `statements` are the active ones of one key, in order of arrival.
std::vector<Statement> OrderEvents(std::vector<Statement> statements, const TableConfig& config);

}  // namespace zipper::oracle
