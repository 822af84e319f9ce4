// Splits delimited text into rows of cells.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/delimited/dialect.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// Splits one row at a time, and resolves the dialect's kUnknown settings from the fields that it
// reads.
class RowSplitter {
 public:
  explicit RowSplitter(Dialect dialect);

  // Splits the first row of `text`. Returns its size in bytes including the line terminator, or 0
  // if the row may continue beyond `text`. Errors carry no location.
  // REQUIRES: `text` is followed by TextInput::kPadding readable bytes.
  absl::StatusOr<size_t> SplitRow(std::string_view text, bool at_eof);

  const Dialect& dialect() const { return dialect_; }

  // These describe the last row split. Its cells point into that row's text or into this object.
  std::span<const Cell> cells() const { return {cells_.data(), cell_count_}; }
  uint64_t line_count() const { return line_count_; }
  bool is_terminated() const { return is_terminated_; }  // By an unescaped line terminator.
  size_t quoted_count() const { return quoted_count_; }  // The number of quoted cells.

 private:
  enum class Quoting { kQuoted, kUnquoted, kIncomplete };

  size_t SplitSimpleRow(std::string_view text);
  // Returns whether the fast path cannot handle the quote, backslash, NUL or CR at `special`.
  bool NeedsGeneralPath(const char* special) const;
  // Calls ClassifyMarker for each cell. Returns false on an error, which the general path reports.
  bool ClassifyMarkers();
  absl::StatusOr<size_t> SplitGeneralRow(std::string_view text, bool at_eof);
  absl::StatusOr<Quoting> ParseQuotedField(std::string_view text, bool at_eof, size_t& offset);
  absl::Status ParseUnquotedField(std::string_view text, bool at_eof, size_t& offset);
  absl::StatusOr<size_t> SplitFixedWidthRow(std::string_view text, bool at_eof);
  // Returns the size of the row whose fields end at `offset`, as SplitRow does.
  size_t FinishRow(std::string_view text, bool at_eof, size_t offset);
  // `next_byte` follows `field` in the file.
  absl::Status AddEscapedField(std::string_view field, char next_byte);
  // Appends `field` to `scratch_` and returns it, or returns nullopt if it has an invalid escape.
  std::optional<std::string_view> Decode(std::string_view field, bool is_quoted);
  // Sets the kind of the unquoted `cell` if it is, or may be, NULL or bcp's empty string.
  absl::Status ClassifyMarker(Cell& cell) const;
  absl::Status MakeAmbiguousQuoteError(std::string_view field) const;
  absl::Status MakeAmbiguousEscapeError(std::string_view field) const;
  absl::Status MakeInvalidEscapeError(std::string_view field) const;
  bool IsBlank(char c) const;
  bool IsFieldTerminator(char c) const;

  Dialect dialect_;
  Cell::Kind unquoted_kind_;
  Cell::Kind empty_kind_;
  bool use_fast_path_;
  std::vector<Cell> cells_;
  size_t cell_count_ = 0;
  uint64_t line_count_ = 0;
  size_t quoted_count_ = 0;
  bool is_terminated_ = true;
  bool may_have_marker_ = false;  // The current row of the fast path needs ClassifyMarkers.
  bool has_decoded_escape_ = false;
  std::string scratch_;
  std::vector<std::string_view> fixed_width_fields_;
};

}  // namespace zipper::formats
