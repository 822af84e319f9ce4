// Adds subcommands and options to a CLI11 parser, with stricter conversions than CLI11's own.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace zipper::cli {

// The help group of the options that every command accepts.
inline constexpr char kCommonOptionGroup[] = "Options of every command";

struct CommandHelp {
  std::string name;
  std::string summary;                // One line, for the list of commands.
  std::string details;                // Shown only in the command's own help.
  std::vector<std::string> examples;  // Complete command lines.
};

CLI::App& AddSubcommand(CLI::App& app, const CommandHelp& help);

// The variable that receives an option's value. A bool makes the option a flag without a value. A
// vector makes an option repeatable, and makes a positional take all remaining arguments.
using OptionTarget = std::variant<bool*, std::string*, uint64_t*, std::optional<std::string>*,
                                  std::optional<uint64_t>*, std::optional<double>*,
                                  std::vector<std::string>*, std::vector<uint64_t>*>;

// `syntax` is "FILE" for a positional, "--snapshot" for a flag, or "--date D" for an option with a
// value. Integers are always decimal; CLI11 would parse 010 as octal. A std::string target rejects
// an empty value, which usually comes from an unset shell variable.
// REQUIRES: `target` outlives the parsing of `app`.
CLI::Option* AddOption(CLI::App& app, std::string_view syntax, OptionTarget target,
                       std::string description);
// Like AddOption, but splits each value at commas and trims the elements. Rejects an empty element,
// which CLI11's delimiter() would skip.
// REQUIRES: `target` points to a vector.
CLI::Option* AddListOption(CLI::App& app, std::string_view syntax, OptionTarget target,
                           std::string description);

// Adds the required TABLE positional.
void AddTableArgument(CLI::App& app, std::string& table_name);
// Adds --yes, which skips the confirmation prompt.
void AddYesFlag(CLI::App& app, bool& confirmed);

// Returns a validator that accepts only `choices`.
CLI::Validator MakeChoiceValidator(std::vector<std::string> choices);
// Returns the choices of `option`'s choice validator, or an empty vector if it has none.
std::vector<std::string> GetChoices(const CLI::Option& option);

// Returns the subcommand of `app` named `name`, or nullptr.
const CLI::App* FindSubcommand(const CLI::App& app, const std::string& name);
// Returns "zipper" for the program, and "zipper get" for a subcommand.
std::string GetCommandPath(const CLI::App& command);
// Returns the option named `name`, such as "--date", of `app` or its parent, or nullptr.
const CLI::Option* FindOption(const CLI::App& app, const std::string& name);
inline bool TakesValue(const CLI::Option& option) { return option.get_items_expected_max() > 0; }

// The type of each value of an option that AddOption or AddListOption added.
enum class OptionType { kFlag, kString, kInteger, kNumber };
OptionType GetOptionType(const CLI::Option& option);
bool IsRepeatable(const CLI::Option& option);

// Validates `values` and stores them in the target of `option`, as if each had been given on the
// command line. A flag takes "true" or "false".
absl::Status SetOptionValues(CLI::Option& option, const std::vector<std::string>& values);
// Returns a value for SetOptionValues that a list option neither splits nor trims.
std::string MakeLiteralValue(const std::string& element);

// Parses `arguments`, which exclude the program's name, into the targets of `app`'s options.
// Succeeds if --help is given, even if required arguments are missing; see IsHelpRequested.
absl::Status ParseCommandLine(CLI::App& app, const std::vector<std::string>& arguments);
// Returns the subcommand that was parsed, or `app` itself if there was none.
const CLI::App& GetSelectedCommand(const CLI::App& app);
bool IsHelpRequested(const CLI::App& app);

}  // namespace zipper::cli
