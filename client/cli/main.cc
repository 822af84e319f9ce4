// The `zipper` program.
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/context.h"
#include "client/cli/flags/error_hints.h"
#include "client/cli/flags/help_formatter.h"
#include "client/cli/flags/options.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Adds all commands to `app`, in the order of the help.
std::vector<Command> AddCommands(CLI::App& app) {
  std::vector<Command> commands;
  const auto add_group = [&](const char* title,
                             std::initializer_list<Command (*)(CLI::App&)> adders) {
    for (const auto add_command : adders) {
      commands.emplace_back(add_command(app)).parser->group(title);
    }
  };
  add_group("Tables", {AddCreateCommand, AddTablesCommand, AddDescribeCommand, AddAlterCommand,
                       AddRenameCommand, AddCloneCommand, AddDropCommand});
  add_group("Loading", {AddApplyCommand, AddSyncCommand, AddConsumeCommand, AddJobsCommand});
  add_group("Reading",
            {AddGetCommand, AddHistoryCommand, AddExportCommand, AddJoinCommand, AddCountCommand});
  add_group("Publishing", {AddWatchCommand, AddPublishCommand});
  add_group("Repair", {AddLoadsCommand, AddChangesCommand, AddCorrectCommand, AddUndoCommand,
                       AddRedoCommand, AddVerifyCommand});
  add_group("Retention and maintenance", {AddPruneCommand, AddUnarchiveCommand, AddEraseCommand,
                                          AddCompactCommand, AddBackupCommand});
  add_group("Help", {AddHelpCommand, AddCompletionCommand});
  add_group("", {AddCompletionQueryCommand});  // CLI11 hides a group without a title.
  return commands;
}

absl::Status RunCommandLine(const std::vector<std::string>& arguments, Context& context) {
  CLI::App app(
      "Stores the history of a table's rows (SCD type 2), and queries it at any point in time.",
      "zipper");
  app.set_help_flag("-h,--help", "Print this help");
  app.require_subcommand(0, 1);
  app.footer(R"(Examples:
  zipper create users --key userid --columns userid,phone,gender:int,addr
  zipper apply users users.csv --date 2021-01-02
  zipper get users 008 --as-of 2021-01-02
  zipper history users 008

Exit code: 0 on success; 1 if get, history or jobs --retire finds nothing, verify finds a fault,
backup omits a table, or sync --config fails for only some tables; 2 on an error.)");
  const std::vector<Command> commands = AddCommands(app);
  bool print_version = false;
  AddOption(app, "--version", &print_version, "Print the program's version");
  app.option_defaults()->group(kCommonOptionGroup);
  context.AddFlags(app);

  absl::Status status = ParseCommandLine(app, arguments);
  const CLI::App& selected = GetSelectedCommand(app);
  // Commands inherit all options of `app`, but `get --version` must not succeed.
  if (print_version && &selected != &app) {
    status = MakeError(Reason::kBadRequest, "unknown flag --version");
  }
  if (!status.ok()) {
    return MakeError(Reason::kBadRequest, status.message(), "; see ", GetCommandPath(selected),
                     " --help");
  }
  if (IsHelpRequested(app)) return MakeStdoutSink()(FormatHelp(selected));
  if (print_version) return MakeStdoutSink()("zipper " ZIPPER_VERSION "\n");
  const auto command = std::ranges::find(commands, &selected, &Command::parser);
  if (command == commands.end()) {
    return MakeError(Reason::kBadRequest, "a command is required\n\n", FormatHelp(app));
  }
  return ReplaceFieldsWithFlags(command->run(context), selected);
}

}  // namespace
}  // namespace zipper::cli

int main(int argc, char** argv) {
  // With these signals ignored, a closed pipe or the file size limit fails the write, so temporary
  // files get removed.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // By default malloc returns each block's memory to the kernel, and the page faults cost more than
  // parsing.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Debian's Abseil enables deadlock detection, which would track every lock that gRPC acquires.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  zipper::cli::Context context;
  const absl::Status status = zipper::cli::RunCommandLine({argv + 1, argv + argc}, context);
  context.CloseOutput();
  const bool failed = !status.ok() && !zipper::formats::IsClosedPipe(status);
  if (failed) zipper::cli::PrintMessage(absl::StrCat("zipper: ", status.message()));
  // No output is buffered, and gRPC's shutdown takes longer than a lookup.
  std::_Exit(failed ? 2 : context.exit_code());
}
