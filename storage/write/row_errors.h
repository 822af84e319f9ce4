#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "storage/write/staged_row.h"

namespace zipper::storage {

// The names of the files or sources that a load's rows came from.
class OriginTable {
 public:
  // Returns the index of `origin_name`, for RowLocation::origin_index.
  uint32_t Add(const std::string& origin_name);
  // Returns "update.csv:41", or "row 41" for rows without an origin.
  std::string FormatLocation(RowLocation location) const;
  // Like FormatLocation, but returns "line 41" if `reference` is in the same file.
  std::string FormatRelativeLocation(RowLocation location, RowLocation reference) const;

 private:
  std::vector<std::string> names_;
};

// Counts invalid rows, and keeps the errors of the first kMaxRowsInError in input order.
class RowErrors {
 public:
  bool empty() const { return errors_.empty(); }
  void Add(RowLocation location, absl::Status error);
  void Add(const RowErrors& others);
  // Returns OK if empty, and otherwise the result of CombineRowErrors.
  absl::Status ToStatus(const OriginTable& origins) const;

 private:
  std::vector<std::pair<RowLocation, absl::Status>> errors_;  // Sorted by location.
  uint64_t total_count_ = 0;
};

}  // namespace zipper::storage
