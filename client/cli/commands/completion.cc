// zipper completion: prints a script for tab completion in bash or zsh. The script passes the
// command line to the hidden `zipper __complete`, which derives the candidates from the parser.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/cli/commands/commands.h"

namespace zipper::cli {
namespace {

// Splits COMP_LINE itself, because COMP_WORDS is also split at the ":" of HOST:PORT.
constexpr std::string_view kBashScript = R"sh(# Tab completion for zipper in bash.
_zipper() {
  local line=${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" __complete -- "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _zipper zipper
)sh";

constexpr std::string_view kZshScript = R"sh(#compdef zipper
_zipper() {
  local -a candidates
  candidates=(${(f)"$(${~words[1]} __complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compset -P 1 '--*='
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
if [[ $funcstack[1] == _zipper ]]; then _zipper "$@"; else compdef _zipper zipper; fi
)sh";

// The longest that a key press waits for the server's list of tables.
constexpr absl::Duration kTableListTimeout = absl::Seconds(1);

// The parser's state after the arguments that precede the cursor.
struct CompletionState {
  const CLI::App* command = nullptr;            // The program itself, before a command's name.
  const CLI::Option* pending_option = nullptr;  // The option whose value comes next.
  size_t positional_count = 0;
  bool positionals_only = false;  // After "--".
};

// Stores `value` if `name` is a common option, so that tables are listed from the right server.
void ApplyCommonOption(CLI::App& app, const std::string& name, const std::string& value) {
  CLI::Option* option = app.get_option_no_throw(name);
  if (option == nullptr) return;
  try {
    option->clear();
    option->add_result(value)->run_callback();
  } catch (const CLI::ParseError&) {  // NOLINT(bugprone-empty-catch): reported when the line runs.
  }
}

CompletionState ScanArguments(CLI::App& app, const std::vector<std::string>& arguments) {
  CompletionState state = {.command = &app};
  for (const std::string& argument : arguments) {
    if (const CLI::Option* option = std::exchange(state.pending_option, nullptr)) {
      ApplyCommonOption(app, option->get_name(), argument);
    } else if (!state.positionals_only && argument == "--") {
      state.positionals_only = true;
    } else if (!state.positionals_only && argument.starts_with("--")) {
      const size_t separator_index = argument.find('=');
      const std::string name = argument.substr(0, separator_index);
      const CLI::Option* named_option = FindOption(*state.command, name);
      if (separator_index != std::string::npos) {
        ApplyCommonOption(app, name, argument.substr(separator_index + 1));
      } else if (named_option != nullptr && TakesValue(*named_option)) {
        state.pending_option = named_option;
      } else {
        ApplyCommonOption(app, name, "true");
      }
    } else if (const CLI::App* command = FindSubcommand(*state.command, argument)) {
      state.command = command;
    } else {
      ++state.positional_count;
    }
  }
  return state;
}

std::vector<std::string> ListCommandNames(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (!command->get_group().empty()) names.push_back(command->get_name());
  }
  return names;
}

std::vector<std::string> ListOptionNames(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  if (command.get_parent() == nullptr) return names;
  for (const CLI::Option* option : command.get_parent()->get_options()) {
    if (option->get_group() == kCommonOptionGroup) names.push_back(option->get_name());
  }
  return names;
}

// Returns an empty list if the server is unavailable.
std::vector<std::string> ListTableNames(Context& context) {
  context.set_default_timeout(kTableListTimeout);
  if (!context.Connect().ok()) return {};
  std::vector<std::string> names;
  for (const TableInfo& table : context.client().Tables().value_or(std::vector<TableInfo>())) {
    names.push_back(table.name);
  }
  return names;
}

// Returns the values that `state` allows next, other than option names.
std::vector<std::string> ListValues(const CLI::App& app, const CompletionState& state,
                                    Context& context) {
  if (state.pending_option != nullptr) return GetChoices(*state.pending_option);
  if (state.command == &app) return ListCommandNames(app);
  const std::vector<const CLI::Option*> positionals = state.command->get_options(
      [](const CLI::Option* option) { return option->get_positional(); });
  if (state.positional_count >= positionals.size()) return {};
  const CLI::Option& positional = *positionals[state.positional_count];
  if (positional.get_name() == "TABLE") return ListTableNames(context);
  if (positional.get_name() == "COMMAND") return ListCommandNames(app);
  return GetChoices(positional);
}

// Prints the completions of the last of `arguments`, one per line. If there are none, the shell
// completes file names.
absl::Status PrintCompletions(CLI::App& app, std::vector<std::string> arguments, Context& context) {
  std::string prefix;
  if (!arguments.empty()) {
    prefix = std::move(arguments.back());
    arguments.pop_back();
  }
  if (const size_t index = prefix.find('='); prefix.starts_with("--") && index != prefix.npos) {
    arguments.push_back(prefix.substr(0, index));
    prefix.erase(0, index + 1);
  }
  const CompletionState state = ScanArguments(app, arguments);
  const bool is_option_name =
      prefix.starts_with('-') && state.pending_option == nullptr && !state.positionals_only;
  std::string output;
  for (const std::string& candidate :
       is_option_name ? ListOptionNames(*state.command) : ListValues(app, state, context)) {
    if (candidate.starts_with(prefix)) absl::StrAppend(&output, candidate, "\n");
  }
  return MakeStdoutSink()(output);
}

}  // namespace

Command AddCompletionCommand(CLI::App& app) {
  CLI::App& parser = AddSubcommand(
      app, {.name = "completion",
            .summary = "Print a tab completion script for bash or zsh",
            .details = "The script completes commands, options, choices and table names.",
            .examples = {"source <(zipper completion bash)",
                         "zipper completion zsh > \"${fpath[1]}/_zipper\""}});
  const auto shell = std::make_shared<std::string>();
  AddOption(parser, "SHELL", shell.get(), "The shell")
      ->check(MakeChoiceValidator({"bash", "zsh"}))
      ->required();
  return {&parser, [shell](Context& /*context*/) {
            return MakeStdoutSink()(*shell == "bash" ? kBashScript : kZshScript);
          }};
}

Command AddCompletionQueryCommand(CLI::App& app) {
  CLI::App& parser = AddSubcommand(app, {.name = "__complete",
                                         .summary = "Print the completions of the last ARGUMENT",
                                         .examples = {"zipper __complete -- get users --as"}});
  const auto arguments = std::make_shared<std::vector<std::string>>();
  AddOption(parser, "ARGUMENT", arguments.get(), "The command line, up to the cursor");
  return {&parser, [&app, arguments](Context& context) {
            return PrintCompletions(app, *arguments, context);
          }};
}

}  // namespace zipper::cli
