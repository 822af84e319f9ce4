// zipper publish: keeps a copy of a table in PostgreSQL, MySQL or MariaDB.
#include "client/publish/publish.h"

#include <optional>
#include <utility>

#include "client/cli/commands/commands.h"
#include "client/cli/common/progress.h"
#include "client/cli/common/report.h"
#include "client/cli/common/stop_signal.h"
#include "client/cli/flags/publish_flags.h"
#include "model/cancellation.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// A run may be blocked in the target database, which rolls it back when the process exits.
constexpr unsigned kPublishGracePeriodSeconds = 2;

// Returns the lines that `--follow` logs for a run that succeeded.
std::vector<std::string> FormatPublishLog(const publish::PublishResult& result) {
  std::vector<std::string> lines = result.notes;
  const publish::RowCounts& counts = result.counts;
  lines.push_back(absl::StrCat("published commit ", result.position.commit, " (",
                               ToAbsl(publish::GetModeName(result.mode)), "): ", counts.inserted,
                               " inserted, ", counts.updated, " updated, ", counts.deleted,
                               " deleted"));
  return lines;
}

class PublishCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "publish",
              .summary = "Keep a copy of a table in PostgreSQL, MySQL or MariaDB",
              .details = "The first run creates the table, its indexes and the view TABLE_current. "
                         "Later runs write only the rows that differ. Each run is one transaction, "
                         "so it is safe to kill and to retry.",
              .examples = {"zipper publish users --to postgresql://bi@warehouse/analytics",
                           "zipper publish users --to mysql://bi@warehouse/analytics "
                           "--target-table dim_user --follow"}});
    AddTableArgument(parser, table_name_);
    publish_flags_.AddFlags(parser);
    AddOption(parser, "--follow", &follow_, "Keep running, and publish each commit");
    AddOption(parser, "--resync", &resync_, "Compare every row, and repair those that differ");
    AddOption(parser, "--dry-run", &dry_run_, "Print the row counts and change nothing")
        ->excludes("--follow");
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(publish::PublishSpec spec, publish_flags_.MakeSpec(table_name_));
    spec.resync = resync_;
    spec.dry_run = dry_run_;
    return follow_ ? FollowCommits(context, spec) : PublishOnce(context, spec);
  }

 private:
  static absl::Status PublishOnce(Context& context, const publish::PublishSpec& spec) {
    publish::PublishResult result;
    {
      ProgressBar progress("publish " + spec.table);
      ZIPPER_ASSIGN_OR_RETURN(
          result, publish::PublishTable(context.client(), spec, [&](uint64_t row_count) {
            progress.Update(0, row_count);
          }));
    }
    for (const std::string& note : result.notes) PrintMessage(note);
    if (spec.dry_run) PrintMessage("Dry run: nothing was written.");
    Report report({});
    report.AddProperty("commit", Type::kInt, ToIntValue(result.position.commit));
    report.AddProperty("mode", Type::kString, ToTextValue(publish::GetModeName(result.mode)));
    report.AddProperty("inserted", Type::kInt, ToIntValue(result.counts.inserted));
    report.AddProperty("updated", Type::kInt, ToIntValue(result.counts.updated));
    report.AddProperty("deleted", Type::kInt, ToIntValue(result.counts.deleted));
    return report.Print(context);
  }

  // Logs the first run, each run that publishes a commit, and each change of the error.
  static absl::Status FollowCommits(Context& context, const publish::PublishSpec& spec) {
    const CancellationScope scope(&InstallStopHandler(kPublishGracePeriodSeconds));
    std::optional<absl::Status> last_status;
    const auto log_run = [&](const absl::StatusOr<publish::PublishResult>& result) {
      const bool is_new_status = std::exchange(last_status, result.status()) != result.status();
      if (!result.ok()) {
        if (is_new_status) PrintMessage(absl::StrCat("will retry: ", result.status().message()));
      } else if (is_new_status || result->mode != publish::PublishMode::kNone) {
        for (const std::string& line : FormatPublishLog(*result)) PrintMessage(line);
      }
    };
    return publish::FollowTable(context.client(), spec, log_run);
  }

  std::string table_name_;
  PublishFlags publish_flags_;
  bool follow_ = false;
  bool resync_ = false;
  bool dry_run_ = false;
};

}  // namespace

Command AddPublishCommand(CLI::App& app) { return AddClientCommand<PublishCommand>(app); }

}  // namespace zipper::cli
