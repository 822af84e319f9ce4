// zipper history: prints all versions of a key.
#include "client/cli/commands/commands.h"
#include "client/cli/common/system_time_flags.h"
#include "client/cli/common/timeline.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class HistoryCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "history",
              .summary = "Print all versions of a key",
              .details = "On a terminal, draws a timeline and marks the values that changed. Exits "
                         "with 1 if there is no version.",
              .examples = {"zipper history users 008",
                           "zipper history users 008 --from 2021-01-01 --to 2021-06-30"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "KEY", &key_, "A value for each key column")->required();
    AddOption(parser, "--from D", &from_, "Only versions live at this time or later");
    AddOption(parser, "--to D", &to_, "Only versions live at this time or earlier");
    system_time_flags_.AddFlags(parser);
    version_flags_.AddFlags(parser);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ZIPPER_RETURN_IF_ERROR(table.CheckKey(key_));
    ZIPPER_ASSIGN_OR_RETURN(VersionLayout layout, VersionLayout::Make(table, version_flags_));
    ScanSpec spec = {.projection = layout.projection(), .selection = {.key_prefix = key_}};
    ZIPPER_ASSIGN_OR_RETURN(spec.from, table.ParseRequestTime("--from", from_));
    ZIPPER_ASSIGN_OR_RETURN(spec.to, table.ParseRequestTime("--to", to_));
    ZIPPER_ASSIGN_OR_RETURN(spec.system_time, system_time_flags_.Resolve(context, table));
    ZIPPER_RETURN_IF_ERROR(context.IsTerminalTable() ? PrintTimeline(context, table, layout, spec)
                                                     : PrintRows(context, layout, spec));
    if (version_count_ == 0) {
      PrintMessage(absl::StrCat("key ", FormatKey(key_), " has no version",
                                from_.empty() && to_.empty() ? "" : " in that time range"));
      context.SetNegativeResult();
    }
    if (from_.empty() && to_.empty()) table.PrintPrunedNotice();
    return absl::OkStatus();
  }

 private:
  absl::Status PrintRows(Context& context, VersionLayout& layout, const ScanSpec& spec) {
    const auto writer = formats::MakeBlockWriter(layout.columns(), layout.GetWriterOptions(context),
                                                 MakeStdoutSink());
    ZIPPER_RETURN_IF_ERROR(
        context.client().Scan(table_name_, spec, [&](VersionBlock& block) -> absl::Status {
          version_count_ += block.size();
          ZIPPER_ASSIGN_OR_RETURN(const auto columns, layout.ArrangeColumns(block));
          return writer->Write(columns);
        }));
    return version_count_ > 0 ? writer->Finish() : absl::OkStatus();
  }

  absl::Status PrintTimeline(Context& context, const TableHandle& table, VersionLayout& layout,
                             const ScanSpec& spec) {
    const Calendar& calendar = table.calendar();
    std::optional<Time> from;
    Time last_time = table.info().last_time.value_or(Time{});
    if (!spec.from.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(from, calendar.Parse(spec.from));
    }
    if (!spec.to.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(const Moment to, ParseMoment(spec.to, table.zone()));
      last_time = std::min(last_time, to.exact ? calendar.ToTime(to) : calendar.EndOfDay(to.value));
    }
    TimelinePrinter timeline(context, calendar, layout, from, {last_time.ticks + 1});
    ZIPPER_RETURN_IF_ERROR(context.client().Scan(table_name_, spec, [&](VersionBlock& block) {
      version_count_ += block.size();
      return timeline.AddVersions(block);
    }));
    return timeline.Finish();
  }

  std::string table_name_;
  std::vector<std::string> key_;
  std::string from_;
  std::string to_;
  SystemTimeFlags system_time_flags_;
  VersionFlags version_flags_;
  size_t version_count_ = 0;
};

}  // namespace

Command AddHistoryCommand(CLI::App& app) { return AddClientCommand<HistoryCommand>(app); }

}  // namespace zipper::cli
