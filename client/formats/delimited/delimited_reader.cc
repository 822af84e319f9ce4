#include "client/formats/delimited/delimited_reader.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/formats/delimited/decorations.h"
#include "client/formats/delimited/layout_detector.h"
#include "client/formats/delimited/row_splitter.h"
#include "client/formats/text/name_index.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

bool IsBlank(const Cell& cell) {
  if (cell.text.empty()) return true;
  return static_cast<unsigned char>(cell.text[0]) <= ' ' &&
         absl::StripLeadingAsciiWhitespace(ToAbsl(cell.text)).empty();
}

bool IsTotalLabel(std::string_view text) {
  if (text.size() < 5 || text.size() > 11) return false;
  if (const char c = text[0]; c != 'T' && c != 'G' && c != '\xE5' && c != '\xE6') return false;
  constexpr std::array<absl::string_view, 5> kLabels = {"Total", "Totals", "Grand Total", "合计",
                                                        "总计"};
  return std::ranges::any_of(kLabels, [&](absl::string_view label) {
    return absl::EqualsIgnoreCase(label, ToAbsl(text));
  });
}

class DelimitedReader final : public RecordReader {
 public:
  DelimitedReader(TextInput input, FileLayout layout, bool keep_empty_rows)
      : RecordReader(std::move(input)),
        splitter_(layout.dialect),
        layout_(std::move(layout)),
        keep_empty_rows_(keep_empty_rows),
        checks_every_line_(layout_.has_rule || layout_.dialect.delimiter == ' ' ||
                           (layout_.names.size() == 1 && layout_.may_have_footer)) {
    delimiter_ = layout_.dialect.delimiter;
    line_ = layout_.line;
    for (const std::string& name : layout_.names) {
      is_unnamed_.push_back(name.empty());
      column_names_.push_back(name.empty() ? absl::StrCat("column_", column_names_.size() + 1)
                                           : name);
    }
  }

  absl::StatusOr<bool> Next() override {
    while (true) {
      if (input_.window().empty() && input_.at_eof()) {
        if (!last_row_is_total_) return false;
        return AddLocation(MakeError(
            Reason::kBadRow,
            "the last row looks like a row of totals; remove it, or pass --format to load it"));
      }
      if (checks_every_line_) {
        ZIPPER_ASSIGN_OR_RETURN(const bool made_progress, ConsumeDecoration());
        if (made_progress) continue;
      }
      const absl::StatusOr<size_t> size = splitter_.SplitRow(input_.window(), input_.at_eof());
      if (!size.ok()) return input_.AddLocation(input_.line(), size.status());
      if (*size == 0) {
        ZIPPER_RETURN_IF_ERROR(input_.ExtendWindow());
        continue;
      }
      cells_ = splitter_.cells();
      if (cells_.size() < column_names_.size()) {
        ZIPPER_ASSIGN_OR_RETURN(const bool made_progress, ConsumeDecoration());
        if (made_progress) continue;
      }
      const uint64_t line = input_.line();
      const std::string_view row_text = input_.window().substr(0, *size);
      input_.Consume(*size, splitter_.line_count());
      if (IsBlank(cells_[0]) && IsEmptyRow()) {
        ++empty_row_count_;
        continue;
      }
      ++row_count_;
      line_ = line;
      if (cells_.size() != column_names_.size()) return MakeFieldCountError(row_text);
      if (layout_.has_header && cells_[0].text == layout_.names[0] && IsRepeatedHeader()) {
        return AddLocation(MakeError(
            Reason::kBadRow,
            "the header is repeated; pass the files separately instead of concatenating them"));
      }
      if (splitter_.quoted_count() > 0 && !distinguishes_null_) TrackQuotedEmptyCells();
      last_row_is_total_ = layout_.format_detected && IsTotalLabel(cells_[0].text) &&
                           (!layout_.is_export || std::ranges::all_of(cells_.last(2), IsBlank));
      return true;
    }
  }

  std::vector<std::string> GetWarnings() const override {
    if (distinguishes_null_ || quoted_empty_line_ == 0) return {};
    return {absl::StrCat(input_.name(), ":", quoted_empty_line_,
                         R"(: every field is quoted, and "" was read as the empty string; )",
                         R"(--null '""' reads it as NULL)")};
  }

  bool IsUnterminated() const override {
    return !has_footer_ && (RecordReader::IsUnterminated() || !splitter_.is_terminated());
  }

 private:
  // Consumes the first line of the window if it is a rule, a page's header or a footer, or extends
  // the window if that is needed to tell. Returns false if it did neither.
  absl::StatusOr<bool> ConsumeDecoration() {
    const std::string_view line = GetFirstLine(input_.window());
    const std::string_view rest = input_.window().substr(line.size());
    const std::optional<uint64_t> footer_count = ParseFooterRowCount(line);
    const bool is_last_line = absl::StripLeadingAsciiWhitespace(ToAbsl(rest)).empty();
    if (!input_.at_eof() && (footer_count ? is_last_line : rest.size() < 2)) {
      ZIPPER_RETURN_IF_ERROR(input_.ExtendWindow());
      return true;
    }
    if (layout_.has_rule && IsRuleOrPageHeader(line, rest)) {
      if (rule_.empty()) rule_ = line;
      input_.Consume(
          line.size() + (rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1)), 1);
      return true;
    }
    if (!footer_count) return false;
    // Rows in which every value is NULL may be indistinguishable from empty lines.
    const bool is_too_high = *footer_count > row_count_ + empty_row_count_;
    if (column_names_.size() == 1 && (!is_last_line || (is_too_high && !layout_.has_rule)))
      return false;
    if (is_too_high || *footer_count < row_count_) {
      return MakeFooterError(
          absl::StrCat("reports ", *footer_count, " rows, but ", row_count_,
                       " precede it; a value may contain a line break, or rows are missing",
                       column_names_.size() == 1 ? ". If it is a value, pass --format csv" : ""));
    }
    if (!is_last_line)
      return MakeFooterError("is followed by more text; pass one result in each file");
    // These programs write neither quotes nor escapes, which was unknown while the rows were read.
    if (layout_.format_detected && !layout_.has_rule && line.starts_with('(') &&
        (has_quoted_cell_ || layout_.dialect.has_null_marker)) {
      return MakeFooterError(
          "shows that psql or sqlcmd wrote the file, so quotes and backslashes are text and an "
          "empty field is NULL; pass --format plain");
    }
    input_.Consume(input_.window().size(), 1);
    has_footer_ = true;
    return true;
  }

  // `rest` follows `line`. Only the first rule's exact text is a rule again, since a row of dashes
  // may also be data.
  bool IsRuleOrPageHeader(std::string_view line, std::string_view rest) const {
    if (rule_.empty() || line == rule_) return true;
    return line == layout_.header_line &&
           (column_names_.size() > 1 || GetFirstLine(rest.substr(rest.find('\n') + 1)) == rule_);
  }

  absl::Status MakeFooterError(const std::string& cause) const {
    return input_.AddLocation(input_.line(),
                              MakeError(Reason::kBadRow, "the footer ",
                                        ToPrintable(GetFirstLine(input_.window())), " ", cause));
  }

  // A program that quotes every field may have no way to write NULL other than "".
  void TrackQuotedEmptyCells() {
    has_quoted_cell_ = true;
    distinguishes_null_ =
        splitter_.quoted_count() < cells_.size() || std::ranges::any_of(cells_, &Cell::is_null);
    const auto is_empty = [](const Cell& cell) { return cell.text.empty(); };
    if (quoted_empty_line_ == 0 && cells_.size() > 1 && std::ranges::any_of(cells_, is_empty)) {
      quoted_empty_line_ = line_;
    }
  }

  bool IsEmptyRow() const {
    if (cells_.size() == column_names_.size()) {
      // In a single-column file a quoted "" is a value. In wider files, a spreadsheet may quote
      // every cell of an empty row.
      if (keep_empty_rows_ || (splitter_.quoted_count() > 0 && column_names_.size() == 1)) {
        return false;
      }
    }
    return std::ranges::all_of(cells_, IsBlank);
  }

  bool IsRepeatedHeader() const {
    return column_names_.size() > 1 && std::ranges::equal(cells_, layout_.names, {}, &Cell::text);
  }

  absl::Status MakeFieldCountError(std::string_view row_text) const {
    const Dialect& dialect = splitter_.dialect();
    const char* hint = "";
    if (row_text.contains('\\') && !dialect.escapes_declared) {
      hint = dialect.escapes == Dialect::kUsed ? "; if backslashes are text, pass --no-escapes"
                                               : "; if backslashes are escapes, pass --escapes";
    } else if (cells_.size() > column_names_.size()) {
      hint = dialect.quotes == Dialect::kUnused ? "; a value may contain the delimiter"
                                                : "; quote any value that contains the delimiter";
    }
    return AddLocation(MakeError(
        Reason::kBadRow, "the row has ", cells_.size(), cells_.size() == 1 ? " field" : " fields",
        " where ", layout_.has_header ? "the header" : "the first row", " has ",
        column_names_.size(), " (", FormatNameList(column_names_), ")", hint));
  }

  RowSplitter splitter_;
  const FileLayout layout_;
  const bool keep_empty_rows_;
  // A decoration may have as many fields as a row.
  const bool checks_every_line_;
  std::string rule_;
  uint64_t row_count_ = 0;
  uint64_t empty_row_count_ = 0;
  bool has_footer_ = false;
  bool has_quoted_cell_ = false;
  bool last_row_is_total_ = false;
  bool distinguishes_null_ = false;
  uint64_t quoted_empty_line_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RecordReader>> OpenDelimitedReader(
    TextInput input, const InputOptions& options, const ExpectedColumns& expected_columns) {
  ZIPPER_ASSIGN_OR_RETURN(FileLayout layout, DetectLayout(input, options, expected_columns));
  return std::make_unique<DelimitedReader>(std::move(input), std::move(layout),
                                           expected_columns.keep_empty_rows);
}

}  // namespace zipper::formats
