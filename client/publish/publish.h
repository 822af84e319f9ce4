// Keeps a copy of a table in PostgreSQL, MySQL or MariaDB. See docs/publish.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/publish/publish_spec.h"

namespace zipper::publish {

std::string_view GetModeName(PublishMode mode);

// Checks `spec` without connecting.
absl::Status ValidatePublishSpec(const PublishSpec& spec);

// Makes the target equal to the table's latest commit in one transaction, and reports the outcome
// to the server. Waits for any other publisher of the same target. Thread-safe.
absl::StatusOr<PublishResult> PublishTable(
    Client& client, const PublishSpec& spec,
    const std::function<void(uint64_t row_count)>& on_progress = {});

// Publishes after each commit, and passes the outcome of each run to `on_run`. Retries a failed
// run, unless no run has succeeded and a retry cannot help: it then returns that error. Returns OK
// once the thread's CancellationFlag is set. REQUIRES: `spec.dry_run` is false.
absl::Status FollowTable(Client& client, PublishSpec spec,
                         const std::function<void(const absl::StatusOr<PublishResult>&)>& on_run);

}  // namespace zipper::publish
