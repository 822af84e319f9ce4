// zipper tables: lists the tables.
#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class TablesCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    return AddSubcommand(app, {.name = "tables",
                               .summary = "List the tables",
                               .examples = {"zipper tables", "zipper tables --output json"}});
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const std::vector<TableInfo> tables, context.client().Tables());
    Report report({{"table"},
                   {"key"},
                   {"grain"},
                   {"live_keys", Type::kInt},
                   {"versions", Type::kInt},
                   {"loads", Type::kInt},
                   {"last_day", Type::kDate},
                   {"disk_bytes", Type::kInt}});
    for (const TableInfo& info : tables) {
      if (!info.quarantine_error.empty()) {
        report.AddRow({ToTextValue(info.name), {}, {}, {}, {}, {}, {}, {}});
        PrintMessage(info.quarantine_error);
        continue;
      }
      ZIPPER_ASSIGN_OR_RETURN(const Calendar calendar, info.schema.MakeCalendar());
      report.AddRow({ToTextValue(info.name), ToTextValue(absl::StrJoin(info.schema.key, ",")),
                     MakeGrainValue(info.schema), ToIntValue(info.live_keys),
                     ToIntValue(info.versions), ToIntValue(info.loads),
                     ToDayOrNull(calendar, info.last_time), ToIntValue(info.disk_bytes)});
    }
    return report.Print(context);
  }
};

}  // namespace

Command AddTablesCommand(CLI::App& app) { return AddClientCommand<TablesCommand>(app); }

}  // namespace zipper::cli
