// zipper help: the same output as --help.
#include "client/cli/commands/commands.h"
#include "client/cli/flags/help_formatter.h"

namespace zipper::cli {

Command AddHelpCommand(CLI::App& app) {
  CLI::App& parser = AddSubcommand(app, {.name = "help",
                                         .summary = "Print the help of a command",
                                         .examples = {"zipper help apply"}});
  const auto name = std::make_shared<std::string>();
  AddOption(parser, "COMMAND", name.get(), "Default: the list of commands");
  return {&parser, [&app, name](Context& /*context*/) -> absl::Status {
            if (name->empty()) return MakeStdoutSink()(FormatHelp(app));
            const CLI::App* command = FindSubcommand(app, *name);
            if (command != nullptr) return MakeStdoutSink()(FormatHelp(*command));
            return MakeError(Reason::kBadRequest, "unknown command \"", ToPrintable(*name),
                             "\"; see zipper --help");
          }};
}

}  // namespace zipper::cli
