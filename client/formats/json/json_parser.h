// Parses JSON one nesting level at a time, preserving the text of numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/io/text_input.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// Splits a file into JSON values, which may be one per line, concatenated, or the elements of an
// array.
class JsonScanner {
 public:
  struct Item {
    std::string_view text;  // An object, or "null". Empty at end of file.
    uint64_t line = 0;
  };

  // Consumes and returns the next value. Its text is valid until the next call.
  absl::StatusOr<Item> Next(TextInput& input);
  // Returns up to 1,000 complete values from the start of the window, without consuming them.
  std::vector<std::string_view> Peek(const TextInput& input) const;
  // Whether the last token that Next consumed is the closing bracket of a top-level array.
  bool is_after_array() const { return is_after_array_; }

 private:
  enum class State { kTopLevel, kArrayStart, kAfterElement, kAfterComma };
  struct ScanResult {
    size_t skipped_bytes = 0;  // The bytes before the value.
    size_t size = 0;           // 0 if the value is incomplete.
  };

  absl::Status ScanValue(std::string_view text, ScanResult& result);

  State state_ = State::kTopLevel;
  bool is_after_array_ = false;
};

struct JsonMember {
  std::string_view name;  // Empty for an array element.
  Cell value;
};

// One parsed object or array. Its members are valid until the next Parse call, and only while the
// parsed text is.
class JsonNode {
 public:
  JsonNode();
  ~JsonNode();

  // Errors carry no location.
  // REQUIRES: `text` lies within a TextInput's window, which provides the padding.
  absl::Status Parse(std::string_view text);
  // Parses `cell` if it is a nested object or array. Any other cell yields no members.
  absl::Status ParseNested(const Cell& cell);

  const std::vector<JsonMember>& members() const { return members_; }
  // Returns a cell of kind kAbsent if there is no such member.
  Cell operator[](std::string_view name) const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::vector<JsonMember> members_;
};

}  // namespace zipper::formats
