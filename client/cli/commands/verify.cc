// zipper verify: checks a table for corruption.
#include "client/cli/commands/commands.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class VerifyCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app, {.name = "verify",
              .summary = "Read a whole table and report any corruption",
              .details = "Checks for overlapping versions, unmerged adjacent versions, "
                         "inconsistent index entries and counters, and checksum mismatches. Prints "
                         "the first 100 faults, and exits with 1 if there are any.",
              .examples = {"zipper verify users"}});
    AddTableArgument(parser, table_name_);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(const VerifyReport result, context.client().Verify(table_name_));
    if (result.fault_count > 0) {
      context.SetNegativeResult();
      Report report({{"fault"}, {"detail"}});
      for (const Fault& fault : result.faults) {
        report.AddRow({ToTextValue(fault.kind), ToTextValue(fault.detail)});
      }
      ZIPPER_RETURN_IF_ERROR(report.Print(context));
    }
    PrintMessage(absl::StrCat(
        table_name_, ": ", FormatCount(result.keys, "key"), ", ",
        FormatCount(result.versions, "version"), ", ",
        result.fault_count == 0 ? "no faults" : FormatCount(result.fault_count, "fault"), "."));
    return absl::OkStatus();
  }

 private:
  std::string table_name_;
};

}  // namespace

Command AddVerifyCommand(CLI::App& app) { return AddClientCommand<VerifyCommand>(app); }

}  // namespace zipper::cli
