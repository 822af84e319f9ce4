#pragma once

#include <cstdint>

#include "absl/random/random.h"

namespace zipper::storage {

// Returns a value for a table id or a restore id. Never 0, which means unknown.
inline uint64_t GenerateNonzeroId() {
  return absl::Uniform<uint64_t>(absl::IntervalClosed, absl::BitGen(), 1, UINT64_MAX);
}

}  // namespace zipper::storage
