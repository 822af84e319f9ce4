// Checks that the statements of one key agree on its fixed columns.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "model/history.h"
#include "model/row.h"

namespace zipper {

// Two rows of one key differ in the fixed column at `slot`, or a correction sets that column.
struct FixedColumnConflict {
  size_t slot = 0;
  std::optional<uint32_t> tag;  // The tag of the offending incoming statement, if there is one.
};

// Whether `statement` has the value of every fixed column. A patch lacks those that it did not
// send, unless the fold has filled them in.
bool HasAllFixedValues(const RowRules& rules, const Statement& statement);

// Not thread-safe.
class FixedColumnChecker {
 public:
  explicit FixedColumnChecker(const RowRules& rules) : rules_(rules) {}

  // Returns the conflict between `statement` and an earlier one, if any.
  std::optional<FixedColumnConflict> Add(const Statement& statement, std::optional<uint32_t> tag);

 private:
  struct FirstValue {
    EncodedCell cell;
    std::optional<uint32_t> tag;
  };

  const RowRules& rules_;
  absl::InlinedVector<std::optional<FirstValue>, 4> first_values_;  // Parallel to the fixed slots.
};

}  // namespace zipper
