#include "client/formats/parquet/parquet_schema.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/formats/io/input_limits.h"
#include "client/formats/output/decimal_digits.h"
#include "client/formats/output/parquet_metadata.h"
#include "client/formats/parquet/query_rows.h"
#include "model/column_type.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

// The first cell of a row names its section. The schema's nodes come in depth-first order, and have
// the columns' exact names, which DESCRIBE changes if they differ only in case.
constexpr std::string_view kFooterQuery =
    "SELECT 'node', name, type, num_children, precision, scale FROM parquet_schema({0}) "
    "UNION ALL SELECT 'type', NULL, column_type, NULL, NULL, NULL "
    "FROM (DESCRIBE FROM read_parquet({0})) "
    "UNION ALL SELECT 'rows', NULL, NULL, num_rows, NULL, NULL FROM parquet_file_metadata({0}) "
    "UNION ALL SELECT 'entry', try(decode(key)), try(decode(value)), NULL, NULL, NULL "
    "FROM parquet_kv_metadata({0}) WHERE starts_with(key::VARCHAR, '{1}')";

// Matches the JSON of INT96's struct form if it has over six fractional digits.
constexpr std::string_view kInt96NanosPattern = R"(\{"date":"[^"]*","time":"[0-9:]*\.[0-9]{7})";

// A top-level node of the file's schema.
struct SchemaField {
  std::string name;
  uint32_t precision = 0;
  uint32_t scale = 0;
  // These hold for the field itself, or for a descendant.
  bool has_int96 = false;
  bool has_wide_decimal = false;
  bool has_colliding_children = false;  // Their names are equal ignoring case.
};

// A group node below the root whose children are being read.
struct OpenGroup {
  uint64_t remaining_child_count = 0;
  absl::flat_hash_set<std::string> lowercase_child_names;
};

struct Footer {
  std::vector<SchemaField> fields;
  std::vector<std::string> sql_types;  // One for each field.
  absl::flat_hash_map<std::string, std::string> metadata;
  uint64_t row_count = 0;
};

// Returns 0 for NULL.
template <typename Integer>
Integer ParseFooterNumber(const Cell& cell) {
  Integer number = 0;
  return absl::SimpleAtoi(ToAbsl(cell.text), &number) ? number : 0;
}

// Adds the node that a row of kFooterQuery describes to `fields`, and updates `open_groups`.
void AddSchemaNode(std::span<const Cell> cells, std::vector<OpenGroup>& open_groups,
                   std::vector<SchemaField>& fields) {
  const std::string name(cells[1].text);
  const auto precision = ParseFooterNumber<uint32_t>(cells[4]);
  if (open_groups.empty()) {
    fields.push_back({name, precision, ParseFooterNumber<uint32_t>(cells[5])});
  } else {
    OpenGroup& parent = open_groups.back();
    fields.back().has_colliding_children |=
        !parent.lowercase_child_names.insert(absl::AsciiStrToLower(name)).second;
    if (--parent.remaining_child_count == 0) open_groups.pop_back();
  }
  fields.back().has_int96 |= cells[2].text == "INT96";
  fields.back().has_wide_decimal |= precision > kMaxEnginePrecision;
  const auto child_count = ParseFooterNumber<uint64_t>(cells[3]);
  if (child_count > 0) open_groups.push_back({child_count});
}

absl::StatusOr<Footer> ReadFooter(DuckDb& duckdb, const std::string& path_literal,
                                  const std::string& name) {
  ZIPPER_ASSIGN_OR_RETURN(
      QueryRows rows,
      QueryRows::Start(duckdb, std::format(kFooterQuery, path_literal, kMetadataPrefix), name));
  Footer footer;
  bool is_root = true;
  std::vector<OpenGroup> open_groups;
  while (true) {
    ZIPPER_ASSIGN_OR_RETURN(const bool has_row, rows.Next());
    if (!has_row) return footer;
    const std::span<const Cell> cells = rows.cells();
    const std::string_view section = cells[0].text;
    if (section == "type") footer.sql_types.emplace_back(cells[2].text);
    if (section == "rows") footer.row_count = ParseFooterNumber<uint64_t>(cells[3]);
    if (section == "entry") footer.metadata.emplace(cells[1].text, cells[2].text);
    if (section != "node" || std::exchange(is_root, false)) continue;
    AddSchemaNode(cells, open_groups, footer.fields);
  }
}

struct ScalarMapping {
  std::string_view sql_type;
  Type type;
  FieldEncoding encoding;
};

// Any other scalar type is read as a string.
constexpr auto kScalarMappings = std::to_array<ScalarMapping>({
    {"BOOLEAN", Type::kBool, FieldEncoding::kBool},
    {"TINYINT", Type::kInt, FieldEncoding::kInteger},
    {"SMALLINT", Type::kInt, FieldEncoding::kInteger},
    {"INTEGER", Type::kInt, FieldEncoding::kInteger},
    {"BIGINT", Type::kInt, FieldEncoding::kInteger},
    {"UTINYINT", Type::kInt, FieldEncoding::kInteger},
    {"USMALLINT", Type::kInt, FieldEncoding::kInteger},
    {"UINTEGER", Type::kInt, FieldEncoding::kInteger},
    {"UBIGINT", Type::kInt, FieldEncoding::kInteger},
    {"FLOAT", Type::kDouble, FieldEncoding::kDouble},
    {"DOUBLE", Type::kDouble, FieldEncoding::kDouble},
    {"DATE", Type::kDate, FieldEncoding::kText},
    {"TIMESTAMP", Type::kTimestamp, FieldEncoding::kLocalTime},
    {"TIMESTAMP_MS", Type::kTimestamp, FieldEncoding::kLocalTime},
    {"TIMESTAMP_NS", Type::kTimestamp, FieldEncoding::kLocalTime},
    {"TIMESTAMP WITH TIME ZONE", Type::kTimestamp, FieldEncoding::kEpochMicros},
    {"TIMESTAMPTZ_NS", Type::kTimestamp, FieldEncoding::kEpochNanos},
    {"BLOB", Type::kString, FieldEncoding::kHex},
    {"JSON", Type::kJson, FieldEncoding::kJson},
});

bool IsNestedSqlType(std::string_view sql_type) {
  return sql_type.ends_with(']') || sql_type.starts_with("STRUCT(") ||
         sql_type.starts_with("MAP(") || sql_type == "VARIANT";
}

// Returns the SQL that converts `value` to `encoding`.
std::string FormatEncodingSql(FieldEncoding encoding, const std::string& value) {
  switch (encoding) {
    case FieldEncoding::kDouble:
      return value + "::DOUBLE";
    case FieldEncoding::kHex:
      return "hex(" + value + ")";
    case FieldEncoding::kEpochMicros:
    case FieldEncoding::kEpochNanos:
      // The epoch functions return NULL for the infinities.
      return std::format(
          "coalesce(epoch_{1}({0}), CASE WHEN {0} = 'infinity' THEN {2} "
          "WHEN {0} IS NOT NULL THEN -{2} END)",
          value, encoding == FieldEncoding::kEpochMicros ? "us" : "ns", INT64_MAX);
    default:
      return value;
  }
}

// The from clause names field `index` c`index`, and its INT96 parts p`index`.
ParquetColumn MapField(const SchemaField& field, const std::string& sql_type, size_t index) {
  const std::string value = absl::StrCat("c", index);
  ParquetColumn result{.type = {{field.name}, sql_type}, .expression = value};
  ColumnDef& column = result.type.column;
  const auto* mapping = std::ranges::find(kScalarMappings, sql_type, &ScalarMapping::sql_type);
  if (IsNestedSqlType(sql_type)) {
    column.type = Type::kJson;
    result.encoding = FieldEncoding::kJson;
    result.expression = value + "::JSON";
    if (field.has_int96) {
      result.encoding = FieldEncoding::kInt96Json;
      result.expression =
          std::format("CASE WHEN regexp_matches(p{}::JSON, '{}') THEN '' ELSE {}::VARCHAR END",
                      index, kInt96NanosPattern, result.expression);
    }
  } else if (field.has_int96) {
    // Spark and Hive store instants, over a range that 64-bit nanoseconds do not cover.
    result = {{{field.name, Type::kTimestamp}, "TIMESTAMP WITH TIME ZONE"},
              FieldEncoding::kEpochNanos,
              std::format("epoch_us(p{0}.date)::HUGEINT * 1000 + epoch_ns(p{0}.time)", index)};
  } else if (sql_type.starts_with("DECIMAL(") || field.has_wide_decimal) {
    column.type = Type::kDecimal;
    column.precision = field.precision;
    column.scale = field.scale;
    result.encoding = FieldEncoding::kDecimal;
  } else if (mapping != kScalarMappings.end()) {
    column.type = mapping->type;
    result.encoding = mapping->encoding;
    result.expression = FormatEncodingSql(mapping->encoding, value);
  } else if (sql_type == R"("NULL")") {
    result.type.sql_type = "VARCHAR";
  }
  if (field.has_wide_decimal) result.encoding = FieldEncoding::kWideDecimal;
  if (field.has_colliding_children) result.encoding = FieldEncoding::kRenamedJson;
  return result;
}

// Restores the type that a decimal column of an export has in its table.
void RestoreDecimalType(const Footer& footer, ColumnDef& column) {
  const auto entry = footer.metadata.find(kColumnTypeKeyPrefix + column.name);
  if (column.type != Type::kDecimal || entry == footer.metadata.end()) return;
  const absl::StatusOr<ColumnDef> declared = ParseColumnType(entry->second);
  if (declared.ok() && declared->type == Type::kDecimal) CopyType(*declared, column);
}

std::string FormatAliases(const char* prefix, size_t count) {
  std::vector<std::string> aliases(count);
  for (size_t i = 0; i < count; ++i) aliases[i] = absl::StrCat(prefix, i);
  return absl::StrJoin(aliases, ", ");
}

}  // namespace

absl::StatusOr<ParquetSchema> ReadParquetSchema(DuckDb& duckdb, int descriptor,
                                                const std::string& name) {
  const std::string path_literal = FormatDescriptorLiteral(descriptor);
  ZIPPER_ASSIGN_OR_RETURN(Footer footer, ReadFooter(duckdb, path_literal, name));
  const size_t field_count = footer.fields.size();
  if (field_count != footer.sql_types.size()) {
    return MakeError(Reason::kBadRow, name, ": the Parquet schema is corrupt");
  }
  if (field_count > kMaxFields) {
    return MakeError(Reason::kTooLarge, name, ": the file has more than ", kMaxFields, " columns");
  }
  ParquetSchema schema{.from_clause = std::format("read_parquet({}) a({})", path_literal,
                                                  FormatAliases("c", field_count)),
                       .row_count = footer.row_count,
                       .ends = footer.metadata[kEndsKey]};
  // Only the struct form of INT96 is lossless. A second scan keeps it out of nested values.
  if (std::ranges::any_of(footer.fields, &SchemaField::has_int96)) {
    schema.from_clause +=
        std::format(" POSITIONAL JOIN read_parquet({}, int96_as = 'struct') b({})", path_literal,
                    FormatAliases("p", field_count));
  }
  for (size_t i = 0; i < field_count; ++i) {
    schema.columns.push_back(MapField(footer.fields[i], footer.sql_types[i], i));
    RestoreDecimalType(footer, schema.columns.back().type.column);
  }
  return schema;
}

}  // namespace zipper::formats
