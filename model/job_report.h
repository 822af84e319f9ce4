#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace zipper {

// The outcome of a client-side job's latest run, or of the latest batch of one that keeps running.
struct JobReport {
  std::string kind;             // "sync", "consume" or "publish".
  std::string name;             // Distinguishes a table's jobs of one kind. Holds no credential.
  std::string error;            // Empty if it succeeded.
  std::optional<uint64_t> lag;  // The events or commits that it has yet to process.
  absl::Time at;                // Set by the server.
  bool running = false;         // It keeps running, and so will report again soon.
  bool retired = false;         // It will not run again, which ends its alerts.
  std::optional<absl::Time> last_success_at;  // Set by the server.
};

}  // namespace zipper
