// A parallel loop whose iterations finish in index order.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace zipper::storage {

struct OrderedTask {
  size_t index = 0;
  size_t worker_index = 0;  // Less than `worker_count`; unique among the running tasks.
  // Blocks until all tasks with a lower index have ended. Returns the error of the first that
  // failed.
  absl::FunctionRef<absl::Status()> wait_for_predecessors;
};

// Runs tasks 0 to `task_count` - 1 on `worker_count` threads, including the calling thread. A task
// runs in parallel with others until it calls `wait_for_predecessors`; the code after that call
// runs serially, in index order. Returns the error of the failed task with the lowest index.
absl::Status RunOrderedTasks(size_t task_count, size_t worker_count,
                             absl::FunctionRef<absl::Status(const OrderedTask&)> run_task);

}  // namespace zipper::storage
