#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "absl/functional/function_ref.h"
#include "model/cancellation.h"

namespace zipper::storage {

// Runs `function`, and the threads that it starts, at a low CPU priority. It gets a new thread,
// because an unprivileged one cannot raise its priority again.
// REQUIRES: `function` holds no lock for long.
inline void RunAtLowPriority(absl::FunctionRef<void()> function) {
  constexpr int kNiceValue = 10;
  const std::jthread thread([function, flag = CancellationScope::current_flag()] {
    const CancellationScope scope(flag);
    setpriority(PRIO_PROCESS, gettid(), kNiceValue);
    function();
  });
}

}  // namespace zipper::storage
