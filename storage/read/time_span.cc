#include "storage/read/time_span.h"

#include <algorithm>
#include <optional>

#include "model/error.h"
#include "model/pruning.h"

namespace zipper::storage {

absl::StatusOr<TimeSpan> TimeSpan::Parse(const Calendar& calendar, std::string_view from,
                                         std::string_view to) {
  TimeSpan span;
  if (!from.empty()) {
    ZIPPER_ASSIGN_OR_RETURN(span.from, calendar.Parse(from));
  }
  if (!to.empty()) {
    ZIPPER_ASSIGN_OR_RETURN(const Moment end_moment, ParseMoment(to, calendar.zone()));
    span.to = end_moment.exact ? calendar.ToTime(end_moment) : calendar.EndOfDay(end_moment.value);
  }
  if (span.from <= span.to) return span;
  return MakeError(Reason::kBadRequest, "the time span starts at ", ToAbsl(from),
                   ", after its end, ", ToAbsl(to));
}

absl::Status CheckReadable(const TableSnapshot& snapshot, TimeSpan span) {
  const Time cutoff = snapshot.pruned_before();
  if (span.from >= cutoff) return absl::OkStatus();
  const Calendar& calendar = snapshot.layout->calendar;
  const StoredPrune& pruned = snapshot.state.pruned();
  std::optional<Time> month_ends_from;
  if (pruned.has_month_ends_from()) month_ends_from = Time{pruned.month_ends_from()};
  // Retained month ends are never adjacent, so the part of `span` before `cutoff` must be in one.
  if (IsReadableAfterPrune(calendar, span.from, cutoff, month_ends_from) &&
      calendar.DayOf(span.from) == calendar.DayOf(std::min(span.to, Time{cutoff.ticks - 1}))) {
    return absl::OkStatus();
  }
  if (span.from == span.to) {
    return MakeError(Reason::kPruned, calendar.Format(span.from), " is before ",
                     calendar.Format(cutoff), ", the table's prune cutoff",
                     pruned.has_month_ends_from() ? ", and is not a retained month end" : "");
  }
  return MakeError(Reason::kPruned, "the time range starts before ", calendar.Format(cutoff),
                   ", the table's prune cutoff; start it at that time or later, or give no range "
                   "to read all retained versions");
}

}  // namespace zipper::storage
