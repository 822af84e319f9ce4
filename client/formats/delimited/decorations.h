// The lines that SQL clients print around a result: rules of dashes, and a footer with the row
// count.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/formats/delimited/dialect.h"

namespace zipper::formats {

// Returns the first line of `text`, without its terminator.
inline std::string_view GetFirstLine(std::string_view text) {
  return text.substr(0, text.find_first_of("\r\n"));
}

// Returns whether `line` is a rule such as "--,----", "----+------" or "+----+".
bool IsRuleLine(std::string_view line, char delimiter);

// Returns the runs of dashes in `rule`.
std::vector<ColumnSpan> FindColumnSpans(std::string_view rule);

// Stores the trimmed text of each of `spans` in `fields`. The last span extends to the end of
// `line`. Fails if `line` is not aligned with `spans`.
absl::Status SplitFixedWidthLine(std::string_view line, const std::vector<ColumnSpan>& spans,
                                 std::vector<std::string_view>& fields);

// Returns the row count in a footer of psql, sqlcmd, mysql, SQL*Plus, Beeline or Db2, or nullopt if
// `line` is not one.
std::optional<uint64_t> ParseFooterRowCount(std::string_view line);

}  // namespace zipper::formats
