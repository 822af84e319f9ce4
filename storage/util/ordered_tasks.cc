#include "storage/util/ordered_tasks.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <thread>
#include <vector>

#include "model/assert.h"
#include "model/cancellation.h"
#include "model/mutex.h"

namespace zipper::storage {
namespace {

// Lets tasks finish in index order, until one fails. Thread-safe.
class TaskSequencer {
 public:
  // Blocks until all tasks below `index` have finished or one has failed, and returns its error.
  absl::Status WaitForPredecessors(size_t index) {
    const MutexLock lock(mutex_);
    while (finished_count_ != index && first_error_.ok()) task_finished_.wait(mutex_);
    return first_error_;
  }

  // REQUIRES: WaitForPredecessors(`index`) has returned OK.
  void FinishTask(size_t index, const absl::Status& status) {
    const MutexLock lock(mutex_);
    ZIPPER_ASSERT(index == finished_count_ && first_error_.ok());
    first_error_ = status;
    ++finished_count_;
    task_finished_.notify_all();
  }

 private:
  Mutex mutex_;
  std::condition_variable_any task_finished_;
  size_t finished_count_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status first_error_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status RunOrderedTasks(size_t task_count, size_t worker_count,
                             absl::FunctionRef<absl::Status(const OrderedTask&)> run_task) {
  std::atomic<size_t> next_index = 0;
  TaskSequencer sequencer;

  CancellationFlag* const cancellation_flag = CancellationScope::current_flag();
  const auto run_worker = [&](size_t worker_index) {
    const CancellationScope cancellation_scope(cancellation_flag);
    for (size_t index = next_index++; index < task_count; index = next_index++) {
      const auto wait_for_predecessors = [&] { return sequencer.WaitForPredecessors(index); };
      const absl::Status status = run_task({index, worker_index, wait_for_predecessors});
      if (!wait_for_predecessors().ok()) return;
      sequencer.FinishTask(index, status);
      if (!status.ok()) return;
    }
  };
  {
    std::vector<std::jthread> threads;
    for (size_t worker_index = 1; worker_index < std::min(worker_count, task_count);
         ++worker_index) {
      threads.emplace_back(run_worker, worker_index);
    }
    run_worker(0);
  }
  return sequencer.WaitForPredecessors(task_count);
}

}  // namespace zipper::storage
