// The output of `zipper loads`.
#pragma once

#include <vector>

#include "client/cli/common/report.h"
#include "model/commit_event.h"

namespace zipper::cli {

// Returns a row for each load of `ledger`, with rows for `erasures` and the other `commits` between
// them in commit order. Only a load has a load number. The table's creation has no row.
Report MakeLedgerReport(const std::vector<LedgerEntry>& ledger,
                        const std::vector<CommitEvent>& commits,
                        const std::vector<Erasure>& erasures, Type time_type);

// Return the earliest and the latest time of the load's rows, or its date if it has no row times.
inline std::optional<Time> GetFirstTime(const LedgerEntry& load) {
  return load.first_time ? load.first_time : load.date;
}
inline std::optional<Time> GetLastTime(const LedgerEntry& load) {
  return load.last_time ? load.last_time : load.date;
}

}  // namespace zipper::cli
