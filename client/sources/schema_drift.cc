#include "client/sources/schema_drift.h"

#include <algorithm>
#include <ranges>

#include "client/formats/text/name_index.h"
#include "client/sources/command_text.h"
#include "model/column_type.h"
#include "model/error.h"

namespace zipper::sources {
namespace {

using NewColumn = SchemaDrift::NewColumn;
using MissingColumn = SchemaDrift::MissingColumn;

// Returns a type that holds the values of both columns, with the name of `table_column`.
ColumnDef ChooseWiderType(const ColumnDef& table_column, const ColumnDef& source_column) {
  const auto is_number = [](Type type) {
    return type == Type::kInt || type == Type::kDecimal || type == Type::kDouble;
  };
  const Type from = table_column.type;
  const Type to = source_column.type;
  ColumnDef wider{.name = table_column.name};
  if (!IsLosslessConversion(from, to) && (!is_number(from) || !is_number(to))) return wider;
  CopyType(source_column, wider);
  if (to == Type::kInt && is_number(from)) wider.type = Type::kDecimal;
  if (table_column.precision > 0 && source_column.precision > 0) {
    wider.scale = std::max(table_column.scale, source_column.scale);
    wider.precision = wider.scale + std::max(table_column.precision - table_column.scale,
                                             source_column.precision - source_column.scale);
    if (!ValidateColumnType(wider).ok()) wider.precision = wider.scale = 0;
  }
  return wider;
}

bool AreSimilarNames(const std::string& a, const std::string& b) {
  constexpr size_t kMinSharedBytes = 4;
  std::string shorter = formats::NormalizeName(a, formats::NameMatching::kHeader);
  std::string longer = formats::NormalizeName(b, formats::NameMatching::kHeader);
  if (shorter.size() > longer.size()) shorter.swap(longer);
  return shorter == longer || (shorter.size() >= kMinSharedBytes && longer.contains(shorter));
}

// Counts the signs of a rename: the same position, the same type, and similar names.
int CountRenameSigns(const MissingColumn& missing, const NewColumn& added) {
  const ColumnDef& definition = added.candidate.definition;
  return int{missing.predecessor == added.predecessor} +
         int{missing.definition.type == definition.type} +
         int{AreSimilarNames(missing.definition.name, definition.name)};
}

// Returns true if under a quarter of the sampled keys have the same value in both columns. The
// threshold is low because rows may have changed since the last sync.
bool HaveUnrelatedValues(const MissingColumn& missing, const NewColumn& added) {
  size_t value_count = 0;
  size_t match_count = 0;
  for (const auto [old_hash, new_hash] : std::views::zip(missing.sample, added.sample)) {
    if (old_hash == 0 && new_hash == 0) continue;
    ++value_count;
    if (old_hash == new_hash) ++match_count;
  }
  return 4 * match_count < value_count;
}

// Moves the pairs with at least `min_sign_count` signs of a rename from `drift` to `alteration`.
void ExtractRenames(int min_sign_count, SchemaDrift& drift, Alteration& alteration,
                    std::string& message) {
  for (auto missing = drift.missing_columns.begin(); missing != drift.missing_columns.end();) {
    const auto added = std::ranges::find_if(drift.new_columns, [&](const NewColumn& column) {
      return CountRenameSigns(*missing, column) >= min_sign_count &&
             !HaveUnrelatedValues(*missing, column);
    });
    if (added == drift.new_columns.end()) {
      ++missing;
      continue;
    }
    const auto& [source_column, definition] = added->candidate;
    ColumnDef& old_definition = missing->definition;
    absl::StrAppend(
        &message, "  column ", old_definition.name, " looks renamed to ",
        ToPrintable(definition.name), "; to keep its name, pass ",
        FormatFlagWithValue("--map", source_column->name + "=" + old_definition.name),
        "\n    if they are unrelated, replace its --rename below with --drop and --add\n");
    alteration.rename.emplace_back(old_definition.name, definition.name);
    if (!IsLosslessConversion(*source_column->type, old_definition.type)) {
      old_definition.name = definition.name;
      drift.retyped_columns.push_back({added->candidate, old_definition});
    }
    drift.new_columns.erase(added);
    missing = drift.missing_columns.erase(missing);
  }
}

}  // namespace

bool IsLosslessConversion(Type from, Type to) {
  if (from == to || to == Type::kString) return true;
  if (from == Type::kString) return to == Type::kJson;
  if (from == Type::kInt) return to == Type::kDecimal || to == Type::kBool;
  if (from == Type::kDecimal || from == Type::kBool) return to == Type::kInt;
  return from == Type::kDate && to == Type::kTimestamp;
}

bool IsNarrowerType(const ColumnDef& table_column, const ColumnDef& source_column) {
  if (table_column.type == Type::kInt) return source_column.type == Type::kDecimal;
  if (table_column.type == Type::kBool) return source_column.type == Type::kInt;
  return table_column.precision > 0 &&
         !HaveSameType(table_column, ChooseWiderType(table_column, source_column));
}

std::string DescribeSchemaDrift(const std::string& table, SchemaDrift drift) {
  std::string message;
  Alteration alteration;
  for (const int min_sign_count : {3, 2}) {
    ExtractRenames(min_sign_count, drift, alteration, message);
  }
  for (const auto& [candidate, definition] : drift.retyped_columns) {
    absl::StrAppend(&message, "  column ", definition.name, " is ",
                    candidate.source_column->type_name, " in the source but ",
                    FormatColumnType(definition), " in table ", table, "\n");
    alteration.types.push_back(ChooseWiderType(definition, candidate.definition));
  }
  for (const NewColumn& column : drift.new_columns) {
    if (column.is_optional) continue;
    const auto& [source_column, definition] = column.candidate;
    absl::StrAppend(&message, "  the table has no column for ", ToPrintable(source_column->name),
                    "; pass --add-columns or ",
                    FormatFlagWithValue("--ignore", source_column->name), "\n");
    alteration.add.push_back(definition);
    if (column.default_value) {
      alteration.defaults.emplace_back(definition.name, *column.default_value);
    }
  }
  bool can_alter = true;
  for (const MissingColumn& column : drift.missing_columns) {
    const std::string& name = column.definition.name;
    if (column.is_key) {
      absl::StrAppend(&message, "  the source has no column for key column ", name,
                      "; pass --scope ", name, "=VALUE or --map COLUMN=", name, "\n");
      can_alter = false;
      continue;
    }
    absl::StrAppend(&message, "  the source has no column for ", name, "; to load NULL, pass ",
                    FormatFlagWithValue("--missing", name), "\n");
    if (!alteration.add.empty()) {
      absl::StrAppend(&message, "    if it was renamed, replace its --drop and --add below with ",
                      FormatFlagWithValue("--rename", name + "=NEW"), "\n");
    }
    alteration.drop.push_back(name);
  }
  if (!can_alter) return message.substr(0, message.size() - 1);
  return message +
         "to make the table follow the source, run: " + FormatAlterCommand(table, alteration);
}

}  // namespace zipper::sources
