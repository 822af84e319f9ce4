#include "client/formats/text/terminal_text.h"

#include <utf8proc.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace zipper::formats {
namespace {

bool NeedsEscape(int32_t code_point) {
  // The zero-width non-joiner and joiner are part of ordinary Persian and Indic words, and of
  // emoji.
  if (code_point == 0x200C || code_point == 0x200D) return false;
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string EscapeCodePoint(int32_t code_point) {
  if (code_point == '\n') return "\\n";
  if (code_point == '\r') return "\\r";
  if (code_point == '\t') return "\\t";
  if (code_point < 0x80) return absl::StrCat("\\x", absl::Hex(code_point, absl::kZeroPad2));
  if (code_point <= 0xFFFF) return absl::StrCat("\\u", absl::Hex(code_point, absl::kZeroPad4));
  return absl::StrCat("\\U", absl::Hex(code_point, absl::kZeroPad8));
}

}  // namespace

size_t AppendForTerminal(std::string_view text, std::string& out) {
  size_t width = 0;
  while (!text.empty()) {
    if (absl::ascii_isprint(text.front())) {
      out += text.front();
      text.remove_prefix(1);
      ++width;
      continue;
    }
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    int32_t code_point = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes, std::ssize(text), &code_point);
    if (size > 0 && !NeedsEscape(code_point)) {
      out.append(text.substr(0, size));
      width += utf8proc_charwidth(code_point);
    } else {
      const std::string escape = size > 0 ? EscapeCodePoint(code_point)
                                          : absl::StrCat("\\x", absl::Hex(*bytes, absl::kZeroPad2));
      out += escape;
      width += escape.size();
    }
    text.remove_prefix(size > 0 ? size : 1);
  }
  return width;
}

}  // namespace zipper::formats
