#include "storage/format/order_codec.h"

#include <algorithm>
#include <expected>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "model/decimal.h"
#include "model/error.h"
#include "model/limits.h"
#include "storage/format/key_codec.h"

namespace zipper::storage {
namespace {

// The first byte of an encoded order value.
enum OrderTag : uint8_t {
  kNullTag,
  kNumberTag,
  kTimeTag,
  kTextTag,
  kLsnTag,
  kBinlogTag,
  kNanosTag
};

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kHexDigits = "0123456789ABCDEFabcdef";
constexpr size_t kMaxHexDigits = kMaxDecimalDigits / 2;

bool ConsistsOf(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

bool HasDecimalDigit(std::string_view text) {
  return std::ranges::any_of(text, absl::ascii_isdigit);
}

std::string_view StripLeadingZeros(std::string_view digits) {
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

std::string_view StripHexPrefix(std::string_view text) {
  const bool has_prefix = text.starts_with("0x") || text.starts_with("0X");
  return text.substr(has_prefix ? 2 : 0);
}

bool IsHexInteger(std::string_view text) {
  text = StripHexPrefix(text);
  return ConsistsOf(text, kHexDigits) && StripLeadingZeros(text).size() <= kMaxHexDigits;
}

// Returns a decimal number that orders the hexadecimal `digits` among others. Digits without a
// letter map to themselves, so a column of integers can turn out to be hexadecimal later. Other
// values fall between those: 12A5 maps to 1299.01021005.
std::string MapHexToDecimal(std::string_view digits) {
  digits = StripLeadingZeros(digits);
  const size_t first_letter = digits.find_first_not_of(kDecimalDigits);
  std::string decimal = absl::StrCat("0", ToAbsl(digits.substr(0, first_letter)));
  if (first_letter == std::string_view::npos) return decimal;
  decimal.append(digits.size() - first_letter, '9').append(".");
  for (const char digit : digits) {
    absl::StrAppend(&decimal,
                    absl::Dec(kHexDigits.find(absl::ascii_toupper(digit)), absl::kZeroPad2));
  }
  return decimal;
}

// Appends an integer of any base so that a shorter one sorts first.
void AppendSizedDigits(std::string_view digits, std::string& out) {
  digits = StripLeadingZeros(digits);
  out += static_cast<char>(std::min<size_t>(digits.size(), UINT8_MAX));
  for (const char digit : digits) out += absl::ascii_toupper(digit);
}

std::optional<std::string> EncodeLsn(std::string_view text) {
  if (text.find('/') != text.rfind('/')) return std::nullopt;
  std::string encoded;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find_first_of("/:", begin), text.size());
    const std::string_view digits = StripHexPrefix(text.substr(begin, end - begin));
    if (!ConsistsOf(digits, kHexDigits)) return std::nullopt;
    AppendSizedDigits(digits, encoded);
    begin = end + 1;
  }
  return encoded;
}

std::string EncodeBinlogPosition(std::string_view text) {
  std::string encoded;
  while (!text.empty()) {
    const size_t digit_count = std::min(text.find_first_not_of(kDecimalDigits), text.size());
    encoded += digit_count == 0 ? text.front() : '0';
    if (digit_count > 0) AppendSizedDigits(text.substr(0, digit_count), encoded);
    text.remove_prefix(std::max<size_t>(digit_count, 1));
  }
  return encoded;
}

// Returns the microseconds of the time `text`, and digits 7 to 9 of its fraction.
std::optional<std::pair<int64_t, int>> ParseOrderTime(std::string_view text,
                                                      const Calendar& calendar) {
  constexpr size_t kMicroDigits = 6;
  if (text.size() <= 4 || text[4] != '-') return std::nullopt;
  int nanos = 0;
  std::string truncated;
  if (const size_t point = text.find('.'); point != std::string_view::npos) {
    const size_t begin = point + 1 + kMicroDigits;
    const size_t end = std::min(text.find_first_not_of(kDecimalDigits, point + 1), text.size());
    for (size_t i = begin; i < begin + 3; ++i) nanos = (nanos * 10) + (i < end ? text[i] - '0' : 0);
    if (begin < end) text = truncated.assign(text).erase(begin, end - begin);
  }
  const absl::StatusOr<Moment> moment = ParseMoment(text, calendar.zone());
  if (!moment.ok()) return std::nullopt;
  return std::pair(calendar.MicrosOf(*moment), nanos);
}

// Whether `text` has a name and then a sequence number, as binlog.000007 does.
bool HasBinlogFileName(std::string_view text) {
  constexpr size_t kMinSequenceDigits = 6;
  const size_t point = text.rfind(".0");
  return point != std::string_view::npos && point > 0 && !absl::ascii_isdigit(text.front()) &&
         text.size() > point + kMinSequenceDigits &&
         ConsistsOf(text.substr(point + 1, kMinSequenceDigits), kDecimalDigits);
}

// Returns `text` with each digit replaced by 9, and each letter by a.
std::string GetShape(std::string_view text) {
  std::string shape(text);
  std::ranges::replace_if(shape, absl::ascii_isdigit, '9');
  std::ranges::replace_if(shape, absl::ascii_isalpha, 'a');
  return shape;
}

// Whether `text` resembles a date that ends with its year, such as 12/31/21, 12/2021 or 31-DEC-21,
// or a time on a 12-hour clock. No order type sorts those chronologically.
bool IsUnsortableTime(std::string_view text) {
  if (text.contains(':') && (absl::EndsWithIgnoreCase(ToAbsl(text), "am") ||
                             absl::EndsWithIgnoreCase(ToAbsl(text), "pm"))) {
    return absl::ascii_isdigit(text.front());
  }
  const std::string shape = GetShape(text.substr(0, text.find(' ')));
  if (shape == "9/9999" || shape == "99/9999") return text.contains("/19") || text.contains("/20");
  const std::vector<absl::string_view> parts = absl::StrSplit(shape, absl::ByAnyChar("/-."));
  const auto is_day_or_month = [](absl::string_view part) { return part == "9" || part == "99"; };
  return parts.size() == 3 && is_day_or_month(parts[0]) &&
         (is_day_or_month(parts[1]) || parts[1] == "aaa") &&
         (parts[2] == "99" || parts[2] == "9999");
}

// Returns the type that `text` suggests by itself, or a conflict if it is ambiguous.
std::expected<OrderType, OrderTypeConflict> ClassifyOrderValue(std::string_view text,
                                                               const Calendar& calendar) {
  if (ParseDecimal(text)) {
    if (ConsistsOf(text, kDecimalDigits)) return OrderType::kNumber;
    const bool is_zero_padded = text.size() > 1 && text[0] == '0' && text[1] != '.';
    if (IsHexInteger(text)) {
      if (is_zero_padded) return OrderType::kHex;
      return std::unexpected(OrderTypeConflict{"may be hexadecimal, or a number with an exponent",
                                               {OrderType::kHex, OrderType::kNumber}});
    }
    if (!is_zero_padded) return OrderType::kNumber;
    return std::unexpected(OrderTypeConflict{"may be a binlog file and offset, or a number",
                                             {OrderType::kBinlog, OrderType::kNumber}});
  }
  if (ParseOrderTime(text, calendar)) return OrderType::kTime;
  if (IsHexInteger(text) && HasDecimalDigit(text)) return OrderType::kHex;
  if (IsUnsortableTime(text)) {
    return std::unexpected(OrderTypeConflict{
        "may be a date or time, but does not have the format YYYY-MM-DD HH:MM:SS"});
  }
  if (text.find_first_of("/:") != std::string_view::npos && EncodeLsn(text)) return OrderType::kLsn;
  return HasBinlogFileName(text) ? OrderType::kBinlog : OrderType::kText;
}

OrderType GetOrderType(const StoredOrderColumn& column) {
  return static_cast<OrderType>(column.type());
}

// Whether `column` has an inferred type, and only values that are hexadecimal integers.
bool HasOnlyHexIntegers(const StoredOrderColumn& column, const OrderValueSummary& summary) {
  return GetOrderType(column) == OrderType::kHex || column.has_only_digits() ||
         (GetOrderType(column) == OrderType::kText && summary.has_only_hex_text);
}

// Returns the types that order the values of both `a` and `b`, which cannot be merged.
std::vector<OrderType> SuggestCommonTypes(const StoredOrderColumn& a, const StoredOrderColumn& b,
                                          const OrderValueSummary& summary) {
  const auto has_type = [&](OrderType type) {
    return GetOrderType(a) == type || GetOrderType(b) == type;
  };
  const bool a_is_hex = HasOnlyHexIntegers(a, summary);
  const bool b_is_hex = HasOnlyHexIntegers(b, summary);
  if (a_is_hex && b_is_hex) return {OrderType::kHex};
  if (has_type(OrderType::kLsn) && (a_is_hex || b_is_hex)) return {OrderType::kLsn};
  // As binlog, the fraction .25 would follow .5. As text, 9:00 would follow 10:00.
  if (summary.has_time_fraction) {
    if (summary.has_aligned_colons) return {OrderType::kText};
    return {};
  }
  if (has_type(OrderType::kBinlog) || GetOrderType(a) == GetOrderType(b) || a.has_only_digits() ||
      b.has_only_digits()) {
    return {OrderType::kBinlog};
  }
  // No other type orders signed or fractional numbers.
  if (has_type(OrderType::kNumber)) return {};
  return {OrderType::kText};
}

// Whether `type`, which ClassifyOrderValue suggests, reads the values that `column` describes.
bool CanReadColumn(OrderType type, const StoredOrderColumn& column) {
  const OrderType known_type = GetOrderType(column);
  return known_type == OrderType::kUnspecified || type == known_type ||
         type == OrderType::kBinlog || (type == OrderType::kHex && column.has_only_digits());
}

// Adds `text`, whose type is `type`, to `summary`.
void AddToSummary(std::string_view text, OrderType type, OrderValueSummary& summary) {
  if (type != OrderType::kText && type != OrderType::kLsn) return;
  const size_t colon_offset = text.find(':');
  summary.has_aligned_colons &= summary.colon_offset.value_or(colon_offset) == colon_offset;
  summary.colon_offset = colon_offset;
  if (type != OrderType::kText) return;
  summary.has_only_hex_text = summary.has_only_hex_text && IsHexInteger(text);
  if (colon_offset == std::string_view::npos || summary.has_time_fraction) return;
  const std::string shape = GetShape(text);
  summary.has_time_fraction = shape.contains("9:99.9") || shape.contains("9:99,9");
}

// Makes `column` describe the values of `other` too. If it cannot, leaves it unchanged and returns
// the cause.
std::optional<std::string> MergeOrderColumn(const StoredOrderColumn& other,
                                            StoredOrderColumn& column) {
  const OrderType type = GetOrderType(column);
  const OrderType other_type = GetOrderType(other);
  const bool is_hex = (type == OrderType::kHex && other.has_only_digits()) ||
                      (other_type == OrderType::kHex && column.has_only_digits());
  if (type != other_type && !is_hex) {
    return absl::StrCat("has type ", ToAbsl(GetOrderTypeName(other_type)),
                        ", but earlier values have type ", ToAbsl(GetOrderTypeName(type)));
  }
  const bool is_declared = column.is_declared() || other.is_declared();
  const bool has_digits = column.has_digits() || other.has_digits();
  const uint32_t text_size = column.text_size() == other.text_size() ? column.text_size() : 0;
  if (type == OrderType::kText && !is_declared && has_digits && text_size == 0) {
    return "is text with digits and differs in length from earlier values, so 10 would precede 9";
  }
  if (is_hex) column.set_type(std::to_underlying(OrderType::kHex));
  column.set_has_only_digits(column.has_only_digits() && other.has_only_digits());
  column.set_is_declared(is_declared);
  column.set_has_digits(has_digits);
  column.set_text_size(text_size);
  return std::nullopt;
}

}  // namespace

bool AppendOrderValue(OrderType type, std::string_view text, const Calendar& calendar, bool is_last,
                      ByteWriter& out) {
  const auto append = [&](OrderTag tag, Type key_type, Value value) {
    out.WriteByte(tag);
    AppendKeyValue(key_type, value, out);
    return true;
  };
  switch (type) {
    case OrderType::kNumber:
      return ParseDecimal(text) && append(kNumberTag, Type::kDecimal, Value::Text(text));
    case OrderType::kHex:
      return IsHexInteger(text) &&
             append(kNumberTag, Type::kDecimal, Value::Text(MapHexToDecimal(StripHexPrefix(text))));
    case OrderType::kTime: {
      const auto time = ParseOrderTime(text, calendar);
      if (!time) return false;
      append(kTimeTag, Type::kTimestamp, Value::Int(time->first));
      AppendNanos(time->second, out);
      return true;
    }
    case OrderType::kLsn: {
      const std::optional<std::string> encoded = EncodeLsn(text);
      return encoded && append(kLsnTag, Type::kString, Value::Text(*encoded));
    }
    case OrderType::kBinlog:
      return append(kBinlogTag, Type::kString, Value::Text(EncodeBinlogPosition(text)));
    case OrderType::kText:
    case OrderType::kUnspecified:
      break;
  }
  if (!is_last) return append(kTextTag, Type::kString, Value::Text(text));
  out.WriteByte(kTextTag);
  out.WriteBytes(text);
  return true;
}

void AppendUntypedOrderValue(std::string_view text, const Calendar& calendar, ByteWriter& out) {
  for (const OrderType type : {OrderType::kNumber, OrderType::kTime, OrderType::kText}) {
    if (AppendOrderValue(type, text, calendar, /*is_last=*/true, out)) return;
  }
}

void AppendNullOrderValue(ByteWriter& out) { out.WriteByte(kNullTag); }

void AppendNanos(int nanos, ByteWriter& out) {
  if (nanos == 0) return;
  out.WriteByte(kNanosTag);
  out.WriteByte(nanos >> 8);
  out.WriteByte(nanos);
}

std::optional<OrderTypeConflict> InferOrderType(std::string_view text, const Calendar& calendar,
                                                StoredOrderColumn& column,
                                                OrderValueSummary& summary) {
  const OrderType known_type = GetOrderType(column);
  const bool has_only_digits = ConsistsOf(text, kDecimalDigits) && text.size() <= kMaxHexDigits;
  if ((known_type == OrderType::kNumber && has_only_digits) ||
      (known_type == OrderType::kHex && IsHexInteger(text)) || known_type == OrderType::kBinlog) {
    return std::nullopt;
  }
  // After a value such as 9.5, 1e2 cannot be hexadecimal.
  if (known_type == OrderType::kNumber && !column.has_only_digits() && IsHexInteger(text) &&
      ParseDecimal(text)) {
    return std::nullopt;
  }
  OrderType type = known_type;
  if (column.has_only_digits() && IsHexInteger(text) && !HasDecimalDigit(text)) {
    type = OrderType::kHex;
  } else if (known_type != OrderType::kText) {
    auto suggested_type = ClassifyOrderValue(text, calendar);
    if (!suggested_type) {
      std::erase_if(suggested_type.error().suggested_types,
                    [&](OrderType candidate) { return !CanReadColumn(candidate, column); });
      return std::move(suggested_type).error();
    }
    type = *suggested_type;
  }
  AddToSummary(text, type, summary);
  if (type == OrderType::kText && summary.has_time_fraction && !summary.has_aligned_colons) {
    return OrderTypeConflict{
        "is among times of day that differ in format, so 10:00 would precede 9:00"};
  }
  StoredOrderColumn value;
  value.set_type(std::to_underlying(type));
  value.set_has_only_digits(type == OrderType::kNumber && has_only_digits);
  if (type == OrderType::kText) {
    value.set_has_digits(HasDecimalDigit(text));
    value.set_text_size(text.size());
  }
  if (known_type == OrderType::kUnspecified) {
    column.MergeFrom(value);
    return std::nullopt;
  }
  std::optional<std::string> cause = MergeOrderColumn(value, column);
  if (!cause) return std::nullopt;
  return OrderTypeConflict{*std::move(cause), SuggestCommonTypes(column, value, summary)};
}

absl::Status MergeOrderColumns(const StoredLoad& load, TableState& state) {
  auto& known_columns = *state.mutable_order_columns();
  for (const StoredOrderColumn& column : load.order_columns()) {
    const auto known = std::ranges::find(known_columns, column.name(), &StoredOrderColumn::name);
    if (known == known_columns.end()) {
      *known_columns.Add() = column;
    } else if (const std::optional<std::string> cause = MergeOrderColumn(column, *known)) {
      return MakeError(Reason::kBadRequest, "order column ", ToPrintable(column.name()),
                       " of load ", load.load(), " ", *cause,
                       "; to change its type, undo the other loads that use it");
    }
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
