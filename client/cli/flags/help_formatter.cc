#include "client/cli/flags/help_formatter.h"

#include <format>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace zipper::cli {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kOptionColumnWidth = 32;

// Replaces spaces in `text` with line breaks, so that no line is longer than `width` bytes.
std::string WrapText(std::string text, size_t width) {
  size_t line_start = 0;
  size_t last_space = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\n') line_start = i + 1;
    if (text[i] == ' ') last_space = i;
    if (i >= line_start + width && last_space > line_start) {
      text[last_space] = '\n';
      line_start = last_space + 1;
    }
  }
  return text;
}

// Wraps text at kLineWidth, and lists each option's choices and environment variable.
class HelpFormatter final : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(kOptionColumnWidth);
    label("Positionals", "Arguments");
    label("SUBCOMMAND", "COMMAND");
  }

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    std::string help = WrapText(app->get_description(), kLineWidth) + "\n\n" +
                       make_usage(app, name) + make_positionals(app) + make_subcommands(app, mode) +
                       make_groups(app, mode);
    if (const CLI::App* parent = app->get_parent()) {
      help += make_group(kCommonOptionGroup, /*is_positional=*/false,
                         parent->get_options([](const CLI::Option* option) {
                           return option->get_group() == kCommonOptionGroup;
                         }));
    }
    return absl::StrReplaceAll(help + "\n" + make_footer(app), {{"\n\n\n", "\n\n"}});
  }

  std::string make_subcommand(const CLI::App* command) const override {
    const std::string description = command->get_description();
    return std::format("  {:<12}{}\n", command->get_name(),
                       description.substr(0, description.find('\n')));
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_option_text().empty() ? "" : " " + option->get_option_text();
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    std::string text = option->get_description();
    if (const std::vector<std::string> choices = GetChoices(*option); !choices.empty()) {
      absl::StrAppend(&text, " [", absl::StrJoin(choices, ", "), "]");
    }
    if (option->get_required() && option->nonpositional()) text += " (required)";
    if (!option->get_envname().empty()) absl::StrAppend(&text, " ($", option->get_envname(), ")");
    return WrapText(std::move(text), kLineWidth - kOptionColumnWidth);
  }
};

}  // namespace

std::string FormatHelp(const CLI::App& command) {
  return HelpFormatter().make_help(&command, GetCommandPath(command), CLI::AppFormatMode::Normal);
}

}  // namespace zipper::cli
