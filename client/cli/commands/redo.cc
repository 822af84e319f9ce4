// zipper redo: reapplies undone loads.
#include "client/cli/commands/commands.h"
#include "client/cli/common/undo_redo.h"

namespace zipper::cli {
namespace {

class RedoCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "redo",
         .summary = "Reapply undone loads at their original position in the ledger",
         .details =
             "One commit covers all the loads. Restored versions get their former surrogate keys.",
         .examples = {"zipper redo users 7 --dry-run", "zipper redo users 7 8"}});
    runner_.AddFlags(parser);
    return parser;
  }

  absl::Status Run(Context& context) {
    return runner_.Run(context, UndoRedoRunner::Operation::kRedo);
  }

 private:
  UndoRedoRunner runner_;
};

}  // namespace

Command AddRedoCommand(CLI::App& app) { return AddClientCommand<RedoCommand>(app); }

}  // namespace zipper::cli
