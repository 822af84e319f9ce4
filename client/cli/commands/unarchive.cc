// zipper unarchive: restores pruned history from the archive.
#include "client/cli/commands/commands.h"
#include "client/cli/common/write_results.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class UnarchiveCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "unarchive",
              .summary = "Restore the history that `prune --archive` removed",
              .details = "Versions keep their surrogate keys. Erased keys are not restored.",
              .examples = {"zipper unarchive users"}});
    AddTableArgument(parser, table_name_);
    return parser;
  }

  absl::Status Run(Context& context) {
    return PrintRetentionResult(context, context.client().Unarchive(table_name_));
  }

 private:
  std::string table_name_;
};

}  // namespace

Command AddUnarchiveCommand(CLI::App& app) { return AddClientCommand<UnarchiveCommand>(app); }

}  // namespace zipper::cli
