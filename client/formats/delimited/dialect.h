// The syntax of a delimited file.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "client/formats/record_reader.h"

namespace zipper::formats {

// The character positions of one column of a fixed-width table, as a half-open range.
struct ColumnSpan {
  size_t begin = 0;
  size_t end = 0;
};

struct Dialect {
  // Databases use backslash escapes, and spreadsheets use quotes. The first field that
  // distinguishes them resolves kUnknown; an ambiguous field is rejected.
  enum Usage { kUnknown, kUsed, kUnused };

  char delimiter = ',';                  // A space matches any run of spaces and tabs.
  std::vector<ColumnSpan> column_spans;  // If not empty, replaces `delimiter`.
  Usage quotes = kUsed;
  Usage escapes = kUnused;
  bool escapes_declared = false;    // The user passed --escapes, so they apply within quotes too.
  bool has_null_marker = false;     // \N is NULL, and an empty field is the empty string.
  bool may_be_hand_edited = false;  // Despite has_null_marker, a person may have typed the file.
  bool empty_is_null = false;       // Despite has_null_marker.
  // Despite has_null_marker, bcp may have written the file. It writes the empty string as a NUL.
  bool may_be_bcp = false;
  bool may_have_null_marker = false;  // Without has_null_marker, an unquoted \N is kMaybeNull.
  // An empty string is ambiguous if `may_be_hand_edited`, or if every field of its row is quoted.
  bool empty_may_be_null = false;
  // The kind of an unquoted NULL or null. Absent if `null_texts` has either word or \N.
  std::optional<Cell::Kind> null_word_kind;
  bool lone_cr_is_text = false;  // A carriage return ends a line only in a CRLF.
  bool nul_is_text = false;      // A field of one NUL byte is not bcp's empty string.
  bool trim = false;
  // Strips a quoted field's leading tab, which makes a spreadsheet treat it as text.
  bool strip_tab_prefix = false;
  std::vector<std::string> null_texts;
};

}  // namespace zipper::formats
