#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "server/cluster/replication/leader_term.h"
#include "storage/store.h"

namespace zipper::cluster {

// Returns the active term for the partition of `table`, or a NOT_OWNER error.
using TermProvider =
    std::function<absl::StatusOr<std::shared_ptr<LeaderTerm>>(std::string_view table)>;

// Wraps `local_writer` so that a write returns its result only if one leader term was active
// throughout the call. Dry runs, repeated loads and rejected writes never reach the log, so Kafka's
// fencing alone would let a replaced leader serve them from a stale table.
std::unique_ptr<storage::StoreWriter> MakeFencedWriter(storage::StoreWriter& local_writer,
                                                       TermProvider get_term);

}  // namespace zipper::cluster
