// The spellings of a version's end that say more than their value.
#pragma once

#include <string_view>

namespace zipper {

// Returns whether `text` marks an open end, although it may be no valid time: "infinity",
// 9999-99-99, any time on 9999-12-31, or that day shifted into the year 10000 by a time zone.
bool IsOpenEndMarker(std::string_view text);

// Returns whether `text` is an RFC 3339 timestamp with six fractional digits, as Zipper exports an
// inclusive end. Its unit is then a microsecond, even if the last digits are zeros.
bool IsMicrosecondEnd(std::string_view text);

}  // namespace zipper
