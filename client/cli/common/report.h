// Prints a small result, such as a receipt or the list of tables, in any output format.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/common/context.h"

namespace zipper::cli {

class Report {
 public:
  explicit Report(std::vector<ColumnDef> columns);

  // Appends a copy of `row`. REQUIRES: `row` has one value for each column.
  void AddRow(std::initializer_list<Value> row);
  // Appends a column that holds `value`. REQUIRES: the report has at most one row.
  void AddProperty(std::string name, Type type, Value value);
  // A terminal table omits the columns that hold only NULL.
  absl::Status Print(const Context& context, absl::TimeZone zone = absl::UTCTimeZone()) const;
  // Prints one "property, value" row per column, unless the format is JSON or Parquet.
  // REQUIRES: the report has exactly one row.
  absl::Status PrintTransposed(const Context& context, absl::TimeZone zone) const;

 private:
  std::vector<ColumnDef> columns_;
  Block block_;
};

std::vector<ColumnDef> MakeIntColumns(std::initializer_list<const char*> names);
// Appends a generated column to `columns`, adding "_" to `name` until it is unique.
void AddUniqueColumn(std::string name, Type type, std::vector<ColumnDef>& columns);
// The type of a table's start and end columns.
Type GetTimeType(const Schema& schema);

inline Value ToIntValue(uint64_t number) { return Value::Int(static_cast<int64_t>(number)); }
inline Value ToTextValue(std::string_view text) { return Value::Text(text); }
inline Value ToTextOrNull(std::string_view text) {
  return text.empty() ? Value::Null() : ToTextValue(text);
}
inline Value ToTimeOrNull(std::optional<Time> time) {
  return time ? Value::Int(time->ticks) : Value::Null();
}
Value MakeGrainValue(const Schema& schema);
Value ToDayOrNull(const Calendar& calendar, std::optional<Time> time);
// Returns a wall-clock time as a timestamp, truncated to seconds.
Value ToTimestampOrNull(std::optional<absl::Time> time);

std::string FormatDay(int64_t day);
// Returns "1 row" or "12,345 rows".
std::string FormatCount(uint64_t count, std::string_view noun);

}  // namespace zipper::cli
