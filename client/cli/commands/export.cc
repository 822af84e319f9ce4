// zipper export: prints versions or changed chains, or writes daily partitions.
#include <unistd.h>

#include "client/cli/commands/commands.h"
#include "client/cli/common/daily_export.h"
#include "client/cli/common/incremental_export.h"
#include "client/cli/common/progress.h"
#include "client/cli/common/system_time_flags.h"
#include "client/cli/flags/selection_flags.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class ExportCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "export",
              .summary = "Print all versions, the table at one time, or a snapshot for each day",
              .details = "Versions are sorted by key and start, and come from one consistent view "
                         "of the table.",
              .examples = {
                  "zipper export users > users.csv",
                  "zipper export users --as-of 2021-01-01 --where addr=sh --columns userid,nick",
                  "zipper export users --current --previous addr --output excel > users.csv",
                  "zipper export users --output parquet > users.parquet",
                  "zipper export users --as-of-load 41 --current",
                  "zipper export users --since-commit 42 > changes.csv",
                  "zipper export users --daily 2021-01-01..2021-01-31 --into users_daily"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "--as-of D", &as_of_, "The versions live at this time");
    AddOption(parser, "--current", &current_, "The open versions")->excludes("--as-of");
    AddOption(parser, "--from D", &from_, "Versions live at this time or later")
        ->excludes("--as-of", "--current");
    AddOption(parser, "--to D", &to_, "Versions live at this time or earlier")
        ->excludes("--as-of", "--current");
    CLI::Option* daily =
        AddOption(parser, "--daily FROM..TO", &daily_,
                  "A snapshot at the end of each day, without start and end columns")
            ->excludes("--as-of", "--current", "--from", "--to");
    AddOption(parser, "--into DIR", &output_directory_,
              "Write to DIR/dt=DAY/. Default format: hive")
        ->needs("--daily");
    daily->needs("--into");
    AddOption(parser, "--month-ends", &month_ends_only_, "Only the last day of each month")
        ->needs("--daily");
    AddOption(parser, "--limit N", &limit_, "Print at most N versions")->excludes("--daily");
    selection_flags_.AddFlags(parser);
    version_flags_.AddFlags(parser);
    AddOption(parser, "--since-commit N", &since_,
              "The whole chain of each key that changed after this commit or position; 0 for all. "
              "A key without a chain has a NULL start")
        ->excludes("--as-of", "--current", "--from", "--to", "--daily", "--limit", "--where",
                   "--where-null", "--key-prefix", "--scope", "--key-from", "--key-to",
                   "--previous");
    AddOption(parser, "--position-file FILE", &position_file_,
              "Write the next value of --since-commit to this file, not to standard error")
        ->needs("--since-commit");
    system_time_flags_.AddFlags(parser, "--since-commit");
    return parser;
  }

  bool PrintsRows() const { return daily_.empty(); }

  absl::Status Run(Context& context) {
    if (!since_.empty()) {
      return ExportIncrementally(context, {table_name_, since_, position_file_}, version_flags_);
    }
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ZIPPER_ASSIGN_OR_RETURN(VersionLayout layout,
                            VersionLayout::Make(table, version_flags_, daily_.empty()));
    ZIPPER_ASSIGN_OR_RETURN(
        const Selection selection,
        selection_flags_.ParseSelection(table.schema(), table.zone(), table.now()));
    ZIPPER_ASSIGN_OR_RETURN(const SystemTime system_time,
                            system_time_flags_.Resolve(context, table));
    if (!daily_.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(const DayRange days, table.ParseDayRange("--daily", daily_));
      return ExportDaily(context, table, layout,
                         {days, month_ends_only_, output_directory_, selection, system_time});
    }
    ScanSpec spec = {.projection = layout.projection(),
                     .selection = selection,
                     .open_only = current_,
                     .limit = limit_.value_or(0),
                     .system_time = system_time};
    ZIPPER_ASSIGN_OR_RETURN(spec.as_of, table.ParseRequestTime("--as-of", as_of_));
    ZIPPER_ASSIGN_OR_RETURN(spec.from, table.ParseRequestTime("--from", from_));
    ZIPPER_ASSIGN_OR_RETURN(spec.to, table.ParseRequestTime("--to", to_));
    const auto writer = formats::MakeBlockWriter(layout.columns(), layout.GetWriterOptions(context),
                                                 MakeStdoutSink());
    if (limit_ == 0) return writer->Finish();

    // Show progress only if stdout is a file: the bar would overwrite rows on a terminal or in a
    // pager.
    std::optional<ProgressBar> progress;
    if (isatty(STDOUT_FILENO) == 0 && lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0) {
      progress.emplace(table_name_, EstimateRowCount(table.info(), spec));
    }
    uint64_t row_count = 0;
    ZIPPER_RETURN_IF_ERROR(
        context.client().Scan(table_name_, spec, [&](VersionBlock& block) -> absl::Status {
          row_count += block.size();
          if (progress) progress->Update(row_count, row_count);
          ZIPPER_ASSIGN_OR_RETURN(const auto columns, layout.ArrangeColumns(block));
          return writer->Write(columns);
        }));
    ZIPPER_RETURN_IF_ERROR(writer->Finish());
    if (!current_ && as_of_.empty() && from_.empty() && to_.empty()) table.PrintPrunedNotice();
    return absl::OkStatus();
  }

 private:
  // Returns 0 if the row count is unknown.
  static uint64_t EstimateRowCount(const TableInfo& info, const ScanSpec& spec) {
    const Selection& selection = spec.selection;
    if (!selection.key_prefix.empty() || !selection.key_from.empty() || !selection.key_to.empty() ||
        !selection.equals.empty() || !selection.filters.empty() || !spec.as_of.empty() ||
        !spec.from.empty() || !spec.to.empty() || !spec.system_time.empty()) {
      return spec.limit;
    }
    return spec.limit > 0 ? spec.limit : spec.open_only ? info.live_keys : info.versions;
  }

  std::string table_name_;
  std::string as_of_;
  bool current_ = false;
  std::string from_;
  std::string to_;
  std::string daily_;
  std::string output_directory_;
  bool month_ends_only_ = false;
  std::optional<uint64_t> limit_;
  std::string since_;
  std::string position_file_;
  SelectionFlags selection_flags_;
  SystemTimeFlags system_time_flags_;
  VersionFlags version_flags_;
};

}  // namespace

Command AddExportCommand(CLI::App& app) { return AddClientCommand<ExportCommand>(app); }

}  // namespace zipper::cli
