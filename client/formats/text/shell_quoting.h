// Quotes the arguments of the commands that messages suggest.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace zipper::formats {

// Returns `text` as one word of a POSIX shell, in quotes if it needs them.
inline std::string QuoteForShell(const std::string& text) {
  const auto is_literal = [](char c) {
    return absl::ascii_isalnum(c) || !absl::ascii_isascii(c) ||
           std::string_view("_-,.=:/@").contains(c);
  };
  if (!text.empty() && std::ranges::all_of(text, is_literal)) return text;
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace zipper::formats
