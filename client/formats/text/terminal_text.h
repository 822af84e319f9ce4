// Escapes user data for display on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace zipper::formats {

// Appends `text` to `out`, escaping control characters, bidirectional marks, invisible characters
// and invalid UTF-8. Returns the display width of the appended text, in terminal columns.
size_t AppendForTerminal(std::string_view text, std::string& out);

}  // namespace zipper::formats
