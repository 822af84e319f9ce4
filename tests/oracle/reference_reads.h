// The expected result of each kind of read, computed from a ReferenceTable.
#pragma once

#include <string>

#include "tests/oracle/read_types.h"
#include "tests/oracle/reference_table.h"

namespace zipper::oracle {

// Returns the index of `value` in the ascending order of the column that `filter` is on.
int GetSortIndex(const ReferenceTable& table, const ValueFilter& filter, int value);

TableSummary GetExpectedSummary(const ReferenceTable& table);
std::string GetExpectedAsOf(const ReferenceTable& table, int key, Tick time, bool extend_first);
std::string GetExpectedBySurrogateKey(const ReferenceTable& table, int64_t surrogate_key);
Lines GetExpectedScan(const ReferenceTable& table, const ScanRequest& request);
// Returns the retained versions of `key`, with the previous values that they had before any prune.
Lines GetExpectedChainWithUnprunedPrevious(const ReferenceTable& table, int key);
Lines GetExpectedCount(const ReferenceTable& table, const CountRequest& request);
Lines GetExpectedLoadChanges(const ReferenceTable& table, int load, bool as_applied,
                             bool restamp_only);
Lines GetExpectedDateRangeChanges(const ReferenceTable& table, int first_day, int last_day);

}  // namespace zipper::oracle
