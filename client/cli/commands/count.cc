// zipper count: counts live keys, optionally by group or by day.
#include <algorithm>
#include <array>

#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "client/cli/common/system_time_flags.h"
#include "client/cli/common/version_layout.h"
#include "client/cli/flags/selection_flags.h"
#include "client/formats/output/table_writer.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Bars are scaled to the largest total, so all rows are buffered. A result over either limit is
// printed without bars.
constexpr size_t kMaxChartRows = 5000;
constexpr size_t kMaxBufferedBytes = size_t{16} << 20;

std::string FormatBar(int64_t total, int64_t max_total) {
  constexpr int64_t kMaxBarWidth = 30;
  constexpr std::array kPartialBlocks = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  if (total == 0) return "";
  const int64_t eighths = std::max<int64_t>(1, total * kMaxBarWidth * 8 / max_total);
  std::string bar;
  for (int64_t cell = 0; cell < eighths / 8; ++cell) bar += "█";
  return bar + kPartialBlocks.at(eighths % 8);
}

absl::Status PrintBarChart(std::vector<ColumnDef> columns, const formats::WriterOptions& options,
                           const std::vector<Block>& blocks, size_t total_column_index) {
  columns.emplace_back();
  formats::TableWriter writer(std::move(columns), options, MakeStdoutSink());
  int64_t max_total = 1;
  for (const Block& block : blocks) {
    for (const int64_t total : block[total_column_index].numbers) {
      max_total = std::max(max_total, total);
    }
  }
  for (const Block& block : blocks) {
    for (size_t row = 0; row < block[total_column_index].size(); ++row) {
      for (const Column& column : block) writer.AddValue(column.type, column[row]);
      writer.AddText(FormatBar(block[total_column_index].numbers[row], max_total),
                     formats::TextStyle::kDiagram);
      ZIPPER_RETURN_IF_ERROR(writer.EndRow());
    }
  }
  return writer.Finish();
}

Block ToOutputBlock(CountBlock& counts, bool has_days, bool has_changes) {
  Block block;
  if (has_days) block.emplace_back(Type::kDate).numbers = std::move(counts.days);
  std::ranges::move(counts.groups, std::back_inserter(block));
  for (const auto* counter : {&counts.total, &counts.inserted, &counts.changed, &counts.deleted}) {
    block.emplace_back(Type::kInt).numbers.assign(counter->begin(), counter->end());
    if (!has_changes) break;
  }
  return block;
}

class CountCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "count",
              .summary = "Count live keys, at one time or for each day",
              .examples = {"zipper count users",
                           "zipper count users --as-of 2021-01-01 --by gender,addr",
                           "zipper count users --daily 2021-01-01..2021-01-31",
                           "zipper count users --daily 2021-01-01..2021-12-31 --month-ends"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "--as-of D", &as_of_,
              "Count the keys live at this time. Default: the open versions");
    AddOption(parser, "--daily FROM..TO", &daily_,
              "For each day, the total at its end and the keys inserted, changed and deleted")
        ->excludes("--as-of");
    AddOption(parser, "--month-ends", &month_ends_only_, "Only the total at the end of each month")
        ->needs("--daily");
    AddListOption(parser, "--by COLS", &group_columns_, "Group by these columns");
    selection_flags_.AddFlags(parser);
    system_time_flags_.AddFlags(parser);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    ZIPPER_ASSIGN_OR_RETURN(CountSpec spec, MakeSpec(table));
    ZIPPER_ASSIGN_OR_RETURN(spec.system_time, system_time_flags_.Resolve(context, table));
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<ColumnDef> columns,
                            MakeOutputColumns(table.schema()));
    const bool daily = !daily_.empty();
    const auto writer = context.MakeOutputWriter(columns, table.zone());
    bool draw_chart = context.IsTerminalTable() && (daily || !group_columns_.empty());
    std::vector<Block> buffered_blocks;
    size_t row_count = 0;
    size_t total_bytes = 0;
    ZIPPER_RETURN_IF_ERROR(
        context.client().Count(table_name_, spec, [&](CountBlock& counts) -> absl::Status {
          row_count += counts.size();
          total_bytes += GetBlockBytes(buffered_blocks.emplace_back(
              ToOutputBlock(counts, daily, daily && !month_ends_only_)));
          ZIPPER_RETURN_IF_ERROR(CheckColumnTypes(buffered_blocks.back(), columns));
          draw_chart = draw_chart && row_count <= kMaxChartRows && total_bytes <= kMaxBufferedBytes;
          if (draw_chart) return absl::OkStatus();
          for (const Block& block : buffered_blocks) {
            ZIPPER_RETURN_IF_ERROR(writer->WriteBlock(block));
          }
          buffered_blocks.clear();
          return absl::OkStatus();
        }));
    if (draw_chart) {
      return PrintBarChart(columns, context.GetWriterOptions(table.zone()), buffered_blocks,
                           group_columns_.size() + (daily ? 1 : 0));
    }
    if (row_count == 0 && columns.size() == 1) {
      Report zero_report(columns);
      zero_report.AddRow({ToIntValue(0)});
      return zero_report.Print(context);
    }
    return writer->Finish();
  }

 private:
  absl::StatusOr<CountSpec> MakeSpec(const TableHandle& table) const {
    CountSpec spec = {.by = group_columns_, .month_ends = month_ends_only_};
    ZIPPER_ASSIGN_OR_RETURN(
        spec.selection, selection_flags_.ParseSelection(table.schema(), table.zone(), table.now()));
    ZIPPER_ASSIGN_OR_RETURN(spec.as_of, table.ParseRequestTime("--as-of", as_of_));
    if (!daily_.empty()) {
      ZIPPER_ASSIGN_OR_RETURN(const DayRange days, table.ParseDayRange("--daily", daily_));
      spec.daily_from = FormatDay(days.first);
      spec.daily_to = FormatDay(days.last);
    }
    return spec;
  }

  absl::StatusOr<std::vector<ColumnDef>> MakeOutputColumns(const Schema& schema) const {
    ZIPPER_ASSIGN_OR_RETURN(std::vector<ColumnDef> columns,
                            GetProjectedColumns(schema, {group_columns_}));
    if (!daily_.empty()) {
      AddUniqueColumn("day", Type::kDate, columns);
      std::ranges::rotate(columns, columns.end() - 1);
    }
    for (const char* name : {"total", "inserted", "changed", "deleted"}) {
      AddUniqueColumn(name, Type::kInt, columns);
      if (daily_.empty() || month_ends_only_) break;
    }
    return columns;
  }

  std::string table_name_;
  std::string as_of_;
  std::string daily_;
  bool month_ends_only_ = false;
  std::vector<std::string> group_columns_;
  SelectionFlags selection_flags_;
  SystemTimeFlags system_time_flags_;
};

}  // namespace

Command AddCountCommand(CLI::App& app) { return AddClientCommand<CountCommand>(app); }

}  // namespace zipper::cli
