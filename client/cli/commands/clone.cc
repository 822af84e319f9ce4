// zipper clone: copies a table with its history.
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class CloneCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "clone",
              .summary = "Copy a table with its history and ledger",
              .details = "The two tables are independent afterwards: a load, an undo or an erase "
                         "changes only one. On a single server they share their unchanged files.",
              .examples = {"zipper clone users users_test"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "CLONE_NAME", &spec_.new_name, "The name of the new table")->required();
    AddOption(parser, "--dry-run", &spec_.dry_run,
              "Check that it can be cloned, and create nothing");
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo clone, context.client().Clone(table_name_, spec_));
    PrintMessage(absl::StrCat(spec_.dry_run ? "Dry run: would clone " : "Cloned ", table_name_,
                              " to ", clone.name, ", with ", FormatCount(clone.versions, "version"),
                              " and ", FormatCount(clone.loads, "load"), "."));
    return absl::OkStatus();
  }

 private:
  std::string table_name_;
  NewNameSpec spec_;
};

}  // namespace

Command AddCloneCommand(CLI::App& app) { return AddClientCommand<CloneCommand>(app); }

}  // namespace zipper::cli
