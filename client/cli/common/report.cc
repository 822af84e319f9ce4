#include "client/cli/common/report.h"

#include <algorithm>
#include <utility>

#include "model/assert.h"
#include "model/error.h"

namespace zipper::cli {

Report::Report(std::vector<ColumnDef> columns) : columns_(std::move(columns)) {
  for (const ColumnDef& column : columns_) block_.emplace_back(column.type);
}

void Report::AddRow(std::initializer_list<Value> row) {
  ZIPPER_ASSERT(row.size() == block_.size());
  auto column = block_.begin();
  for (const Value value : row) (column++)->Append(value);
}

void Report::AddProperty(std::string name, Type type, Value value) {
  columns_.push_back({std::move(name), type});
  block_.emplace_back(type).Append(value);
}

absl::Status Report::Print(const Context& context, absl::TimeZone zone) const {
  std::vector<ColumnDef> columns;
  std::vector<const Column*> printed_columns;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = block_[i];
    const bool is_all_null =
        !column.empty() && std::cmp_equal(std::ranges::count(column.nulls, 1), column.size());
    if (is_all_null && context.IsTerminalTable()) continue;
    columns.push_back(columns_[i]);
    printed_columns.push_back(&column);
  }
  const std::unique_ptr<formats::BlockWriter> writer =
      context.MakeOutputWriter(std::move(columns), zone);
  ZIPPER_RETURN_IF_ERROR(writer->Write(printed_columns));
  return writer->Finish();
}

absl::Status Report::PrintTransposed(const Context& context, absl::TimeZone zone) const {
  if (context.output_format() == formats::OutputFormat::kJson ||
      context.output_format() == formats::OutputFormat::kParquet) {
    return Print(context, zone);
  }
  Report transposed({{"property"}, {"value"}});
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Value value = block_[i][0];
    if (value.null && context.output_format() == formats::OutputFormat::kTable) continue;
    const std::string text = FormatValue(columns_[i].type, value, zone);
    transposed.AddRow({ToTextValue(columns_[i].name), value.null ? value : ToTextValue(text)});
  }
  return transposed.Print(context);
}

std::vector<ColumnDef> MakeIntColumns(std::initializer_list<const char*> names) {
  std::vector<ColumnDef> columns;
  for (const char* name : names) columns.push_back({name, Type::kInt});
  return columns;
}

void AddUniqueColumn(std::string name, Type type, std::vector<ColumnDef>& columns) {
  while (std::ranges::find(columns, name, &ColumnDef::name) != columns.end()) name += '_';
  columns.push_back({std::move(name), type});
}

Type GetTimeType(const Schema& schema) {
  return schema.grain == Grain::kDay ? Type::kDate : Type::kTimestamp;
}

Value MakeGrainValue(const Schema& schema) {
  return ToTextValue(schema.grain == Grain::kDay ? "day" : "timestamp");
}

Value ToDayOrNull(const Calendar& calendar, std::optional<Time> time) {
  return time ? Value::Int(calendar.DayOf(*time)) : Value::Null();
}

Value ToTimestampOrNull(std::optional<absl::Time> time) {
  return time ? Value::Int(absl::ToUnixSeconds(*time) * 1'000'000) : Value::Null();
}

std::string FormatDay(int64_t day) {
  std::string text;
  AppendDate(day, text);
  return text;
}

std::string FormatCount(uint64_t count, std::string_view noun) {
  std::string digits = absl::StrCat(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return absl::StrCat(digits, " ", ToAbsl(noun), count == 1 ? "" : "s");
}

}  // namespace zipper::cli
