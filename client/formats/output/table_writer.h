// Writes rows as an aligned table for a terminal.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/output/block_writer.h"

namespace zipper::formats {

enum class TextStyle { kPlain, kBold, kFaint, kHighlighted, kDiagram };

// Computes column widths for one page of rows at a time, and repeats the header if a later page
// needs wider columns. Never truncates: a very long cell shifts the rest of its row.
class TableWriter final : public BlockWriter {
 public:
  TableWriter(std::vector<ColumnDef> columns, const WriterOptions& options, TextSink sink);

  absl::Status Write(std::span<const Column* const> columns) override;
  absl::Status Finish() override;

  // For tables with styled cells or diagrams: add one cell for each column, then call EndRow.
  void AddText(std::string_view text, TextStyle style = TextStyle::kPlain);
  void AddValue(Type type, Value value);
  absl::Status EndRow();
  // Formats `value` as a cell, before escaping. The result is valid until the next call.
  std::string_view FormatCell(Type type, Value value);

 private:
  struct BufferedCell {
    size_t end = 0;  // The end offset in `text_`.
    size_t width = 0;
    TextStyle style = TextStyle::kPlain;
  };

  absl::Status PrintPage();
  void PrintHeader();
  void PrintCell(size_t column, std::string_view text, size_t width, TextStyle style);
  void PrintLineEnd();

  const std::vector<ColumnDef> columns_;
  const WriterOptions options_;
  const TextSink sink_;
  std::vector<size_t> widths_;
  std::vector<BufferedCell> cells_;
  std::string text_;
  std::string scratch_;
  std::string page_;
  // Padding is deferred until text follows, so that no line ends in spaces.
  size_t pending_spaces_ = 0;
  bool started_ = false;
};

}  // namespace zipper::formats
