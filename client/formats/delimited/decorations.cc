#include "client/formats/delimited/decorations.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "model/error.h"
#include "model/utf8.h"

namespace zipper::formats {
namespace {

constexpr size_t kTabWidth = 8;
// Characters from U+3000 on are mostly two columns wide in some programs, and one in others.
constexpr unsigned char kMinWideLeadByte = 0xE3;

absl::Status MakeAlignmentError(std::string_view cause) {
  return MakeError(Reason::kBadRow, ToAbsl(cause),
                   "; write the file with a delimiter, as sqlcmd -W -s and SQL*Plus's SET MARKUP "
                   "CSV ON do");
}

}  // namespace

bool IsRuleLine(std::string_view line, char delimiter) {
  return line.contains("--") && std::ranges::all_of(line, [&](char c) {
           return c == delimiter || std::string_view("-+: ").contains(c);
         });
}

std::vector<ColumnSpan> FindColumnSpans(std::string_view rule) {
  std::vector<ColumnSpan> spans;
  for (size_t begin = rule.find('-'); begin < rule.size();
       begin = rule.find('-', spans.back().end)) {
    spans.push_back({begin, std::min(rule.find_first_not_of('-', begin), rule.size())});
  }
  return spans;
}

absl::Status SplitFixedWidthLine(std::string_view line, const std::vector<ColumnSpan>& spans,
                                 std::vector<std::string_view>& fields) {
  fields.clear();
  size_t offset = 0;
  size_t position = 0;
  // Returns the text up to `end_position`. SQL*Plus replaces runs of spaces with tabs.
  const auto consume_until = [&](size_t end_position) {
    const size_t begin = offset;
    for (; offset < line.size(); ++offset) {
      if (IsUtf8Continuation(line[offset])) continue;
      if (position >= end_position) break;
      position += line[offset] == '\t' ? kTabWidth - (position % kTabWidth) : 1;
    }
    return ToStd(absl::StripAsciiWhitespace(ToAbsl(line.substr(begin, offset - begin))));
  };
  for (const ColumnSpan& span : spans) {
    if (!consume_until(span.begin).empty()) {
      return MakeAlignmentError("the row is not aligned with the dashes below the header");
    }
    const bool is_last = &span == &spans.back();
    fields.push_back(consume_until(is_last ? std::string_view::npos : span.end));
    const auto is_wide = [](unsigned char c) { return c >= kMinWideLeadByte; };
    if (!is_last && std::ranges::any_of(fields.back(), is_wide)) {
      return MakeAlignmentError("the row has wide characters, so its columns may be misaligned");
    }
  }
  return absl::OkStatus();
}

std::optional<uint64_t> ParseFooterRowCount(std::string_view line) {
  line = ToStd(absl::StripAsciiWhitespace(ToAbsl(line)));
  if (line == "no rows selected") return 0;
  const bool has_parentheses = line.starts_with('(') && line.ends_with(')');
  if (has_parentheses) line = line.substr(1, line.size() - 2);
  uint64_t row_count = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), row_count);
  if (error != std::errc()) return std::nullopt;
  line.remove_prefix(end - line.data());
  constexpr auto kNouns =
      std::to_array<std::string_view>({" rows", " row(s)", " row", " record(s)"});
  const auto* noun =
      std::ranges::find_if(kNouns, [&](std::string_view text) { return line.starts_with(text); });
  if (noun == kNouns.end()) return std::nullopt;
  line.remove_prefix(noun->size());
  // mysql and Beeline append the duration.
  if (line.ends_with(')')) line = line.substr(0, line.find(" ("));
  const bool is_footer = has_parentheses
                             ? line.empty() || line == " affected"
                             : line == " selected." || line == " selected" || line == " in set";
  return is_footer ? std::optional(row_count) : std::nullopt;
}

}  // namespace zipper::formats
