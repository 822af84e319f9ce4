// The limit on future business times, which guards against mistyped years.
#pragma once

#include "absl/time/time.h"
#include "model/time.h"

namespace zipper {

inline constexpr absl::Duration kMaxFutureOffset = absl::Hours(48);

// Returns the latest time that a prune, or a load without `allow_future`, may specify at `now`.
inline Time GetFutureLimit(const Calendar& calendar, absl::Time now) {
  return calendar.ToTime({.value = absl::ToUnixMicros(now + kMaxFutureOffset), .exact = true});
}

}  // namespace zipper
