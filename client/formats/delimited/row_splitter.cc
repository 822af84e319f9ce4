#include "client/formats/delimited/row_splitter.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "client/formats/delimited/decorations.h"
#include "client/formats/delimited/escapes.h"
#include "client/formats/io/input_limits.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr size_t kStride = 32;
constexpr size_t kNotFound = std::string_view::npos;

// Returns a bit mask of the delimiters, line terminators, quotes, backslashes and NULs among the
// next kStride bytes of `text`.
uint32_t FindSpecialBytes(const char* text, char delimiter) {
  uint32_t special_mask = 0;
#ifdef __SSE2__
  for (size_t half = 0; half < kStride; half += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text + half));
    const auto equals = [&](char c) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)); };
    const __m128i matches =
        equals(delimiter) | equals('\n') | equals('\r') | equals('"') | equals('\\') | equals('\0');
    special_mask |= static_cast<uint32_t>(_mm_movemask_epi8(matches)) << half;
  }
#else
  for (size_t i = 0; i < kStride; ++i) {
    const char c = text[i];
    special_mask |=
        uint32_t{c == delimiter || c == '\n' || c == '\r' || c == '"' || c == '\\' || c == '\0'}
        << i;
  }
#endif
  return special_mask;
}

// Returns whether `text` starts with "null" in any case.
// REQUIRES: four bytes are readable at `text`.
bool StartsWithNullWord(const char* text) {
  constexpr auto kLowercaseBits = std::bit_cast<uint32_t>(std::array{' ', ' ', ' ', ' '});
  constexpr auto kNullWord = std::bit_cast<uint32_t>(std::array{'n', 'u', 'l', 'l'});
  uint32_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return (word | kLowercaseBits) == kNullWord;
}

// Returns the offset of the quote that closes the field whose content starts at `offset`, or
// kNotFound.
size_t FindClosingQuote(std::string_view text, size_t offset, bool has_escapes) {
  while (true) {
    offset = has_escapes ? text.find_first_of("\"\\", offset) : text.find('"', offset);
    if (offset == kNotFound) return offset;
    if (text[offset] == '"' && (offset + 1 == text.size() || text[offset + 1] != '"'))
      return offset;
    offset += 2;
  }
}

}  // namespace

RowSplitter::RowSplitter(Dialect dialect)
    : dialect_(std::move(dialect)),
      unquoted_kind_(dialect_.has_null_marker && !dialect_.may_be_hand_edited ? Cell::kText
                                                                              : Cell::kUnquoted),
      empty_kind_(!dialect_.has_null_marker || dialect_.empty_is_null         ? Cell::kNull
                  : dialect_.may_be_hand_edited && dialect_.empty_may_be_null ? Cell::kEmpty
                                                                              : Cell::kText),
      use_fast_path_(dialect_.delimiter != ' ' && !dialect_.trim),
      cells_(kMaxFields + kStride) {}

absl::StatusOr<size_t> RowSplitter::SplitRow(std::string_view text, bool at_eof) {
  line_count_ = 1;
  quoted_count_ = 0;
  is_terminated_ = true;
  if (const size_t size = use_fast_path_ ? SplitSimpleRow(text) : 0; size > 0) return size;
  if (!dialect_.column_spans.empty()) return SplitFixedWidthRow(text, at_eof);
  return SplitGeneralRow(text, at_eof);
}

// The fast path, for a row without quotes or escapes. Returns 0 for any other row.
size_t RowSplitter::SplitSimpleRow(std::string_view text) {
  const char delimiter = dialect_.delimiter;
  const char* const end = text.data() + text.size();
  const char* field = text.data();
  Cell* cell = cells_.data();
  may_have_marker_ = !dialect_.null_texts.empty();
  for (const char* chunk = field; chunk < end; chunk += kStride) {
    for (uint32_t special_mask = FindSpecialBytes(chunk, delimiter); special_mask != 0;
         special_mask &= special_mask - 1) {
      const char* const special = chunk + std::countr_zero(special_mask);
      if (special + 1 >= end) return 0;
      const char c = *special;
      if (c != delimiter && c != '\n') [[unlikely]] {
        if (NeedsGeneralPath(special)) return 0;
        if (c != '\r') {
          may_have_marker_ |= special == field;
          continue;
        }
      }
      if (StartsWithNullWord(field)) [[unlikely]]
        may_have_marker_ = true;
      *cell++ = {{field, special}, special == field ? empty_kind_ : unquoted_kind_};
      field = special + 1;
      if (c == delimiter) continue;
      cell_count_ = cell - cells_.data();
      if (cell_count_ > kMaxFields) return 0;
      if (may_have_marker_ && !ClassifyMarkers()) return 0;
      return field - text.data() + (c == '\r' && *field == '\n' ? 1 : 0);
    }
    if (cell >= &cells_[kMaxFields]) return 0;
  }
  return 0;
}

bool RowSplitter::NeedsGeneralPath(const char* special) const {
  if (*special == '\r') return special[1] != '\n' && dialect_.lone_cr_is_text;
  if (*special == '"') return dialect_.quotes != Dialect::kUnused;
  return *special == '\\' && (dialect_.has_null_marker || dialect_.escapes != Dialect::kUnused);
}

[[gnu::noinline]] bool RowSplitter::ClassifyMarkers() {
  return std::ranges::all_of(std::span(cells_).first(cell_count_),
                             [&](Cell& cell) { return ClassifyMarker(cell).ok(); });
}

bool RowSplitter::IsBlank(char c) const {
  return c == ' ' || (c == '\t' && dialect_.delimiter != '\t');
}

bool RowSplitter::IsFieldTerminator(char c) const {
  return c == dialect_.delimiter || c == '\n' || c == '\r' ||
         (c == '\t' && dialect_.delimiter == ' ');
}

absl::StatusOr<size_t> RowSplitter::SplitGeneralRow(std::string_view text, bool at_eof) {
  // Unquoting and unescaping only shorten text, so after this reservation `scratch_` never
  // reallocates and the cells' views into it stay valid.
  scratch_.clear();
  if (scratch_.capacity() < text.size()) scratch_.reserve(text.size());
  cell_count_ = 0;
  const bool is_space_delimited = dialect_.delimiter == ' ';
  size_t offset = 0;
  while (true) {
    size_t content_begin = offset;
    if (is_space_delimited || dialect_.trim || !dialect_.has_null_marker) {
      while (content_begin < text.size() && IsBlank(text[content_begin])) ++content_begin;
    }
    if (is_space_delimited || dialect_.trim) offset = content_begin;
    if (is_space_delimited && cell_count_ > 0 &&
        (offset == text.size() || IsFieldTerminator(text[offset]))) {
      break;
    }
    if (cell_count_ == kMaxFields) {
      return MakeError(Reason::kTooLarge, "the row has more than ", kMaxFields, " fields");
    }
    Quoting quoting = Quoting::kUnquoted;
    if (content_begin < text.size() && text[content_begin] == '"' &&
        dialect_.quotes != Dialect::kUnused) {
      ZIPPER_ASSIGN_OR_RETURN(quoting, ParseQuotedField(text, at_eof, content_begin));
      if (quoting == Quoting::kIncomplete) return 0;
      if (quoting == Quoting::kQuoted) offset = content_begin;
    }
    if (quoting == Quoting::kUnquoted) {
      ZIPPER_RETURN_IF_ERROR(ParseUnquotedField(text, at_eof, offset));
    }
    if (offset == text.size() || text[offset] == '\n' || text[offset] == '\r') break;
    ++offset;
  }
  // A program that quotes every field may have no way to write NULL other than "".
  if (quoted_count_ == cell_count_ && dialect_.empty_may_be_null) {
    for (Cell& cell : std::span(cells_).first(cell_count_)) {
      if (cell.text.empty() && !cell.is_null()) cell.kind = Cell::kLikelyText;
    }
  }
  return FinishRow(text, at_eof, offset);
}

absl::StatusOr<size_t> RowSplitter::SplitFixedWidthRow(std::string_view text, bool at_eof) {
  const std::string_view line = GetFirstLine(text);
  const size_t size = FinishRow(text, at_eof, line.size());
  if (size == 0) return 0;
  ZIPPER_RETURN_IF_ERROR(SplitFixedWidthLine(line, dialect_.column_spans, fixed_width_fields_));
  cell_count_ = 0;
  for (const std::string_view field : fixed_width_fields_) {
    cells_[cell_count_] = {field, field.empty() ? empty_kind_ : unquoted_kind_};
    ZIPPER_RETURN_IF_ERROR(ClassifyMarker(cells_[cell_count_++]));
  }
  return size;
}

size_t RowSplitter::FinishRow(std::string_view text, bool at_eof, size_t offset) {
  is_terminated_ = offset < text.size();
  if (offset + 1 >= text.size()) return at_eof ? text.size() : 0;
  return offset + (text.substr(offset, 2) == "\r\n" ? 2 : 1);
}

absl::Status RowSplitter::ClassifyMarker(Cell& cell) const {
  if (std::ranges::contains(dialect_.null_texts, cell.text)) {
    cell.kind = Cell::kNull;
  } else if (cell.text == "NULL" || cell.text == "null") {
    cell.kind = dialect_.null_word_kind.value_or(cell.kind);
  } else if (cell.text == "\\N" && dialect_.may_have_null_marker) {
    cell.kind = Cell::kMaybeNull;
  } else if (cell.text == std::string_view("\0", 1) && !dialect_.nul_is_text) {
    if (dialect_.may_be_bcp) {
      return MakeError(Reason::kBadRow, "field ", cell_count_,
                       " is a NUL byte; pass --format plain if it is bcp's empty string, or "
                       "--format tsv if it is text");
    }
    if (!dialect_.has_null_marker) cell = {cell.text.substr(1), Cell::kText};
  }
  return absl::OkStatus();
}

absl::Status RowSplitter::MakeAmbiguousQuoteError(std::string_view field) const {
  return MakeError(Reason::kBadRow, "field ", cell_count_ + 1, " contains ", ToPrintable(field),
                   ", whose quotes may enclose it or be text; pass --format csv if they enclose it",
                   dialect_.has_null_marker
                       ? " (with --escapes for MySQL's INTO OUTFILE), or --format tsv"
                       : ", or --format plain",
                   " if they are text");
}

absl::Status RowSplitter::MakeAmbiguousEscapeError(std::string_view field) const {
  return MakeError(Reason::kBadRow, "field ", cell_count_ + 1, " contains ", ToPrintable(field),
                   ", whose backslashes may be escapes or text; pass --escapes or --no-escapes");
}

absl::Status RowSplitter::MakeInvalidEscapeError(std::string_view field) const {
  return MakeError(Reason::kBadRow, "field ", cell_count_ + 1, " contains ", ToPrintable(field),
                   ", which has an invalid escape sequence; if backslashes are text in this file, ",
                   dialect_.escapes_declared ? "remove --escapes" : "pass --no-escapes");
}

absl::StatusOr<RowSplitter::Quoting> RowSplitter::ParseQuotedField(std::string_view text,
                                                                   bool at_eof, size_t& offset) {
  const size_t closing_quote = FindClosingQuote(text, offset + 1, dialect_.escapes_declared);
  std::string_view content =
      text.substr(offset + 1, closing_quote == kNotFound ? kNotFound : closing_quote - offset - 1);
  size_t next = closing_quote == kNotFound ? text.size() : closing_quote + 1;
  if (dialect_.delimiter != ' ') {
    while (next < text.size() && IsBlank(text[next])) ++next;
  }
  const bool is_closed =
      closing_quote != kNotFound && (next == text.size() || IsFieldTerminator(text[next]));
  const bool quoting_unknown = dialect_.quotes == Dialect::kUnknown;
  // Two stray quotes on different rows would otherwise merge the rows between them into one field.
  const bool spans_rows =
      quoting_unknown && content.contains(dialect_.delimiter) && content.contains('\n');
  if (next == text.size() && !at_eof && !spans_rows) return Quoting::kIncomplete;
  if (quoting_unknown) {
    if (!is_closed) {
      dialect_.quotes = Dialect::kUnused;
      return Quoting::kUnquoted;
    }
    const bool needs_quotes = content.find_first_of("\",\t\r\n") != kNotFound;
    if (!needs_quotes || spans_rows || has_decoded_escape_ || dialect_.escapes_declared) {
      return MakeAmbiguousQuoteError(text.substr(offset, next - offset));
    }
    dialect_.quotes = Dialect::kUsed;
    // MySQL may still have written the file, with escapes within the quotes.
    if (dialect_.escapes == Dialect::kUsed) dialect_.escapes = Dialect::kUnknown;
  }
  if (!is_closed) {
    return MakeError(
        Reason::kBadRow, "field ", cell_count_ + 1, " opens a quote ",
        closing_quote == kNotFound ? "that is never closed"
                                   : "and continues after the closing quote",
        ": ", ToPrintable(text.substr(offset)), "; write a quote within quotes as \"\", or pass ",
        content.contains('\\') && !dialect_.escapes_declared ? R"(--escapes if it is written as \")"
                                                             : "--format plain if quotes are text");
  }
  if (content.contains('\n')) line_count_ += std::ranges::count(content, '\n');
  if (dialect_.escapes == Dialect::kUnknown && content.contains('\\')) {
    if (Decode(content, true)) return MakeAmbiguousEscapeError(content);
    dialect_.escapes = Dialect::kUnused;
  }
  if (dialect_.escapes_declared) {
    const std::optional<std::string_view> decoded = Decode(content, true);
    if (!decoded) return MakeInvalidEscapeError(content);
    content = *decoded;
  } else if (content.contains('"')) {
    const size_t begin = scratch_.size();
    for (size_t i = 0; i < content.size(); i += content[i] == '"' ? 2 : 1) scratch_ += content[i];
    content = std::string_view(scratch_).substr(begin);
  }
  if (dialect_.strip_tab_prefix && content.starts_with('\t')) content.remove_prefix(1);
  const bool is_null =
      content.empty() ? std::ranges::contains(dialect_.null_texts, "\"\"")
                      : dialect_.has_null_marker && !dialect_.escapes_declared && content == "\\N";
  cells_[cell_count_++] = {content, is_null ? Cell::kNull : Cell::kText};
  ++quoted_count_;
  offset = next;
  return Quoting::kQuoted;
}

absl::Status RowSplitter::ParseUnquotedField(std::string_view text, bool at_eof, size_t& offset) {
  const size_t begin = offset;
  bool has_backslash = false;
  const auto is_lone_cr = [&] {
    return dialect_.lone_cr_is_text && text[offset] == '\r' && offset + 1 < text.size() &&
           text[offset + 1] != '\n';
  };
  for (; offset < text.size() && (!IsFieldTerminator(text[offset]) || is_lone_cr()); ++offset) {
    if (text[offset] != '\\') continue;
    has_backslash = true;
    if (dialect_.escapes != Dialect::kUsed || offset + 1 == text.size()) continue;
    if (text[++offset] == '\n') ++line_count_;
  }
  if (offset == text.size() && !at_eof) return absl::OkStatus();
  std::string_view field = text.substr(begin, offset - begin);
  while (dialect_.trim && !field.empty() && IsBlank(field.back())) field.remove_suffix(1);
  const bool is_null_marker =
      (dialect_.has_null_marker || dialect_.delimiter == ' ') && field == "\\N";
  if (is_null_marker) {
    if (dialect_.quotes == Dialect::kUnknown && !dialect_.escapes_declared) {
      dialect_.quotes = Dialect::kUnused;
    }
    cells_[cell_count_++] = {field, Cell::kNull};
    return absl::OkStatus();
  }
  // In tab-separated text with quotes, MySQL would have quoted a field that has an escape.
  const bool is_literal = dialect_.escapes == Dialect::kUnused ||
                          (dialect_.escapes == Dialect::kUnknown && dialect_.has_null_marker &&
                           dialect_.quotes == Dialect::kUsed);
  if (has_backslash && !is_literal && field != "\\N" &&
      !std::ranges::contains(dialect_.null_texts, field)) {
    return AddEscapedField(field, offset < text.size() ? text[offset] : '\0');
  }
  cells_[cell_count_] = {field, field.empty() ? empty_kind_ : unquoted_kind_};
  return ClassifyMarker(cells_[cell_count_++]);
}

std::optional<std::string_view> RowSplitter::Decode(std::string_view field, bool is_quoted) {
  // A tab-separated file that is known to have escapes may have any of them.
  const bool accepts_any_escape =
      dialect_.escapes_declared ||
      (dialect_.escapes == Dialect::kUsed && dialect_.delimiter != '\x01');
  const size_t begin = scratch_.size();
  for (size_t i = 0; i < field.size(); ++i) {
    std::optional<char> c = field[i];
    if (c == '\\') {
      const char letter = ++i < field.size() ? field[i] : 'x';
      const bool is_valid =
          accepts_any_escape || IsTypicalEscape(letter, is_quoted ? ',' : dialect_.delimiter);
      c = is_valid ? Unescape(letter, dialect_.delimiter) : std::nullopt;
    } else if (c == '"' && is_quoted) {
      // MySQL reads a doubled quote, but never writes one.
      ++i;
      if (!dialect_.escapes_declared) c.reset();
    }
    if (!c) {
      scratch_.resize(begin);
      return std::nullopt;
    }
    scratch_ += *c;
  }
  return std::string_view(scratch_).substr(begin);
}

absl::Status RowSplitter::AddEscapedField(std::string_view field, char next_byte) {
  const std::optional<std::string_view> decoded = Decode(field, false);
  if (dialect_.escapes == Dialect::kUnknown) {
    const bool may_escape_line_feed = !decoded && field.ends_with('\\') && next_byte == '\n' &&
                                      IsTypicalEscape('\n', dialect_.delimiter) &&
                                      Decode(field.substr(0, field.size() - 1), false);
    if (decoded || may_escape_line_feed) return MakeAmbiguousEscapeError(field);
  } else if (!decoded && (has_decoded_escape_ || dialect_.escapes_declared ||
                          dialect_.quotes == Dialect::kUnused)) {
    return MakeInvalidEscapeError(field);
  }
  has_decoded_escape_ |= decoded.has_value();
  if (!decoded) dialect_.escapes = Dialect::kUnused;
  cells_[cell_count_++] = {decoded.value_or(field), Cell::kText};
  return absl::OkStatus();
}

}  // namespace zipper::formats
