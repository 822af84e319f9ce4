// Reads JSON Lines and JSON arrays of objects.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/formats/json/json_parser.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

// The base class of readers whose rows are JSON objects, and so name their own columns.
class JsonObjectReader : public RecordReader {
 public:
  using RecordReader::RecordReader;

  // The closing bracket of an array shows that the file is complete.
  bool IsUnterminated() const final {
    return RecordReader::IsUnterminated() && !scanner_.is_after_array();
  }

  // Makes the reader read `messages`, which must outlive it.
  // REQUIRES: its TextInput was default-constructed.
  void set_messages(std::span<const Message> messages) { remaining_messages_ = messages; }

 protected:
  // Consumes and returns the next JSON value of the file or of the messages; see JsonScanner::Next.
  absl::StatusOr<JsonScanner::Item> ScanNextItem();
  // Stores each member's value in `cells` at the index of its name, appending new names to
  // column_names(). Errors carry no location.
  absl::Status MapMembersToCells(std::span<const JsonMember> members, std::vector<Cell>& cells);

  JsonScanner scanner_;

 private:
  absl::flat_hash_map<std::string, size_t> index_by_name_;
  std::span<const Message> remaining_messages_;
};

// The initial column names are those of the first rows.
absl::StatusOr<std::unique_ptr<JsonObjectReader>> OpenJsonReader(TextInput input);

}  // namespace zipper::formats
