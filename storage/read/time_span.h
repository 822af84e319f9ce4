#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "model/time.h"
#include "storage/engine/table_snapshot.h"

namespace zipper::storage {

// A span of business time. Both bounds are inclusive.
struct TimeSpan {
  // Parses a span in which a date covers its whole day. An empty bound means unbounded.
  static absl::StatusOr<TimeSpan> Parse(const Calendar& calendar, std::string_view from,
                                        std::string_view to);

  // Whether a version that is valid in [`start`, `end`) is live at some time in the span.
  bool Overlaps(Time start, Time end) const { return start <= to && end > from; }

  Time from = Time::Beginning();
  Time to = Time::Latest();
};

// Returns PRUNED if a prune may have removed versions that were live at some time in `span`.
absl::Status CheckReadable(const TableSnapshot& snapshot, TimeSpan span);

}  // namespace zipper::storage
