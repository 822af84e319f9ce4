// Parses untyped cells into typed values.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "client/formats/record_reader.h"
#include "client/formats/text/lenient_time.h"
#include "model/block.h"
#include "model/time.h"

namespace zipper::formats {

// The user's options for values that have more than one interpretation.
struct ValueOptions {
  DateOrder date_order = DateOrder::kUnknown;
  char decimal_mark = '\0';
  // The unit of numeric times since 1970, in nanoseconds; 0 if unset.
  int64_t epoch_unit_nanos = 0;
  // Overrides `epoch_unit_nanos` for the file's columns with these names.
  std::vector<std::pair<std::string, int64_t>> column_epoch_unit_nanos;
  // Texts that are NULL, even if quoted, in a column for whose type they are invalid.
  std::vector<std::string> null_texts;
  // In JSON input, a string for a json column contains JSON text instead of being the value.
  bool encoded_json = false;
  // Debezium's encoding: a number in a date column counts days since 1970, and a number in a
  // timestamp column encodes a local time as if it were UTC.
  bool encoded_times = false;
};

// Parses the cells of one file. Errors include the value and the cause, but no location. A
// `column_name` is the name of the cell's column in the file, and selects its epoch unit.
class CellParser {
 public:
  CellParser(ValueOptions options, absl::TimeZone zone, char delimiter)
      : options_(std::move(options)), zone_(zone), delimiter_(delimiter) {}

  // Parses `cell` as the type of `column` and appends it.
  absl::Status Append(const Cell& cell, Column& column, std::string_view column_name = {}) {
    if (column.type == Type::kString && !cell.may_be_null_marker() && !cell.is_unreadable()) {
      column.Append(cell.is_null() ? Value::Null() : Value::Text(cell.text));
      return absl::OkStatus();
    }
    if (column.type == Type::kInt && !cell.is_null()) {
      int64_t number = 0;
      const char* end = cell.text.data() + cell.text.size();
      const auto [parsed_end, error] = std::from_chars(cell.text.data(), end, number);
      if (parsed_end == end && error == std::errc()) {
        column.numbers.push_back(number);
        return absl::OkStatus();
      }
    }
    const absl::StatusOr<Value> value = Parse(column.type, cell, column_name);
    if (value.ok()) column.Append(*value);
    return value.status();
  }

  // The result's text is valid until the next call.
  absl::StatusOr<Value> Parse(Type type, const Cell& cell, std::string_view column_name = {});
  // Returns nullopt for NULL.
  absl::StatusOr<std::optional<PreciseTime>> ParsePreciseTime(const Cell& cell,
                                                              std::string_view column_name = {});
  // Like ParsePreciseTime, but returns only `moment`.
  absl::StatusOr<std::optional<Moment>> ParseTime(const Cell& cell,
                                                  std::string_view column_name = {});
  // Returns 0 if the column has no epoch unit.
  int64_t GetEpochUnitNanos(std::string_view column_name);

 private:
  // Whether a possible NULL marker has occurred in a string column, and in another column.
  struct MarkerUses {
    bool as_string = false;
    bool as_null = false;
  };

  absl::StatusOr<Value> ParseNumber(Type type, std::string_view text, bool is_json_literal);
  absl::Status NormalizeNumber(Type type, std::string_view text);
  absl::StatusOr<char> DetectDecimalMark(Type type, std::string_view text,
                                         std::string_view mantissa);
  absl::StatusOr<Value> ParseTimeValue(Type type, const Cell& cell, std::string_view column_name);
  Value ParseJson(const Cell& cell);
  // Fails if `cell` is a string that may stand for NULL.
  // REQUIRES: `cell.may_be_null_marker()`.
  absl::Status CheckNullMarker(const Cell& cell, bool is_string);
  bool IsNullText(std::string_view text) const;

  const ValueOptions options_;
  const absl::TimeZone zone_;
  const char delimiter_;
  absl::flat_hash_map<std::string, int64_t> epoch_unit_nanos_by_name_;
  MarkerUses null_word_uses_;
  MarkerUses empty_text_uses_;
  bool saw_decimal_comma_ = false;
  // The first value such as 1.234 whose point was parsed as a decimal mark.
  std::string first_ambiguous_number_;
  std::string normalized_;
  std::string scratch_;
};

// Appends `moment` to a time column of a RowBlock. An empty `column` takes the type of its first
// value, and a column that mixes dates and timestamps is converted to strings.
void AppendMoment(std::optional<Moment> moment, absl::TimeZone zone, Column& column);

// Returns whether `cell` is unquoted and starts or ends with a space.
inline bool HasSurroundingSpace(const Cell& cell) {
  return cell.kind == Cell::kUnquoted && (cell.text.front() == ' ' || cell.text.back() == ' ');
}
// Returns the error for a key cell with surrounding spaces, which would silently form a different
// key.
absl::Status MakeKeySpaceError(const Cell& cell);
// REQUIRES: `cell.is_unreadable()`.
absl::Status MakeUnreadableCellError(const Cell& cell);

}  // namespace zipper::formats
