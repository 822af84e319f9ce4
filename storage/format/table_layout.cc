#include "storage/format/table_layout.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "model/assert.h"
#include "model/column_type.h"
#include "model/error.h"
#include "storage/format/key_codec.h"

namespace zipper::storage {

absl::StatusOr<std::shared_ptr<const TableLayout>> TableLayout::Make(const Schema& schema) {
  ZIPPER_RETURN_IF_ERROR(schema.Validate());
  ZIPPER_ASSIGN_OR_RETURN(const Calendar calendar, schema.MakeCalendar());
  TableLayout layout{.schema = schema, .calendar = calendar, .row_rules = RowRules(schema)};
  const std::vector<size_t> key_indexes = schema.KeyColumns();
  for (const size_t column : key_indexes) layout.key_columns.push_back(schema.columns[column]);
  size_t cell_count = 0;
  for (size_t column = 0; column < schema.columns.size(); ++column) {
    const size_t index = std::ranges::find(key_indexes, column) - key_indexes.begin();
    const bool in_key = index < key_indexes.size();
    layout.locations.push_back(
        {in_key, in_key ? index : cell_count++, schema.columns[column].type});
  }
  for (const size_t column : schema.LiveColumns()) {
    layout.live_locations.push_back(layout.locations[column]);
  }
  return std::make_shared<const TableLayout>(std::move(layout));
}

absl::StatusOr<ColumnLocation> TableLayout::FindColumn(std::string_view column_name) const {
  if (const std::optional<size_t> index = schema.Find(column_name)) return locations[*index];
  return MakeError(Reason::kBadRequest, "there is no column \"", ToPrintable(column_name), "\"");
}

absl::Status TableLayout::AppendKeyColumn(size_t index, Value value, Type source_type,
                                          ByteWriter& out, std::string& scratch) const {
  ZIPPER_ASSERT(index < key_columns.size());
  const ColumnDef& column = key_columns[index];
  if (value.null) return MakeError(Reason::kBadRow, "key column ", column.name, " is NULL");
  const absl::StatusOr<Value> canonical =
      ConvertValue(value, source_type, column.type, calendar.zone(), scratch);
  if (!canonical.ok()) return AddErrorContext("key column " + column.name, canonical.status());
  AppendKeyValue(column.type, *canonical, out);
  return absl::OkStatus();
}

absl::Status TableLayout::AppendLoadedKeyColumn(size_t index, Value value, Type source_type,
                                                ByteWriter& out, std::string& scratch) const {
  const size_t begin = out.size();
  ZIPPER_RETURN_IF_ERROR(AppendKeyColumn(index, value, source_type, out, scratch));
  const ColumnDef& column = key_columns[index];
  if (column.precision == 0) return absl::OkStatus();
  ByteReader in(out.GetSuffix(begin));
  const absl::Status status = CheckPrecision(column, ReadKeyValue(column.type, in, scratch));
  return status.ok() ? status : AddErrorContext("key column " + column.name, status);
}

absl::Status TableLayout::CheckKeyColumnCount(size_t value_count) const {
  if (value_count == key_columns.size()) return absl::OkStatus();
  return MakeError(Reason::kBadRequest, "the key is (", absl::StrJoin(schema.key, ", "), "), but ",
                   value_count, value_count == 1 ? " value was" : " values were", " given");
}

absl::StatusOr<std::string> TableLayout::EncodePrefix(
    const std::vector<std::string>& values) const {
  if (values.size() > key_columns.size()) return CheckKeyColumnCount(values.size());
  ByteWriter out;
  std::string scratch;
  for (size_t i = 0; i < values.size(); ++i) {
    ZIPPER_RETURN_IF_ERROR(AppendKeyColumn(i, Value::Text(values[i]), Type::kString, out, scratch));
  }
  return std::string(out.view());
}

absl::StatusOr<std::string> TableLayout::EncodeKey(const std::vector<std::string>& values) const {
  ZIPPER_RETURN_IF_ERROR(CheckKeyColumnCount(values.size()));
  return EncodePrefix(values);
}

std::vector<NamedValue> TableLayout::DecodePrefix(std::string_view prefix) const {
  std::vector<NamedValue> values;
  ByteReader in(prefix);
  std::string scratch;
  for (const ColumnDef& column : key_columns) {
    if (in.done()) break;
    const Value value = ReadKeyValue(column.type, in, scratch);
    values.push_back({column.name, FormatValue(column.type, value, calendar.zone())});
  }
  return values;
}

std::string TableLayout::FormatKey(std::string_view encoded_key) const {
  const std::string text =
      absl::StrJoin(DecodePrefix(encoded_key), ", ", [](std::string* out, const NamedValue& part) {
        out->append(ToPrintable(part.value.value_or("")));
      });
  return key_columns.size() == 1 ? text : absl::StrCat("(", text, ")");
}

absl::StatusOr<Moment> TableLayout::ReadMoment(const Column& times, size_t row) const {
  const Value value = times[row];
  Moment moment{value.number, times.type == Type::kTimestamp};
  if (times.type == Type::kString) {
    ZIPPER_ASSIGN_OR_RETURN(moment, ParseMoment(value.text, calendar.zone()));
  } else if (times.type != Type::kDate && times.type != Type::kTimestamp) {
    return MakeError(Reason::kBadRequest,
                     "times must be dates, timestamps or strings, not of type ",
                     ToAbsl(GetTypeName(times.type)));
  }
  // A margin of one day accepts 0001-01-01 and 9999-12-31 in any time zone.
  const int64_t day = moment.exact ? moment.value / kMicrosPerDay : moment.value;
  const bool may_be_out_of_range = day <= kFirstDay + 1 || day > kLastDay + 1;
  if (may_be_out_of_range && (calendar.DayOf(moment) < kFirstDay || day > kLastDay + 1)) {
    return MakeError(Reason::kBadRow, "the time is outside the years 1 to 9999");
  }
  return moment;
}

}  // namespace zipper::storage
