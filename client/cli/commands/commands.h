// The commands of the `zipper` program. Each is defined in the file named for it.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "client/cli/common/context.h"
#include "client/cli/flags/options.h"
#include "model/error.h"

namespace zipper::cli {

struct Command {
  CLI::App* parser = nullptr;
  // Called after `parser` has parsed the command line. On an error, the program exits with 2.
  std::function<absl::Status(Context&)> run;
};

// Adds a command that calls the server. `Implementation` holds the option values, and has:
//   CLI::App& AddParser(CLI::App& app);  // Adds the subcommand and its options to `app`.
//   absl::Status Run(Context& context);  // `context` is connected.
//   bool PrintsRows() const;             // Optional: whether --output applies to stdout.
template <typename Implementation>
Command AddClientCommand(CLI::App& app) {
  const auto implementation = std::make_shared<Implementation>();
  return {&implementation->AddParser(app), [implementation](Context& context) -> absl::Status {
            ZIPPER_RETURN_IF_ERROR(context.Connect());
            bool prints_rows = true;
            if constexpr (requires { implementation->PrintsRows(); }) {
              prints_rows = implementation->PrintsRows();
            }
            if (prints_rows) ZIPPER_RETURN_IF_ERROR(context.PrepareOutput());
            return implementation->Run(context);
          }};
}

// Each function adds one subcommand to `app`.
Command AddAlterCommand(CLI::App& app);
Command AddApplyCommand(CLI::App& app);
Command AddBackupCommand(CLI::App& app);
Command AddChangesCommand(CLI::App& app);
Command AddCloneCommand(CLI::App& app);
Command AddCompactCommand(CLI::App& app);
Command AddCompletionCommand(CLI::App& app);
Command AddConsumeCommand(CLI::App& app);
Command AddCorrectCommand(CLI::App& app);
Command AddCountCommand(CLI::App& app);
Command AddCreateCommand(CLI::App& app);
Command AddDescribeCommand(CLI::App& app);
Command AddDropCommand(CLI::App& app);
Command AddEraseCommand(CLI::App& app);
Command AddExportCommand(CLI::App& app);
Command AddGetCommand(CLI::App& app);
Command AddHelpCommand(CLI::App& app);
Command AddHistoryCommand(CLI::App& app);
Command AddJobsCommand(CLI::App& app);
Command AddJoinCommand(CLI::App& app);
Command AddLoadsCommand(CLI::App& app);
Command AddPruneCommand(CLI::App& app);
Command AddPublishCommand(CLI::App& app);
Command AddRedoCommand(CLI::App& app);
Command AddRenameCommand(CLI::App& app);
Command AddSyncCommand(CLI::App& app);
Command AddTablesCommand(CLI::App& app);
Command AddUnarchiveCommand(CLI::App& app);
Command AddUndoCommand(CLI::App& app);
Command AddVerifyCommand(CLI::App& app);
Command AddWatchCommand(CLI::App& app);
// The hidden `__complete` command, which the scripts of `zipper completion` call.
Command AddCompletionQueryCommand(CLI::App& app);

}  // namespace zipper::cli
