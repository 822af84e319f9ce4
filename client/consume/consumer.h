// Consumes one topic into one table.
#pragma once

#include <atomic>

#include "absl/status/status.h"
#include "client/client.h"
#include "client/consume/consume_spec.h"

namespace zipper::consume {

// Runs until `stop` is set, an error occurs that no retry can fix, or with `spec.until_end` the
// topic's end is loaded. Each load commits its offsets by compare-and-set, so the process may be
// killed, and several may run at once. Reports its lag and its errors to the server, and adds to
// `totals` even if it fails.
absl::Status ConsumeTopic(Client& client, const ConsumeSpec& spec, const std::atomic<bool>& stop,
                          ConsumeTotals& totals);

}  // namespace zipper::consume
