#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/time/clock.h"

namespace zipper::storage {

// Returns a surrogate key above all that a table can have assigned since `time`, when its next one
// was `next_surrogate_key`. Skips one for each microsecond. The second argument of max() covers a
// table whose first load supplied surrogate keys above the clock's value.
inline uint64_t GetUnusedSurrogateKey(uint64_t next_surrogate_key, absl::Time time) {
  const absl::Time now = std::max(absl::Now(), time);
  return std::max<uint64_t>(absl::ToUnixMicros(now),
                            next_surrogate_key + absl::ToInt64Microseconds(now - time));
}

}  // namespace zipper::storage
