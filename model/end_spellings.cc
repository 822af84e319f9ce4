#include "model/end_spellings.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "model/error.h"

namespace zipper {

bool IsOpenEndMarker(std::string_view text) {
  text = ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
  if (text.starts_with('+')) text.remove_prefix(1);
  if (!text.starts_with("9999") && !text.starts_with("10000-")) {
    return absl::EqualsIgnoreCase(ToAbsl(text), "infinity");
  }
  constexpr auto kDays = std::to_array<std::string_view>(
      {"9999-12-31", "9999/12/31", "9999-99-99", "9999/99/99", "99999999", "10000-01-01"});
  return std::ranges::any_of(kDays, [&](std::string_view day) {
    return text.starts_with(day) &&
           (text.size() == day.size() || !absl::ascii_isdigit(text[day.size()]));
  });
}

bool IsMicrosecondEnd(std::string_view text) {
  constexpr std::string_view kExample = "2021-01-02T15:04:05.000000";
  return text.size() > kExample.size() && text[kExample.find('T')] == 'T' &&
         text[kExample.find('.')] == '.' &&
         text.find_first_not_of("0123456789", kExample.find('.') + 1) == kExample.size();
}

}  // namespace zipper
