// Canonical JSON text, in which equal values have equal bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace zipper {

inline constexpr size_t kMaxJsonDepth = 64;

// Validates the JSON value `text` and appends its canonical form to `out`: no whitespace, members
// sorted by the bytes of their names, only the last of duplicate members, strings as
// AppendJsonString writes them, and one exact spelling for each number.
absl::Status AppendCanonicalJson(std::string_view text, std::string& out);

// Appends `text` as a JSON string, escaping only quotes, backslashes and control characters.
void AppendJsonString(std::string_view text, std::string& out);

}  // namespace zipper
