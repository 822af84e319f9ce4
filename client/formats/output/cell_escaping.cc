#include "client/formats/output/cell_escaping.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "model/assert.h"
#include "model/error.h"
#include "model/json.h"

namespace zipper::formats {
namespace {

// Each predicate accepts one byte or a vector of 16.
using ByteVector [[gnu::vector_size(16)]] = uint8_t;
template <uint8_t... Bytes>
constexpr auto kOneOf = [](auto c) { return ((c == Bytes) | ...); };
constexpr auto kCsvSpecial = kOneOf<',', '"', '\n', '\r'>;
constexpr auto kTsvSpecial = kOneOf<'\\', '\t', '\n', '\r'>;
constexpr auto kHiveSpecial = kOneOf<'\\', '\x01', '\n', '\r'>;
constexpr auto kJsonSpecial = [](auto c) { return kOneOf<'\\', '"'>(c) | (c < ' '); };

template <typename Predicate>
bool ContainsAny(std::string_view text, Predicate is_special) {
  if (text.size() < sizeof(ByteVector)) {
    return std::ranges::any_of(text, [&](uint8_t c) { return is_special(c) != 0; });
  }
  const auto matches_at = [&](size_t offset) {
    ByteVector bytes;
    std::memcpy(&bytes, text.data() + offset, sizeof bytes);
    const auto halves = std::bit_cast<std::array<uint64_t, 2>>(is_special(bytes));
    return (halves[0] | halves[1]) != 0;
  };
  const size_t last_offset = text.size() - sizeof(ByteVector);
  for (size_t offset = 0; offset < last_offset; offset += sizeof(ByteVector)) {
    if (matches_at(offset)) return true;
  }
  return matches_at(last_offset);
}

// Returns whether a reader could trim the unquoted `text`, or mistake it for NULL, \N, PostgreSQL's
// \., a BOM, a rule of dashes or a footer such as (2 rows).
bool HasAmbiguousBoundary(std::string_view text) {
  if (text.empty() || static_cast<uint8_t>(text.back()) <= ' ') return true;
  static constexpr auto kMayBeAmbiguous = [] {
    std::array<bool, 256> table{};
    std::ranges::fill_n(table.begin(), ' ' + 1, true);
    for (const uint8_t c : std::string_view("Nn-(\\\xEF")) table[c] = true;
    return table;
  }();
  const auto first = static_cast<uint8_t>(text.front());
  if (!kMayBeAmbiguous[first]) return false;
  return first <= ' ' || first == '\\' || text.starts_with("\xEF\xBB\xBF") || text == "NULL" ||
         text == "null" || text.starts_with("--") || (first == '(' && text.contains(" row"));
}

// Hive decodes only \n and \r as control characters. Like PostgreSQL, it reads any other escaped
// byte as itself.
template <typename Predicate>
void AppendEscaped(std::string_view text, Predicate is_special, std::string& out) {
  size_t unescaped_begin = 0;
  for (size_t i = ContainsAny(text, is_special) ? 0 : text.size(); i < text.size(); ++i) {
    if (is_special(static_cast<uint8_t>(text[i])) == 0) continue;
    out.append(text.substr(unescaped_begin, i - unescaped_begin));
    out += '\\';
    const size_t letter_index = std::string_view("\n\r\t").find(text[i]);
    out += letter_index == std::string_view::npos ? text[i] : "nrt"[letter_index];
    unescaped_begin = i + 1;
  }
  out.append(text.substr(unescaped_begin));
}

void AppendQuoted(std::string_view opening, std::string_view text, std::string& out) {
  out += opening;
  for (size_t offset = text.find('"'); offset != std::string_view::npos; offset = text.find('"')) {
    out.append(text.substr(0, offset + 1));
    out += '"';
    text.remove_prefix(offset + 1);
  }
  out += text;
  out += '"';
}

[[gnu::flatten]] void AppendCsv(std::string_view text, std::string& out) {
  if (HasAmbiguousBoundary(text) || ContainsAny(text, kCsvSpecial)) {
    AppendQuoted("\"", text, out);
  } else {
    out += text;
  }
}

// Returns whether a spreadsheet imports `text` unchanged. Formulas, numbers, currency amounts and
// most dates do not start with a letter.
bool IsSpreadsheetSafe(std::string_view text) {
  if (text.empty()) return true;
  int32_t first_code_point = 0;
  utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                   &first_code_point);
  const utf8proc_category_t category = utf8proc_category(first_code_point);
  if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_LO) return false;
  if (absl::EqualsIgnoreCase(ToAbsl(text), "true") ||
      absl::EqualsIgnoreCase(ToAbsl(text), "false")) {
    return false;
  }
  constexpr auto kMonthPrefixes = std::to_array<const char*>(
      {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"});
  const auto starts_with_month = [&](const char* month) {
    return absl::StartsWithIgnoreCase(ToAbsl(text), month);
  };
  return std::ranges::none_of(text, absl::ascii_isdigit) ||
         std::ranges::none_of(kMonthPrefixes, starts_with_month);
}

}  // namespace

std::string_view GetNullText(OutputFormat format) {
  if (format == OutputFormat::kTsv || format == OutputFormat::kHive) return "\\N";
  return format == OutputFormat::kJson ? "null" : "";
}

void AppendTabPrefixedCell(std::string_view text, std::string& out) {
  AppendQuoted("\"\t", text, out);
}

void AppendTextCell(OutputFormat format, std::string_view text, std::string& out) {
  ZIPPER_ASSERT(format != OutputFormat::kTable);
  if (format == OutputFormat::kTsv) {
    // An unescaped leading quote would be detected as a spreadsheet's quoting.
    if (text.starts_with('"')) out += '\\';
    AppendEscaped(text, kTsvSpecial, out);
  } else if (format == OutputFormat::kHive) {
    AppendEscaped(text, kHiveSpecial, out);
  } else if (format == OutputFormat::kJson) {
    if (ContainsAny(text, kJsonSpecial)) return AppendJsonString(text, out);
    out += '"';
    out += text;
    out += '"';
  } else if (format == OutputFormat::kExcel && !IsSpreadsheetSafe(text)) {
    AppendTabPrefixedCell(text, out);
  } else if (format == OutputFormat::kExcel && ContainsAny(text, kOneOf<';', '\t'>)) {
    // Some spreadsheets also split at these characters, and the remainder could be a formula.
    AppendQuoted("\"", text, out);
  } else {
    AppendCsv(text, out);
  }
}

bool CanWriteVerbatim(OutputFormat format, const Column& column) {
  if (format == OutputFormat::kTsv || format == OutputFormat::kHive) {
    if (std::ranges::any_of(column.nulls, [](uint8_t is_null) { return is_null != 0; })) {
      return false;
    }
    return format == OutputFormat::kTsv
               ? !ContainsAny(column.text, kOneOf<'\\', '\t', '\n', '\r', '"'>)
               : !ContainsAny(column.text, kHiveSpecial);
  }
  if (format != OutputFormat::kCsv || ContainsAny(column.text, kCsvSpecial)) return false;
  size_t begin = 0;
  for (size_t row = 0; row < column.ends.size(); ++row) {
    const std::string_view text(column.text.data() + begin, column.ends[row] - begin);
    const bool is_null = row < column.nulls.size() && column.nulls[row] != 0;
    if (is_null ? !text.empty() : HasAmbiguousBoundary(text)) return false;
    begin = column.ends[row];
  }
  return true;
}

}  // namespace zipper::formats
