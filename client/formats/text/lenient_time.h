// Parses dates and times in the formats that people and spreadsheets write.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "model/time.h"

namespace zipper::formats {

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// A time, and the digits that Moment cannot represent.
struct PreciseTime {
  Moment moment;  // Rounded down to a microsecond.
  int nanos = 0;  // The remainder, from 0 to 999.
};

// Parses every format that ParseMoment accepts, and also 2021/1/2, 20210102, 2021年1月2日, 2 Jan
// 2021, Jan 2, 2021 and 31.01.2021, each with an optional time of day such as 9:05 PM or 21.05.00,
// and with a fraction of any length. Rejects an ambiguous date such as 01/02/2021 if `order` is
// kUnknown.
absl::StatusOr<PreciseTime> ParsePreciseTime(std::string_view text, absl::TimeZone zone,
                                             DateOrder order = DateOrder::kUnknown);
// Like ParsePreciseTime, but returns only `moment`.
absl::StatusOr<Moment> ParseMomentLeniently(std::string_view text, absl::TimeZone zone,
                                            DateOrder order = DateOrder::kUnknown);

// Returns whether `text` has the syntax of one of those formats, even if the date is ambiguous or
// does not exist.
bool HasDateSyntax(std::string_view text);

}  // namespace zipper::formats
