#include "client/formats/mapping/order_cell.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {
namespace {

// Returns the type as which `text` is normalized: as text, 2021/1/10 would sort before 2021/1/2,
// and 10,5 before 9,5.
Type ChooseNormalizedType(std::string_view text, OrderType order_type, Type table_type) {
  const auto consists_of = [&](std::string_view characters) {
    return text.find_first_not_of(characters) == std::string_view::npos;
  };
  if (order_type == OrderType::kTime) return Type::kTimestamp;
  if (order_type == OrderType::kNumber) return Type::kDecimal;
  if (order_type != OrderType::kUnspecified) return Type::kString;
  if (table_type != Type::kString && table_type != Type::kBool) return table_type;
  // A hexadecimal LSN can resemble a compact date and time, but is longer than 31Dec2021.
  constexpr size_t kMaxHexLikeDateBytes = 9;
  if (consists_of("0123456789") ||
      (text.size() > kMaxHexLikeDateBytes && consists_of("0123456789ABCDEFabcdef"))) {
    return Type::kString;
  }
  if (HasDateSyntax(text)) return Type::kTimestamp;
  return text.contains(',') && consists_of("0123456789.,-") ? Type::kDecimal : Type::kString;
}

// Appends `time` in UTC, with nine fraction digits if it has more than six.
void AppendPreciseTime(const PreciseTime& time, std::string& out) {
  if (time.nanos == 0) return AppendMomentText(time.moment, absl::UTCTimeZone(), out);
  out += absl::FormatTime("%E4Y-%m-%dT%H:%M:%E9SZ",
                          absl::FromUnixMicros(time.moment.value) + absl::Nanoseconds(time.nanos),
                          absl::UTCTimeZone());
}

}  // namespace

absl::StatusOr<size_t> AppendOrderCell(const Cell& cell, const OrderColumn& column, Type table_type,
                                       size_t order_index, CellParser& parser, RowBlock& block) {
  if (table_type == Type::kJson) {
    return MakeError(Reason::kBadRequest, "a json column cannot be an order column");
  }
  block.extra_orders.resize(std::max(block.extra_orders.size(), order_index));
  Column& values = order_index == 0 ? block.orders : block.extra_orders[order_index - 1];
  const Cell trimmed{ToStd(absl::StripAsciiWhitespace(ToAbsl(cell.text))), cell.kind};
  if (trimmed.text.size() > kMaxLabelBytes) {
    return MakeError(Reason::kTooLarge, "the order value has ", trimmed.text.size(),
                     " bytes; the limit is ", kMaxLabelBytes);
  }
  const size_t old_size = values.text.size();
  const Type type = ChooseNormalizedType(trimmed.text, column.type, table_type);
  if (cell.is_null() || trimmed.text.empty()) {
    // The value is NULL.
  } else if (type == Type::kTimestamp) {
    ZIPPER_ASSIGN_OR_RETURN(const std::optional<PreciseTime> time,
                            parser.ParsePreciseTime(trimmed, column.name));
    if (time) AppendPreciseTime(*time, values.text);
  } else {
    ZIPPER_ASSIGN_OR_RETURN(const Value value, parser.Parse(type, trimmed, column.name));
    AppendValue(type, value, absl::UTCTimeZone(), values.text);
  }
  const size_t size = values.text.size() - old_size;
  // The text is already in the column, so this only completes the cell.
  values.Append(size == 0 ? Value::Null() : Value::Text(""));
  return size + kTextOffsetBytes;
}

}  // namespace zipper::formats
