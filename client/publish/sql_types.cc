#include "client/publish/sql_types.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "model/decimal.h"
#include "model/error.h"
#include "model/utf8.h"

namespace zipper::publish {
namespace {

// Indexed by `Type`.
constexpr std::array kPostgresTypeNames = {"text",    "bigint", "numeric",     "double precision",
                                           "boolean", "date",   "timestamptz", "jsonb"};
constexpr std::array kMySqlTypeNames = {"MEDIUMTEXT", "BIGINT", "DECIMAL",     "DOUBLE",
                                        "BOOLEAN",    "DATE",   "DATETIME(6)", "JSON"};

// The collations that neither fold case nor ignore trailing spaces.
const char* GetBinaryCollation(Dialect dialect) {
  return dialect == Dialect::kMariaDb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin";
}

// The numbers of digits before and after the decimal point.
struct DigitCounts {
  int64_t integer = 0;
  int64_t fraction = 0;
};

DigitCounts GetMySqlDecimalDigits(const ColumnDef& column) {
  constexpr uint32_t kMaxPrecision = 65;
  constexpr uint32_t kMaxScale = 30;
  if (column.precision == 0) return {kMaxPrecision - kMaxScale, kMaxScale};
  const uint32_t scale = std::min(column.scale, kMaxScale);
  return {std::min(column.precision - column.scale, kMaxPrecision - scale), scale};
}

bool FitsDigitCounts(std::string_view number, DigitCounts max_digits) {
  const std::optional<Decimal> decimal =
      ParseDecimal(number, std::max(max_digits.integer, max_digits.fraction));
  return decimal && decimal->exponent <= max_digits.integer &&
         std::ssize(decimal->digits) - decimal->exponent <= max_digits.fraction;
}

template <typename Number>
std::optional<Number> ParseWholeText(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// PostgreSQL stores a JSON number as a numeric, MySQL as a 64-bit integer or a double, and MariaDB
// as text.
bool HoldsJsonNumber(Dialect dialect, std::string_view number) {
  constexpr DigitCounts kMaxNumericDigits = {131'072, 16'383};
  constexpr size_t kMaxDoubleDigits = 400;
  if (dialect == Dialect::kPostgres) return FitsDigitCounts(number, kMaxNumericDigits);
  if (dialect == Dialect::kMariaDb || ParseWholeText<int64_t>(number) ||
      ParseWholeText<uint64_t>(number)) {
    return true;
  }
  const std::optional<double> real = ParseWholeText<double>(number);
  if (!real) return false;
  const std::optional<Decimal> exact = ParseDecimal(number, kMaxDoubleDigits);
  const std::optional<Decimal> rounded = ParseDecimal(
      FormatValue(Type::kDouble, Value::Double(*real), absl::UTCTimeZone()), kMaxDoubleDigits);
  return exact && rounded && exact->digits == rounded->digits;
}

// REQUIRES: `json` is canonical.
std::string DescribeUnsupportedJson(Dialect dialect, std::string_view json) {
  constexpr int kMaxMariaDbDepth = 31;
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') {
      if (dialect == Dialect::kPostgres && json.substr(i).starts_with("\\u0000")) {
        return "a NUL character";
      }
      ++i;
    } else if (c == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      continue;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxMariaDbDepth && dialect == Dialect::kMariaDb) {
        return absl::StrCat("JSON that is nested deeper than ", kMaxMariaDbDepth, " levels");
      }
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == '-' || absl::ascii_isdigit(c)) {
      const std::string_view number = json.substr(i, json.find_first_of(",]}", i) - i);
      if (!HoldsJsonNumber(dialect, number)) return "the JSON number " + ToPrintable(number);
      i += number.size() - 1;
    }
  }
  return "";
}

}  // namespace

std::string_view GetDialectName(Dialect dialect) {
  constexpr auto kNames = std::to_array<std::string_view>({"PostgreSQL", "MariaDB", "MySQL"});
  return kNames.at(std::to_underlying(dialect));
}

std::string FormatColumnSqlType(Dialect dialect, const ColumnDef& column) {
  const auto type_index = static_cast<size_t>(column.type);
  if (dialect == Dialect::kPostgres) {
    const char* name = kPostgresTypeNames.at(type_index);
    if (column.type != Type::kDecimal || column.precision == 0) return name;
    return absl::StrCat(name, "(", column.precision, ",", column.scale, ")");
  }
  const char* name = kMySqlTypeNames.at(type_index);
  if (column.type == Type::kString) {
    return absl::StrCat(name, " COLLATE ", GetBinaryCollation(dialect));
  }
  if (column.type != Type::kDecimal) return name;
  const DigitCounts digits = GetMySqlDecimalDigits(column);
  return absl::StrCat(name, "(", digits.integer + digits.fraction, ",", digits.fraction, ")");
}

std::string FormatStringKeySqlType(Dialect dialect, size_t max_characters) {
  if (dialect == Dialect::kPostgres) return R"(text COLLATE "C")";
  return absl::StrCat("VARCHAR(", max_characters, ") COLLATE ", GetBinaryCollation(dialect));
}

absl::Status CheckIdentifier(sources::Engine engine, std::string_view name, size_t suffix_length) {
  const auto make_error = [&](const auto&... parts) {
    return MakeError(Reason::kBadRequest, "the name \"", ToPrintable(name), "\" ", parts...);
  };
  if (name.empty() || !IsUtf8(name) || std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return make_error("must be UTF-8 text without control characters, and not empty");
  }
  if (engine == sources::Engine::kPostgres) {
    const size_t max_bytes = 63 - suffix_length;
    if (name.size() <= max_bytes) return absl::OkStatus();
    return make_error("is longer than the ", max_bytes, " bytes that PostgreSQL allows");
  }
  const size_t max_characters = 64 - suffix_length;
  if (name.size() - std::ranges::count_if(name, IsUtf8Continuation) > max_characters) {
    return make_error("is longer than the ", max_characters, " characters that MySQL allows");
  }
  if (std::ranges::any_of(name, [](unsigned char byte) { return byte >= 0xF0; })) {
    return make_error("has a character above U+FFFF, which MySQL does not allow");
  }
  return absl::OkStatus();
}

bool HasValueLimits(Dialect dialect, Type type) {
  if (type == Type::kJson) return true;
  if (dialect == Dialect::kPostgres) return type == Type::kString;
  return type == Type::kDecimal || type == Type::kDouble || type == Type::kTimestamp;
}

std::string DescribeUnsupportedValue(Dialect dialect, const ColumnDef& column, Value value) {
  if (value.null || !HasValueLimits(dialect, column.type)) return "";
  switch (column.type) {
    case Type::kString:
      return value.text.contains('\0') ? "a NUL character" : "";
    case Type::kJson:
      return DescribeUnsupportedJson(dialect, value.text);
    case Type::kDecimal:
      if (FitsDigitCounts(value.text, GetMySqlDecimalDigits(column))) return "";
      return absl::StrCat(ToPrintable(value.text), " in ", FormatColumnSqlType(dialect, column));
    case Type::kDouble:
      return std::isfinite(value.real()) ? "" : "NaN or an infinity";
    default:
      if (value.number >= kFirstDay * kMicrosPerDay &&
          value.number < (kLastDay + 1) * kMicrosPerDay) {
        return "";
      }
      return "a timestamp outside the years 1 to 9999 in UTC";
  }
}

}  // namespace zipper::publish
