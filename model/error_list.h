// Combines the errors of several invalid rows into one status.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"

namespace zipper {

// Returns a status with one line for each of `errors`, the reason of the first, and the details of
// all. If `total_count` exceeds 1, a last line and kRowsDetail report it. `is_lower_bound` means
// that some rows were not checked.
// REQUIRES: `errors` is not empty, and has at most `total_count` elements.
absl::Status CombineRowErrors(std::span<const absl::Status> errors, uint64_t total_count,
                              bool is_lower_bound = false);

// Counts invalid rows, and keeps the first kMaxRowsInError errors.
class RowErrorList {
 public:
  bool empty() const { return total_count_ == 0; }
  // `error` includes the row's location.
  void Add(const absl::Status& error);
  void Add(const RowErrorList& other);
  // Records that the rest of an input could not be checked.
  void MarkIncomplete() { is_incomplete_ = true; }
  // Returns OK if empty, and otherwise the result of CombineRowErrors.
  absl::Status ToStatus() const;

 private:
  std::vector<absl::Status> errors_;
  uint64_t total_count_ = 0;
  bool is_incomplete_ = false;
};

}  // namespace zipper
