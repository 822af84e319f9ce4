#include "client/cli/flags/schema_flags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "model/column_type.h"
#include "model/error.h"
#include "model/policy_lists.h"

namespace zipper::cli {

absl::StatusOr<std::vector<ColumnDef>> ParseColumnDefinitions(
    const std::vector<std::string>& definitions) {
  std::vector<ColumnDef> columns;
  for (size_t i = 0; i < definitions.size(); ++i) {
    std::string definition = definitions[i];
    const size_t colon = definition.rfind(':');
    ColumnDef& column = columns.emplace_back(ColumnDef{definition.substr(0, colon)});
    if (colon == std::string::npos) continue;
    absl::StripAsciiWhitespace(&column.name);
    // A list option has split decimal(P,S) at its comma.
    if (definition.find('(', colon) != std::string::npos && !definition.ends_with(')') &&
        i + 1 < definitions.size()) {
      absl::StrAppend(&definition, ",", definitions[++i]);
    }
    ZIPPER_ASSIGN_OR_RETURN(const ColumnDef type, ParseColumnType(definition.substr(colon + 1)));
    CopyType(type, column);
  }
  return columns;
}

void PolicyFlags::AddFlags(CLI::App& parser) {
  AddListOption(parser, "--overwrite COLS|all", &GetNames(Policy::kOverwrite),
                "Columns that are updated in place, without a new version (SCD type 1)");
  AddListOption(parser, "--fixed COLS|all", &GetNames(Policy::kFixed),
                "Columns that must not change (SCD type 0); a change rejects the load");
}

void PolicyFlags::AddTrackFlag(CLI::App& parser) {
  AddListOption(parser, "--track COLS|all", &GetNames(Policy::kTracked),
                "Columns whose changes start a new version (SCD type 2)");
}

bool PolicyFlags::empty() const {
  return std::ranges::all_of(names_by_policy_, &std::vector<std::string>::empty);
}

bool PolicyFlags::has_all() const { return std::ranges::any_of(names_by_policy_, IsAllColumns); }

absl::StatusOr<std::map<std::string, Policy>> PolicyFlags::GetPolicies(
    const std::vector<std::string>& key, const std::vector<ColumnDef>& columns) const {
  const auto get_flag = [](Policy policy) {
    return policy == Policy::kTracked ? "--track"
                                      : absl::StrCat("--", ToAbsl(GetPolicyName(policy)));
  };
  std::map<std::string, Policy> policies;
  std::optional<Policy> default_policy;
  for (const Policy policy : {Policy::kTracked, Policy::kOverwrite, Policy::kFixed}) {
    const std::vector<std::string>& names = names_by_policy_.at(std::to_underlying(policy));
    if (IsAllColumns(names)) {
      if (default_policy) {
        return MakeError(Reason::kBadRequest, "only one of ", get_flag(*default_policy), " and ",
                         get_flag(policy), " can take all");
      }
      default_policy = policy;
      continue;
    }
    for (const std::string& name : names) {
      const Policy first_policy = policies.emplace(name, policy).first->second;
      const bool is_key = std::ranges::contains(key, name);
      if (!is_key && first_policy == policy) continue;
      return MakeError(Reason::kBadRequest, get_flag(policy), ": \"", ToPrintable(name), "\" ",
                       is_key ? "is in the key" : "is also named by " + get_flag(first_policy));
    }
  }
  for (const ColumnDef& column : columns) {
    if (default_policy && !std::ranges::contains(key, column.name)) {
      policies.emplace(column.name, *default_policy);
    }
  }
  return policies;
}

std::map<std::string, Policy> SetPolicies(std::map<std::string, Policy> policies,
                                          std::vector<ColumnDef>& columns) {
  for (ColumnDef& column : columns) {
    if (const auto entry = policies.extract(column.name)) column.policy = entry.mapped();
  }
  return policies;
}

void AddMassDeleteShareFlag(CLI::App& parser, std::optional<double>& share) {
  AddOption(parser, "--mass-delete-share X", &share,
            "The fraction of live keys that a snapshot may close without --allow-mass-delete, from "
            "0 to 1. A new table has 0.1");
}

}  // namespace zipper::cli
