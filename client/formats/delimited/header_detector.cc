#include "client/formats/delimited/header_detector.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/formats/delimited/decorations.h"
#include "client/formats/text/name_index.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

using Names = std::vector<std::string>;

bool HasDigit(const std::string& text) { return std::ranges::any_of(text, absl::ascii_isdigit); }

bool IsNumeric(const std::string& text) {
  return HasDigit(text) && text.find_first_not_of("0123456789+-.,/: ") == std::string::npos;
}

std::string FormatDelimiter(const Sample& sample) {
  return absl::StrCat("\"", ToPrintable({&sample.dialect.delimiter, 1}), "\"");
}

// Any sentence splits at spaces, so a space delimiter does not count.
bool HasMultipleFields(const Sample& sample, size_t row) {
  return sample.rows[row].cells.size() > 1 && sample.dialect.delimiter != ' ';
}

bool HasUniformWidth(const Sample& sample) {
  return sample.error.ok() && std::ranges::all_of(sample.rows, [&](const SampleRow& row) {
           return row.cells.size() == sample.rows[0].cells.size();
         });
}

// Returns whether row `index` has more non-empty cells than every row above it, and at least as
// many fields as the next row has non-empty cells.
bool IsWidest(const Sample& sample, size_t index) {
  const SampleRow& row = sample.rows[index];
  for (size_t i = 0; i < index; ++i) {
    if (sample.rows[i].non_empty_count >= row.non_empty_count) return false;
  }
  return index + 1 == sample.rows.size() ||
         sample.rows[index + 1].non_empty_count <= row.cells.size();
}

size_t CountKnownNames(const Names& cells, const NameIndex& known_names) {
  std::vector<size_t> matched_indexes;
  for (const std::string& cell : cells) {
    if (const std::optional<size_t> index = known_names.Find(cell)) {
      matched_indexes.push_back(*index);
    }
  }
  std::ranges::sort(matched_indexes);
  return matched_indexes.size() - std::ranges::unique(matched_indexes).size();
}

// Returns the row with the most expected names, ignoring rows that look like data containing such a
// name.
HeaderCandidate FindHeaderByKnownNames(const std::vector<Sample>& samples,
                                       const NameIndex& known_names) {
  HeaderCandidate best;
  std::pair<size_t, bool> best_score;
  for (const Sample& sample : samples) {
    for (size_t i = 0; i < sample.rows.size(); ++i) {
      const SampleRow& row = sample.rows[i];
      const size_t known_count = CountKnownNames(row.cells, known_names);
      const bool plausible = known_count * 2 > row.non_empty_count ||
                             (std::ranges::none_of(row.cells, IsNumeric) && IsWidest(sample, i));
      const std::pair score(known_count,
                            HasMultipleFields(sample, i) || sample.dialect.delimiter == ',');
      if (known_count == 0 || !plausible || score <= best_score) continue;
      best_score = score;
      best = {&sample, i, row.cells};
    }
  }
  return best;
}

// Returns the first mostly non-empty row under the delimiter that gives the most rows of equal
// width.
HeaderCandidate InferHeader(const std::vector<Sample>& samples) {
  HeaderCandidate best;
  std::tuple<int, size_t, size_t> best_score;
  for (const Sample& sample : samples) {
    for (size_t i = 0; i < sample.rows.size(); ++i) {
      const SampleRow& row = sample.rows[i];
      const size_t same_width_count = std::count_if(
          sample.rows.begin() + i, sample.rows.end(),
          [&](const SampleRow& other) { return other.cells.size() == row.cells.size(); });
      int rank = sample.dialect.delimiter == ',' ? 2 : 1;
      if (row.non_empty_count > 1 && same_width_count > 1 &&
          same_width_count == sample.rows.size()) {
        rank = 3;
      }
      if (HasMultipleFields(sample, i) && same_width_count * 2 > sample.rows.size() - i &&
          row.non_empty_count * 2 > row.cells.size()) {
        rank = 4;
      }
      if (const std::tuple score(rank, same_width_count, row.non_empty_count); score > best_score) {
        best_score = score;
        best = {&sample, i, row.cells};
      }
    }
  }
  return best;
}

// Returns the layout that has as many columns as the first row, or null.
const Names* FindMatchingLayout(const Sample& sample, const std::vector<Names>& layouts) {
  if (sample.rows.empty()) return nullptr;
  const Names& cells = sample.rows[0].cells;
  const bool is_space_delimited = sample.dialect.delimiter == ' ';
  if (is_space_delimited && cells[0].find_first_of(",;|") != std::string::npos) return nullptr;
  for (const size_t width :
       {cells.size(), cells.size() - (sample.HasTrailingDelimiter(0) ? 1 : 0)}) {
    const auto layout = std::ranges::find(layouts, width, &Names::size);
    if (layout != layouts.end()) return &*layout;
  }
  return nullptr;
}

// Returns whether the first row has no digits although, in one of its columns, every other row
// does.
bool FirstRowLooksLikeHeader(const Sample& sample) {
  const Names& first_row = sample.rows[0].cells;
  if (sample.rows.size() < 2 || std::ranges::any_of(first_row, HasDigit)) return false;
  for (size_t column = 0; column < first_row.size(); ++column) {
    const auto has_digit = [&](const SampleRow& row) {
      return column < row.cells.size() && HasDigit(row.cells[column]);
    };
    if (!first_row[column].empty() && first_row[column] != "\\N" &&
        std::all_of(sample.rows.begin() + 1, sample.rows.end(), has_digit)) {
      return true;
    }
  }
  return false;
}

class HeaderDetector {
 public:
  HeaderDetector(const std::vector<Sample>& samples, const TextInput& input)
      : samples_(samples), input_(input) {}

  absl::StatusOr<HeaderCandidate> Detect(const ExpectedColumns& expected_columns) const {
    const NameIndex known_names(expected_columns.names);
    const HeaderCandidate header = FindHeaderByKnownNames(samples_, known_names);
    absl::StatusOr<HeaderCandidate> headerless =
        FindHeaderlessCandidate(expected_columns.headerless_layouts);
    const bool layout_matches = headerless.ok() && headerless->sample != nullptr;
    const bool is_hive = layout_matches && headerless->sample->dialect.delimiter == '\x01';
    // A few known names among the values are a coincidence in Hive text, or if another delimiter
    // gives rows of uniform width.
    const bool is_coincidence =
        layout_matches && (is_hive || header.sample != headerless->sample) &&
        HasMultipleFields(*headerless->sample, 0) && HasUniformWidth(*headerless->sample) &&
        CountKnownNames(header.names, known_names) * 2 <= headerless->names.size();
    if (header.header_index && !is_coincidence) return CheckTitleRows(header);
    if (!headerless.ok()) return headerless;
    if (layout_matches) {
      if (is_hive || !FirstRowLooksLikeHeader(*headerless->sample)) return headerless;
      return MakePossibleHeaderError(*headerless);
    }
    const HeaderCandidate guess = InferHeader(samples_);
    if (!expected_columns.headerless_layouts.empty()) {
      return MakeMismatchError(*guess.sample, expected_columns.headerless_layouts[0]);
    }
    if (std::ranges::none_of(guess.names, IsNumeric)) return CheckTitleRows(guess);
    return MakeRowError(guess.sample->rows[0],
                        "no header detected; name its columns with --file-columns");
  }

  absl::StatusOr<HeaderCandidate> DetectWithFileColumns(const Names& names) const {
    ZIPPER_ASSIGN_OR_RETURN(HeaderCandidate headerless, FindHeaderlessCandidate({names}));
    if (headerless.sample == nullptr) {
      return MakeMismatchError(*InferHeader(samples_).sample, names);
    }
    const Names& first_row = headerless.sample->rows[0].cells;
    if (CountKnownNames(first_row, NameIndex(names)) == names.size()) {
      return MakePossibleHeaderError(headerless);
    }
    return headerless;
  }

 private:
  uint64_t GetLineNumber(const SampleRow& row) const { return input_.line() + row.line; }

  template <typename... Parts>
  absl::Status MakeRowError(const SampleRow& row, const Parts&... parts) const {
    return input_.AddLocation(GetLineNumber(row), MakeError(Reason::kBadRow, parts...));
  }

  absl::Status MakePossibleHeaderError(const HeaderCandidate& headerless) const {
    const SampleRow& row = headerless.sample->rows[0];
    return MakeRowError(row, "this may be a header: ", FormatNameList(row.cells),
                        ". If so, pass --map FILE_COL=COL for its names, or --skip-lines ",
                        GetLineNumber(row), " to read the columns as ",
                        FormatNameList(headerless.names),
                        "; if it is data, name the columns with --file-columns");
  }

  absl::Status MakeMismatchError(const Sample& sample, const Names& names) const {
    // The parse error explains more than the fields under another delimiter would.
    for (const Sample& other : samples_) {
      if (other.rows.empty() && !other.error.ok() && other.dialect.delimiter == ',' &&
          !HasMultipleFields(sample, 0)) {
        return input_.AddLocation(input_.line() + other.line_count, other.error);
      }
    }
    const SampleRow& row = sample.rows[0];
    return MakeRowError(
        row, "this is neither a header with known names nor a row of ", names.size(), " fields (",
        FormatNameList(names), "): split at ", FormatDelimiter(sample), " it has ",
        row.cells.size(), " (", FormatNameList(row.cells),
        "); correct the row, or pass --map, --file-columns, --skip-lines or --delimiter",
        input_.window().substr(0, row.end_offset).contains('\\') && !sample.dialect.escapes_declared
            ? ", or pass --escapes if backslashes are escapes"
            : "");
  }

  absl::StatusOr<HeaderCandidate> CheckTitleRows(const HeaderCandidate& candidate) const {
    const std::vector<SampleRow>& rows = candidate.sample->rows;
    const SampleRow& header = rows[*candidate.header_index];
    for (size_t i = 0; i < *candidate.header_index; ++i) {
      const SampleRow& row = rows[i];
      // A row of two cells may be a label and its value, as in "Exported,2021-01-02".
      const bool is_title =
          row.non_empty_count < header.non_empty_count &&
          (row.non_empty_count == 1 || (row.non_empty_count == 2 && !HasDigit(row.cells[0])));
      if (is_title || row.cells[0].starts_with('#') ||
          (row.cells.size() == 1 && IsRuleLine(row.cells[0], '|')))
        continue;
      return MakeRowError(row, "this row precedes the header on line ", GetLineNumber(header),
                          " but may be data; if it is a title, pass --skip-lines ",
                          GetLineNumber(header) - 1,
                          ", and if the file has no header, name its columns with --file-columns");
    }
    return candidate;
  }

  // The result's `sample` is null if no delimiter gives the width of any of `layouts`.
  absl::StatusOr<HeaderCandidate> FindHeaderlessCandidate(const std::vector<Names>& layouts) const {
    HeaderCandidate best;
    for (const Sample& sample : samples_) {
      const Names* layout = FindMatchingLayout(sample, layouts);
      if (layout == nullptr) continue;
      bool is_better = best.sample == nullptr;
      if (best.names.size() == 1) {
        is_better = sample.dialect.delimiter == ',' || HasMultipleFields(sample, 0);
      } else if (!is_better && HasMultipleFields(sample, 0) && HasUniformWidth(sample)) {
        // Tabs and control characters rarely occur within values, so such a delimiter takes
        // precedence.
        if (absl::ascii_iscntrl(best.sample->dialect.delimiter)) continue;
        if (HasUniformWidth(*best.sample)) {
          return MakeRowError(sample.rows[0], "the fields may be split at ",
                              FormatDelimiter(*best.sample), " or at ", FormatDelimiter(sample),
                              "; select one with --delimiter");
        }
        is_better = true;
      }
      if (is_better) best = {&sample, std::nullopt, *layout};
    }
    return best;
  }

  const std::vector<Sample>& samples_;
  const TextInput& input_;
};

}  // namespace

absl::StatusOr<HeaderCandidate> DetectHeader(const std::vector<Sample>& samples,
                                             const TextInput& input, const InputOptions& options,
                                             const ExpectedColumns& expected_columns) {
  if (std::ranges::all_of(samples, [](const Sample& sample) { return sample.rows.empty(); })) {
    const Sample& sample = samples.back();
    if (!sample.error.ok()) {
      return input.AddLocation(input.line() + sample.line_count, sample.error);
    }
    return HeaderCandidate{&sample, std::nullopt, options.file_columns};
  }
  const HeaderDetector detector(samples, input);
  if (options.file_columns.empty()) return detector.Detect(expected_columns);
  return detector.DetectWithFileColumns(options.file_columns);
}

}  // namespace zipper::formats
