#pragma once

#include <atomic>
#include <functional>

#include "model/cancellation.h"

namespace zipper::cli {

// Returns a flag that SIGINT and SIGTERM set. The command may be blocked in a call, so the process
// exits with code 0 `grace_period_seconds` after the first signal in any case. For a command whose
// work is safe to interrupt at any point.
CancellationFlag& InstallStopHandler(unsigned grace_period_seconds);

// While it exists, SIGINT, SIGTERM and SIGHUP interrupt the main thread with `clean_up`, and then
// terminate the process as usual. A signal that was ignored, as under nohup, stays ignored.
// REQUIRES: `clean_up` is async-signal-safe, and the main thread owns the only instance.
class TerminationCleanup {
 public:
  explicit TerminationCleanup(std::function<void()> clean_up);
  TerminationCleanup(const TerminationCleanup&) = delete;
  TerminationCleanup& operator=(const TerminationCleanup&) = delete;
  ~TerminationCleanup() { instance_ = nullptr; }

 private:
  static void HandleSignal(int signal_number);

  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
  static constinit inline std::atomic<const TerminationCleanup*> instance_ = nullptr;
  const std::function<void()> clean_up_;
};

}  // namespace zipper::cli
