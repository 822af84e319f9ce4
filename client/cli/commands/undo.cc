// zipper undo: reverts loads.
#include "client/cli/commands/commands.h"
#include "client/cli/common/undo_redo.h"

namespace zipper::cli {
namespace {

class UndoCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "undo",
         .summary = "Revert loads, keeping all later loads",
         .details =
             "One commit covers all the loads and their identical copies. Restored versions get "
             "their former surrogate keys.",
         .examples = {"zipper undo users 7 --dry-run", "zipper undo users 7 8"}});
    runner_.AddFlags(parser);
    return parser;
  }

  absl::Status Run(Context& context) {
    return runner_.Run(context, UndoRedoRunner::Operation::kUndo);
  }

 private:
  UndoRedoRunner runner_;
};

}  // namespace

Command AddUndoCommand(CLI::App& app) { return AddClientCommand<UndoCommand>(app); }

}  // namespace zipper::cli
