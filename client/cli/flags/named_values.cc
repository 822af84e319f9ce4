#include "client/cli/flags/named_values.h"

#include "model/error.h"

namespace zipper::cli {

absl::StatusOr<std::vector<NamedValue>> ParseNamedValues(std::string_view flag,
                                                         const std::vector<std::string>& texts) {
  std::vector<NamedValue> values;
  for (const std::string& text : texts) {
    const size_t separator_index = text.find('=');
    if (separator_index == 0 || separator_index == std::string::npos) {
      return MakeError(Reason::kBadRequest, ToAbsl(flag), " takes column=value, not \"",
                       ToPrintable(text), "\"");
    }
    values.push_back({text.substr(0, separator_index), text.substr(separator_index + 1)});
  }
  return values;
}

absl::StatusOr<std::vector<std::pair<std::string, std::string>>> ParseNamePairs(
    std::string_view flag, const std::vector<std::string>& texts) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<NamedValue> values, ParseNamedValues(flag, texts));
  std::vector<std::pair<std::string, std::string>> pairs;
  pairs.reserve(values.size());
  for (const auto& [from, to] : values) pairs.emplace_back(from, *to);
  return pairs;
}

}  // namespace zipper::cli
