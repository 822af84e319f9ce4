#include "client/sources/command_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "model/column_type.h"

namespace zipper::sources {
namespace {

std::string QuoteShellWord(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+.,:=/@").contains(c);
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  // Control characters are escaped when a message is printed.
  if (std::ranges::any_of(word, absl::ascii_iscntrl)) return "$'" + absl::CEscape(word) + "'";
  return "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

}  // namespace

std::string FormatColumnList(const std::vector<ColumnDef>& columns) {
  return absl::StrJoin(columns, ",", [](std::string* out, const ColumnDef& column) {
    absl::StrAppend(out, column.name, ":", FormatColumnType(column));
  });
}

std::string FormatFlagWithValue(absl::string_view flag, const std::string& value) {
  return absl::StrCat(flag, value.starts_with('-') ? "=" : " ", QuoteShellWord(value));
}

std::string FormatAlterCommand(const std::string& table, const Alteration& alteration) {
  std::string command = "zipper alter " + table;
  const auto append_flag = [&](absl::string_view flag, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&command, " ", FormatFlagWithValue(flag, value));
  };
  append_flag("--drop", absl::StrJoin(alteration.drop, ","));
  append_flag("--rename", absl::StrJoin(alteration.rename, ",", absl::PairFormatter("=")));
  append_flag("--add", FormatColumnList(alteration.add));
  for (const auto& [name, value] : alteration.defaults) {
    append_flag("--default", absl::StrCat(name, "=", value));
  }
  append_flag("--type", FormatColumnList(alteration.types));
  std::vector<std::pair<std::string, Policy>> policies = alteration.policies;
  for (const ColumnDef& column : alteration.add) policies.emplace_back(column.name, column.policy);
  for (const auto& [name, policy] : policies) {
    if (policy != Policy::kTracked) append_flag("--" + std::string(GetPolicyName(policy)), name);
  }
  return command;
}

}  // namespace zipper::sources
