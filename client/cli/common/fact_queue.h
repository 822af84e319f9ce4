// Buffers the fact rows of a join while their keys are being looked up.
#pragma once

#include <condition_variable>
#include <deque>

#include "model/block.h"
#include "model/mutex.h"

namespace zipper::cli {

// Thread-safe for one producer and one consumer.
class FactQueue {
 public:
  // Waits up to 500 ms for the queue to fall below its size limit. Returns false on timeout.
  bool WaitForCapacity();
  // Returns true if the lookup of `facts` can be deferred, because the batch is not yet full.
  bool Push(Block facts);
  // Replaces `out` with the next `row_count` facts. Returns false if fewer are queued.
  bool Pop(size_t row_count, Block& out);
  bool empty();

 private:
  Mutex mutex_;
  std::condition_variable_any block_removed_;
  std::deque<Block> blocks_ ABSL_GUARDED_BY(mutex_);
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t deferred_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t front_offset_ ABSL_GUARDED_BY(mutex_) = 0;  // Rows already popped from the first block.
};

}  // namespace zipper::cli
