#include "client/formats/delimited/sample.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/formats/delimited/decorations.h"
#include "client/formats/delimited/escapes.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr size_t kSampleRows = 30;
constexpr size_t kMaxEmptyRows = 10'000;

Dialect MakeDialect(char delimiter, const InputOptions& options, std::string_view text) {
  Dialect dialect{.delimiter = delimiter,
                  .trim = options.trim,
                  .strip_tab_prefix = options.format == InputFormat::kExcel,
                  .null_texts = options.null_texts};
  const bool is_detected = options.format == InputFormat::kDetect;
  if (options.format == InputFormat::kTsv || options.format == InputFormat::kHive ||
      (is_detected && (delimiter == '\t' || delimiter == '\x01'))) {
    dialect.has_null_marker = true;
    dialect.quotes = is_detected && delimiter == '\t' ? Dialect::kUnknown : Dialect::kUnused;
    // Hive's escapes are detected only for its own delimiter.
    const bool is_known = !is_detected && delimiter != '\x01';
    dialect.escapes =
        is_known || options.format == InputFormat::kTsv ? Dialect::kUsed : Dialect::kUnknown;
  }
  if (options.format == InputFormat::kPlain) dialect.quotes = Dialect::kUnused;
  if (options.no_escapes) dialect.escapes = Dialect::kUnused;
  if (options.escapes) {
    dialect.escapes = Dialect::kUsed;
    dialect.escapes_declared = dialect.has_null_marker = true;
  }
  // MySQL and SQL Server neither escape nor quote a carriage return.
  const std::string_view line_end = text.substr(GetFirstLine(text).size());
  dialect.lone_cr_is_text = (dialect.has_null_marker || dialect.quotes == Dialect::kUnused) &&
                            (line_end.starts_with('\n') || line_end.starts_with("\r\n") ||
                             (options.escapes && text.contains('\n')));
  return dialect;
}

SampleRow CopyRow(const RowSplitter& splitter) {
  SampleRow row{.quoted_count = splitter.quoted_count(),
                .space_padded = splitter.cells().size() > 1};
  for (const Cell& cell : splitter.cells()) {
    if (!row.cells.empty() && !cell.text.starts_with(' ')) row.space_padded = false;
    row.cells.emplace_back(absl::StripAsciiWhitespace(ToAbsl(cell.text)));
    if (!row.cells.back().empty()) ++row.non_empty_count;
  }
  return row;
}

Sample CollectSample(const TextInput& input, const Dialect& dialect, Dialect trial_dialect) {
  Sample sample{.dialect = dialect};
  RowSplitter splitter(std::move(trial_dialect));
  const std::string_view text = input.window();
  size_t offset = 0;
  size_t empty_row_count = 0;
  const auto is_full = [&] {
    return sample.rows.size() == kSampleRows || empty_row_count == kMaxEmptyRows;
  };
  while (offset < text.size() && !is_full()) {
    const absl::StatusOr<size_t> size = splitter.SplitRow(text.substr(offset), input.at_eof());
    sample.error = size.status();
    if (size.value_or(0) == 0) break;
    SampleRow row = CopyRow(splitter);
    row.line = sample.line_count;
    row.begin_offset = offset;
    row.end_offset = offset += *size;
    row.end_line = sample.line_count += splitter.line_count();
    if (row.non_empty_count == 0) {
      ++empty_row_count;
    } else {
      sample.rows.push_back(std::move(row));
    }
  }
  sample.truncated = sample.error.ok() && !input.at_eof() && !is_full();
  return sample;
}

// Quoting and escaping are resolved later, so the sample needs only the field boundaries.
Sample CollectLenientSample(const TextInput& input, const Dialect& dialect) {
  Dialect trial_dialect = dialect;
  if (trial_dialect.escapes == Dialect::kUnknown) {
    const bool is_hive = trial_dialect.delimiter == '\x01';
    const bool uses_escapes =
        DetectEscapes(input.window(), dialect.delimiter, is_hive) == Dialect::kUsed;
    trial_dialect.escapes = uses_escapes ? Dialect::kUsed : Dialect::kUnused;
  }
  if (trial_dialect.quotes == Dialect::kUnknown) {
    trial_dialect.quotes = Dialect::kUsed;
    if (Sample sample = CollectSample(input, dialect, trial_dialect); sample.error.ok()) {
      return sample;
    }
    trial_dialect.quotes = Dialect::kUnused;
  }
  return CollectSample(input, dialect, trial_dialect);
}

}  // namespace

bool Sample::HasTrailingDelimiter(size_t first_row) const {
  return rows.size() > first_row + 1 &&
         std::all_of(rows.begin() + first_row, rows.end(), [&](const SampleRow& row) {
           return row.cells.size() == rows[first_row].cells.size() && row.cells.back().empty();
         });
}

std::vector<Sample> CollectSamples(const TextInput& input, const InputOptions& options) {
  std::string delimiters = "\x01\t,;| ";
  if (options.format == InputFormat::kTsv) delimiters = "\t";
  if (options.format == InputFormat::kHive) delimiters = "\x01";
  if (options.format == InputFormat::kExcel) delimiters = ",;";
  if (options.delimiter != '\0') delimiters.assign(1, options.delimiter);
  std::vector<Sample> samples;
  for (const char delimiter : delimiters) {
    // A single-column file contains no delimiter and is read as CSV.
    const bool occurs = input.window().contains(delimiter);
    if (occurs || delimiter == ',' || delimiters.size() == 1) {
      samples.push_back(
          CollectLenientSample(input, MakeDialect(delimiter, options, input.window())));
    }
  }
  return samples;
}

}  // namespace zipper::formats
