#include "client/formats/delimited/layout_detector.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/formats/delimited/decorations.h"
#include "client/formats/delimited/escapes.h"
#include "client/formats/delimited/header_detector.h"
#include "client/formats/delimited/sample.h"
#include "client/formats/io/input_limits.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/utf8.h"

namespace zipper::formats {
namespace {

// Excel reads the delimiter from a first line such as "sep=;".
void ConsumeSeparatorLine(TextInput& input, InputOptions& options) {
  const std::string_view text = input.window();
  if (!text.starts_with("sep=") || text.size() < 6 || (text[5] != '\n' && text[5] != '\r')) return;
  if (!std::string_view(",;|\t").contains(text[4])) return;
  if (options.delimiter == '\0') options.delimiter = text[4];
  input.Consume(text.substr(5, 2) == "\r\n" ? 7 : 6, 1);
}

// Returns whether `path` is named like a partition of `export --daily`, or like Zipper's Hive text.
bool HasExportName(std::string_view path) {
  for (const std::string_view suffix : {".gz", ".zst"}) {
    if (path.ends_with(suffix)) path.remove_suffix(suffix.size());
  }
  return path.ends_with(".hive") || path.ends_with("/part-00000.csv") ||
         path.ends_with("/part-00000.tsv");
}

// The start column precedes the end column in `expected_columns.names`.
std::string_view GetStartColumn(const ExpectedColumns& expected_columns) {
  const std::vector<std::string>& names = expected_columns.names;
  const auto end_column = std::ranges::find(names, expected_columns.end_column);
  if (end_column == names.begin() || end_column == names.end()) return {};
  return *(end_column - 1);
}

// Returns whether `time`, a field of `row_text`, is formatted as an export writes it.
bool IsExportedTime(const std::string& time, std::string_view row_text, char delimiter) {
  constexpr size_t kDateSize = 10;
  const std::string quoted_time = absl::StrCat("\"", time, "\"");
  return time.size() >= kDateSize && time[4] == '-' &&
         (time.size() == kDateSize || time[kDateSize] == 'T' || delimiter == '\x01') &&
         !row_text.starts_with(quoted_time) && !row_text.contains(delimiter + quoted_time);
}

// Returns whether `row`, whose text is `row_text`, has its end as an export writes it. If the end
// is NULL, as with `export --open-end null`, checks the start instead.
bool HasExportedRange(const SampleRow& row, std::string_view row_text, size_t start_index,
                      size_t end_index, const Dialect& dialect) {
  if (end_index >= row.cells.size()) return true;
  const bool is_null_end = row.cells[end_index] == (dialect.has_null_marker ? "\\N" : "");
  const size_t index = is_null_end ? start_index : end_index;
  return index < row.cells.size() && IsExportedTime(row.cells[index], row_text, dialect.delimiter);
}

// Returns whether the tab-separated `text` starts with rows in which only numbers and \N are not
// quoted, as MySQL's OPTIONALLY ENCLOSED BY writes them.
bool HasOnlyQuotedStrings(std::string_view text) {
  constexpr size_t kMaxSampleBytes = 4096;
  size_t quoted_count = 0;
  for (const absl::string_view line :
       absl::StrSplit(ToAbsl(text.substr(0, kMaxSampleBytes)), '\n')) {
    for (const absl::string_view field : absl::StrSplit(line, '\t', absl::SkipEmpty())) {
      if (absl::ascii_isalpha(field[0]) || !absl::ascii_isascii(field[0])) return false;
      quoted_count += field[0] == '"' ? 1 : 0;
    }
    // The rest of a value with an escaped line feed would look like an unquoted field.
    if (ToStd(line).ends_with('\\')) break;
  }
  return quoted_count > 1;
}

// Returns whether `rule` has a run of dashes for each of `names` that is at least as long.
bool UnderlinesNames(std::string_view rule, const std::vector<std::string>& names) {
  return std::ranges::equal(FindColumnSpans(rule), names,
                            [](ColumnSpan span, const std::string& name) {
                              return span.end - span.begin >=
                                     name.size() - std::ranges::count_if(name, IsUtf8Continuation);
                            });
}

// If the line that follows `header` is a rule, sets the dialect of a SQL client's table.
void DetectRule(const SampleRow& header, std::string_view text, InputFormat format,
                FileLayout& layout) {
  Dialect& dialect = layout.dialect;
  const std::string_view header_line = GetFirstLine(text.substr(header.begin_offset));
  const std::string_view rule = GetFirstLine(text.substr(header.end_offset));
  const bool allows_rule =
      layout.may_have_footer || (format == InputFormat::kCsv && header.cells.size() > 1);
  if (!allows_rule || header.quoted_count > 0 || dialect.escapes_declared ||
      !IsRuleLine(rule, dialect.delimiter)) {
    return;
  }
  std::vector<ColumnSpan> spans = FindColumnSpans(rule);
  std::vector<std::string_view> names;
  const bool is_fixed_width = absl::ascii_isblank(dialect.delimiter) && !rule.contains('\t') &&
                              spans.size() > 1 && spans.size() <= kMaxFields &&
                              SplitFixedWidthLine(header_line, spans, names).ok();
  if (is_fixed_width) {
    dialect.delimiter = ' ';
    dialect.column_spans = std::move(spans);
    layout.names.assign(names.begin(), names.end());
  } else if (dialect.delimiter != '|' && !UnderlinesNames(rule, header.cells)) {
    return;
  }
  layout.has_rule = true;
  layout.header_line = header_line;
  // Without padding, each name is as long as its dashes.
  size_t unpadded_size = header.cells.size() - 1;
  for (const std::string& name : header.cells) unpadded_size += name.size();
  dialect.trim |= std::max(header_line.size(), rule.size()) > unpadded_size;
  if (format != InputFormat::kDetect) return;
  dialect.has_null_marker = false;
  dialect.escapes = Dialect::kUnused;
  // A query for sqlcmd may add quotes to produce CSV.
  dialect.quotes = dialect.trim ? Dialect::kUnused : Dialect::kUnknown;
}

// Resolves the dialect's escapes and NULL markers from `text`, the start of the data rows.
void DetectMarkers(std::string_view text, const InputOptions& options, bool looks_exported,
                   bool has_unquoted_header, FileLayout& layout) {
  Dialect& dialect = layout.dialect;
  const bool has_marker_field = HasNullMarkerField(text, dialect.delimiter);
  const bool is_tsv = dialect.delimiter == '\t';
  if (dialect.escapes == Dialect::kUnknown && dialect.quotes != Dialect::kUsed) {
    dialect.escapes =
        DetectEscapes(text, dialect.delimiter, looks_exported || (is_tsv && layout.is_export));
    dialect.may_be_hand_edited = is_tsv && dialect.escapes != Dialect::kUsed;
  }
  const bool is_detected_csv =
      layout.format_detected && !dialect.has_null_marker && dialect.delimiter != ' ';
  // MySQL's INTO OUTFILE writes no header, unless the query selects one as a row of strings.
  if (is_detected_csv && !options.no_escapes && !looks_exported && !layout.has_rule &&
      (!has_unquoted_header || has_marker_field)) {
    dialect.escapes = DetectEscapes(text, dialect.delimiter, false);
  }
  dialect.may_be_bcp = layout.format_detected && is_tsv && dialect.has_null_marker &&
                       !options.escapes && (!looks_exported || text.contains('\r'));

  const auto is_null_text = [&](std::string_view marker) {
    return std::ranges::contains(options.null_texts, marker);
  };
  // --null '\N' declares the other markers text. Any other --null resolves only its own checks.
  if (is_null_text("\\N")) return;
  const bool has_null_word = is_null_text("NULL") || is_null_text("null");
  if (!is_null_text("")) {
    dialect.empty_may_be_null = true;
    // Spreadsheets and bcp end lines with CRLF, and have no other way to write NULL.
    dialect.empty_is_null = dialect.may_be_hand_edited && !has_marker_field && !has_null_word &&
                            text.substr(GetFirstLine(text).size()).starts_with("\r\n");
    dialect.may_have_null_marker = is_detected_csv && !options.no_escapes;
  }
  if (has_null_word) return;
  // Sqoop writes null in Hive text, and mysql -B writes NULL in text with escapes.
  const bool format_defines_null = !layout.format_detected && !options.escapes &&
                                   options.format != InputFormat::kHive &&
                                   options.format != InputFormat::kPlain;
  const bool has_other_marker =
      format_defines_null || looks_exported || (dialect.has_null_marker && has_marker_field);
  dialect.null_word_kind =
      has_other_marker && !layout.has_rule ? Cell::kLikelyText : Cell::kMaybeNull;
}

absl::StatusOr<FileLayout> ResolveLayout(const HeaderCandidate& candidate, TextInput& input,
                                         const InputOptions& options,
                                         const ExpectedColumns& expected_columns) {
  const std::vector<SampleRow>& rows = candidate.sample->rows;
  FileLayout layout{candidate.sample->dialect, candidate.names, candidate.header_index.has_value(),
                    input.line()};
  if (rows.empty()) return layout;
  Dialect& dialect = layout.dialect;
  const SampleRow& top_row = rows[candidate.header_index.value_or(0)];
  const size_t first_data_row = layout.has_header ? *candidate.header_index + 1 : 0;
  layout.line += top_row.line;
  if (candidate.sample->HasTrailingDelimiter(first_data_row) &&
      rows[first_data_row].cells.size() == layout.names.size() + 1) {
    layout.names.emplace_back();
  }
  if (top_row.space_padded &&
      (layout.has_header || (!dialect.has_null_marker && top_row.cells.size() > 2))) {
    dialect.trim = true;
  }
  const std::string_view text = input.window();
  if (dialect.quotes == Dialect::kUnknown && !options.escapes && !options.no_escapes &&
      HasNullMarkerField(text, '\t') && HasOnlyQuotedStrings(text)) {
    return input.AddLocation(
        layout.line,
        MakeError(Reason::kBadRow,
                  R"(the file has both \N and quoted strings; pass --format csv --escapes )"
                  "for MySQL's INTO OUTFILE, or --format tsv if the quotes are text"));
  }
  const bool uses_quotes = top_row.quoted_count > 0 &&
                           (layout.has_header || top_row.quoted_count == top_row.cells.size());
  if (uses_quotes && dialect.quotes == Dialect::kUnknown) dialect.quotes = Dialect::kUsed;
  layout.format_detected = options.format == InputFormat::kDetect;
  layout.may_have_footer = layout.format_detected || options.format == InputFormat::kPlain;
  if (layout.has_header) DetectRule(top_row, text, options.format, layout);
  const size_t end_index =
      std::ranges::find(layout.names, expected_columns.end_column) - layout.names.begin();
  layout.is_export = layout.names.size() > 1 && !expected_columns.end_column.empty() &&
                     end_index < layout.names.size();
  bool looks_exported = layout.is_export;
  if (looks_exported && first_data_row < rows.size()) {
    const SampleRow& row = rows[first_data_row];
    const size_t start_index =
        std::ranges::find(layout.names, GetStartColumn(expected_columns)) - layout.names.begin();
    looks_exported =
        HasExportedRange(row, text.substr(row.begin_offset, row.end_offset - row.begin_offset),
                         start_index, end_index, dialect);
  }
  if (layout.has_header) input.Consume(top_row.end_offset, top_row.end_line);
  DetectMarkers(input.window(), options, looks_exported || HasExportName(input.name()),
                layout.has_header && !uses_quotes, layout);
  return layout;
}

}  // namespace

absl::StatusOr<FileLayout> DetectLayout(TextInput& input, InputOptions options,
                                        const ExpectedColumns& expected_columns) {
  ConsumeSeparatorLine(input, options);
  while (true) {
    const std::vector<Sample> samples = CollectSamples(input, options);
    const absl::StatusOr<HeaderCandidate> candidate =
        DetectHeader(samples, input, options, expected_columns);
    // Under a wrong delimiter a quote may never close, so stop extending the window for other
    // delimiters at 2 * kMaxRowBytes.
    const bool needs_more_input = !candidate.ok() || input.window().size() < 2 * kMaxRowBytes
                                      ? std::ranges::any_of(samples, &Sample::needs_more_input)
                                      : candidate->sample->needs_more_input();
    if (!needs_more_input) {
      if (!candidate.ok()) return candidate.status();
      return ResolveLayout(*candidate, input, options, expected_columns);
    }
    ZIPPER_RETURN_IF_ERROR(input.ExtendWindow());
  }
}

}  // namespace zipper::formats
