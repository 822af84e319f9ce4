// Computes the differences between two chains of one key.
#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "model/history.h"
#include "model/query.h"

namespace zipper {

// One difference, over the interval [start, end). `before` or `after` is null where that chain has
// no version.
struct ChainChange {
  ChangeKind kind = ChangeKind::kChanged;
  Time start;
  Time end;
  const Version* before = nullptr;
  const Version* after = nullptr;

  // Whether fact rows in the interval must look up their surrogate key again.
  bool NeedsRestamp() const {
    return before == nullptr || after == nullptr || before->surrogate_key != after->surrogate_key;
  }
};

// REQUIRES: `before` and `after` are not both null.
ChangeKind ClassifyChange(const Version* before, const Version* after);

// Calls `visit`, in time order, for each interval between version bounds in which the row or the
// surrogate key differs. `arena`, if set, records the rows that are read.
void DiffChains(std::span<const Version> before, std::span<const Version> after,
                absl::FunctionRef<void(const ChainChange&)> visit, Arena* arena = nullptr);

}  // namespace zipper
