#include "client/cli/flags/error_hints.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

// Giving one of these again adds a value.
constexpr auto kRepeatableFlags = std::to_array<std::string_view>(
    {"--null", "--ignore", "--missing", "--map", "--scope", "--source-type", "--epoch-unit"});
constexpr auto kChangeFeedFormats =
    std::to_array<std::string_view>({"debezium", "canal", "maxwell"});
// The words before a flag that suggest it, unlike "check" or "remove".
constexpr auto kSuggestingPhrases =
    std::to_array<std::string_view>({"pass ", "pass it to ", "with ", "use ", "add "});
// The words after a flag that are not its value.
constexpr auto kNonValueWords =
    std::to_array<std::string_view>({"", "as", "for", "if", "instead", "to"});

bool IsGivenWithValue(const CLI::Option* option, std::string_view value) {
  return option != nullptr && std::ranges::contains(option->results(), value);
}

// Returns whether another command has `flag`. If none has, it is a flag of zipperd.
bool IsFlagOfOtherCommand(const CLI::App& command, const std::string& flag) {
  const CLI::App* program = command.get_parent();
  return program != nullptr && !program
                                    ->get_subcommands([&](const CLI::App* other) {
                                      return FindOption(*other, flag) != nullptr;
                                    })
                                    .empty();
}

// `value` is empty if the remedy names none.
bool CanFlagHelp(const CLI::App& command, const std::string& flag, std::string_view value) {
  const CLI::Option* option = FindOption(command, flag);
  if (option == nullptr) return !IsFlagOfOtherCommand(command, flag);
  const auto is_given = [](const CLI::Option* other) { return other->count() > 0; };
  if (std::ranges::any_of(option->get_excludes(), is_given)) return false;
  const auto is_input_format = [&](std::string_view format) {
    return IsGivenWithValue(FindOption(command, "--format"), format);
  };
  if ((flag.ends_with("-column") || flag == "--file-order") &&
      std::ranges::any_of(kChangeFeedFormats, is_input_format)) {
    return false;
  }
  if (!is_given(option)) return true;
  if (!TakesValue(*option)) return false;
  if (value.empty()) return std::ranges::contains(kRepeatableFlags, flag);
  return !IsGivenWithValue(option, value);
}

// Returns whether `remedy` suggests a flag that cannot help. It may start with the flag if it
// shares the verb of the preceding remedy.
bool SuggestsUselessFlag(const CLI::App& command, std::string_view remedy, bool shares_verb) {
  const size_t begin = remedy.find("--");
  if (begin == std::string_view::npos || remedy.contains("zipper")) return false;
  const auto precedes_flag = [&](std::string_view phrase) {
    return remedy.substr(0, begin).ends_with(phrase);
  };
  if (begin == 0 ? !shares_verb : std::ranges::none_of(kSuggestingPhrases, precedes_flag)) {
    return false;
  }
  std::string_view rest = remedy.substr(begin);
  const std::string flag(rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz-")));
  rest.remove_prefix(flag.size());
  std::string_view value = rest.starts_with(' ') ? rest.substr(1, rest.find(' ', 1) - 1) : "";
  if (std::ranges::contains(kNonValueWords, value)) value = "";
  return !CanFlagHelp(command, flag, value);
}

// Returns `clause` without its useless alternatives; "" if none remains.
std::string RemoveUselessAlternatives(const CLI::App& command, std::string_view clause) {
  std::string result;
  std::string_view separator;
  std::string_view verb;  // The text before the last flag that had its own, such as "pass ".
  bool needs_verb = false;
  while (!clause.empty()) {
    const size_t size =
        std::min({clause.find(", or "), clause.find(" or --"), clause.find(", --"), clause.size()});
    const std::string_view remedy = clause.substr(0, size);
    const bool has_own_verb = !remedy.starts_with("--");
    if (has_own_verb) verb = remedy.substr(0, remedy.find("--"));
    const bool shares_verb = std::ranges::any_of(
        kSuggestingPhrases, [&](std::string_view phrase) { return verb.ends_with(phrase); });
    if (SuggestsUselessFlag(command, remedy, shares_verb)) {
      needs_verb |= has_own_verb;
    } else {
      if (!result.empty()) result += separator;
      if (std::exchange(needs_verb, false) && !has_own_verb) result += verb;
      result += remedy;
    }
    clause.remove_prefix(size);
    separator = clause.starts_with(", or ") ? ", or " : clause.starts_with(" or ") ? " or " : ", ";
    clause.remove_prefix(std::min(separator.size(), clause.size()));
  }
  return result;
}

std::string RemoveUselessRemedies(const CLI::App& command, const std::string& message) {
  std::vector<std::string> lines = absl::StrSplit(message, '\n');
  for (std::string& line : lines) {
    const std::vector<std::string> clauses = absl::StrSplit(line, "; ");
    line = clauses.front();
    for (size_t i = 1; i < clauses.size(); ++i) {
      const std::string clause = RemoveUselessAlternatives(command, clauses[i]);
      if (!clause.empty() || clauses[i].empty()) absl::StrAppend(&line, "; ", clause);
    }
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace

absl::Status ReplaceFieldsWithFlags(const absl::Status& status, const CLI::App& command) {
  if (status.ok()) return status;
  std::string message(status.message());
  std::vector<std::string> unmentioned_flags;
  const std::vector<std::string> fields =
      absl::StrSplit(GetDetail(status, kFieldDetail).value_or(""), ',', absl::SkipEmpty());
  for (const std::string& field : fields) {
    // Each flag has the name of its request field.
    const std::string flag = "--" + absl::StrReplaceAll(field, {{"_", "-"}});
    const std::string quoted_field = absl::StrCat("`", field, "`");
    absl::StrReplaceAll({{"set " + quoted_field + " to ", "pass " + flag + " "},
                         {"set " + quoted_field, "pass " + flag},
                         {quoted_field, flag}},
                        &message);
    if (!message.contains(flag) && CanFlagHelp(command, flag, "")) {
      unmentioned_flags.push_back(flag);
    }
  }
  message = RemoveUselessRemedies(command, message);
  if (!unmentioned_flags.empty()) {
    absl::StrAppend(&message, " (", absl::StrJoin(unmentioned_flags, ", "), ")");
  }
  // --open-end has no request field, because the client applies it.
  if (GetDetail(status, kPartDetail) == "end" && CanFlagHelp(command, "--open-end", "")) {
    message += "\nif that time marks an open version, pass --open-end";
  }
  return ReplaceErrorMessage(status, message);
}

}  // namespace zipper::cli
