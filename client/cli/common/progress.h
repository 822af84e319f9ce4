// A progress line on stderr.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "model/mutex.h"

namespace zipper::cli {

// Prints nothing unless stderr is a terminal; Update also prints nothing for the first 200 ms. The
// destructor clears the line, so destroy the object before printing anything else. Thread-safe.
class ProgressBar {
 public:
  // `total` is in any unit, such as bytes of input; 0 if unknown, which draws no bar.
  explicit ProgressBar(std::string label, uint64_t total = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `completed` is in the unit of `total`. Cheap enough to call for every block.
  void Update(uint64_t completed, uint64_t row_count);
  // Shows a phase whose progress is not measured, such as "committing".
  void ShowPhase(const std::string& phase);

 private:
  void DrawLine(const std::string& text) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string label_;
  const uint64_t total_;
  const bool enabled_;
  const absl::Time start_time_;
  Mutex mutex_;
  absl::Time next_draw_time_ ABSL_GUARDED_BY(mutex_);
  bool has_drawn_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace zipper::cli
