#include "model/json.h"

#include <simdjson.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "model/decimal.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper {
namespace {

namespace ondemand = simdjson::ondemand;

// A number of a larger or smaller magnitude is written with an exponent.
constexpr int kMaxPlainJsonExponent = 38;
constexpr size_t kMaxJsonNumberDigits = 100'000'000;

// ParseDecimal also accepts +1, 01, .5, 1. and 1e 5, which JSON does not. simdjson validates only
// numbers that fit in 64 bits.
bool HasJsonNumberSyntax(std::string_view token) {
  if (token.starts_with('-')) token.remove_prefix(1);
  const auto is_digit_at = [&](size_t offset) {
    return offset < token.size() && absl::ascii_isdigit(token[offset]);
  };
  return is_digit_at(0) && (token[0] != '0' || !is_digit_at(1)) &&
         (!token.contains('.') || is_digit_at(token.find('.') + 1)) &&
         std::ranges::none_of(token, absl::ascii_isspace);
}

simdjson::error_code AppendJsonNumber(std::string_view token, std::string& out) {
  std::optional<Decimal> decimal = ParseDecimal(token, kMaxJsonNumberDigits);
  if (!decimal || !HasJsonNumberSyntax(token)) return simdjson::NUMBER_ERROR;
  const int exponent = decimal->exponent;
  const bool is_plain = std::abs(exponent) <= kMaxPlainJsonExponent ||
                        (exponent > 0 && exponent <= std::ssize(decimal->digits));
  if (!is_plain) decimal->exponent = 1;
  AppendDecimal(*decimal, out);
  if (!is_plain) absl::StrAppend(&out, "e", exponent - 1);
  return simdjson::SUCCESS;
}

// NOLINTBEGIN(misc-no-recursion): kMaxJsonDepth bounds the recursion.
simdjson::error_code AppendJsonValue(ondemand::value value, size_t depth, std::string& out);

simdjson::error_code AppendJsonObject(ondemand::value value, size_t depth, std::string& out) {
  ondemand::object object;
  if (const auto error = value.get_object().get(object)) return error;
  std::map<std::string_view, std::string> members;
  size_t total_bytes = 0;
  for (auto field : object) {
    std::string_view name;
    if (const auto error = field.unescaped_key().get(name)) return error;
    if (const auto error = field.value().get(value)) return error;
    std::string& text = members[name];
    total_bytes -= text.size();
    text.clear();
    if (const auto error = AppendJsonValue(value, depth, text)) return error;
    total_bytes += text.size();
    if (total_bytes > kMaxRowBytes) return simdjson::CAPACITY;
  }
  out += '{';
  for (const auto& [name, text] : members) {
    AppendJsonString(name, out);
    out.append(":").append(text).append(",");
  }
  if (!members.empty()) out.pop_back();
  out += '}';
  return simdjson::SUCCESS;
}

// Appends the elements of `array`, separated by commas, and counts them in `element_count`.
simdjson::error_code AppendJsonElements(ondemand::array array, size_t depth, std::string& out,
                                        size_t& element_count) {
  const size_t begin = out.size();
  for (auto element : array) {
    ondemand::value value;
    if (const auto error = std::move(element).get(value)) return error;
    if (element_count++ > 0) out += ',';
    if (const auto error = AppendJsonValue(value, depth, out)) return error;
    if (out.size() - begin > kMaxRowBytes) return simdjson::CAPACITY;
  }
  return simdjson::SUCCESS;
}

simdjson::error_code AppendJsonValue(ondemand::value value, size_t depth, std::string& out) {
  ondemand::json_type type = ondemand::json_type::null;
  if (const auto error = value.type().get(type)) return error;
  if (type == ondemand::json_type::string) {
    std::string_view text;
    if (const auto error = value.get_string().get(text)) return error;
    AppendJsonString(text, out);
    return simdjson::SUCCESS;
  }
  if (type == ondemand::json_type::object || type == ondemand::json_type::array) {
    if (depth == kMaxJsonDepth) return simdjson::DEPTH_ERROR;
    if (type == ondemand::json_type::object) return AppendJsonObject(value, depth + 1, out);
    ondemand::array array;
    if (const auto error = value.get_array().get(array)) return error;
    size_t element_count = 0;
    out += '[';
    const auto error = AppendJsonElements(array, depth + 1, out, element_count);
    out += ']';
    return error;
  }
  const std::string_view token =
      ToStd(absl::StripTrailingAsciiWhitespace(ToAbsl(value.raw_json_token())));
  if (type == ondemand::json_type::number) return AppendJsonNumber(token, out);
  out += token;
  return token == "true" || token == "false" || token == "null" ? simdjson::SUCCESS
                                                                : simdjson::TAPE_ERROR;
}
// NOLINTEND(misc-no-recursion)

// Parses `text` as the only element of an array, since simdjson's API differs for a scalar at the
// root.
simdjson::error_code AppendJsonDocument(std::string_view text, std::string& out) {
  std::string padded;
  padded.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
  padded.append("[").append(text).append("]").append(simdjson::SIMDJSON_PADDING, ' ');
  ondemand::parser parser;
  ondemand::document document;
  ondemand::array array;
  size_t element_count = 0;
  auto error = parser.iterate(padded.data(), text.size() + 2, padded.size()).get(document);
  if (!error) error = document.get_array().get(array);
  if (!error) error = AppendJsonElements(array, 0, out, element_count);
  if (error) return error;
  const bool is_at_end = document.current_location().error() != simdjson::SUCCESS;
  return element_count == 1 && is_at_end ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
}

}  // namespace

absl::Status AppendCanonicalJson(std::string_view text, std::string& out) {
  const simdjson::error_code error = AppendJsonDocument(text, out);
  if (!error) return absl::OkStatus();
  if (error == simdjson::CAPACITY || error == simdjson::DEPTH_ERROR) {
    return MakeError(Reason::kTooLarge, "the JSON value is larger than ", kMaxRowBytes,
                     " bytes, or nested deeper than ", kMaxJsonDepth, " levels");
  }
  return MakeError(Reason::kBadRow, "\"", ToPrintable(text),
                   "\" is not a JSON value: ", simdjson::error_message(error));
}

void AppendJsonString(std::string_view text, std::string& out) {
  constexpr std::string_view kEscapedCharacters = "\"\\\n\r\t";
  constexpr std::string_view kEscapeLetters = "\"\\nrt";
  const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
  out += '"';
  while (true) {
    const size_t offset = std::ranges::find_if(text, needs_escape) - text.begin();
    out += text.substr(0, offset);
    if (offset == text.size()) break;
    if (const size_t index = kEscapedCharacters.find(text[offset]); index < kEscapeLetters.size()) {
      out.append({'\\', kEscapeLetters[index]});
    } else {
      absl::StrAppend(&out, "\\u", absl::Hex(text[offset], absl::kZeroPad4));
    }
    text.remove_prefix(offset + 1);
  }
  out += '"';
}

}  // namespace zipper
