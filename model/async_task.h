#pragma once

#include <future>
#include <utility>

#include "absl/status/status.h"
#include "model/assert.h"

namespace zipper {

// The alignment that prevents false sharing between data that different threads write.
inline constexpr size_t kCacheLineBytes = 64;

// Runs one function at a time on another thread, while the caller prepares the next. The destructor
// waits for it, so declare the task after the members that the function uses.
class AsyncTask {
 public:
  // REQUIRES: Wait has been called since the previous Start.
  template <typename Function>
  void Start(Function function) {
    ZIPPER_ASSERT(!result_.valid());
    result_ = std::async(std::launch::async, std::move(function));
  }

  // Returns the status of the started function once it ends, or OK if there is none.
  absl::Status Wait() { return result_.valid() ? result_.get() : absl::OkStatus(); }

 private:
  std::future<absl::Status> result_;
};

}  // namespace zipper
