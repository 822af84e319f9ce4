// Synchronizes a table with a MySQL, MariaDB or PostgreSQL table, in one load.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/sources/sync_spec.h"

namespace zipper::sources {

struct SyncResult {
  Receipt receipt;
  std::vector<std::string> notes;  // Human-readable: what was created and what was read.
};

// Fails if `spec` is invalid regardless of the source and the table.
absl::Status ValidateSyncSpec(const SyncSpec& spec);

// Returns the name under which runs of `spec` are reported: the strategy, the source table's
// location, and a short hash of the scope, whose values are row data.
std::string MakeSyncJobName(const SyncSpec& spec);

// Creates the table if it does not exist. The watermark commits atomically with the load, so a
// failed or killed run can be repeated. `on_progress` receives the number of rows sent so far.
absl::StatusOr<SyncResult> SyncTable(Client& client, const SyncSpec& spec,
                                     const std::function<void(uint64_t)>& on_progress);

}  // namespace zipper::sources
