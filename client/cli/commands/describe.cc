// zipper describe: prints a table's properties, or the DDL that reads its export.
#include <algorithm>
#include <ranges>

#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/ddl.h"
#include "client/cli/common/job_summary.h"
#include "client/cli/common/report.h"
#include "client/cli/common/version_layout.h"
#include "model/column_type.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Column lists are formatted as `zipper create` accepts them.
Report MakePropertiesReport(const TableHandle& table) {
  const TableInfo& info = table.info();
  const Schema& schema = table.schema();
  std::string columns;
  std::string overwrite;
  std::string fixed;
  std::string dropped;
  const auto append_item = [](std::string& list, const std::string& item) {
    absl::StrAppend(&list, list.empty() ? "" : ",", item);
  };
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    const ColumnDef& column = schema.columns[i];
    const bool omit_type = column.type == Type::kString && !column.name.contains(':');
    append_item(column.dropped() ? dropped : columns,
                omit_type ? column.name : absl::StrCat(column.name, ":", FormatColumnType(column)));
    if (column.dropped() || schema.IsKey(i) || column.policy == Policy::kTracked) continue;
    append_item(column.policy == Policy::kFixed ? fixed : overwrite, column.name);
  }
  std::string sources;
  for (const Checkpoint& checkpoint : info.checkpoints) append_item(sources, checkpoint.source);

  Report report({});
  report.AddProperty("table", Type::kString, ToTextValue(info.name));
  report.AddProperty("key", Type::kString, ToTextValue(absl::StrJoin(schema.key, ",")));
  report.AddProperty("columns", Type::kString, ToTextValue(columns));
  report.AddProperty("overwrite", Type::kString, ToTextOrNull(overwrite));
  report.AddProperty("fixed", Type::kString, ToTextOrNull(fixed));
  report.AddProperty("dropped", Type::kString, ToTextOrNull(dropped));
  report.AddProperty("start_column", Type::kString, ToTextValue(schema.start_column));
  report.AddProperty("end_column", Type::kString, ToTextValue(schema.end_column));
  report.AddProperty("grain", Type::kString, MakeGrainValue(schema));
  report.AddProperty("time_zone", Type::kString, ToTextValue(schema.time_zone));
  report.AddProperty("mass_delete_share", Type::kDouble, Value::Double(schema.mass_delete_share));
  report.AddProperty("live_keys", Type::kInt, ToIntValue(info.live_keys));
  report.AddProperty("versions", Type::kInt, ToIntValue(info.versions));
  report.AddProperty("loads", Type::kInt, ToIntValue(info.loads));
  report.AddProperty("undone_loads", Type::kInt, ToIntValue(info.undone_loads));
  report.AddProperty("first_day", Type::kDate, ToDayOrNull(table.calendar(), info.first_time));
  report.AddProperty("last_day", Type::kDate, ToDayOrNull(table.calendar(), info.last_time));
  report.AddProperty("pruned_before", GetTimeType(schema), ToTimeOrNull(info.pruned_before));
  report.AddProperty("month_ends_from", GetTimeType(schema), ToTimeOrNull(info.month_ends_from));
  report.AddProperty("archives", Type::kInt, ToIntValue(info.archives));
  report.AddProperty("synced_from", Type::kString, ToTextOrNull(sources));
  report.AddProperty("disk_bytes", Type::kInt, ToIntValue(info.disk_bytes));
  report.AddProperty("created_at", Type::kTimestamp, ToTimestampOrNull(info.created_at));
  report.AddProperty("last_load_at", Type::kTimestamp, ToTimestampOrNull(info.last_load_at));
  return report;
}

class DescribeCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "describe",
              .summary = "Print a table's schema, size and last day loaded",
              .details = "With --ddl, prints the table definition that reads the output of `zipper "
                         "export`. Pass both commands the same column flags, and --output parquet "
                         "if the export has it.",
              .examples = {
                  "zipper describe users",
                  "zipper describe users --ddl duckdb --location users.csv | duckdb shop.db",
                  "zipper describe users --ddl hive --daily --location /warehouse/users_daily"}});
    AddTableArgument(parser, table_name_);
    AddOption(parser, "--ddl ENGINE", &engine_, "Print a CREATE TABLE statement for this engine")
        ->check(MakeChoiceValidator({"hive", "postgres", "duckdb"}));
    const size_t first_ddl_option = parser.get_options().size();
    AddOption(parser, "--location PATH", &location_, "Also read the export at this path");
    AddOption(parser, "--daily", &daily_, "Describe the partitions of `export --daily`");
    AddOption(parser, "--merge", &merge_,
              "Print the SQL that applies a file of `export --since-commit` to that table")
        ->excludes("--daily");
    version_flags_.AddFlags(parser);
    for (CLI::Option* option : parser.get_options() | std::views::drop(first_ddl_option)) {
      option->needs("--ddl");
    }
    return parser;
  }

  bool PrintsRows() const { return engine_.empty(); }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableHandle table, TableHandle::Fetch(context, table_name_));
    if (engine_.empty()) {
      Report report = MakePropertiesReport(table);
      AddJobProperties(context.client(), table_name_, table.zone(), report);
      return report.PrintTransposed(context, table.zone());
    }
    ZIPPER_ASSIGN_OR_RETURN(const VersionLayout layout,
                            VersionLayout::Make(table, version_flags_, !daily_));
    DdlSpec spec = {
        .table = table_name_, .columns = layout.columns(), .daily = daily_, .location = location_};
    spec.parquet = context.output_format() == formats::OutputFormat::kParquet ||
                   location_.ends_with(".parquet");
    if (engine_ != "hive") {
      spec.engine = engine_ == "duckdb" ? SqlEngine::kDuckDb : SqlEngine::kPostgres;
    }
    spec.digits.resize(spec.columns.size());
    if (spec.engine != SqlEngine::kPostgres) {
      ZIPPER_RETURN_IF_ERROR(MeasureDecimals(context, table, layout, spec));
    }
    ZIPPER_ASSIGN_OR_RETURN(const std::string ddl,
                            merge_ ? MakeMergeSql(spec, table.schema()) : MakeDdl(spec));
    return MakeStdoutSink()(ddl);
  }

 private:
  // Fills `spec.digits`. It scans the columns of type decimal without a declared scale, because the
  // engines need one that rounds no value.
  absl::Status MeasureDecimals(Context& context, const TableHandle& table,
                               const VersionLayout& layout, DdlSpec& spec) const {
    ScanSpec scan;
    std::vector<std::string>& names = scan.projection.columns.emplace();
    std::vector<std::pair<size_t, size_t>> index_pairs;  // Column index in `spec`, and in the scan.
    for (size_t i = 0; i < spec.columns.size(); ++i) {
      if (spec.columns[i].type != Type::kDecimal) continue;
      if (const ColumnDef& column = spec.columns[i];
          column.precision > 0 && !(spec.parquet && formats::NeedsMeasuredScale(column))) {
        spec.digits[i] = {.integer = column.precision - column.scale, .fraction = column.scale};
        continue;
      }
      std::string name = spec.columns[i].name;
      if (!layout.IsStored(i)) name.resize(name.rfind("_previous"));
      const size_t scan_index = std::ranges::find(names, name) - names.begin();
      if (scan_index == names.size()) names.push_back(name);
      index_pairs.emplace_back(i, scan_index);
    }
    if (names.empty()) return absl::OkStatus();
    return context.client().Scan(table.info().name, scan, [&](VersionBlock& block) {
      for (const auto& [column, scan_index] : index_pairs) {
        const Column& decimals = block.values.at(scan_index);
        for (size_t row = 0; row < decimals.size(); ++row)
          spec.digits[column].Add(decimals[row].text);
      }
      return absl::OkStatus();
    });
  }

  std::string table_name_;
  std::string engine_;
  std::string location_;
  bool daily_ = false;
  bool merge_ = false;
  VersionFlags version_flags_;
};

}  // namespace

Command AddDescribeCommand(CLI::App& app) { return AddClientCommand<DescribeCommand>(app); }

}  // namespace zipper::cli
