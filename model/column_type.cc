#include "model/column_type.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "model/error.h"

namespace zipper {
namespace {

absl::Status MakeInvalidPrecisionError(std::string_view type_text) {
  return MakeError(Reason::kBadSchema, "invalid type \"", ToPrintable(type_text),
                   "\"; use decimal(P,S), with a precision P from 1 to ", kMaxDecimalPrecision,
                   " and a scale S from 0 to P");
}

}  // namespace

std::string FormatColumnType(const ColumnDef& column) {
  std::string text(GetTypeName(column.type));
  if (column.precision > 0 || column.scale > 0) {
    absl::StrAppend(&text, "(", column.precision, ",", column.scale, ")");
  }
  return text;
}

absl::StatusOr<ColumnDef> ParseColumnType(std::string_view text) {
  const size_t parenthesis = text.find('(');
  ColumnDef column;
  ZIPPER_ASSIGN_OR_RETURN(
      column.type,
      ParseType(ToStd(absl::StripAsciiWhitespace(ToAbsl(text.substr(0, parenthesis))))));
  if (parenthesis == std::string_view::npos) return column;
  if (!text.ends_with(')')) return MakeInvalidPrecisionError(text);
  const absl::string_view arguments =
      ToAbsl(text.substr(parenthesis + 1, text.size() - parenthesis - 2));
  const std::pair<absl::string_view, absl::string_view> numbers =
      absl::StrSplit(arguments, absl::MaxSplits(',', 1));
  const bool is_valid =
      absl::SimpleAtoi(numbers.first, &column.precision) && column.precision > 0 &&
      (numbers.first == arguments || absl::SimpleAtoi(numbers.second, &column.scale)) &&
      ValidateColumnType(column).ok();
  if (!is_valid) return MakeInvalidPrecisionError(text);
  return column;
}

absl::Status ValidateColumnType(const ColumnDef& column) {
  Schema schema{.columns = {{"key"}, {"value"}}, .key = {"key"}};
  CopyType(column, schema.columns.back());
  if (schema.Validate().ok()) return absl::OkStatus();
  return MakeInvalidPrecisionError(FormatColumnType(column));
}

absl::Status CheckPrecision(const ColumnDef& column, Value value) {
  if (column.precision == 0 || value.null) return absl::OkStatus();
  std::string_view digits = value.text;
  digits.remove_prefix(std::min(digits.find_first_not_of("-0"), digits.size()));
  const size_t integer_digit_count = std::min(digits.find('.'), digits.size());
  const bool exceeds_scale = digits.size() > integer_digit_count + 1 + column.scale;
  if (!exceeds_scale && integer_digit_count <= column.precision - column.scale) {
    return absl::OkStatus();
  }
  const uint32_t max_digits = exceeds_scale ? column.scale : column.precision - column.scale;
  return MakeError(Reason::kBadRow, "\"", ToPrintable(value.text), "\" is not a ",
                   FormatColumnType(column), ": it has more than ", max_digits,
                   max_digits == 1 ? " digit " : " digits ", exceeds_scale ? "after" : "before",
                   " the point");
}

}  // namespace zipper
