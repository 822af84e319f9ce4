#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/numeric/int128.h"
#include "storage/format/records.pb.h"
#include "storage/write/load_plan.h"

namespace zipper::storage {

// Returns whether an alter has converted the keys or rows of the table with `state` since `load`.
inline bool IsConvertedSince(const StoredLoad& load, const TableState& state) {
  return !state.conversions().empty() && state.conversions().rbegin()->commit() > load.commit();
}

// Computes a hash of a load's kind, date, scope and encoded rows that is independent of row order.
// Not thread-safe.
class LoadDigest {
 public:
  LoadDigest();
  // Computes the digest that the load would have had in commit `commit_number` of the table with
  // `state`, by converting its keys and rows back to the types of that time.
  LoadDigest(const TableState& state, uint64_t commit_number, absl::TimeZone zone);
  ~LoadDigest();

  // `content` is the part of a staged row that a retry repeats, and ends with `row_size` bytes of
  // cells. `row_number` is 0 unless the order of rows matters.
  void AddRow(std::string_view key, std::string_view content, size_t row_size, uint64_t row_number);
  std::string Compute(const LoadPlan& plan, uint64_t row_count) const;

 private:
  class Reverter;

  std::unique_ptr<Reverter> reverter_;
  absl::uint128 row_hash_sum_ = 0;
};

}  // namespace zipper::storage
