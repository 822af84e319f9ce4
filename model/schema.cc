#include "model/schema.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "model/error.h"
#include "model/limits.h"
#include "model/utf8.h"

namespace zipper {
namespace {

template <typename... Parts>
absl::Status MakeSchemaError(const Parts&... parts) {
  return MakeError(Reason::kBadSchema, parts...);
}

absl::Status ValidateColumnName(std::string_view name) {
  const auto is_forbidden = [](char c) { return absl::ascii_iscntrl(c) || c == ','; };
  if (name.empty() || name.size() > kMaxNameBytes || !IsUtf8(name) ||
      std::ranges::any_of(name, is_forbidden) || name.front() == ' ' || name.back() == ' ') {
    return MakeSchemaError(
        "\"", ToPrintable(name), "\" is not a valid column name; use 1 to ", kMaxNameBytes,
        " bytes of UTF-8 without commas, control characters or leading or trailing spaces");
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> FindLiveColumn(const Schema& schema, std::string_view name) {
  const std::optional<size_t> column = schema.Find(name);
  if (column && !schema.columns[*column].dropped()) return *column;
  return MakeSchemaError("there is no column \"", ToPrintable(name), "\"");
}

// Finds the column of one of an alteration's `setting`s, and adds it to `changed_columns`.
absl::StatusOr<size_t> FindColumnToChange(const Schema& schema, std::string_view name,
                                          const char* setting,
                                          absl::flat_hash_set<size_t>& changed_columns) {
  ZIPPER_ASSIGN_OR_RETURN(const size_t column, FindLiveColumn(schema, name));
  if (changed_columns.insert(column).second) return column;
  return MakeSchemaError("column \"", ToPrintable(name), "\" is given more than one ", setting);
}

absl::Status ChangeTypesAndPolicies(const Alteration& alteration, Schema& schema) {
  absl::flat_hash_set<size_t> changed_columns;
  for (const ColumnDef& changed : alteration.types) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column,
                            FindColumnToChange(schema, changed.name, "type", changed_columns));
    schema.columns[column].type = changed.type;
    schema.columns[column].precision = changed.precision;
    schema.columns[column].scale = changed.scale;
  }
  changed_columns.clear();
  for (const auto& [name, policy] : alteration.policies) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column,
                            FindColumnToChange(schema, name, "policy", changed_columns));
    if (schema.IsKey(column)) {
      return MakeSchemaError("key column \"", ToPrintable(name), "\" has no policy");
    }
    schema.columns[column].policy = policy;
  }
  return absl::OkStatus();
}

absl::Status CheckDefaultsAreForAddedColumns(const Alteration& alteration, const Schema& schema) {
  absl::flat_hash_set<size_t> changed_columns;
  for (const auto& [name, value] : alteration.defaults) {
    if (!std::ranges::contains(alteration.add, name, &ColumnDef::name)) {
      return MakeSchemaError("column \"", ToPrintable(name),
                             "\" has a default, but this alteration does not add it");
    }
    ZIPPER_RETURN_IF_ERROR(FindColumnToChange(schema, name, "default", changed_columns).status());
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view GetPolicyName(Policy policy) {
  constexpr std::array<std::string_view, 3> kNames = {"tracked", "overwrite", "fixed"};
  return kNames.at(std::to_underlying(policy));
}

std::optional<size_t> Schema::Find(std::string_view name) const {
  std::optional<size_t> found;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].name != name) continue;
    found = i;
    if (!columns[i].dropped()) break;
  }
  return found;
}

bool Schema::IsKey(size_t column) const {
  return !columns[column].dropped() && std::ranges::contains(key, columns[column].name);
}

std::vector<size_t> Schema::KeyColumns() const {
  std::vector<size_t> indexes;
  for (const std::string& name : key) {
    if (const std::optional<size_t> column = Find(name)) indexes.push_back(*column);
  }
  return indexes;
}

std::vector<size_t> Schema::LiveColumns() const {
  std::vector<size_t> indexes;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].dropped()) indexes.push_back(i);
  }
  return indexes;
}

absl::StatusOr<Calendar> Schema::MakeCalendar() const {
  ZIPPER_ASSIGN_OR_RETURN(const absl::TimeZone zone, FindTimeZone(time_zone));
  return Calendar(grain, zone);
}

absl::Status Schema::Validate() const {
  if (columns.size() > kMaxColumns) {
    return MakeSchemaError("a table has at most ", kMaxColumns,
                           " columns, including dropped columns; this schema has ", columns.size());
  }
  std::vector<std::string_view> names = {start_column, end_column};
  for (const size_t column : LiveColumns()) names.push_back(columns[column].name);
  // File headers and SQL engines are case-insensitive, so names must be unique ignoring case.
  absl::flat_hash_set<std::string> lowercase_names;
  for (const std::string_view name : names) {
    ZIPPER_RETURN_IF_ERROR(ValidateColumnName(name));
    if (lowercase_names.insert(absl::AsciiStrToLower(ToAbsl(name))).second) continue;
    const std::string message = absl::StrCat("duplicate column name \"", ToPrintable(name), "\"");
    if (name != start_column && name != end_column) return MakeSchemaError(message);
    return WithDetail(MakeSchemaError(message,
                                      "; the table adds its own start and end columns, named by "
                                      "`start_column` and `end_column`"),
                      kFieldDetail, "start_column,end_column");
  }
  for (const ColumnDef& column : columns) {
    const size_t max_precision = column.type == Type::kDecimal ? kMaxDecimalDigits : 0;
    if (column.precision <= max_precision && column.scale <= column.precision) continue;
    return MakeSchemaError(
        "column ", ToPrintable(column.name), " has a precision of ", column.precision,
        " and a scale of ", column.scale,
        "; only a decimal has them, with scale <= precision <= ", kMaxDecimalDigits);
  }
  if (key.empty()) return MakeSchemaError("a table needs a key of one or more columns");
  for (const std::string& name : key) {
    const absl::StatusOr<size_t> column = FindLiveColumn(*this, name);
    if (!column.ok()) return AddErrorContext("key", column.status());
    if (columns[*column].type == Type::kJson) {
      return MakeSchemaError("key column \"", name, "\" cannot have type json; use string");
    }
    if (std::ranges::count(key, name) > 1) {
      return MakeSchemaError("the key lists column \"", ToPrintable(name), "\" twice");
    }
  }
  if (const bool in_range = mass_delete_share >= 0 && mass_delete_share <= 1; !in_range) {
    return MakeSchemaError("the mass-delete share must be from 0 to 1, not ", mass_delete_share);
  }
  return MakeCalendar().status();
}

absl::StatusOr<Schema> AlterSchema(Schema schema, const Alteration& alteration,
                                   LoadNumber next_load) {
  for (const std::string& name : alteration.drop) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column, FindLiveColumn(schema, name));
    if (schema.IsKey(column)) return MakeSchemaError("key column \"", name, "\" cannot be dropped");
    schema.columns[column].dropped_from = next_load;
  }
  for (const auto& [from, to] : alteration.rename) {
    if (from == schema.start_column || from == schema.end_column) {
      (from == schema.start_column ? schema.start_column : schema.end_column) = to;
    } else {
      ZIPPER_ASSIGN_OR_RETURN(const size_t column, FindLiveColumn(schema, from));
      schema.columns[column].name = to;
      std::ranges::replace(schema.key, from, to);
    }
    ZIPPER_RETURN_IF_ERROR(schema.Validate());
  }
  for (const ColumnDef& added : alteration.add) {
    schema.columns.emplace_back(added).dropped_from = {};
  }
  ZIPPER_RETURN_IF_ERROR(schema.Validate());
  ZIPPER_RETURN_IF_ERROR(ChangeTypesAndPolicies(alteration, schema));
  ZIPPER_RETURN_IF_ERROR(CheckDefaultsAreForAddedColumns(alteration, schema));
  schema.mass_delete_share = alteration.mass_delete_share.value_or(schema.mass_delete_share);
  ZIPPER_RETURN_IF_ERROR(schema.Validate());
  return schema;
}

absl::Status ValidateTableName(std::string_view name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, is_allowed) ||
      name.front() == '.' || name.front() == '-') {
    return MakeError(Reason::kBadRequest, "\"", ToPrintable(name),
                     "\" is not a valid table name; use 1 to ", kMaxNameBytes,
                     " ASCII letters, digits, \"_\", \"-\" and \".\"");
  }
  return absl::OkStatus();
}

}  // namespace zipper
