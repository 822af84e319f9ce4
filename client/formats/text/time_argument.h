// Parses the times that flags take. Unlike a cell of a file, they may be relative to the clock.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/formats/text/lenient_time.h"
#include "model/time.h"

namespace zipper::formats {

// Resolves "yesterday", "today" or "now" at the instant `now`, in the time zone of `calendar`. At
// day grain, "now" is "today". Returns nullopt for any other `text`.
std::optional<Moment> ResolveRelativeTime(std::string_view text, const Calendar& calendar,
                                          absl::Time now);

// Parses `text` with ResolveRelativeTime, or else with ParseMomentLeniently. Errors name `flag`.
absl::StatusOr<Moment> ParseTimeArgument(std::string_view flag, std::string_view text,
                                         const Calendar& calendar, absl::Time now,
                                         DateOrder order = DateOrder::kUnknown);

}  // namespace zipper::formats
