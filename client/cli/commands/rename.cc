// zipper rename: gives a table another name.
#include "client/cli/commands/commands.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class RenameCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "rename",
              .summary = "Give a table another name",
              .details = "The table keeps its history, ledger, checkpoints and erasures. Token "
                         "rights and jobs refer to names, so they do not follow it.",
              .examples = {"zipper rename users customers"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "NEW_NAME", &spec_.new_name, "A name that no table has")->required();
    AddOption(parser, "--dry-run", &spec_.dry_run, "Check the rename, and change nothing");
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo info, context.client().Rename(table_name_, spec_));
    PrintMessage(absl::StrCat(spec_.dry_run ? "Dry run: would rename " : "Renamed ", table_name_,
                              " to ", info.name, "."));
    return absl::OkStatus();
  }

 private:
  std::string table_name_;
  NewNameSpec spec_;
};

}  // namespace

Command AddRenameCommand(CLI::App& app) { return AddClientCommand<RenameCommand>(app); }

}  // namespace zipper::cli
