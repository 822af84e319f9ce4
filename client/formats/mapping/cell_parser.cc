#include "client/formats/mapping/cell_parser.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "client/formats/text/name_index.h"
#include "model/decimal.h"
#include "model/end_spellings.h"
#include "model/error.h"
#include "model/json.h"

namespace zipper::formats {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

template <typename... Parts>
absl::Status MakeValueError(std::string_view text, const Parts&... parts) {
  return MakeError(Reason::kBadRow, "\"", ToPrintable(text), "\" ", parts...);
}

std::string_view Trim(std::string_view text) {
  return ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
}

// These represent NULL in every type except string.
bool IsNullLiteral(std::string_view text) {
  return text.empty() || text == "\\N" || absl::EqualsIgnoreCase(ToAbsl(text), "null");
}

bool IsAllDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

// Returns whether the only punctuation in `digits` could be a thousands separator, as in 1,234 but
// not 0,234.
bool MayBeThousandsSeparator(std::string_view digits) {
  return digits.size() >= 5 && digits.size() <= 7 && digits[0] != '0' &&
         IsAllDigits(digits.substr(0, digits.size() - 4)) &&
         IsAllDigits(digits.substr(digits.size() - 3));
}

// Appends the digits of `integer_part` to `out`. Returns false unless its separators form groups of
// three digits.
bool AppendWithoutSeparators(std::string_view integer_part, std::string& out) {
  const auto first_separator = static_cast<size_t>(
      std::ranges::find_if_not(integer_part, absl::ascii_isdigit) - integer_part.begin());
  out.append(integer_part.substr(0, first_separator));
  if (first_separator == integer_part.size()) return true;
  if (first_separator == 0 || first_separator > 3 || integer_part[0] == '0' ||
      (integer_part.size() - first_separator) % 4 != 0) {
    return false;
  }
  for (size_t offset = first_separator; offset < integer_part.size(); offset += 4) {
    if (integer_part[offset] != integer_part[first_separator] ||
        !IsAllDigits(integer_part.substr(offset + 1, 3))) {
      return false;
    }
    out.append(integer_part.substr(offset + 1, 3));
  }
  return true;
}

absl::StatusOr<Value> ParseBool(std::string_view text) {
  // Even indexes are false and odd indexes are true.
  constexpr auto kBoolLiterals = std::to_array<absl::string_view>(
      {"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y", "否", "是", "0.0", "1.0"});
  for (size_t i = 0; i < kBoolLiterals.size(); ++i) {
    if (absl::EqualsIgnoreCase(ToAbsl(text), kBoolLiterals[i])) return Value::Int(i % 2);
  }
  return MakeValueError(text, "is not true or false");
}

// Returns whether `value`, the double nearest to the decimal `text`, prints as another number.
bool IsRoundedAsDouble(std::string_view text, Value value) {
  if (text.size() <= std::numeric_limits<double>::digits10) return false;
  const std::optional<Decimal> exact = ParseDecimal(text);
  const std::optional<Decimal> printed =
      ParseDecimal(FormatValue(Type::kDouble, value, absl::UTCTimeZone()));
  return !exact || !printed || exact->digits != printed->digits;
}

bool IsEpochNumber(std::string_view text) {
  const bool has_date_dash = text.size() > 4 && text[4] == '-';
  return !has_date_dash &&
         text.find_first_not_of("0123456789.", text.starts_with('-') ? 1 : 0) == kNotFound &&
         std::ranges::count(text, '.') < 2;
}

// Returns whether `text`, which is not a valid time, is a database's substitute for a missing one:
// MySQL's 0000-00-00 and 2021-00-00, or PostgreSQL's infinity.
bool IsTimePlaceholder(std::string_view text) {
  return text.starts_with("0000") || (text.size() >= 10 && text.substr(4, 6).contains("-00")) ||
         IsOpenEndMarker(text.substr(text.starts_with('-') ? 1 : 0));
}

absl::StatusOr<PreciseTime> ParseEpochTime(std::string_view text, int64_t unit_nanos) {
  const size_t point_offset = std::min(text.find('.'), text.size());
  int64_t integer_part = 0;
  absl::int128 nanos = 0;
  const bool is_valid = absl::SimpleAtoi(ToAbsl(text.substr(0, point_offset)), &integer_part);
  for (const char digit : text.substr(std::min(point_offset + 1, text.size()))) {
    if (nanos == 0 && integer_part != 0) {
      nanos = absl::int128(std::exchange(integer_part, 0)) * unit_nanos;
    }
    unit_nanos /= 10;
    nanos += (text[0] == '-' ? -1 : 1) * (digit - '0') * unit_nanos;
  }
  nanos += absl::int128(integer_part) * unit_nanos;
  const auto remainder = static_cast<int>(((nanos % 1000) + 1000) % 1000);
  const absl::int128 micros = (nanos - remainder) / 1000;
  if (!is_valid || micros < kFirstDay * kMicrosPerDay || micros >= (kLastDay + 1) * kMicrosPerDay) {
    return MakeValueError(text, "is not a time within the years 1 to 9999; check --epoch-unit");
  }
  return PreciseTime{{static_cast<int64_t>(micros), true}, remainder};
}

}  // namespace

absl::StatusOr<Value> CellParser::Parse(Type type, const Cell& cell, std::string_view column_name) {
  if (cell.is_null()) return Value::Null();
  if (cell.is_unreadable()) return MakeUnreadableCellError(cell);
  if (type == Type::kJson) return ParseJson(cell);
  if (cell.may_be_null_marker()) {
    ZIPPER_RETURN_IF_ERROR(CheckNullMarker(cell, type == Type::kString));
  }
  if (type == Type::kString) return Value::Text(cell.text);
  const std::string_view text = Trim(cell.text);
  if (IsNullLiteral(text)) return Value::Null();
  if (type == Type::kDate || type == Type::kTimestamp) {
    return ParseTimeValue(type, cell, column_name);
  }
  absl::StatusOr<Value> value =
      type == Type::kBool ? ParseBool(text) : ParseNumber(type, text, cell.is_literal());
  if (!value.ok() && IsNullText(text)) return Value::Null();
  if (type == Type::kDouble && cell.kind == Cell::kExactNumber && value.ok() &&
      IsRoundedAsDouble(text, *value)) {
    return MakeValueError(text, "would be rounded in a double column; use the type decimal");
  }
  return value;
}

bool CellParser::IsNullText(std::string_view text) const {
  return std::ranges::contains(options_.null_texts, text);
}

absl::Status CellParser::CheckNullMarker(const Cell& cell, bool is_string) {
  if (cell.kind != Cell::kMaybeNull) {
    // An export never has such a text in a column of another type.
    MarkerUses& uses = cell.text.empty() ? empty_text_uses_ : null_word_uses_;
    (is_string ? uses.as_string : uses.as_null) = true;
    if (!uses.as_string || !uses.as_null) return absl::OkStatus();
  } else if (!is_string) {
    return absl::OkStatus();
  }
  if (cell.text.empty()) {
    return MakeError(Reason::kBadRow,
                     "an empty field is NULL in columns of other types, so in a string column it "
                     "may be NULL or the empty string; pass --null ",
                     cell.kind == Cell::kEmpty ? "''" : R"('""')",
                     R"( to read it as NULL, or pass --null '\N' to keep it)");
  }
  if (cell.text == "\\N") {
    return MakeError(Reason::kBadRow,
                     R"(the unquoted \N may be NULL or text; pass --escapes for MySQL's INTO )"
                     R"(OUTFILE, --null '\N' if other backslashes are text, or --null '' to keep )"
                     "it as text");
  }
  // In CSV, --null '' keeps \N as text, which --null '\N' would read as NULL.
  const bool keeps_null_marker =
      cell.kind == Cell::kMaybeNull && IsNullText("") && (delimiter_ == ',' || delimiter_ == ';');
  return MakeError(Reason::kBadRow, "the unquoted word ", ToAbsl(cell.text),
                   " in a string column may be NULL or text; pass --null ", ToAbsl(cell.text),
                   " to read it as NULL, or pass ",
                   keeps_null_marker ? "--format csv" : R"(--null '\N')", " to keep it as text");
}

// The server validates and canonicalizes the text.
Value CellParser::ParseJson(const Cell& cell) {
  if (delimiter_ == '\0' && cell.kind == Cell::kText && !options_.encoded_json) {
    scratch_.clear();
    AppendJsonString(cell.text, scratch_);
    return Value::Text(scratch_);
  }
  return IsNullLiteral(Trim(cell.text)) ? Value::Null() : Value::Text(cell.text);
}

absl::StatusOr<Value> CellParser::ParseNumber(Type type, std::string_view text,
                                              bool is_json_literal) {
  std::string_view normalized = text;
  if (!is_json_literal) {
    ZIPPER_RETURN_IF_ERROR(NormalizeNumber(type, text));
    normalized = normalized_;
  } else if (text == "true" || text == "false") {
    normalized = text == "true" ? "1" : "0";
  }
  if (type == Type::kInt && normalized.find_first_of(".eE") != kNotFound) {
    if (const std::optional<Decimal> decimal = ParseDecimal(normalized)) {
      const bool scientific = normalized.find_first_of("eE") != kNotFound;
      const auto digit_count = std::ranges::count_if(
          normalized.substr(0, normalized.find_first_of("eE")), absl::ascii_isdigit);
      if (scientific && decimal->exponent > std::max<int64_t>(11, digit_count)) {
        return MakeValueError(
            text, "has lost digits to scientific notation; save the spreadsheet column as text");
      }
      normalized_.clear();
      AppendDecimal(*decimal, normalized_);
      normalized = normalized_;
    }
  }
  absl::StatusOr<Value> value = ParseValue(type, normalized, zone_, scratch_);
  if (value.ok()) return value;
  if (options_.encoded_times && type == Type::kDecimal) {
    return MakeValueError(
        text,
        "is not a decimal; a base64-encoded Debezium decimal requires the event's schema, or "
        "decimal.handling.mode=string");
  }
  if (std::ranges::none_of(normalized, absl::ascii_isdigit)) {
    return MakeValueError(text, "is not a number; if it represents NULL, pass it to --null");
  }
  const absl::StatusOr<Value> original_result = ParseValue(type, text, zone_, scratch_);
  return original_result.ok() ? value : original_result;
}

absl::Status CellParser::NormalizeNumber(Type type, std::string_view text) {
  std::string normalized_text;
  std::string_view number = text;
  // Text with superscripts is not normalized, because 2² would become 22.
  if (!std::ranges::all_of(text, absl::ascii_isascii)) {
    normalized_text = absl::StrReplaceAll(
        ToAbsl(text),
        {{"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}, {"\u2009", " "}, {"\u2019", "'"}});
    if (normalized_text.find_first_of("\xC2\xE2") == kNotFound) {
      normalized_text = NormalizeText(normalized_text);
    }
    number = Trim(normalized_text);
  }
  const size_t sign_size = number.starts_with('-') || number.starts_with('+') ? 1 : 0;
  const size_t end = std::min(number.find_first_not_of("0123456789.,' ", sign_size), number.size());
  const std::string_view mantissa = number.substr(sign_size, end - sign_size);
  ZIPPER_ASSIGN_OR_RETURN(const char mark, DetectDecimalMark(type, text, mantissa));
  const size_t point_offset = std::min(mantissa.find(mark), mantissa.size());
  normalized_.assign(number.substr(0, sign_size));
  if (!AppendWithoutSeparators(mantissa.substr(0, point_offset), normalized_)) {
    return MakeValueError(text, "is not a number with the decimal mark \"", std::string(1, mark),
                          "\"");
  }
  if (point_offset < mantissa.size()) {
    normalized_.append(".").append(number.substr(sign_size + point_offset + 1));
  }
  if (point_offset == mantissa.size()) normalized_.append(number.substr(end));
  return absl::OkStatus();
}

absl::StatusOr<char> CellParser::DetectDecimalMark(Type type, std::string_view text,
                                                   std::string_view mantissa) {
  if (options_.decimal_mark != '\0') return options_.decimal_mark;
  const size_t last_mark = mantissa.find_last_of(".,");
  if (last_mark == kNotFound) return '.';
  char mark = mantissa[last_mark];
  std::string_view ambiguous_number;
  if (mantissa.find(mark) != last_mark) {
    mark = mark == '.' ? ',' : '.';
  } else if (last_mark + 4 == mantissa.size() && MayBeThousandsSeparator(mantissa)) {
    const bool point_is_unambiguous =
        delimiter_ == ',' || delimiter_ == '\0' || delimiter_ == '\x01';
    if (mark == ',' || delimiter_ == ';' || (type == Type::kInt && !point_is_unambiguous)) {
      ambiguous_number = text;
    }
    if (!point_is_unambiguous && first_ambiguous_number_.empty()) first_ambiguous_number_ = text;
  }
  saw_decimal_comma_ |= mark == ',';
  if (ambiguous_number.empty() && saw_decimal_comma_) ambiguous_number = first_ambiguous_number_;
  if (ambiguous_number.empty()) return mark;
  return MakeValueError(ambiguous_number,
                        "is ambiguous: its separator may be a decimal mark or a thousands "
                        "separator; pass --decimal-mark point "
                        "or comma");
}

int64_t CellParser::GetEpochUnitNanos(std::string_view column_name) {
  if (options_.column_epoch_unit_nanos.empty()) return options_.epoch_unit_nanos;
  const auto [entry, is_new] =
      epoch_unit_nanos_by_name_.try_emplace(ToAbsl(column_name), options_.epoch_unit_nanos);
  if (!is_new) return entry->second;
  for (const auto& [name, unit_nanos] : options_.column_epoch_unit_nanos) {
    if (IsSameName(name, column_name, NameMatching::kHeader)) entry->second = unit_nanos;
    if (name == column_name) break;
  }
  return entry->second;
}

absl::StatusOr<std::optional<PreciseTime>> CellParser::ParsePreciseTime(
    const Cell& cell, std::string_view column_name) {
  if (cell.is_unreadable()) return MakeUnreadableCellError(cell);
  const std::string_view text = Trim(cell.text);
  if (cell.is_null() || IsNullLiteral(text)) {
    if (cell.may_be_null_marker()) ZIPPER_RETURN_IF_ERROR(CheckNullMarker(cell, false));
    return std::nullopt;
  }
  const bool is_number = IsEpochNumber(text);
  const int64_t unit_nanos = is_number ? GetEpochUnitNanos(column_name) : 0;
  const absl::StatusOr<PreciseTime> time =
      unit_nanos != 0 ? ParseEpochTime(text, unit_nanos)
                      : formats::ParsePreciseTime(text, zone_, options_.date_order);
  if (time.ok()) return *time;
  if (IsNullText(text)) return std::nullopt;
  if (unit_nanos != 0) return time.status();
  if (is_number && text.size() != 8) {
    return MakeValueError(
        text,
        "is a number, not a date or time; for a Unix time, pass --epoch-unit "
        "s, ms, us or ns, and for a spreadsheet serial number, format the cells as dates");
  }
  if (!IsTimePlaceholder(text)) return time.status();
  return MakeValueError(text, "is not a valid date or time; to read it as NULL, pass --null '",
                        ToPrintable(text), "'");
}

absl::StatusOr<std::optional<Moment>> CellParser::ParseTime(const Cell& cell,
                                                            std::string_view column_name) {
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<PreciseTime> time,
                          ParsePreciseTime(cell, column_name));
  return time ? std::optional(time->moment) : std::nullopt;
}

absl::StatusOr<Value> CellParser::ParseTimeValue(Type type, const Cell& cell,
                                                 std::string_view column_name) {
  const bool encoded = options_.encoded_times && cell.kind == Cell::kLiteral;
  if (encoded && type == Type::kDate) {
    ZIPPER_ASSIGN_OR_RETURN(const Value days, ParseValue(Type::kInt, cell.text, zone_, scratch_));
    return ConvertValue(days, type, type, zone_, scratch_);
  }
  if (encoded && GetEpochUnitNanos(column_name) == 0) {
    return MakeValueError(cell.text,
                          "is an encoded time, but the event has no schema; pass --epoch-unit ms, "
                          "us or ns, or COLUMN=UNIT for each column");
  }
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<PreciseTime> time,
                          ParsePreciseTime(cell, column_name));
  if (!time) return Value::Null();
  if (time->nanos != 0 && cell.kind == Cell::kExactTime) {
    return MakeValueError(cell.text,
                          "has nanoseconds, which would be lost; round it to microseconds, or use "
                          "the type string");
  }
  const Moment moment = time->moment;
  const Calendar calendar(Grain::kTimestamp, zone_);
  if (encoded) {
    const absl::TimeZone::CivilInfo local_time =
        absl::UTCTimeZone().At(absl::FromUnixMicros(moment.value));
    return Value::Int(absl::ToUnixMicros(zone_.At(local_time.cs).pre + local_time.subsecond));
  }
  if (type == Type::kTimestamp) return Value::Int(calendar.MicrosOf(moment));
  // Spreadsheets and data frames write a date as a timestamp at midnight.
  const int64_t day = calendar.DayOf(moment);
  if (!moment.exact || calendar.MicrosOf({day, false}) == moment.value) return Value::Int(day);
  return MakeValueError(cell.text, "is not a date: it has a time of day");
}

absl::Status MakeKeySpaceError(const Cell& cell) {
  return MakeValueError(cell.text,
                        "is a key with a leading or trailing space; pass --trim, or preserve the "
                        "space with quotes (in a tab-separated file, with --format tsv)");
}

absl::Status MakeUnreadableCellError(const Cell& cell) {
  if (cell.kind == Cell::kUnavailable) return MakeErrorWithMessage(Reason::kBadRow, cell.text);
  return MakeValueError(cell.text, "is binary data, not UTF-8 text; write it as hex or base64");
}

void AppendMoment(std::optional<Moment> moment, absl::TimeZone zone, Column& column) {
  const Type type = moment && moment->exact ? Type::kTimestamp : Type::kDate;
  if (column.empty()) column.type = type;
  if (!moment) return column.Append(Value::Null());
  if (column.type == type) return column.numbers.push_back(moment->value);
  const auto append_text = [&](Type source_type, Value value, Column& destination) {
    if (value.null) return destination.Append(value);
    AppendValue(source_type, value, zone, destination.text);
    destination.ends.push_back(static_cast<uint32_t>(destination.text.size()));
  };
  if (column.type != Type::kString) {
    Column mixed(Type::kString);
    for (size_t row = 0; row < column.size(); ++row) append_text(column.type, column[row], mixed);
    column = std::move(mixed);
  }
  append_text(type, Value::Int(moment->value), column);
}

}  // namespace zipper::formats
