// The backslash escapes of database dumps, and their detection.
#pragma once

#include <optional>
#include <string_view>

#include "client/formats/delimited/dialect.h"

namespace zipper::formats {

// Returns the character that a backslash followed by `letter` encodes, or nullopt if that is not an
// escape sequence.
std::optional<char> Unescape(char letter, char delimiter);

// Returns whether the usual producers of files with `delimiter` write a backslash followed by
// `letter`: Hive for 0x01, any database for a tab, and otherwise MySQL's INTO OUTFILE.
bool IsTypicalEscape(char letter, char delimiter);

// Returns whether `text` has a field that is \N.
bool HasNullMarkerField(std::string_view text, char delimiter);

// Detects from `text`, the start of a file, whether its backslashes are escapes.
Dialect::Usage DetectEscapes(std::string_view text, char delimiter, bool looks_exported);

}  // namespace zipper::formats
