// Looks up the table's open versions of source rows.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/client.h"
#include "client/sources/sync_plan.h"

namespace zipper::sources {

// Passes to `sink` the `column_names` of the open version, or a miss, for each of `rows`, in order.
// `rows` are indexes into `values`, which has the layout of `plan.mappings`; only its key columns
// are read. REQUIRES: each key column is in `plan.mappings` or in `plan.scope`.
absl::Status LookUpOpenVersions(Client& client, const std::string& table, const SyncPlan& plan,
                                const Block& values, const std::vector<size_t>& rows,
                                std::vector<std::string> column_names,
                                const Sink<VersionBlock>& sink);

}  // namespace zipper::sources
