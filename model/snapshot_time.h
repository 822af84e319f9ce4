// The rule that all rows of a snapshot load have the same time.
#pragma once

#include "absl/status/status.h"
#include "model/error.h"
#include "model/time.h"

namespace zipper {

// Rejects a row of a snapshot at `snapshot_time` if it starts at another time or has a closed end.
// The error carries no location.
inline absl::Status CheckSnapshotRow(const Calendar& calendar, Time snapshot_time, Time row_time,
                                     bool has_closed_end) {
  if (row_time == snapshot_time && !has_closed_end) return absl::OkStatus();
  return MakeError(Reason::kBadRow, "a snapshot has one time, ", calendar.Format(snapshot_time),
                   ", but this row has ",
                   row_time == snapshot_time ? "an end time" : calendar.Format(row_time));
}

}  // namespace zipper
