// zipper alter: changes a table's columns, their types and policies, or its mass-delete limit.
#include <algorithm>

#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "client/cli/flags/named_values.h"
#include "client/cli/flags/schema_flags.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class AlterCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "alter",
         .summary = "Add, rename or drop columns, or change their types or policies",
         .details =
             "Adding, renaming and dropping rewrite no data and open no version; a dropped column "
             "stays readable with --columns. A new type, policy or default rewrites the whole "
             "history, as if the column had always been so. A value that would not convert without "
             "loss rejects the change. An alter is atomic, and cannot be undone. It applies drops, "
             "renames, additions, types and policies, in that order. As a list of columns, \"all\" "
             "means those of --add; existing columns must be named.",
         .examples = {"zipper alter users --add tier --default tier=basic",
                      "zipper alter users --rename addr=city", "zipper alter users --drop phone",
                      "zipper alter users --type zip:string",
                      "zipper alter users --overwrite seen_at --dry-run"}});
    AddTableArgument(parser, table_name_);
    AddListOption(parser, "--add NAME[:TYPE],...", &add_, "Columns to add");
    AddOption(parser, "--default NAME=VALUE", &defaults_,
              "The value of an added column in all earlier rows, instead of NULL. Repeatable");
    AddListOption(parser, "--rename OLD=NEW,...", &rename_,
                  "Columns to rename, including the start and end columns");
    AddListOption(parser, "--drop COLS", &alteration_.drop,
                  "Columns to drop; loads no longer send them");
    AddListOption(parser, "--type NAME:TYPE,...", &types_, "Columns to convert to other types");
    policy_flags_.AddFlags(parser);
    policy_flags_.AddTrackFlag(parser);
    AddMassDeleteShareFlag(parser, alteration_.mass_delete_share);
    AddOption(parser, "--dry-run", &alteration_.dry_run,
              "Check the change and count the versions, but write nothing");
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_RETURN_IF_ERROR(ParseFlags());
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo before, context.client().Describe(table_name_));
    ZIPPER_RETURN_IF_ERROR(ApplyPolicyFlags(before.schema));
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo after,
                            context.client().Alter(table_name_, alteration_));
    PrintMessage(alteration_.dry_run ? absl::StrCat("Dry run: ", table_name_, " is unchanged.")
                                     : absl::StrCat("Altered ", table_name_, "."));
    if (alteration_.types.empty() && alteration_.policies.empty() && alteration_.defaults.empty()) {
      return absl::OkStatus();
    }
    Report report(MakeIntColumns({"versions_before", "versions_after"}));
    report.AddRow({ToIntValue(before.versions), ToIntValue(after.versions)});
    return report.Print(context);
  }

 private:
  absl::Status ParseFlags() {
    if (add_.empty() && rename_.empty() && alteration_.drop.empty() && types_.empty() &&
        defaults_.empty() && policy_flags_.empty() && !alteration_.mass_delete_share) {
      return MakeError(Reason::kBadRequest,
                       "specify a change: --add, --rename, --drop, --type, --overwrite, --track, "
                       "--fixed or --mass-delete-share");
    }
    ZIPPER_ASSIGN_OR_RETURN(alteration_.add, ParseColumnDefinitions(add_));
    ZIPPER_ASSIGN_OR_RETURN(alteration_.defaults, ParseNamePairs("--default", defaults_));
    ZIPPER_ASSIGN_OR_RETURN(alteration_.rename, ParseNamePairs("--rename", rename_));
    ZIPPER_ASSIGN_OR_RETURN(alteration_.types, ParseColumnDefinitions(types_));
    for (const ColumnDef& column : alteration_.types) {
      if (!std::ranges::contains(types_, column.name)) continue;
      return MakeError(Reason::kBadRequest, "--type takes NAME:TYPE, not \"",
                       ToPrintable(column.name), "\"");
    }
    return absl::OkStatus();
  }

  // A new column has its policy in its definition, which release 0.1.0 understands too.
  absl::Status ApplyPolicyFlags(const Schema& old_schema) {
    if (policy_flags_.empty()) return absl::OkStatus();
    ZIPPER_ASSIGN_OR_RETURN(
        const Schema schema,
        AlterSchema(old_schema, {.drop = alteration_.drop, .rename = alteration_.rename},
                    LoadNumber{1}));
    ZIPPER_ASSIGN_OR_RETURN(const auto policies,
                            policy_flags_.GetPolicies(schema.key, alteration_.add));
    if (add_.empty() && policy_flags_.has_all()) {
      constexpr const char* kCause =
          "\"all\" means the columns of --add; to change the policy of existing columns, name them";
      // Release 0.1.0 accepted this together with the changes that it had.
      if (rename_.empty() && alteration_.drop.empty() && !alteration_.mass_delete_share) {
        return MakeError(Reason::kBadRequest, kCause);
      }
      PrintMessage(absl::StrCat("Note: ", kCause, "."));
    }
    const auto changed_policies = SetPolicies(policies, alteration_.add);
    alteration_.policies.assign(changed_policies.begin(), changed_policies.end());
    return absl::OkStatus();
  }

  std::string table_name_;
  std::vector<std::string> add_;
  std::vector<std::string> defaults_;
  std::vector<std::string> rename_;
  std::vector<std::string> types_;
  PolicyFlags policy_flags_;
  Alteration alteration_;
};

}  // namespace

Command AddAlterCommand(CLI::App& app) { return AddClientCommand<AlterCommand>(app); }

}  // namespace zipper::cli
