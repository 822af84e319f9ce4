// zipper drop: removes a table.
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class DropCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser =
        AddSubcommand(app, {.name = "drop",
                            .summary = "Remove a table and all its history",
                            .examples = {"zipper drop users", "zipper drop users --yes"}});
    AddTableArgument(parser, table_name_);
    AddYesFlag(parser, confirmed_);
    return parser;
  }

  absl::Status Run(Context& context) {
    if (!confirmed_) {
      const absl::StatusOr<TableInfo> info = context.client().Describe(table_name_);
      // A quarantined table cannot be described, but can be dropped.
      if (!HasReason(info.status(), Reason::kDamaged)) ZIPPER_RETURN_IF_ERROR(info.status());
      ZIPPER_RETURN_IF_ERROR(Context::Confirm(
          false,
          absl::StrCat("Drop ", table_name_, " and its ",
                       info.ok() ? FormatCount(info->versions, "version") : "quarantined files",
                       " permanently?")));
    }
    ZIPPER_RETURN_IF_ERROR(context.client().Drop(table_name_));
    PrintMessage(absl::StrCat("Dropped ", table_name_, "."));
    return absl::OkStatus();
  }

 private:
  std::string table_name_;
  bool confirmed_ = false;
};

}  // namespace

Command AddDropCommand(CLI::App& app) { return AddClientCommand<DropCommand>(app); }

}  // namespace zipper::cli
