// zipper compact: fully compacts a table's files.
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class CompactCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser =
        AddSubcommand(app, {.name = "compact",
                            .summary = "Fully compact a table's files now",
                            .details = "The server also compacts automatically, in the background.",
                            .examples = {"zipper compact users"}});
    AddTableArgument(parser, table_name_);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo before, context.client().Describe(table_name_));
    ZIPPER_ASSIGN_OR_RETURN(const TableInfo after, context.client().Compact(table_name_));
    Report report(MakeIntColumns({"bytes_before", "bytes_after"}));
    report.AddRow({ToIntValue(before.disk_bytes), ToIntValue(after.disk_bytes)});
    return report.Print(context);
  }

 private:
  std::string table_name_;
};

}  // namespace

Command AddCompactCommand(CLI::App& app) { return AddClientCommand<CompactCommand>(app); }

}  // namespace zipper::cli
