#include "client/formats/text/time_argument.h"

#include "absl/strings/match.h"
#include "model/error.h"

namespace zipper::formats {

std::optional<Moment> ResolveRelativeTime(std::string_view text, const Calendar& calendar,
                                          absl::Time now) {
  const Moment instant{absl::ToUnixMicros(now), true};
  const auto text_equals = [&](const char* word) {
    return absl::EqualsIgnoreCase(ToAbsl(text), word);
  };
  if (text_equals("now")) return calendar.ToMoment(calendar.ToTime(instant));
  if (text_equals("today")) return Moment{calendar.DayOf(instant), false};
  if (text_equals("yesterday")) return Moment{calendar.DayOf(instant) - 1, false};
  return std::nullopt;
}

absl::StatusOr<Moment> ParseTimeArgument(std::string_view flag, std::string_view text,
                                         const Calendar& calendar, absl::Time now,
                                         DateOrder order) {
  if (const std::optional<Moment> moment = ResolveRelativeTime(text, calendar, now)) return *moment;
  absl::StatusOr<Moment> moment = ParseMomentLeniently(text, calendar.zone(), order);
  if (!moment.ok()) return AddErrorContext(flag, moment.status());
  return moment;
}

}  // namespace zipper::formats
