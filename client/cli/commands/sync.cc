// zipper sync: loads one table, or the tables of a config file, from MySQL, MariaDB or PostgreSQL.
#include <algorithm>
#include <initializer_list>

#include "client/cli/commands/commands.h"
#include "client/cli/common/config_sync.h"
#include "client/cli/common/config_template.h"
#include "client/cli/common/context.h"
#include "client/cli/common/progress.h"
#include "client/cli/common/sync_job.h"
#include "client/cli/common/write_results.h"
#include "client/cli/flags/sync_flags.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class SyncCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "sync",
         .summary = "Load tables from MySQL, MariaDB or PostgreSQL",
         .details =
             "One table needs TABLE, --from, --source-table and --strategy. The first run creates "
             "the table and reads every row. After that, the strategy `full` takes a snapshot, "
             "`updated` reads the rows changed since the last run, and `append` reads the new "
             "rows. For many tables, --init prints a config file, whose keys are these flags, and "
             "--config runs it; the exit code is then 1 if only some tables fail.",
         // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): long examples span lines.
         .examples = {"zipper sync users --from postgresql://etl@db/shop --source-table users "
                      "--strategy updated --updated-column updated_at --time-column updated_at "
                      "--detect-deletes --time-zone UTC",
                      "zipper sync users --from postgresql://etl@db/shop --source-table users "
                      "--strategy full --date now",
                      "zipper sync events --from mysql://etl@db/shop --source-table events "
                      "--strategy append --id-column id --time-column created_at",
                      "zipper sync --init --from mysql://etl@db/shop > shop.toml",
                      "zipper sync --config shop.toml"}});
    parser_ = &parser;
    AddOption(parser, "TABLE", &table_, "The table's name");
    flags_.AddFlags(parser);
    CLI::Option* config = AddOption(parser, "--config FILE", &config_path_,
                                    "Sync the tables of this TOML file; flags override its keys");
    for (const char* name :
         {"TABLE", "--from", "--source-table", "--password-file", "--password-env"}) {
      config->excludes(parser.get_option(name));
    }
    AddListOption(parser, "--only TABLES", &only_tables_, "Sync only these tables of the file")
        ->needs(config);
    AddOption(parser, "--init", &init_, "Print a config file for the tables of --from")
        ->needs("--from");
    return parser;
  }

  absl::Status Run(Context& context) {
    if (init_) return PrintConfigTemplate();
    if (config_path_.empty()) return SyncOneTable(context);
    return SyncConfiguredTables(context, *parser_, config_path_, only_tables_);
  }

 private:
  absl::Status SyncOneTable(Context& context) const {
    for (const char* name : {"TABLE", "--from", "--source-table", "--strategy"}) {
      if (parser_->count(name) > 0) continue;
      return MakeError(Reason::kBadRequest, name, " is required; see zipper sync --help");
    }
    ZIPPER_ASSIGN_OR_RETURN(const sources::SyncSpec spec, flags_.MakeSpec(table_));
    sources::SyncResult result;
    {
      ProgressBar progress("sync " + table_);
      ZIPPER_ASSIGN_OR_RETURN(
          result, RunSyncJob(context.client(), spec, flags_.password_flags(),
                             [&](uint64_t row_count) { progress.Update(0, row_count); }));
    }
    for (const std::string& note : result.notes) PrintMessage(note);
    return PrintReceipts(context, {result.receipt});
  }

  absl::Status PrintConfigTemplate() const {
    const std::initializer_list<std::string_view> supported_flags = {
        "--init",      "--from",  "--password-file",   "--password-env",
        "--time-zone", "--grain", "--source-time-zone"};
    for (const CLI::Option* option : parser_->get_options()) {
      if (option->count() == 0 || std::ranges::contains(supported_flags, option->get_name())) {
        continue;
      }
      return MakeError(Reason::kBadRequest, "--init does not take ", option->get_name(),
                       "; edit the printed file instead");
    }
    ZIPPER_ASSIGN_OR_RETURN(sources::SyncSpec spec, flags_.MakeSpec(""));
    ZIPPER_ASSIGN_OR_RETURN(spec.password, flags_.password_flags().ReadPassword());
    ZIPPER_ASSIGN_OR_RETURN(const std::string text, MakeConfigTemplate(spec, *parser_));
    return MakeStdoutSink()(text);
  }

  const CLI::App* parser_ = nullptr;
  std::string table_;
  SyncFlags flags_;
  std::string config_path_;
  std::vector<std::string> only_tables_;
  bool init_ = false;
};

}  // namespace

Command AddSyncCommand(CLI::App& app) { return AddClientCommand<SyncCommand>(app); }

}  // namespace zipper::cli
