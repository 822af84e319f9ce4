// zipper correct: sets some columns of one key over a past time range.
#include <algorithm>

#include "client/cli/commands/commands.h"
#include "client/cli/common/table_handle.h"
#include "client/cli/common/write_results.h"
#include "client/cli/flags/named_values.h"
#include "client/formats/mapping/row_times.h"
#include "client/formats/text/name_index.h"
#include "model/end_spellings.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class CorrectCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "correct",
         .summary = "Set some columns of one key over a time range",
         .details = "The other columns, and the versions outside the range, stay as they are. A "
                    "correction is a load,\nso undo reverts it. apply --correct loads many.",
         .examples = {"zipper correct users 008 --set addr=sh --from 2021-03-01 --to 2021-03-31",
                      "zipper correct users 008 --set-null phone --from 2021-03-01 --to today"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "KEY", &key_, "One value for each key column")->required();
    AddOption(parser, "--set COL=VALUE", &assignments_, "Set this column; repeatable");
    AddListOption(parser, "--set-null COLS", &null_columns_, "Set these columns to NULL");
    AddOption(parser, "--from D", &start_, "The start of the range")->required();
    AddOption(parser, "--to D", &end_, "The end of the range, which is read as in a file")
        ->required();
    AddOption(parser, "--ends HOW", &ends_,
              "Whether --to is part of the range. Default: inclusive at day grain, exclusive at "
              "timestamp grain")
        ->check(MakeChoiceValidator({"inclusive", "exclusive"}));
    AddOption(parser, "--load-id ID", &spec_.load_id,
              "Idempotency key: a retry changes nothing, even after later loads");
    AddOption(parser, "--dry-run", &spec_.dry_run, "Print the receipt and write nothing");
    AddOption(parser, "--allow-future", &spec_.allow_future,
              "Accept times more than two days in the future");
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ZIPPER_RETURN_IF_ERROR(table.CheckKey(key_));
    for (size_t i = 0; i < key_.size(); ++i) AddCell(table.schema().key[i], Value::Text(key_[i]));
    ZIPPER_RETURN_IF_ERROR(AddAssignments(table.schema()));
    ZIPPER_RETURN_IF_ERROR(AddRange(table));
    ZIPPER_ASSIGN_OR_RETURN(const auto stream, context.client().BeginLoad(table_name_, spec_));
    ZIPPER_RETURN_IF_ERROR(stream->Add(block_));
    ZIPPER_ASSIGN_OR_RETURN(const Receipt receipt, stream->Finish());
    ZIPPER_RETURN_IF_ERROR(PrintReceipts(context, {receipt}));
    PrintCorrectionNote(table_name_, receipt);
    return absl::OkStatus();
  }

 private:
  void AddCell(const std::string& column, Value value) {
    spec_.columns.push_back(column);
    block_.values.emplace_back().Append(value);
  }

  absl::Status AddAssignments(const Schema& schema) {
    ZIPPER_ASSIGN_OR_RETURN(std::vector<NamedValue> values,
                            ParseNamedValues("--set", assignments_));
    for (const std::string& column : null_columns_) values.push_back({column, std::nullopt});
    if (values.empty()) {
      return MakeError(Reason::kBadRequest, "name the columns to correct with --set or --set-null");
    }
    std::vector<std::string> names;
    for (const size_t column : schema.LiveColumns()) names.push_back(schema.columns[column].name);
    for (const auto& [column, value] : values) {
      const char* flag = value ? "--set" : "--set-null";
      if (!std::ranges::contains(names, column)) {
        return MakeError(Reason::kBadRequest, flag, ": ", table_name_, " has no column \"",
                         ToPrintable(column), "\"; it has ", formats::FormatNameList(names));
      }
      if (std::ranges::contains(spec_.columns, column)) {
        return MakeError(
            Reason::kBadRequest, flag, ": column ", ToPrintable(column),
            std::ranges::contains(schema.key, column) ? " is in the key" : " is set twice");
      }
      AddCell(column, value ? Value::Text(*value) : Value::Null());
    }
    return absl::OkStatus();
  }

  absl::Status AddRange(const TableHandle& table) {
    if (IsOpenEndMarker(end_)) {
      return MakeError(Reason::kBadRequest,
                       "--to: a correction needs a closed end; to set a column from a time on, run "
                       "zipper apply --patch");
    }
    ZIPPER_ASSIGN_OR_RETURN(const Moment start, table.ParseTimeFlag("--from", start_));
    ZIPPER_ASSIGN_OR_RETURN(const Moment end, table.ParseTimeFlag("--to", end_));
    formats::AppendMoment(start, table.zone(), block_.times);
    formats::AppendRowEnd(end, end_, table.zone(), block_.ends);
    if (!ends_.empty()) spec_.ends = ends_ == "inclusive" ? Ends::kInclusive : Ends::kExclusive;
    return absl::OkStatus();
  }

  std::string table_name_;
  std::vector<std::string> key_;
  std::vector<std::string> assignments_;
  std::vector<std::string> null_columns_;
  std::string start_;
  std::string end_;
  std::string ends_;
  // The comment names no key, because an erase does not rewrite it.
  LoadSpec spec_{.comment = "zipper correct", .correct = true};
  RowBlock block_{.rows = 1};
};

}  // namespace

Command AddCorrectCommand(CLI::App& app) { return AddClientCommand<CorrectCommand>(app); }

}  // namespace zipper::cli
