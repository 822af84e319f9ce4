#include "client/cli/flags/options.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Each overload stores `text` in `target` and returns nullptr, or returns the expected type.
const char* StoreValue(const std::string& text, bool& target) {
  return absl::SimpleAtob(text, &target) ? nullptr : "true or false";
}
const char* StoreValue(const std::string& text, std::string& target) {
  target = text;
  return nullptr;
}
const char* StoreValue(const std::string& text, uint64_t& target) {
  return absl::SimpleAtoi(text, &target) ? nullptr : "a non-negative integer";
}
const char* StoreValue(const std::string& text, double& target) {
  return absl::SimpleAtod(text, &target) && std::isfinite(target) ? nullptr : "a finite number";
}
template <typename T>
const char* StoreValue(const std::string& text, std::optional<T>& target) {
  return StoreValue(text, target.emplace());
}
template <typename T>
const char* StoreValue(const std::string& text, std::vector<T>& target) {
  return StoreValue(text, target.emplace_back());
}

bool IsVector(OptionTarget target) {
  return std::holds_alternative<std::vector<std::string>*>(target) ||
         std::holds_alternative<std::vector<uint64_t>*>(target);
}

// Returns the CLI11 type name that GetOptionType and IsRepeatable decode.
std::string GetTargetTypeName(OptionTarget target) {
  const bool is_integer = std::holds_alternative<uint64_t*>(target) ||
                          std::holds_alternative<std::optional<uint64_t>*>(target) ||
                          std::holds_alternative<std::vector<uint64_t>*>(target);
  const bool is_number = std::holds_alternative<std::optional<double>*>(target);
  return absl::StrCat(IsVector(target) ? "repeated " : "",
                      is_integer ? "<integer>" : (is_number ? "<number>" : "<string>"));
}

// The CLI11 callback of the option `name`. Throws CLI::ValidationError, as CLI11 requires.
void StoreValues(const std::string& name, const CLI::results_t& values, bool is_list,
                 OptionTarget target) {
  if (values.size() > 1 && !IsVector(target) && !std::holds_alternative<bool*>(target)) {
    throw CLI::ValidationError(name + " is given twice");
  }
  for (const std::string& value : values) {
    const bool is_literal = value.ends_with('\0');
    std::vector<std::string> elements = {value.substr(0, value.size() - (is_literal ? 1 : 0))};
    if (is_list && !is_literal) elements = absl::StrSplit(value, ',');
    for (std::string& element : elements) {
      if (is_list && !is_literal) absl::StripAsciiWhitespace(&element);
      if (element.empty() && (is_list || std::holds_alternative<std::string*>(target))) {
        throw CLI::ValidationError(name + " has an empty value");
      }
      const auto store = [&](auto* variable) { return StoreValue(element, *variable); };
      if (const char* expected = std::visit(store, target)) {
        throw CLI::ValidationError(
            name, absl::StrCat("expected ", expected, ", not \"", ToPrintable(element), "\""));
      }
    }
  }
}

CLI::Option* AddBoundOption(CLI::App& app, std::string_view syntax, OptionTarget target,
                            bool is_list, std::string description) {
  const size_t space = std::min(syntax.find(' '), syntax.size());
  const std::string name(syntax.substr(0, space));
  const auto store = [=](const CLI::results_t& values) {
    StoreValues(name, values, is_list, target);
    return true;
  };
  CLI::Option* option = app.add_option(name, store, std::move(description));
  option->type_name(GetTargetTypeName(target));
  if (space < syntax.size()) option->option_text(std::string(syntax.substr(space + 1)));
  if (std::holds_alternative<bool*>(target)) option->expected(0)->disable_flag_override();
  if (option->get_positional() && IsVector(target)) {
    // A large minimum takes all remaining arguments, also after "--". allow_extra_args() would
    // parse a key such as "[a,b]" as a list. take_all() below disables the count check.
    option->expected(CLI::detail::expected_max_vector_size, CLI::detail::expected_max_vector_size);
  }
  return option->take_all();
}

// CLI11 accepts a subcommand's options only after its name, but `zipper --dry-run undo` is valid.
std::vector<std::string> MoveCommandToFront(const CLI::App& app,
                                            std::vector<std::string> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].starts_with('-')) {
      std::rotate(arguments.begin(), arguments.begin() + i, arguments.begin() + i + 1);
      break;
    }
    const CLI::Option* option = FindOption(app, arguments[i]);
    if (option != nullptr && TakesValue(*option)) ++i;
  }
  return arguments;
}

// CLI11 would take the next argument as the value in "--as-of --no-header" and in "--as-of= 2".
absl::Status CheckOptionsHaveValues(const CLI::App& command,
                                    const std::vector<std::string>& arguments) {
  for (size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const std::string& argument = arguments[i];
    if (!argument.starts_with("--")) continue;
    const std::string name = argument.substr(0, argument.find('='));
    const CLI::Option* option = FindOption(command, name);
    if (option == nullptr || !TakesValue(*option)) continue;
    const bool has_value = argument == name
                               ? i + 1 < arguments.size() && !arguments[i + 1].starts_with("--")
                               : argument.size() > name.size() + 1;
    if (!has_value) return MakeError(Reason::kBadRequest, name, " needs a value");
  }
  return absl::OkStatus();
}

// Reports the first argument that CLI11 did not recognize. CLI11's own message would list them all,
// including the secret in "--token=SECRET".
absl::Status CheckNoUnknownArguments(const CLI::App& app) {
  const std::vector<std::string> unknown = app.remaining();
  const auto flag = std::ranges::find_if(unknown, [](const std::string& argument) {
    return argument.size() > 1 && argument[0] == '-' && !absl::ascii_isdigit(argument[1]);
  });
  if (flag != unknown.end()) {
    return MakeError(Reason::kBadRequest, "unknown flag ",
                     ToPrintable(flag->substr(0, flag->find('='))));
  }
  if (unknown.empty()) return absl::OkStatus();
  return MakeError(Reason::kBadRequest,
                   app.get_subcommands().empty() ? "unknown command \"" : "unexpected argument \"",
                   ToPrintable(unknown[0]), "\"");
}

}  // namespace

CLI::App& AddSubcommand(CLI::App& app, const CommandHelp& help) {
  const std::string description =
      help.details.empty() ? help.summary : absl::StrCat(help.summary, "\n\n", help.details);
  return *app.add_subcommand(help.name, description)
              ->fallthrough()
              ->footer("Examples:\n  " + absl::StrJoin(help.examples, "\n  "));
}

CLI::Option* AddOption(CLI::App& app, std::string_view syntax, OptionTarget target,
                       std::string description) {
  return AddBoundOption(app, syntax, target, /*is_list=*/false, std::move(description));
}

CLI::Option* AddListOption(CLI::App& app, std::string_view syntax, OptionTarget target,
                           std::string description) {
  return AddBoundOption(app, syntax, target, /*is_list=*/true, std::move(description));
}

void AddTableArgument(CLI::App& app, std::string& table_name) {
  AddOption(app, "TABLE", &table_name, "The table's name")->required();
}

void AddYesFlag(CLI::App& app, bool& confirmed) {
  AddOption(app, "--yes", &confirmed, "Skip the confirmation prompt; required without a terminal");
}

CLI::Validator MakeChoiceValidator(std::vector<std::string> choices) {
  const std::string list = absl::StrJoin(choices, ", ");
  const auto validate = [list, choices = std::move(choices)](const std::string& value) {
    if (std::ranges::contains(choices, value)) return std::string();
    return absl::StrCat("expected one of ", list, ", not \"", ToPrintable(value), "\"");
  };
  return {validate, list};
}

std::vector<std::string> GetChoices(const CLI::Option& option) {
  // CLI11 appends ":" and the validator's description to the type name.
  const std::string type_name = option.get_type_name();
  const size_t colon = type_name.find(':');
  if (colon == std::string::npos) return {};
  return absl::StrSplit(type_name.substr(colon + 1), ", ");
}

const CLI::App* FindSubcommand(const CLI::App& app, const std::string& name) {
  const std::vector<const CLI::App*> matches =
      app.get_subcommands([&](const CLI::App* command) { return command->get_name() == name; });
  return matches.empty() ? nullptr : matches.front();
}

std::string GetCommandPath(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return parent == nullptr ? command.get_name() : parent->get_name() + " " + command.get_name();
}

const CLI::Option* FindOption(const CLI::App& app, const std::string& name) {
  if (!name.starts_with('-')) return nullptr;
  const CLI::Option* option = app.get_option_no_throw(name);
  if (option != nullptr || app.get_parent() == nullptr) return option;
  return app.get_parent()->get_option_no_throw(name);
}

OptionType GetOptionType(const CLI::Option& option) {
  if (!TakesValue(option)) return OptionType::kFlag;
  const std::string type_name = option.get_type_name();
  if (type_name.contains("<integer>")) return OptionType::kInteger;
  return type_name.contains("<number>") ? OptionType::kNumber : OptionType::kString;
}

bool IsRepeatable(const CLI::Option& option) {
  return option.get_type_name().starts_with("repeated ");
}

absl::Status SetOptionValues(CLI::Option& option, const std::vector<std::string>& values) {
  if (values.empty()) return absl::OkStatus();
  try {
    option.add_result(values)->run_callback();
  } catch (const CLI::ParseError& error) {
    return MakeError(Reason::kBadRequest, error.what());
  }
  return absl::OkStatus();
}

// No argument can contain a NUL.
std::string MakeLiteralValue(const std::string& element) { return element + '\0'; }

absl::Status ParseCommandLine(CLI::App& app, const std::vector<std::string>& arguments) {
  std::vector<std::string> reversed = MoveCommandToFront(app, arguments);
  std::ranges::reverse(reversed);
  // CLI11 ends a subcommand at the argument "++", which is a valid key.
  std::ranges::replace(reversed, "++", MakeLiteralValue("++"));
  absl::Status status;
  try {
    app.parse(std::move(reversed));
  } catch (const CLI::ParseError& error) {
    status = MakeError(Reason::kBadRequest, error.what());
  }
  ZIPPER_RETURN_IF_ERROR(CheckOptionsHaveValues(GetSelectedCommand(app), arguments));
  ZIPPER_RETURN_IF_ERROR(CheckNoUnknownArguments(app));
  return IsHelpRequested(app) ? absl::OkStatus() : status;
}

const CLI::App& GetSelectedCommand(const CLI::App& app) {
  const std::vector<CLI::App*> commands = app.get_subcommands();
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): `app` is never a temporary.
  return commands.empty() ? app : *commands.front();
}

bool IsHelpRequested(const CLI::App& app) {
  return app.count("--help") > 0 || GetSelectedCommand(app).count("--help") > 0;
}

}  // namespace zipper::cli
