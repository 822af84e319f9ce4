// zipper prune: removes the history before a date.
#include "client/cli/commands/commands.h"
#include "client/cli/common/table_handle.h"
#include "client/cli/common/write_results.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class PruneCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "prune",
              .summary = "Remove the history before a date",
              .details = "Versions live just before the date are kept. Earlier times can then be "
                         "neither read nor loaded. A table with archives requires --archive or "
                         "--discard-archives. Prints the counts removed.",
              .examples = {"zipper prune users --before 2020-01-01 --archive",
                           "zipper prune users --before 2020-01-01 --keep month-end --yes"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "--before D", &before_, "The first day whose history stays complete")
        ->required();
    AddOption(parser, "--keep WHAT", &keep_, "Keep the last day of each month readable")
        ->check(MakeChoiceValidator({"month-end"}));
    AddOption(parser, "--archive", &archive_,
              "Move the history to the server's archive, for `zipper unarchive`");
    AddOption(parser, "--discard-archives", &discard_archives_,
              "Delete the table's earlier archives permanently");
    AddYesFlag(parser, confirmed_);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    PruneSpec spec = {.keep_month_ends = !keep_.empty(),
                      .archive = archive_,
                      .discard_archives = discard_archives_};
    ZIPPER_ASSIGN_OR_RETURN(spec.before, table.ParseRequestTime("--before", before_));
    ZIPPER_RETURN_IF_ERROR(
        Context::Confirm(confirmed_ || (archive_ && !discard_archives_), FormatPrompt(spec)));
    return PrintRetentionResult(context, context.client().Prune(table_name_, spec));
  }

 private:
  std::string FormatPrompt(const PruneSpec& spec) const {
    if (archive_)
      return absl::StrCat("Delete the earlier archives of ", table_name_, " permanently?");
    return absl::StrCat("Remove the history of ", table_name_, " before ", spec.before,
                        discard_archives_ ? ", and its archives, permanently?"
                                          : " permanently, without an archive?");
  }

  std::string table_name_;
  std::string before_;
  std::string keep_;
  bool archive_ = false;
  bool discard_archives_ = false;
  bool confirmed_ = false;
};

}  // namespace

Command AddPruneCommand(CLI::App& app) { return AddClientCommand<PruneCommand>(app); }

}  // namespace zipper::cli
