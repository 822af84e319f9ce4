#include "client/cli/flags/config_options.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "model/error.h"

namespace zipper::cli {
namespace {

using ConfigKind = ConfigNode::Kind;

absl::Status CheckScalarKind(const ConfigNode& node, OptionType type) {
  switch (type) {
    case OptionType::kFlag:
      return node.CheckKind(ConfigKind::kBoolean);
    case OptionType::kInteger:
      return node.CheckKind(ConfigKind::kInteger);
    case OptionType::kNumber:
      return node.kind == ConfigKind::kInteger ? absl::OkStatus()
                                               : node.CheckKind(ConfigKind::kFloat);
    case OptionType::kString:
      break;
  }
  return node.kind == ConfigKind::kTime ? absl::OkStatus() : node.CheckKind(ConfigKind::kString);
}

// Returns the values that `node` gives `option`, in the form that SetOptionValues takes.
absl::StatusOr<std::vector<std::string>> GetOptionValues(const ConfigNode& node,
                                                         const CLI::Option& option) {
  const OptionType type = GetOptionType(option);
  std::vector<std::string> values;
  const bool is_pair_table =
      node.kind == ConfigKind::kTable && option.get_option_text().contains('=');
  if (IsRepeatable(option) && (node.kind == ConfigKind::kArray || is_pair_table)) {
    for (const ConfigNode& child : node.children) {
      if (!is_pair_table || child.kind != ConfigKind::kInteger) {
        ZIPPER_RETURN_IF_ERROR(CheckScalarKind(child, type));
      }
      values.push_back(MakeLiteralValue(is_pair_table ? child.key + "=" + child.text : child.text));
      if (child.text.contains('\0')) return child.MakeLocatedError("a value has a zero byte");
    }
    return values;
  }
  ZIPPER_RETURN_IF_ERROR(CheckScalarKind(node, type));
  if (node.text.contains('\0')) return node.MakeLocatedError("a value has a zero byte");
  if (node.text.empty()) return values;
  if (option.get_option_text() == "FILE") {
    return std::vector{(std::filesystem::path(node.file).parent_path() / node.text).string()};
  }
  return std::vector{node.text};
}

}  // namespace

absl::Status ApplyConfigSections(const std::vector<const ConfigNode*>& sections, CLI::App& parser,
                                 const std::vector<std::string>& other_keys) {
  std::vector<std::string> known_keys = other_keys;
  for (const CLI::Option* option : parser.get_options()) {
    if (option != parser.get_help_ptr() && !option->get_lnames().empty()) {
      known_keys.push_back(option->get_lnames().front());
    }
  }
  std::ranges::sort(known_keys);
  known_keys.erase(std::ranges::unique(known_keys).begin(), known_keys.end());
  std::set<std::string> applied_keys;
  for (const ConfigNode* section : sections) {
    if (section == nullptr) continue;
    ZIPPER_RETURN_IF_ERROR(section->CheckKeys(known_keys));
    for (const ConfigNode& node : section->children) {
      if (std::ranges::contains(other_keys, node.key)) continue;
      CLI::Option& option = *parser.get_option_no_throw("--" + node.key);
      ZIPPER_ASSIGN_OR_RETURN(const std::vector<std::string> values, GetOptionValues(node, option));
      if (!applied_keys.insert(node.key).second || option.count() > 0) continue;
      ZIPPER_RETURN_IF_ERROR(
          AddErrorContext(node.FormatLocation(), SetOptionValues(option, values)));
    }
  }
  return absl::OkStatus();
}

absl::Status CopyGivenOptions(const CLI::App& command, CLI::App& parser) {
  for (const CLI::Option* given : command.get_options()) {
    if (given->count() == 0 || given->get_lnames().empty()) continue;
    if (CLI::Option* option = parser.get_option_no_throw("--" + given->get_lnames().front())) {
      ZIPPER_RETURN_IF_ERROR(SetOptionValues(*option, given->results()));
    }
  }
  return absl::OkStatus();
}

}  // namespace zipper::cli
