#include "client/formats/output/table_writer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "client/formats/text/terminal_text.h"
#include "model/assert.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr size_t kPageRows = 1000;
constexpr size_t kPageBytes = size_t{1} << 20;
constexpr size_t kMaxColumnWidth = 60;
constexpr size_t kColumnGap = 2;

bool IsNumeric(Type type) {
  return type == Type::kInt || type == Type::kDecimal || type == Type::kDouble;
}

}  // namespace

TableWriter::TableWriter(std::vector<ColumnDef> columns, const WriterOptions& options,
                         TextSink sink)
    : columns_(std::move(columns)), options_(options), sink_(std::move(sink)) {
  for (const ColumnDef& column : columns_) {
    widths_.push_back(options_.header ? AppendForTerminal(column.name, scratch_) : 0);
  }
}

std::string_view TableWriter::FormatCell(Type type, Value value) {
  if (value.null) return "NULL";
  if (IsText(type)) return value.text == "NULL" ? "\"NULL\"" : value.text;
  scratch_.clear();
  AppendValue(type, value, options_.zone, scratch_);
  return scratch_;
}

void TableWriter::AddText(std::string_view text, TextStyle style) {
  const size_t width = AppendForTerminal(text, text_);
  cells_.push_back({text_.size(), width, style});
}

void TableWriter::AddValue(Type type, Value value) {
  AddText(FormatCell(type, value), value.null ? TextStyle::kFaint : TextStyle::kPlain);
}

absl::Status TableWriter::EndRow() {
  ZIPPER_ASSERT(columns_.empty() || cells_.size() % columns_.size() == 0);
  const bool page_is_full =
      cells_.size() >= kPageRows * columns_.size() || text_.size() >= kPageBytes;
  return page_is_full ? PrintPage() : absl::OkStatus();
}

absl::Status TableWriter::Write(std::span<const Column* const> columns) {
  const size_t row_count = columns.empty() ? 0 : columns.front()->size();
  for (size_t row = 0; row < row_count; ++row) {
    for (const Column* column : columns) AddValue(column->type, (*column)[row]);
    ZIPPER_RETURN_IF_ERROR(EndRow());
  }
  return absl::OkStatus();
}

absl::Status TableWriter::Finish() { return PrintPage(); }

void TableWriter::PrintCell(size_t column, std::string_view text, size_t width, TextStyle style) {
  constexpr auto kAnsiCodes =
      std::to_array<std::string_view>({"", "\x1b[1m", "\x1b[2m", "\x1b[1;33m", "\x1b[36m"});
  const size_t padding = widths_[column] - std::min(width, widths_[column]);
  const bool align_right = IsNumeric(columns_[column].type);
  if (align_right) pending_spaces_ += padding;
  if (!text.empty()) {
    const bool styled = options_.color && style != TextStyle::kPlain;
    page_.append(std::exchange(pending_spaces_, 0), ' ');
    if (styled) page_ += kAnsiCodes.at(std::to_underlying(style));
    page_ += text;
    if (styled) page_ += "\x1b[0m";
  }
  pending_spaces_ += (align_right ? 0 : padding) + kColumnGap;
}

void TableWriter::PrintLineEnd() {
  pending_spaces_ = 0;
  page_ += '\n';
}

void TableWriter::PrintHeader() {
  if (started_) PrintLineEnd();
  std::string text;
  for (size_t i = 0; i < columns_.size(); ++i) {
    text.clear();
    const size_t width = AppendForTerminal(columns_[i].name, text);
    PrintCell(i, text, width, TextStyle::kBold);
  }
  PrintLineEnd();
  for (size_t i = 0; i < columns_.size(); ++i) {
    text.clear();
    for (size_t n = 0; n < widths_[i]; ++n) text += "─";
    PrintCell(i, text, widths_[i], TextStyle::kFaint);
  }
  PrintLineEnd();
}

absl::Status TableWriter::PrintPage() {
  bool widened = !started_;
  for (size_t i = 0; i < cells_.size(); ++i) {
    size_t& width = widths_[i % columns_.size()];
    const size_t required_width = std::min(cells_[i].width, kMaxColumnWidth);
    widened = widened || required_width > width;
    width = std::max(width, required_width);
  }
  page_.clear();
  if (widened && options_.header) PrintHeader();
  started_ = true;
  size_t begin = 0;
  for (size_t i = 0; i < cells_.size(); ++i) {
    const BufferedCell& cell = cells_[i];
    const size_t column = i % columns_.size();
    PrintCell(column, {text_.data() + begin, cell.end - begin}, cell.width, cell.style);
    if (column + 1 == columns_.size()) PrintLineEnd();
    begin = cell.end;
  }
  cells_.clear();
  text_.clear();
  return sink_(page_);
}

}  // namespace zipper::formats
