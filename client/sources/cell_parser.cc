#include "client/sources/cell_parser.h"

#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "model/end_spellings.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

bool IsZeroDate(std::string_view text) { return text.starts_with("0000-00-00"); }

bool HasZeroMonthOrDay(std::string_view text) {
  return text.size() >= 10 && text.substr(4, 6).contains("-00");
}

bool IsInfinity(std::string_view text) { return text == "infinity" || text == "-infinity"; }

}  // namespace

absl::StatusOr<Value> CellParser::Parse(const SourceColumn& source_column, Value cell,
                                        Type target_type) {
  if (cell.null) return cell;
  if (target_type == Type::kDate || target_type == Type::kTimestamp) {
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<Moment> time, ParseTime(source_column, cell));
    if (!time) return Value::Null();
    if (target_type == Type::kDate) return Value::Int(time->value);
    return Value::Int(Calendar(Grain::kTimestamp, table_zone_).MicrosOf(*time));
  }
  const std::string_view text = NormalizeText(source_column, cell.text);
  if (IsText(target_type)) return Value::Text(text);
  if (source_column.type == Type::kBool) return Value::Int(text == "t" || text == "1" ? 1 : 0);
  return ParseValue(target_type, text, table_zone_, scratch_);
}

std::optional<std::string> CellParser::FormatCell(const SourceColumn& source_column, Value cell,
                                                  Type target_type) {
  absl::StatusOr<Value> value = Parse(source_column, cell, target_type);
  std::string scratch;
  if (value.ok()) value = ConvertValue(*value, target_type, target_type, table_zone_, scratch);
  if (!value.ok() || value->null) return std::nullopt;
  return FormatValue(target_type, *value, table_zone_);
}

absl::StatusOr<std::optional<Moment>> CellParser::ParseTime(const SourceColumn& source_column,
                                                            Value cell) const {
  if (cell.null) return std::nullopt;
  if (zero_dates_null_ && HasZeroMonthOrDay(cell.text)) return std::nullopt;
  if (infinite_dates_null_ && IsInfinity(cell.text)) return std::nullopt;
  const absl::StatusOr<Moment> time =
      ParseMoment(cell.text, source_column.format == CellFormat::kLocalTime ? source_zone_
                                                                            : absl::UTCTimeZone());
  if (time.ok()) return *time;
  if (HasZeroMonthOrDay(cell.text)) {
    return MakeError(Reason::kBadRow, ToAbsl(cell.text),
                     " is a zero date; pass --zero-dates null to load zero dates as NULL");
  }
  if (IsInfinity(cell.text)) {
    return MakeError(Reason::kBadRow, ToAbsl(cell.text),
                     " is not a date; pass --infinite-dates null to load it as NULL");
  }
  return MakeError(
      Reason::kBadRow, "\"", ToPrintable(cell.text),
      "\" is not a date in the years 1 to 9999; load it into a string column (see --as-text)");
}

absl::StatusOr<bool> CellParser::ParseFlag(const SourceColumn& source_column, Value cell) {
  if (cell.null) return false;
  if (source_column.type == Type::kDate || source_column.type == Type::kTimestamp) {
    return !IsZeroDate(cell.text) && !IsInfinity(cell.text) && !IsOpenEndMarker(cell.text);
  }
  if (source_column.type == Type::kInt || source_column.type == Type::kDecimal) {
    return cell.text.find_first_not_of("0.") != std::string_view::npos;
  }
  const absl::string_view trimmed = absl::StripAsciiWhitespace(ToAbsl(cell.text));
  if (bool flag = false; trimmed.empty() || absl::SimpleAtob(trimmed, &flag)) return flag;
  return MakeError(Reason::kBadRow, "\"", ToPrintable(cell.text),
                   "\" is not a valid delete flag; expected true, false, Y, N, 1 or 0");
}

std::string_view CellParser::NormalizeText(const SourceColumn& source_column,
                                           std::string_view text) {
  switch (source_column.format) {
    case CellFormat::kPlain:
    case CellFormat::kLocalTime:
      break;
    case CellFormat::kUtcTime:
      if (IsZeroDate(text)) break;
      return scratch_.assign(text).append("+00");
    case CellFormat::kBytes:
      // absl::BytesToHexString would allocate for every cell.
      scratch_.clear();
      for (const unsigned char byte : text) {
        constexpr std::string_view kDigits = "0123456789abcdef";
        scratch_ += kDigits[byte >> 4];
        scratch_ += kDigits[byte & 15];
      }
      return scratch_;
    case CellFormat::kWidenedFloat:
      // Use the shortest round-trip text of the float, so that 0.1 is not loaded as
      // 0.10000000149011612.
      if (float float_value = 0; absl::SimpleAtof(ToAbsl(text), &float_value)) {
        std::array<char, 32> digits{};
        return scratch_.assign(
            digits.data(),
            std::to_chars(digits.data(), digits.data() + digits.size(), float_value).ptr);
      }
      break;
  }
  return text;
}

}  // namespace zipper::sources
