#include "client/formats/cdc/debezium_placeholder.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/str_replace.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr std::string_view kPlaceholderText = "__debezium_unavailable_value";

// The placeholder as text, as base64, as hexadecimal, as a name-based UUID and as an hstore.
constexpr auto kPlaceholderStrings = std::to_array<std::string_view>({
    kPlaceholderText,
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
    "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
    "b68a35a7-17ad-35b3-af2a-ae46edb4545a",
    R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})",
});

// Returns whether the numbers in the JSON text `array` are the placeholder's character codes.
bool IsPlaceholderNumberArray(std::string_view array) {
  for (const char code : kPlaceholderText) {
    array.remove_prefix(std::min(array.find_first_not_of("[, \t\r\n"), array.size()));
    double number = 0;
    const auto [end, error] = std::from_chars(array.data(), array.data() + array.size(), number);
    if (error != std::errc() || number != code) return false;
    array.remove_prefix(end - array.data());
  }
  return !array.contains(',');
}

// Returns whether the JSON array or object `json` has no content other than `placeholder`.
bool HasOnlyPlaceholder(std::string_view json, std::string_view placeholder) {
  return json.contains(placeholder) &&
         absl::StrReplaceAll(ToAbsl(json), {{ToAbsl(placeholder), ""}})
                 .find_first_not_of("[]{}:\"\\ \t\r\n") == std::string::npos;
}

}  // namespace

bool IsDebeziumPlaceholder(const Cell& cell) {
  if (cell.text.size() < kPlaceholderText.size()) return false;
  if (cell.kind != Cell::kNested) return std::ranges::contains(kPlaceholderStrings, cell.text);
  return IsPlaceholderNumberArray(cell.text) ||
         std::ranges::any_of(kPlaceholderStrings, [&](std::string_view text) {
           return HasOnlyPlaceholder(cell.text, text);
         });
}

}  // namespace zipper::formats
