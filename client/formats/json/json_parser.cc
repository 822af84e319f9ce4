#include "client/formats/json/json_parser.h"

#include <simdjson.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/formats/io/input_limits.h"
#include "model/assert.h"
#include "model/error.h"
#include "model/json.h"

namespace zipper::formats {
namespace {

namespace od = simdjson::ondemand;

static_assert(TextInput::kPadding >= simdjson::SIMDJSON_PADDING);

// Returns the size of the object at the start of `text`, or 0 if it does not end within `text`.
absl::StatusOr<size_t> MeasureObject(std::string_view text) {
  size_t depth = 0;
  for (size_t offset = 0; offset < text.size(); ++offset) {
    const char c = text[offset];
    if (c == '"') {
      for (++offset; offset < text.size() && text[offset] != '"'; ++offset) {
        if (text[offset] == '\n') {
          return MakeError(Reason::kBadRow, "invalid JSON: a string is not closed");
        }
        if (text[offset] == '\\') ++offset;
      }
    } else if (c == '{' || c == '[') {
      if (++depth > kMaxJsonDepth) {
        return MakeError(Reason::kTooLarge, "the JSON is nested deeper than ", kMaxJsonDepth,
                         " levels");
      }
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return offset + 1;
    }
  }
  return 0;
}

simdjson::error_code ReadCell(od::value& value, Cell& cell) {
  cell.text = value.raw_json_token();
  od::json_type type = od::json_type::null;
  if (const auto error = value.type().get(type)) return error;
  if (type == od::json_type::string) {
    cell.kind = Cell::kText;
    return value.get_string().get(cell.text);
  }
  if (type == od::json_type::object || type == od::json_type::array) {
    cell.kind = Cell::kNested;
    const auto error = simdjson::to_json_string(value).get(cell.text);
    cell.text = ToStd(absl::StripTrailingAsciiWhitespace(ToAbsl(cell.text)));
    return error;
  }
  cell = {ToStd(absl::StripTrailingAsciiWhitespace(ToAbsl(cell.text))), Cell::kLiteral};
  if (type == od::json_type::number) return value.get_double().error();
  if (cell.text == "null") cell = {};
  const bool is_valid_literal = cell.is_null() || cell.text == "true" || cell.text == "false";
  return is_valid_literal ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
}

simdjson::error_code ReadMembers(od::document& document, bool is_object,
                                 std::vector<JsonMember>& members) {
  od::value value;
  if (is_object) {
    od::object object;
    if (const auto error = document.get_object().get(object)) return error;
    for (auto field : object) {
      if (members.size() == kMaxFields) return simdjson::CAPACITY;
      JsonMember& member = members.emplace_back();
      if (const auto error = field.unescaped_key().get(member.name)) return error;
      if (const auto error = field.value().get(value)) return error;
      if (const auto error = ReadCell(value, member.value)) return error;
    }
    return simdjson::SUCCESS;
  }
  od::array array;
  if (const auto error = document.get_array().get(array)) return error;
  for (auto element : array) {
    // Far above the row count of a change event, but low enough to bound memory.
    if (members.size() == kMaxFields * 64) return simdjson::CAPACITY;
    if (const auto error = std::move(element).get(value)) return error;
    if (const auto error = ReadCell(value, members.emplace_back().value)) return error;
  }
  return simdjson::SUCCESS;
}

}  // namespace

absl::Status JsonScanner::ScanValue(std::string_view text, ScanResult& result) {
  for (result = {}; result.skipped_bytes < text.size(); ++result.skipped_bytes) {
    const std::string_view rest = text.substr(result.skipped_bytes);
    const char c = rest[0];
    if (absl::ascii_isspace(c)) continue;
    is_after_array_ = c == ']';
    if (c == '[' && state_ == State::kTopLevel) {
      state_ = State::kArrayStart;
    } else if (c == ']' && (state_ == State::kArrayStart || state_ == State::kAfterElement)) {
      state_ = State::kTopLevel;
    } else if (c == ',' && state_ == State::kAfterElement) {
      state_ = State::kAfterComma;
    } else if (state_ == State::kAfterElement) {
      return MakeError(Reason::kBadRow, "invalid JSON: a comma is missing before ",
                       ToPrintable(rest));
    } else {
      if (c == '{') {
        ZIPPER_ASSIGN_OR_RETURN(result.size, MeasureObject(rest));
      } else if (std::string_view("null").starts_with(rest.substr(0, 4))) {
        result.size = rest.size() < 4 ? 0 : 4;
      } else {
        return MakeError(Reason::kBadRow, "expected a JSON object for each row, but found ",
                         ToPrintable(rest.substr(0, rest.find('\n'))));
      }
      if (result.size > 0 && state_ != State::kTopLevel) state_ = State::kAfterElement;
      break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<JsonScanner::Item> JsonScanner::Next(TextInput& input) {
  const auto consume = [&](size_t size) {
    const std::string_view text = input.window().substr(0, size);
    uint64_t line_count = 0;
    for (size_t offset = text.find('\n'); offset < size; offset = text.find('\n', offset + 1)) {
      ++line_count;
    }
    input.Consume(size, line_count);
    return text;
  };
  while (true) {
    ScanResult result;
    const absl::Status status = ScanValue(input.window(), result);
    consume(result.skipped_bytes);
    const uint64_t line = input.line();
    if (!status.ok()) return input.AddLocation(line, status);
    if (result.size > 0) return Item{consume(result.size), line};
    if (input.at_eof()) {
      if (input.window().empty() && state_ == State::kTopLevel) return Item{{}, line};
      return input.AddLocation(line,
                               MakeError(Reason::kBadRow, "invalid JSON: the input is truncated"));
    }
    ZIPPER_RETURN_IF_ERROR(input.ExtendWindow());
  }
}

std::vector<std::string_view> JsonScanner::Peek(const TextInput& input) const {
  constexpr size_t kMaxValues = 1000;
  JsonScanner scanner = *this;
  std::vector<std::string_view> values;
  std::string_view text = input.window();
  for (ScanResult result;
       values.size() < kMaxValues && scanner.ScanValue(text, result).ok() && result.size > 0;) {
    values.push_back(text.substr(result.skipped_bytes, result.size));
    text.remove_prefix(result.skipped_bytes + result.size);
  }
  return values;
}

struct JsonNode::Parser {
  od::parser parser;
};

JsonNode::JsonNode() : parser_(std::make_unique<Parser>()) {}
JsonNode::~JsonNode() = default;

absl::Status JsonNode::Parse(std::string_view text) {
  members_.clear();
  ZIPPER_ASSERT(!text.empty());
  od::document document;
  auto error = parser_->parser.iterate(text.data(), text.size(), text.size() + TextInput::kPadding)
                   .get(document);
  if (!error) error = ReadMembers(document, text[0] == '{', members_);
  if (!error) return absl::OkStatus();
  if (error == simdjson::CAPACITY) {
    return MakeError(Reason::kTooLarge, "the JSON has more than ", members_.size(), " members");
  }
  const JsonMember last_member = members_.empty() ? JsonMember{} : members_.back();
  const std::string context = absl::StrCat(" at or after \"", ToPrintable(last_member.name),
                                           "\": ", ToPrintable(last_member.value.text));
  return MakeError(Reason::kBadRow, "invalid JSON", last_member.name.empty() ? "" : context, ": ",
                   simdjson::error_message(error));
}

absl::Status JsonNode::ParseNested(const Cell& cell) {
  if (cell.kind == Cell::kNested) return Parse(cell.text);
  members_.clear();
  return absl::OkStatus();
}

Cell JsonNode::operator[](std::string_view name) const {
  const auto member = std::ranges::find(members_, name, &JsonMember::name);
  return member == members_.end() ? Cell{{}, Cell::kAbsent} : member->value;
}

}  // namespace zipper::formats
