// zipper apply: loads files as one load, or a directory of partitions as one load per partition.
#include <algorithm>

#include "absl/strings/match.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/file_loader.h"
#include "client/cli/common/partition_loader.h"
#include "client/cli/common/table_handle.h"
#include "client/cli/common/write_results.h"
#include "client/cli/flags/column_flags.h"
#include "client/cli/flags/input_flags.h"
#include "client/formats/io/input_files.h"
#include "model/end_spellings.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class ApplyCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "apply",
              .summary = "Load a delta, a snapshot or a change feed (CDC) from files",
              .details = "All files form one load, which commits atomically.",
              .examples = {"zipper apply users changes.csv --date 2021-01-02",
                           "zipper apply users dump.tsv.gz --date 2021-01-02 --snapshot",
                           "zipper apply users users.parquet --date 2021-01-02 --snapshot",
                           "zipper apply users log.json --time-column at --delete-column gone",
                           "zipper apply users phones.csv --patch --date 2021-01-03",
                           "zipper apply users copies/ --snapshot --partition dt",
                           "zipper apply users events.json --format debezium"}});
    AddTableArgument(parser, options_.table_name);
    AddOption(parser, "FILE", &paths_, "A file, a directory of part files, or - for standard input")
        ->required();
    AddLoadFlags(parser);
    column_flags_.AddFlags(parser);
    AddRowFlags(parser);
    input_flags_.AddFlags(parser, /*allow_change_feeds=*/true);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table,
                            TableHandle::Fetch(context, options_.table_name));
    ZIPPER_RETURN_IF_ERROR(ParseFlags(table));
    ZIPPER_ASSIGN_OR_RETURN(
        const formats::ColumnMatcher matcher,
        formats::ColumnMatcher::Create(options_.table_name, table.schema(), column_options_));
    for (const ColumnDef& column : matcher.columns()) spec_.columns.push_back(column.name);
    if (!partition_column_.empty()) {
      return LoadPartitions(context, options_, matcher, paths_, partition_column_, spec_);
    }
    ZIPPER_ASSIGN_OR_RETURN(const Receipt receipt,
                            LoadFiles(context, options_, matcher, paths_, spec_));
    ZIPPER_RETURN_IF_ERROR(PrintReceipts(context, {receipt}));
    if (spec_.correct) PrintCorrectionNote(options_.table_name, receipt);
    return absl::OkStatus();
  }

 private:
  void AddLoadFlags(CLI::App& parser) {
    AddOption(parser, "--date D", &spec_.date,
              "The business time of rows that have no time of their own");
    AddOption(parser, "--snapshot", &spec_.snapshot,
              "The files contain every live key; close the keys that they omit");
    AddOption(parser, "--allow-mass-delete", &spec_.allow_mass_delete,
              "Let the snapshot close more keys than the table's limit, or all")
        ->needs("--snapshot");
    AddOption(parser, "--partition NAME", &partition_column_,
              "Load each directory FILE/NAME=DATE as one load")
        ->excludes("--date");
    AddOption(parser, "--patch", &spec_.patch,
              "The rows are partial updates: a column that a row lacks keeps its value")
        ->excludes("--snapshot");
    AddOption(parser, "--correct", &spec_.correct,
              "Each row sets the columns that it has from its start to its end, and no others")
        ->excludes("--snapshot", "--patch", "--partition");
    AddOption(parser, "--allow-close", &spec_.allow_close,
              "Let a row that ends inside its key's open version close the key at that end")
        ->excludes("--snapshot", "--correct");
    AddOption(parser, "--load-id ID", &spec_.load_id,
              "Idempotency key: a retry changes nothing, even after later loads");
    AddOption(parser, "--replace", &spec_.replace,
              "Also undo the load with the same id, or the same date and scope");
    AddListOption(parser, "--replace-loads N,...", &replace_loads_, "Also undo these loads")
        ->excludes("--partition");
    AddOption(parser, "--dry-run", &spec_.dry_run, "Print the receipt and write nothing");
    AddOption(parser, "--expect-rows N", &options_.expected_row_count,
              "Reject the load unless it has exactly N rows")
        ->excludes("--partition");
    AddOption(parser, "--allow-future", &spec_.allow_future,
              "Accept times more than two days in the future");
  }

  void AddRowFlags(CLI::App& parser) {
    AddOption(parser, "--file-order", &spec_.file_order,
              "Of rows with the same key, time and order values, the later line wins");
    AddOption(parser, "--empty-cells HOW", &empty_cells_,
              "Whether an empty cell of --patch or --correct keeps the column's value or clears it")
        ->check(MakeChoiceValidator({"keep", "clear"}));
    AddOption(parser, "--surrogate-key-column C", &surrogate_key_column_,
              "The column with surrogate keys to import, in the first load");
    AddOption(parser, "--ends HOW", &ends_,
              "Whether an end is part of its version. Default: inclusive at day grain, exclusive "
              "at timestamp grain")
        ->check(MakeChoiceValidator({"inclusive", "exclusive"}));
    AddOption(parser, "--open-end D", &open_end_,
              "The value that marks an open end, besides 9999-12-31, infinity and NULL");
  }

  absl::StatusOr<formats::EmptyCells> ParseEmptyCells() const {
    using enum formats::EmptyCells;
    if (!column_options_.patch) {
      if (empty_cells_.empty()) return kClear;
      return MakeError(Reason::kBadRequest, "--empty-cells needs --patch or --correct");
    }
    if (!empty_cells_.empty()) return empty_cells_ == "keep" ? kKeep : kClear;
    return std::ranges::contains(options_.input.null_texts, "") ? kClear : kReject;
  }

  absl::Status ParseFlags(const TableHandle& table) {
    ZIPPER_ASSIGN_OR_RETURN(options_.input, input_flags_.ParseInputOptions());
    options_.input.zone = table.zone();
    options_.input.is_first_load = table.info().loads == 0;
    options_.input.selected_table = std::make_shared<std::optional<std::string>>();
    ZIPPER_ASSIGN_OR_RETURN(column_options_, column_flags_.Parse(options_.input.format));
    column_options_.surrogate_key_column = surrogate_key_column_;
    column_options_.patch = spec_.patch || spec_.correct;
    if (formats::IsChangeFeed(options_.input.format) &&
        (spec_.snapshot || spec_.correct || spec_.file_order || !surrogate_key_column_.empty())) {
      return MakeChangeFeedFlagError(
          "--snapshot, --correct, --file-order and the --*-column flags");
    }
    options_.has_snapshot_row_times =
        !column_options_.time_column.empty() && (!spec_.date.empty() || !partition_column_.empty());
    for (const std::string& path : paths_) {
      const bool is_number_list = path.find_first_not_of("0123456789,") == std::string::npos;
      if (!spec_.replace || !is_number_list || formats::ListInputFiles({path}).ok()) continue;
      return MakeError(Reason::kBadRequest, "there is no file ", path,
                       "; to specify load numbers, pass --replace-loads ", path);
    }
    options_.rows = {.values = input_flags_.MakeValueOptions(),
                     .calendar = table.calendar(),
                     .has_default_time = !spec_.date.empty() || !partition_column_.empty()};
    ZIPPER_ASSIGN_OR_RETURN(options_.rows.empty_cells, ParseEmptyCells());
    if (!ends_.empty()) spec_.ends = ends_ == "inclusive" ? Ends::kInclusive : Ends::kExclusive;
    if (!open_end_.empty() && !absl::EqualsIgnoreCase(open_end_, "null") &&
        !IsOpenEndMarker(open_end_)) {
      ZIPPER_ASSIGN_OR_RETURN(options_.rows.open_end, table.ParseTimeFlag("--open-end", open_end_));
    }
    if (!spec_.date.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(spec_.date, table.ParseRequestTime("--date", spec_.date,
                                                                 options_.rows.values.date_order));
    }
    for (const uint64_t load : replace_loads_) spec_.replace_loads.push_back(LoadNumber{load});
    spec_.scope = column_options_.scope;
    spec_.order_columns = formats::SplitOptionList(column_options_.order_column);
    // Some writers repeat the partition column inside the files.
    if (!partition_column_.empty() && !table.schema().Find(partition_column_)) {
      column_options_.ignore.push_back(partition_column_);
    }
    return absl::OkStatus();
  }

  std::vector<std::string> paths_;
  LoadSpec spec_;
  std::string partition_column_;
  std::vector<uint64_t> replace_loads_;
  std::string surrogate_key_column_;
  std::string empty_cells_;
  std::string ends_;
  std::string open_end_;
  InputFlags input_flags_;
  ColumnFlags column_flags_;
  formats::ColumnOptions column_options_;
  FileLoadOptions options_;
};

}  // namespace

Command AddApplyCommand(CLI::App& app) { return AddClientCommand<ApplyCommand>(app); }

}  // namespace zipper::cli
