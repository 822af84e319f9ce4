#include "client/sources/column_mapping.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_join.h"
#include "client/formats/text/name_index.h"
#include "client/sources/command_text.h"
#include "model/column_type.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

Policy ChoosePolicy(const SyncSpec& spec, const SourceColumn& source_column,
                    const std::string& name) {
  const PolicyLists& policies = spec.new_table.policies;
  // If the update time were tracked, every write would start a version, even one that changes no
  // other column.
  if (formats::IsSameName(source_column.name, spec.updated_column,
                          formats::NameMatching::kIdentifier) &&
      !ContainsName(policies.fixed, name)) {
    return Policy::kOverwrite;
  }
  return policies.GetPolicy(name);
}

// Returns the scope columns followed by `key`, without duplicates and with the letter case of
// `schema`.
absl::StatusOr<std::vector<std::string>> ResolveKeyColumns(const SyncSpec& spec,
                                                           const Schema& schema,
                                                           std::vector<std::string> key) {
  for (const NamedValue& scope_value : std::views::reverse(spec.scope)) {
    key.insert(key.begin(), scope_value.column);
  }
  std::vector<std::string> resolved_key;
  for (const std::string& name : key) {
    const std::optional<size_t> column = FindLiveColumn(schema, name);
    if (!column) {
      return MakeError(Reason::kBadSchema, "--key: unknown column ", ToPrintable(name));
    }
    if (!ContainsName(resolved_key, name)) resolved_key.push_back(schema.columns[*column].name);
  }
  return resolved_key;
}

absl::StatusOr<std::vector<std::string>> MapPrimaryKey(
    const SourceTable& source, const std::vector<CandidateColumn>& candidates) {
  std::vector<std::string> key;
  for (const std::string& name : source.primary_key) {
    const auto found = std::ranges::find_if(candidates, [&](const CandidateColumn& candidate) {
      return candidate.source_column->name == name;
    });
    if (found == candidates.end()) {
      return MakeError(Reason::kBadSchema, "--ignore: ", name,
                       " is in the source's primary key; choose another key with --key");
    }
    key.push_back(found->definition.name);
  }
  if (key.empty()) {
    return MakeError(Reason::kBadSchema, "the source has no primary key; pass --key");
  }
  return key;
}

absl::StatusOr<size_t> FindFlagColumn(const SyncSpec& spec, const Schema& schema,
                                      const std::string& flag, const std::string& name) {
  if (const std::optional<size_t> column = FindLiveColumn(schema, name)) return *column;
  return MakeError(Reason::kBadSchema, flag, ": table ", spec.table, " has no column ",
                   ToPrintable(name));
}

absl::Status MakeFlagMismatchError(const SyncSpec& spec, const std::string& flag,
                                   const std::string& name, std::string_view property,
                                   const Alteration& remedy) {
  return MakeError(Reason::kBadRequest, flag, ": table ", spec.table,
                   " already exists, and its column ", name, " is ", ToAbsl(property),
                   "; omit the flag, or run: ", FormatAlterCommand(spec.table, remedy));
}

// Gives `definition` the precision and scale in `type_name`, such as "numeric(10,2)", if it has any
// and they are valid for a table.
void CopyDeclaredPrecision(const std::string& type_name, ColumnDef& definition) {
  if (!type_name.starts_with("decimal(") && !type_name.starts_with("numeric(")) return;
  const size_t begin = type_name.find('(');
  const absl::StatusOr<ColumnDef> declared =
      ParseColumnType("decimal" + type_name.substr(begin, type_name.find(')') + 1 - begin));
  if (declared.ok()) CopyType(*declared, definition);
}

// Checks the columns that --overwrite or --fixed selects, depending on `policy`.
absl::Status CheckPolicy(const SyncSpec& spec, const Schema& schema, Policy policy,
                         std::optional<size_t> updated_column) {
  const PolicyLists& lists = spec.new_table.policies;
  const std::string flag = absl::StrCat("--", ToAbsl(GetPolicyName(policy)));
  std::vector<std::string> names = policy == Policy::kFixed ? lists.fixed : lists.overwrite;
  if (IsAllColumns(names)) {
    names.clear();
    for (const size_t column : schema.LiveColumns()) {
      const std::string& name = schema.columns[column].name;
      if (!schema.IsKey(column) && column != updated_column && lists.GetPolicy(name) == policy) {
        names.push_back(name);
      }
    }
  }
  for (const std::string& name : names) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column, FindFlagColumn(spec, schema, flag, name));
    if (schema.IsKey(column) || lists.GetPolicy(name) != policy) {
      return MakeError(Reason::kBadRequest, flag, ": column ", name,
                       schema.IsKey(column) ? " is in the key" : " is also named by --fixed");
    }
    if (const Policy actual = schema.columns[column].policy; actual != policy) {
      return MakeFlagMismatchError(spec, flag, name, GetPolicyName(actual),
                                   {.policies = {{schema.columns[column].name, policy}}});
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool ContainsName(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(names, [&](const std::string& other_name) {
    return formats::IsSameName(other_name, name, formats::NameMatching::kIdentifier);
  });
}

std::optional<size_t> FindLiveColumn(const Schema& schema, const std::string& name) {
  for (const size_t column : schema.LiveColumns()) {
    if (formats::IsSameName(schema.columns[column].name, name, formats::NameMatching::kIdentifier))
      return column;
  }
  return std::nullopt;
}

absl::StatusOr<const SourceColumn*> FindSourceColumn(const SourceTable& source,
                                                     absl::string_view flag,
                                                     const std::string& name) {
  const SourceColumn* found = nullptr;
  for (const SourceColumn& column : source.columns) {
    if (column.name == name) return &column;
    if (formats::IsSameName(column.name, name, formats::NameMatching::kIdentifier)) found = &column;
  }
  if (found != nullptr) return found;
  return MakeError(Reason::kColumnMismatch, flag, ": the source has no column ", ToPrintable(name));
}

absl::StatusOr<std::vector<CandidateColumn>> GetCandidateColumns(const SyncSpec& spec,
                                                                 const SourceTable& source) {
  std::vector<CandidateColumn> candidates;
  candidates.reserve(source.columns.size());
  for (const SourceColumn& column : source.columns) candidates.push_back({&column, {column.name}});
  for (const auto& [source_name, table_name] : spec.column_mappings) {
    ZIPPER_ASSIGN_OR_RETURN(const SourceColumn* column,
                            FindSourceColumn(source, "--map", source_name));
    candidates[column - source.columns.data()].definition.name = table_name;
  }
  // Reject an unknown name: a typo would load the column that was meant to be excluded.
  for (const std::string& name : spec.ignored_columns) {
    ZIPPER_ASSIGN_OR_RETURN(const SourceColumn* column, FindSourceColumn(source, "--ignore", name));
    std::erase_if(candidates, [&](const CandidateColumn& candidate) {
      return candidate.source_column == column;
    });
  }
  for (auto& [source_column, definition] : candidates) {
    if (!source_column->type) {
      return MakeError(Reason::kColumnMismatch, "column ", source_column->name, " is ",
                       source_column->type_name, ", an unsupported type; pass --ignore ",
                       source_column->name, ", or sync from a view that converts it");
    }
    definition.type = ContainsName(spec.new_table.text_columns, definition.name)
                          ? Type::kString
                          : *source_column->type;
    if (definition.type == Type::kDecimal) {
      CopyDeclaredPrecision(source_column->type_name, definition);
    }
    definition.policy = ChoosePolicy(spec, *source_column, definition.name);
  }
  return candidates;
}

absl::StatusOr<Schema> MakeSchema(const SyncSpec& spec, const SourceTable& source) {
  const NewTableOptions& options = spec.new_table;
  if (options.time_zone.empty()) {
    return MakeError(Reason::kBadRequest, "table ", spec.table,
                     " does not exist; to create it, pass its time zone with --time-zone, such as "
                     "UTC or Asia/Shanghai");
  }
  Schema schema{.grain = options.grain.value_or(Grain::kDay), .time_zone = options.time_zone};
  if (!options.start_column.empty()) schema.start_column = options.start_column;
  if (!options.end_column.empty()) schema.end_column = options.end_column;
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<CandidateColumn> candidates,
                          GetCandidateColumns(spec, source));
  for (const CandidateColumn& candidate : candidates) {
    schema.columns.push_back(candidate.definition);
  }
  for (const NamedValue& scope_value : std::views::reverse(spec.scope)) {
    if (FindLiveColumn(schema, scope_value.column)) continue;
    schema.columns.insert(schema.columns.begin(), {.name = scope_value.column});
  }
  std::vector<std::string> key = options.key;
  if (key.empty()) {
    ZIPPER_ASSIGN_OR_RETURN(key, MapPrimaryKey(source, candidates));
  }
  ZIPPER_ASSIGN_OR_RETURN(schema.key, ResolveKeyColumns(spec, schema, std::move(key)));
  for (const size_t column : schema.KeyColumns()) {
    ColumnDef& definition = schema.columns[column];
    definition.policy = Policy::kTracked;
    if (definition.type == Type::kJson) definition.type = Type::kString;  // Not valid in a key.
  }
  ZIPPER_RETURN_IF_ERROR(schema.Validate());
  return schema;
}

absl::Status CheckSchemaMatchesSpec(const SyncSpec& spec, const Schema& schema) {
  const NewTableOptions& options = spec.new_table;
  const auto make_mismatch_error = [&](absl::string_view flag, absl::string_view value) {
    return MakeError(Reason::kBadRequest, "table ", spec.table, " already exists, with ", flag, " ",
                     value);
  };
  if (!options.time_zone.empty() && options.time_zone != schema.time_zone) {
    return make_mismatch_error("--time-zone", schema.time_zone);
  }
  if (options.grain && options.grain != schema.grain) {
    return make_mismatch_error("--grain", schema.grain == Grain::kDay ? "day" : "timestamp");
  }
  if (!options.start_column.empty() && options.start_column != schema.start_column) {
    return make_mismatch_error("--start-column", schema.start_column);
  }
  if (!options.end_column.empty() && options.end_column != schema.end_column) {
    return make_mismatch_error("--end-column", schema.end_column);
  }
  if (options.key.empty()) return absl::OkStatus();
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> key,
                          ResolveKeyColumns(spec, schema, options.key));
  return key == schema.key ? absl::OkStatus()
                           : make_mismatch_error("--key", absl::StrJoin(schema.key, ","));
}

absl::Status CheckColumnsMatchSpec(const SyncSpec& spec, const Schema& schema,
                                   std::optional<size_t> updated_column) {
  const NewTableOptions& options = spec.new_table;
  if (IsAllColumns(options.policies.overwrite) && IsAllColumns(options.policies.fixed)) {
    return MakeError(Reason::kBadRequest, "only one of --overwrite and --fixed can take all");
  }
  ZIPPER_RETURN_IF_ERROR(CheckPolicy(spec, schema, Policy::kOverwrite, updated_column));
  ZIPPER_RETURN_IF_ERROR(CheckPolicy(spec, schema, Policy::kFixed, updated_column));
  for (const std::string& name : options.text_columns) {
    ZIPPER_ASSIGN_OR_RETURN(const size_t column, FindFlagColumn(spec, schema, "--as-text", name));
    if (schema.columns[column].type == Type::kString) continue;
    return MakeFlagMismatchError(spec, "--as-text", name, FormatColumnType(schema.columns[column]),
                                 {.types = {{.name = schema.columns[column].name}}});
  }
  return absl::OkStatus();
}

}  // namespace zipper::sources
