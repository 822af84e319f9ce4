// One run of a publisher: chooses its mode, and streams the rows from the server to the target.
#pragma once

#include <cstdint>
#include <functional>

#include "client/client.h"
#include "client/publish/publish_spec.h"
#include "client/publish/target.h"

namespace zipper::publish {

absl::StatusOr<TargetAddress> ResolveTargetAddress(const PublishSpec& spec);

// Uses a new connection to the target, so an error leaves no state behind. Fails with
// CONCURRENT_CHANGE if the table's columns change during the run. `on_progress` may be empty.
absl::StatusOr<PublishResult> RunPublish(Client& client, const PublishSpec& spec,
                                         const TargetAddress& address,
                                         const std::function<void(uint64_t)>& on_progress);

}  // namespace zipper::publish
