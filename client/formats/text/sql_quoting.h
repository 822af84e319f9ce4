#pragma once

#include <string>
#include <string_view>

namespace zipper::formats {

// Encloses `text` in `quote`, and doubles each `quote` in it, as for a SQL literal or identifier.
inline std::string QuoteSqlText(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

}  // namespace zipper::formats
