#include "client/cli/flags/config_file.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/formats/io/byte_source.h"
#include "client/formats/io/input_files.h"

#include <toml++/toml.h>

namespace zipper::cli {
namespace {

constexpr size_t kMaxConfigBytes = size_t{1} << 20;
constexpr size_t kMaxConfigLineBytes = size_t{64} << 10;
// toml++ recurses once for each part of a dotted key, without a limit.
constexpr std::ptrdiff_t kMaxPeriodsPerLine = 1000;

absl::StatusOr<std::string> ReadConfigText(const std::string& path, const std::string& name) {
  auto source = formats::OpenFileSource(path);
  if (!source.ok()) return AddErrorContext(name, source.status());
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() <= kMaxConfigBytes) {
    const absl::StatusOr<size_t> size = (*source)->Read(buffer.data(), buffer.size());
    if (!size.ok()) return AddErrorContext(name, size.status());
    if (*size == 0) return text;
    text.append(buffer.data(), *size);
  }
  return MakeError(Reason::kTooLarge, name, ": the file exceeds the limit of ", kMaxConfigBytes,
                   " bytes");
}

absl::Status CheckConfigLines(const std::string& text, const std::string& name) {
  size_t line_number = 0;
  for (const auto line : std::views::split(text, '\n')) {
    ++line_number;
    if (line.size() > kMaxConfigLineBytes || std::ranges::count(line, '.') > kMaxPeriodsPerLine) {
      return MakeError(Reason::kTooLarge, name, ":", line_number, ": the line has over ",
                       kMaxConfigLineBytes, " bytes or ", kMaxPeriodsPerLine, " periods");
    }
    if (std::ranges::contains(line, '\0')) {
      return MakeError(Reason::kBadRequest, name, ":", line_number,
                       ": found a zero byte, as in UTF-16; save the file as UTF-8");
    }
  }
  return absl::OkStatus();
}

ConfigNode ConvertTomlNode(const toml::node& value, std::string_view key, const std::string& file) {
  using Kind = ConfigNode::Kind;
  ConfigNode node{.file = file, .line = value.source().begin.line, .key = std::string(key)};
  if (const toml::table* table = value.as_table()) {
    for (const auto& [child_key, child] : *table) {
      node.children.push_back(ConvertTomlNode(child, child_key.str(), file));
    }
    std::ranges::stable_sort(node.children, {}, &ConfigNode::line);
  } else if (const toml::array* array = value.as_array()) {
    node.kind = Kind::kArray;
    for (const toml::node& child : *array) {
      node.children.push_back(ConvertTomlNode(child, key, file));
    }
  } else if (value.is_string()) {
    node.kind = Kind::kString;
    node.text = value.as_string()->get();
  } else if (value.is_integer()) {
    node.kind = Kind::kInteger;
    node.text = absl::StrCat(value.as_integer()->get());
  } else {
    node.kind = value.is_boolean()          ? Kind::kBoolean
                : value.is_floating_point() ? Kind::kFloat
                                            : Kind::kTime;
    std::ostringstream text;
    text << toml::toml_formatter(value);
    node.text = text.str();
  }
  return node;
}

const char* DescribeConfigKind(ConfigNode::Kind kind) {
  constexpr std::array kDescriptions = {"a string",       "an integer", "a number", "true or false",
                                        "a date or time", "an array",   "a table"};
  return kDescriptions.at(std::to_underlying(kind));
}

std::string SuggestConfigKey(const std::string& key, const std::vector<std::string>& known_keys) {
  const std::string normalized = absl::StrReplaceAll(absl::AsciiStrToLower(key), {{"_", "-"}});
  if (normalized == "password" && std::ranges::contains(known_keys, "password-env")) {
    return "a password does not belong in this file, so set password-env or password-file";
  }
  for (const std::string& known_key : known_keys) {
    if (known_key == normalized || known_key == normalized + "s") return "write " + known_key;
  }
  return "expected one of " + absl::StrJoin(known_keys, ", ");
}

}  // namespace

const ConfigNode* ConfigNode::Find(std::string_view child_key) const {
  const auto child = std::ranges::find(children, child_key, &ConfigNode::key);
  return kind != Kind::kTable || child == children.end() ? nullptr : &*child;
}

std::string ConfigNode::FormatLocation() const { return absl::StrCat(file, ":", line); }

absl::Status ConfigNode::CheckKind(Kind expected) const {
  if (kind == expected) return absl::OkStatus();
  return MakeLocatedError(ToPrintable(key), ": expected ", DescribeConfigKind(expected), ", not ",
                          kind == Kind::kBoolean ? "a boolean" : DescribeConfigKind(kind));
}

absl::Status ConfigNode::CheckKeys(const std::vector<std::string>& known_keys) const {
  ZIPPER_RETURN_IF_ERROR(CheckKind(Kind::kTable));
  for (const ConfigNode& child : children) {
    if (std::ranges::contains(known_keys, child.key)) continue;
    return child.MakeLocatedError("unknown key \"", ToPrintable(child.key), "\"; ",
                                  SuggestConfigKey(child.key, known_keys));
  }
  return absl::OkStatus();
}

absl::StatusOr<ConfigNode> ReadConfigFile(const std::string& path) {
  const std::string name = formats::FormatPath(path);
  ZIPPER_ASSIGN_OR_RETURN(const std::string text, ReadConfigText(path, name));
  ZIPPER_RETURN_IF_ERROR(CheckConfigLines(text, name));
  ConfigNode root;
  try {
    root = ConvertTomlNode(toml::parse(text), "", name);
  } catch (const toml::parse_error& error) {
    // The rest of the description quotes the file, which may hold a password by mistake.
    const std::string_view description = error.description();
    return MakeError(Reason::kBadRequest, name, ":", error.source().begin.line, ":",
                     error.source().begin.column,
                     ": invalid TOML: ", ToAbsl(description.substr(0, description.find(", saw "))));
  }
  ZIPPER_RETURN_IF_ERROR(
      root.CheckKeys({"parallelism", "sources", "targets", "defaults", "tables", "consume"}));
  return root;
}

std::string QuoteConfigString(std::string_view text) {
  std::string quoted = "\"";
  for (size_t i = 0; i < text.size(); ++i) {
    // 0xC2 0x80..0x9F encode the C1 control characters, which terminals interpret.
    const bool is_c1_control =
        text[i] == '\xC2' && i + 1 < text.size() && static_cast<uint8_t>(text[i + 1]) <= 0x9F;
    if (is_c1_control) ++i;
    if (is_c1_control || absl::ascii_iscntrl(text[i])) {
      absl::StrAppendFormat(&quoted, "\\u%04X", static_cast<uint8_t>(text[i]));
      continue;
    }
    if (text[i] == '"' || text[i] == '\\') quoted += '\\';
    quoted += text[i];
  }
  return quoted + '"';
}

}  // namespace zipper::cli
