#include "client/formats/delimited/escapes.h"

namespace zipper::formats {
namespace {

// `offset` may be out of range, or wrap around from 0.
bool IsFieldBoundary(std::string_view text, size_t offset, char delimiter) {
  return offset >= text.size() || text[offset] == delimiter || text[offset] == '\n' ||
         text[offset] == '\r';
}

bool IsNullMarkerAt(std::string_view text, size_t offset, char delimiter) {
  return text.substr(offset, 2) == "\\N" && IsFieldBoundary(text, offset - 1, delimiter) &&
         IsFieldBoundary(text, offset + 2, delimiter);
}

}  // namespace

std::optional<char> Unescape(char letter, char delimiter) {
  using std::string_view_literals::operator""sv;
  constexpr std::string_view kEscapeLetters = "\\tnrbfv0\"\t\n\r";
  constexpr std::string_view kEscapedCharacters = "\\\t\n\r\b\f\v\0\"\t\n\r"sv;
  if (letter == delimiter) return letter;
  const size_t index = kEscapeLetters.find(letter);
  if (index == std::string_view::npos) return std::nullopt;
  return kEscapedCharacters[index];
}

bool IsTypicalEscape(char letter, char delimiter) {
  std::string_view letters = "\\\"0\n";
  if (delimiter == '\t') letters = "\\\"0\ntnrbfv";
  if (delimiter == '\x01') letters = "\\nr";
  return letter == delimiter || letters.contains(letter);
}

bool HasNullMarkerField(std::string_view text, char delimiter) {
  for (size_t offset = text.find('\\'); offset < text.size();
       offset = text.find('\\', offset + 1)) {
    if (IsNullMarkerAt(text, offset, delimiter)) return true;
  }
  return false;
}

Dialect::Usage DetectEscapes(std::string_view text, char delimiter, bool looks_exported) {
  const bool is_tsv = delimiter == '\t';
  // An export never has an unescaped carriage return.
  bool uses_escapes = looks_exported && !text.contains('\r');
  for (size_t offset = text.find('\\'); offset < text.size() - 1 && !text.empty();
       offset = text.find('\\', offset + 2)) {
    const char letter = text[offset + 1];
    const bool starts_field = IsFieldBoundary(text, offset - 1, delimiter);
    if (IsNullMarkerAt(text, offset, delimiter)) {
      // Hive writes NULL as \N even when it escapes nothing else.
      uses_escapes |= is_tsv;
    } else if (!IsTypicalEscape(letter, delimiter) || (is_tsv && letter == '"' && !starts_field)) {
      return Dialect::kUnused;
    } else if (is_tsv) {
      uses_escapes |= letter == '\\' || letter == '"';
    } else {
      // Two backslashes that start a field may be a network path, as in \\server\reports.
      uses_escapes |= letter == delimiter || (letter == '\\' && !starts_field);
    }
  }
  // A CSV file has escapes only if the user says so.
  return uses_escapes && (is_tsv || delimiter == '\x01') ? Dialect::kUsed : Dialect::kUnknown;
}

}  // namespace zipper::formats
