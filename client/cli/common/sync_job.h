// One run of one table's sync, which reports its outcome to the server.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "client/cli/flags/password_flags.h"
#include "client/sources/sync.h"

namespace zipper::cli {

// Reads the password and syncs. Unless it is a dry run, reports the success or any failure.
absl::StatusOr<sources::SyncResult> RunSyncJob(Client& client, sources::SyncSpec spec,
                                               const PasswordFlags& password_flags,
                                               const std::function<void(uint64_t)>& on_progress);

}  // namespace zipper::cli
