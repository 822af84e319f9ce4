#include "client/formats/cdc/debezium_schema.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "client/formats/json/json_parser.h"
#include "model/column_type.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {
namespace {

constexpr std::string_view kFixedScaleDecimal = "org.apache.kafka.connect.data.Decimal";

ValueEncoding GetLogicalTypeEncoding(std::string_view logical_type) {
  using enum ValueEncoding::Kind;
  static constexpr auto kEncodings = std::to_array<std::pair<std::string_view, ValueEncoding>>({
      {"io.debezium.time.Date", {kDate}},
      {"io.debezium.time.Timestamp", {kTimestamp, 1'000'000}},
      {"io.debezium.time.MicroTimestamp", {kTimestamp, 1000}},
      {"io.debezium.time.NanoTimestamp", {kTimestamp, 1}},
      {"io.debezium.time.Time", {kTime, 1'000'000}},
      {"io.debezium.time.MicroTime", {kTime, 1000}},
      {"io.debezium.time.NanoTime", {kTime, 1}},
      {"io.debezium.time.IsoDate", {kLocalTime}},
      {"io.debezium.time.IsoTime", {kLocalTime}},
      {"io.debezium.time.IsoTimestamp", {kLocalTime}},
      {"io.debezium.data.Bits", {kBitNumber}},
      {"io.debezium.data.VariableScaleDecimal", {kDecimal}},
      {"org.apache.kafka.connect.data.Date", {kDate}},
      {"org.apache.kafka.connect.data.Timestamp", {kTimestamp, 1'000'000}},
      {"org.apache.kafka.connect.data.Time", {kTime, 1'000'000}},
      {kFixedScaleDecimal, {kDecimal}},
  });
  const auto* entry = std::ranges::find(kEncodings, logical_type,
                                        [](const auto& candidate) { return candidate.first; });
  return entry == kEncodings.end() ? ValueEncoding{} : entry->second;
}

// Returns whether Debezium has a placeholder for an array whose elements have the schema `element`.
bool HasArrayPlaceholder(const JsonNode& element) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"string", "bytes", "int32", "int64", "io.debezium.data.Json",
                                       "io.debezium.data.Uuid", "io.debezium.time.Date"});
  return std::ranges::contains(kTypes, element[element["name"].is_null() ? "type" : "name"].text);
}

absl::StatusOr<ValueEncoding> ParseScalarSchema(const JsonNode& schema, bool is_postgres) {
  const std::string_view logical_type = schema["name"].text;
  if (logical_type.empty() && schema["type"].text == "bytes") {
    return ValueEncoding{ValueEncoding::kBinary};
  }
  ValueEncoding encoding = GetLogicalTypeEncoding(logical_type);
  JsonNode parameters;
  ZIPPER_RETURN_IF_ERROR(parameters.ParseNested(schema["parameters"]));
  if (logical_type == kFixedScaleDecimal &&
      !absl::SimpleAtoi(ToAbsl(parameters["scale"].text), &encoding.scale)) {
    return MakeError(Reason::kBadRow, "the event's schema has a decimal without a scale");
  }
  if (encoding.kind == ValueEncoding::kBitNumber && is_postgres) {
    encoding.kind = ValueEncoding::kBitString;
    // The length of an unbounded varbit is 2^31 - 1.
    if (!absl::SimpleAtoi(ToAbsl(parameters["length"].text), &encoding.length) ||
        encoding.length > kMaxRowBytes) {
      encoding.length = 0;
    }
  }
  return encoding;
}

absl::StatusOr<ValueEncoding> ParseColumnSchema(const JsonNode& schema, bool is_postgres) {
  if (schema["type"].text != "array") return ParseScalarSchema(schema, is_postgres);
  JsonNode element;
  ZIPPER_RETURN_IF_ERROR(element.ParseNested(schema["items"]));
  ZIPPER_ASSIGN_OR_RETURN(ValueEncoding encoding, ParseScalarSchema(element, is_postgres));
  encoding.is_array = true;
  encoding.lacks_placeholder = is_postgres && !HasArrayPlaceholder(element);
  return encoding;
}

// Returns the type that `sync` gives a column of the source type that `schema` describes.
Type ChooseColumnType(const JsonNode& schema, const JsonNode& parameters,
                      const ValueEncoding& encoding) {
  const std::string_view logical_type = schema["name"].text;
  const std::string_view type = schema["type"].text;
  if (encoding.is_array || logical_type == "io.debezium.data.Json") return Type::kJson;
  if (encoding.kind == ValueEncoding::kDate || logical_type == "io.debezium.time.IsoDate") {
    return Type::kDate;
  }
  if (logical_type.ends_with("Timestamp")) return Type::kTimestamp;
  if (encoding.kind == ValueEncoding::kDecimal) return Type::kDecimal;
  if (encoding.kind == ValueEncoding::kBitNumber) {
    return parameters["length"].text == "64" ? Type::kDecimal : Type::kInt;
  }
  if (encoding.kind != ValueEncoding::kRaw) return Type::kString;
  if (type.starts_with("int")) return Type::kInt;
  if (type.starts_with("float") || type == "double") return Type::kDouble;
  if (type == "boolean") return Type::kBool;
  return type == "struct" || type == "map" ? Type::kJson : Type::kString;
}

// Calls `visit` with the schema and the encoding of each column of the envelope's `schema`.
absl::Status ForEachColumnSchema(
    const Cell& schema, bool is_postgres,
    absl::FunctionRef<absl::Status(const JsonNode&, const ValueEncoding&)> visit) {
  JsonNode node;
  JsonNode fields;
  ZIPPER_RETURN_IF_ERROR(node.ParseNested(schema));
  ZIPPER_RETURN_IF_ERROR(fields.ParseNested(node["fields"]));
  Cell columns;
  for (const JsonMember& envelope_field : fields.members()) {
    ZIPPER_RETURN_IF_ERROR(node.ParseNested(envelope_field.value));
    const std::string_view name = node["field"].text;
    if ((name == "after" || name == "before") && node["fields"].kind == Cell::kNested) {
      columns = node["fields"];
    }
  }
  ZIPPER_RETURN_IF_ERROR(fields.ParseNested(columns));
  for (const JsonMember& column : fields.members()) {
    ZIPPER_RETURN_IF_ERROR(node.ParseNested(column.value));
    ZIPPER_ASSIGN_OR_RETURN(const ValueEncoding encoding, ParseColumnSchema(node, is_postgres));
    ZIPPER_RETURN_IF_ERROR(visit(node, encoding));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ColumnEncodings> ParseDebeziumSchema(const Cell& schema, bool is_postgres) {
  ColumnEncodings encodings;
  ZIPPER_RETURN_IF_ERROR(ForEachColumnSchema(
      schema, is_postgres, [&](const JsonNode& node, const ValueEncoding& encoding) {
        if (encoding.kind != ValueEncoding::kRaw || encoding.lacks_placeholder) {
          encodings[ToAbsl(node["field"].text)] = encoding;
        }
        return absl::OkStatus();
      }));
  return encodings;
}

absl::StatusOr<std::vector<ColumnDef>> ParseDebeziumColumns(const Cell& schema, bool is_postgres) {
  std::vector<ColumnDef> columns;
  JsonNode parameters;
  const auto add_column = [&](const JsonNode& node, const ValueEncoding& encoding) {
    ZIPPER_RETURN_IF_ERROR(parameters.ParseNested(node["parameters"]));
    ColumnDef& column = columns.emplace_back(std::string(node["field"].text),
                                             ChooseColumnType(node, parameters, encoding));
    if (uint32_t precision = 0;
        column.type == Type::kDecimal &&
        absl::SimpleAtoi(ToAbsl(parameters["connect.decimal.precision"].text), &precision) &&
        precision <= kMaxDecimalPrecision && encoding.scale >= 0 &&
        std::cmp_less_equal(encoding.scale, precision)) {
      column.precision = precision;
      column.scale = encoding.scale;
    }
    return absl::OkStatus();
  };
  ZIPPER_RETURN_IF_ERROR(ForEachColumnSchema(schema, is_postgres, add_column));
  return columns;
}

}  // namespace zipper::formats
