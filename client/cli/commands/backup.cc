// zipper backup: backs up all tables on the server.
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class BackupCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    return AddSubcommand(
        app, {.name = "backup",
              .summary = "Back up all tables into the server's --backup-dir",
              .details =
                  "Loads and reads continue during the backup. If a table cannot be backed up, the "
                  "others "
                  "still are, and the exit code is 1. To restore a backup, run `zipperd restore`.",
              .examples = {"zipper backup"}});
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const BackupResult result, context.client().Backup());
    Report report(MakeIntColumns({"backup", "tables", "bytes", "kept"}));
    report.AddRow({ToIntValue(result.backup), ToIntValue(result.tables), ToIntValue(result.bytes),
                   ToIntValue(result.kept)});
    ZIPPER_RETURN_IF_ERROR(report.Print(context));
    for (const BackupResult::Failure& failure : result.failures) {
      PrintMessage(absl::StrCat("Backup ", result.backup, " is incomplete: table ", failure.table,
                                ": ", failure.message));
      context.SetNegativeResult();
    }
    for (const BackupResult::MissingTable& missing : result.missing_tables) {
      PrintMessage(absl::StrCat(
          "Retaining backup ", missing.backup, ", the last that contains table ", missing.table,
          ", which this server did not drop. Restore it with `zipperd restore --backup ",
          missing.backup, " --table ", missing.table,
          "`. If it is no longer needed, delete the directory backup-", missing.backup, "."));
    }
    return absl::OkStatus();
  }
};

}  // namespace

Command AddBackupCommand(CLI::App& app) { return AddClientCommand<BackupCommand>(app); }

}  // namespace zipper::cli
