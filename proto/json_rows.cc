#include "proto/json_rows.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "model/decimal.h"
#include "model/error.h"
#include "model/json.h"
#include "model/limits.h"
#include "model/order_column.h"
#include "proto/repeated_fields.h"

namespace zipper::proto {
namespace {

using Json = google::protobuf::Value;
using JsonRow = google::protobuf::Struct;

// JSON numbers arrive as doubles. Beyond these limits the double may differ from the literal.
constexpr double kMinInexactInt = 0x1p53;
constexpr double kMinInexactDecimal = 1e15;
constexpr size_t kMaxExactDigits = 15;

absl::StatusOr<Value> NumberToText(double number, Type type, std::string& scratch) {
  const bool is_integer = std::trunc(number) == number && std::abs(number) < kMinInexactInt;
  scratch = is_integer ? absl::StrCat(static_cast<int64_t>(number))
                       : FormatValue(Type::kDouble, Value::Double(number), {});
  bool is_exact = true;
  if (type == Type::kInt) {
    is_exact = std::abs(number) < kMinInexactInt;
  } else if (type == Type::kDecimal || type == Type::kJson) {
    const std::optional<Decimal> decimal = ParseDecimal(scratch);
    is_exact = std::abs(number) < kMinInexactDecimal &&
               (!decimal || decimal->digits.size() <= kMaxExactDigits);
  } else if (type != Type::kDouble && type != Type::kBool) {
    return MakeError(Reason::kBadRow, scratch, " is a JSON number, but the column's type is ",
                     ToAbsl(GetTypeName(type)), "; put it in quotes");
  }
  if (is_exact) return Value::Text(scratch);
  return MakeError(Reason::kBadRow, "the JSON number ", scratch, " may have lost digits; send ",
                   type == Type::kJson ? "the column's whole value" : "it", " as a string");
}

// Serializes `json`. Protobuf's serializer would not report a number that has lost digits.
// NOLINTNEXTLINE(misc-no-recursion): Protobuf's parser bounds the depth of `json`.
absl::Status AppendJsonText(const Json& json, std::string& out) {
  const auto close_container = [&](char bracket) {
    if (out.ends_with(',')) out.pop_back();
    out += bracket;
  };
  if (json.has_struct_value()) {
    out += '{';
    for (const auto& [name, member] : json.struct_value().fields()) {
      AppendJsonString(name, out);
      ZIPPER_RETURN_IF_ERROR(AppendJsonText(member, out += ':'));
      out += ',';
    }
    close_container('}');
  } else if (json.has_list_value()) {
    out += '[';
    for (const Json& element : json.list_value().values()) {
      ZIPPER_RETURN_IF_ERROR(AppendJsonText(element, out));
      out += ',';
    }
    close_container(']');
  } else if (json.has_string_value()) {
    AppendJsonString(json.string_value(), out);
  } else if (json.has_number_value()) {
    std::string number;
    ZIPPER_RETURN_IF_ERROR(NumberToText(json.number_value(), Type::kJson, number).status());
    out += number;
  } else if (json.has_bool_value()) {
    out += json.bool_value() ? "true" : "false";
  } else {
    out += "null";
  }
  return absl::OkStatus();
}

// Returns `json` as text for ParseValue. The result may point into `json` or `scratch`.
absl::StatusOr<Value> CellToText(const Json& json, Type type, std::string& scratch) {
  if (type == Type::kJson && !json.has_string_value()) {
    scratch.clear();
    ZIPPER_RETURN_IF_ERROR(AppendJsonText(json, scratch));
    return Value::Text(scratch);
  }
  switch (json.kind_case()) {
    case Json::kNullValue:
    case Json::KIND_NOT_SET:
      return Value::Null();
    case Json::kStringValue:
      return Value::Text(json.string_value());
    case Json::kNumberValue:
      return NumberToText(json.number_value(), type, scratch);
    case Json::kBoolValue:
      if (type == Type::kBool) return Value::Text(json.bool_value() ? "true" : "false");
      return MakeError(Reason::kBadRow, "the value is a JSON boolean, but the column's type is ",
                       ToAbsl(GetTypeName(type)));
    default:
      return MakeError(Reason::kBadRow, "an object or a list cannot be a value of type ",
                       ToAbsl(GetTypeName(type)), "; send it as a string");
  }
}

absl::StatusOr<std::string> KeyToText(const Json& json, const ColumnDef& column) {
  std::string scratch;
  const absl::StatusOr<Value> cell = CellToText(json, column.type, scratch);
  if (cell.ok() && !cell->null) return std::string(cell->text);
  return MakeError(Reason::kBadRequest, "key column ", column.name, ": ",
                   cell.ok() ? "a key cannot be null" : cell.status().message());
}

const Json* FindMember(const JsonRow& row, const std::string& name) {
  const auto found = row.fields().find(name);
  return found == row.fields().end() ? nullptr : &found->second;
}

// Converts the rows of one request into blocks of string columns.
class JsonRowConverter {
 public:
  JsonRowConverter(const v1::ApplyDeltaRequest& request, const Schema& schema, LoadSpec& spec)
      : request_(request),
        schema_(schema),
        time_column_(request.time_column().empty() ? schema.start_column : request.time_column()),
        known_names_(request.ignore().begin(), request.ignore().end()) {
    reads_times_ = !request.time_column().empty() || !known_names_.contains(time_column_);
    reads_ends_ = !known_names_.contains(schema.end_column);
    const absl::flat_hash_set<std::string> missing(spec.missing.begin(), spec.missing.end());
    for (const size_t index : schema.LiveColumns()) {
      const ColumnDef& column = schema.columns[index];
      if (missing.contains(column.name)) continue;
      input_columns_.push_back(
          {&column, schema.IsKey(index), FindMember(request.scope(), column.name)});
      spec.columns.push_back(column.name);
      known_names_.insert(column.name);
    }
    spec.order_columns = ToVector(request.order_columns());
    if (!request.order_column().empty()) {
      spec.order_columns.insert(spec.order_columns.begin(), request.order_column());
    }
    for (const std::string& column : spec.order_columns) {
      known_names_.insert(order_names_.emplace_back(ParseOrderColumn(column).name));
    }
    known_names_.insert({time_column_, schema.end_column, request.surrogate_key_column(),
                         request.log_column(), request.snapshot_row_column()});
    known_names_.erase("");
  }

  absl::Status ConvertRows(const google::protobuf::RepeatedPtrField<JsonRow>& rows, bool is_delete,
                           std::vector<RowBlock>& blocks) {
    const char* origin = is_delete ? "deletes" : "upserts";
    const bool has_ends = reads_ends_ && !is_delete && std::ranges::any_of(rows, [&](auto& row) {
                            return FindMember(row, schema_.end_column) != nullptr;
                          });
    for (int i = 0; i < rows.size(); ++i) {
      if (i == 0 || GetBlockBytes(blocks.back().values) > kBlockBytes) {
        blocks.push_back({.values = Block(input_columns_.size()), .origin = origin});
      }
      RowBlock& block = blocks.back();
      absl::Status status = AddValues(rows[i], is_delete, block);
      if (status.ok()) status = AddTimes(rows[i], has_ends, block);
      if (status.ok()) status = AddOrderValues(rows[i], block);
      if (status.ok()) status = AddLog(rows[i], block);
      if (status.ok()) status = AddSurrogateKey(rows[i], is_delete, block);
      if (!status.ok()) return AddErrorContext(absl::StrCat(origin, ":", i + 1), status);
      if (is_delete) block.deletes.push_back(1);
      block.lines.push_back(i + 1);
      ++block.rows;
    }
    return absl::OkStatus();
  }

 private:
  struct InputColumn {
    const ColumnDef* column;
    bool is_key;
    const Json* scope_value;
  };

  absl::Status AppendCell(const Json* json, const std::string& name, Type type, Column& column) {
    const absl::StatusOr<Value> cell =
        json != nullptr ? CellToText(*json, type, scratch_) : Value::Null();
    if (!cell.ok())
      return AddErrorContext(absl::StrCat("column ", ToPrintable(name)), cell.status());
    column.Append(*cell);
    return absl::OkStatus();
  }

  absl::Status AddValues(const JsonRow& row, bool is_delete, RowBlock& block) {
    for (const auto& [name, value] : row.fields()) {
      if (known_names_.contains(name)) continue;
      if (std::ranges::contains(request_.missing(), name)) {
        return MakeError(Reason::kColumnMismatch, "column \"", ToPrintable(name),
                         "\" is named in \"missing\", but the row has it");
      }
      return MakeError(Reason::kColumnMismatch, "there is no column \"", ToPrintable(name),
                       "\"; add it with AlterTable, or name it in \"ignore\"");
    }
    for (size_t i = 0; i < input_columns_.size(); ++i) {
      const auto& [column, is_key, scope_value] = input_columns_[i];
      const Json* json = is_delete && !is_key ? nullptr : FindMember(row, column->name);
      if (json == nullptr) json = scope_value;
      if (json == nullptr && (is_key || !is_delete)) {
        if (is_key || (!request_.patch() && !request_.correct())) {
          return MakeError(
              Reason::kColumnMismatch, "column \"", column->name, "\" is missing",
              is_key ? "" : "; send null, or name it in \"missing\", or set \"patch\"");
        }
        block.unsent.resize(input_columns_.size());
        block.unsent[i].resize(block.rows);
        block.unsent[i].push_back(1);
      }
      ZIPPER_RETURN_IF_ERROR(AppendCell(json, column->name, column->type, block.values[i]));
    }
    return absl::OkStatus();
  }

  static absl::StatusOr<const Json*> GetRequiredMember(const JsonRow& row,
                                                       const std::string& name) {
    if (const Json* json = FindMember(row, name)) return json;
    return MakeError(Reason::kColumnMismatch, "column \"", ToPrintable(name), "\" is missing");
  }

  absl::Status AddTimes(const JsonRow& row, bool has_ends, RowBlock& block) {
    if (!request_.time_column().empty()) {
      ZIPPER_RETURN_IF_ERROR(GetRequiredMember(row, request_.time_column()).status());
    }
    if (const Json* time = reads_times_ ? FindMember(row, time_column_) : nullptr;
        time != nullptr || !block.times.empty()) {
      while (block.times.size() < block.rows) block.times.Append(Value::Null());
      ZIPPER_RETURN_IF_ERROR(AppendCell(time, time_column_, Type::kTimestamp, block.times));
    }
    if (has_ends) {
      const std::string& end_column = schema_.end_column;
      ZIPPER_RETURN_IF_ERROR(
          AppendCell(FindMember(row, end_column), end_column, Type::kTimestamp, block.ends));
    }
    return absl::OkStatus();
  }

  absl::Status AddOrderValues(const JsonRow& row, RowBlock& block) {
    for (size_t i = 0; i < order_names_.size(); ++i) {
      ZIPPER_ASSIGN_OR_RETURN(const Json* json, GetRequiredMember(row, order_names_[i]));
      if (block.extra_orders.size() < i) block.extra_orders.emplace_back();
      const bool is_integer = std::trunc(json->number_value()) == json->number_value();
      ZIPPER_RETURN_IF_ERROR(AppendCell(json, order_names_[i],
                                        is_integer ? Type::kInt : Type::kDouble,
                                        i == 0 ? block.orders : block.extra_orders[i - 1]));
    }
    return absl::OkStatus();
  }

  absl::Status AddLog(const JsonRow& row, RowBlock& block) {
    if (const std::string& name = request_.snapshot_row_column(); !name.empty()) {
      const Json* json = FindMember(row, name);
      if (json != nullptr && !json->has_bool_value() && !json->has_null_value()) {
        return MakeError(Reason::kBadRow, "column ", ToPrintable(name), " must be true or false");
      }
      block.snapshot_rows.push_back(json != nullptr && json->bool_value() ? 1 : 0);
    }
    if (request_.log_column().empty()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(const Json* json, GetRequiredMember(row, request_.log_column()));
    return AppendCell(json, request_.log_column(),
                      json->has_number_value() ? Type::kInt : Type::kString, block.logs);
  }

  absl::Status AddSurrogateKey(const JsonRow& row, bool is_delete, RowBlock& block) {
    const std::string& name = request_.surrogate_key_column();
    if (name.empty() || is_delete) return absl::OkStatus();
    Column text;
    ZIPPER_RETURN_IF_ERROR(AppendCell(FindMember(row, name), name, Type::kInt, text));
    if (absl::SimpleAtoi(text.text, &block.surrogate_keys.emplace_back())) return absl::OkStatus();
    return MakeError(Reason::kBadRow, "column ", ToPrintable(name),
                     " must contain a surrogate key, not \"", ToPrintable(text.text), "\"");
  }

  const v1::ApplyDeltaRequest& request_;
  const Schema& schema_;
  const std::string& time_column_;
  absl::flat_hash_set<std::string> known_names_;
  std::vector<InputColumn> input_columns_;
  std::vector<std::string> order_names_;
  bool reads_times_;
  bool reads_ends_;
  std::string scratch_;
};

absl::StatusOr<std::vector<NamedValue>> ParseJsonScope(const JsonRow& json, const Schema& schema) {
  for (const auto& [name, value] : json.fields()) {
    if (!std::ranges::contains(schema.key, name)) {
      return MakeError(Reason::kBadRequest, "the scope names \"", ToPrintable(name),
                       "\", which is not a key column");
    }
  }
  std::vector<NamedValue> scope;
  for (const size_t index : schema.KeyColumns()) {
    const ColumnDef& column = schema.columns[index];
    if (const Json* value = FindMember(json, column.name)) {
      ZIPPER_ASSIGN_OR_RETURN(std::string text, KeyToText(*value, column));
      scope.push_back({column.name, std::move(text)});
    }
  }
  return scope;
}

}  // namespace

absl::StatusOr<JsonLoad> ParseJsonLoad(const v1::ApplyDeltaRequest& request, const Schema& schema) {
  JsonLoad load{.spec = {.missing = ToVector(request.missing()),
                         .date = request.date(),
                         .snapshot = request.snapshot(),
                         .load_id = request.load_id(),
                         .replace = request.replace(),
                         .replace_loads = ToVector<LoadNumber>(request.replace_loads()),
                         .dry_run = request.dry_run(),
                         .allow_mass_delete = request.allow_mass_delete(),
                         .allow_future = request.allow_future(),
                         .comment = request.comment(),
                         .patch = request.patch(),
                         .correct = request.correct(),
                         .allow_close = request.allow_close()}};
  ZIPPER_ASSIGN_OR_RETURN(load.spec.scope, ParseJsonScope(request.scope(), schema));
  JsonRowConverter converter(request, schema, load.spec);
  ZIPPER_RETURN_IF_ERROR(converter.ConvertRows(request.upserts(), false, load.blocks));
  ZIPPER_RETURN_IF_ERROR(converter.ConvertRows(request.deletes(), true, load.blocks));
  return load;
}

absl::StatusOr<std::vector<std::string>> ParseJsonKey(const google::protobuf::ListValue& key,
                                                      const Schema& schema) {
  if (key.values_size() != std::ssize(schema.key)) {
    return MakeError(Reason::kBadRequest, "the key needs one value for each of (",
                     absl::StrJoin(schema.key, ", "), "), but has ", key.values_size());
  }
  std::vector<std::string> texts(schema.key.size());
  for (int i = 0; i < key.values_size(); ++i) {
    const ColumnDef& column = schema.columns[*schema.Find(schema.key[i])];
    ZIPPER_ASSIGN_OR_RETURN(texts[i], KeyToText(key.values(i), column));
  }
  return texts;
}

void ToJsonVersion(const VersionBlock& block, size_t row, const std::vector<ColumnDef>& columns,
                   const Calendar& calendar, v1::Version& out) {
  auto& members = *out.mutable_row()->mutable_fields();
  for (size_t i = 0; i < columns.size(); ++i) {
    const Type type = columns[i].type;
    const Value cell = block.values[i][row];
    Json& json = members[columns[i].name];
    if (cell.null) {
      json.set_null_value(google::protobuf::NULL_VALUE);
    } else if (type == Type::kBool) {
      json.set_bool_value(cell.number != 0);
    } else if (type == Type::kDouble && std::isfinite(cell.real())) {
      json.set_number_value(cell.real());
    } else {
      AppendValue(type, cell, calendar.zone(), *json.mutable_string_value());
    }
  }
  calendar.Append(block.starts[row], *out.mutable_start());
  out.set_end(calendar.FormatEnd(block.ends[row]));
  out.set_surrogate_key(Number(block.surrogate_keys[row]));
}

}  // namespace zipper::proto
