#include "client/formats/json/json_reader.h"

#include <algorithm>

#include "client/formats/io/input_limits.h"
#include "model/error.h"
#include "model/limits.h"

namespace zipper::formats {
namespace {

constexpr Cell kAbsentCell{{}, Cell::kAbsent};

class JsonReader final : public JsonObjectReader {
 public:
  using JsonObjectReader::JsonObjectReader;

  // Ignores parse errors; Next reports them with their line.
  void CollectColumnNames() {
    for (const std::string_view text : scanner_.Peek(input_)) {
      if (!ParseRow(text).ok()) break;
    }
  }

  absl::StatusOr<bool> Next() override {
    ZIPPER_ASSIGN_OR_RETURN(const JsonScanner::Item item, ScanNextItem());
    if (item.text.empty()) return false;
    line_ = item.line;
    if (const absl::Status status = ParseRow(item.text); !status.ok()) return AddLocation(status);
    cells_ = row_;
    return true;
  }

 private:
  absl::Status ParseRow(std::string_view text) {
    if (text == "null") return MakeError(Reason::kBadRow, "expected a JSON object, but found null");
    ZIPPER_RETURN_IF_ERROR(object_.Parse(text));
    return MapMembersToCells(object_.members(), row_);
  }

  JsonNode object_;
  std::vector<Cell> row_;
};

}  // namespace

absl::StatusOr<JsonScanner::Item> JsonObjectReader::ScanNextItem() {
  while (true) {
    absl::StatusOr<JsonScanner::Item> item = scanner_.Next(input_);
    if (remaining_messages_.empty() || !item.ok() || !item->text.empty()) return item;
    message_ = remaining_messages_.data();
    remaining_messages_ = remaining_messages_.subspan(1);
    ZIPPER_RETURN_IF_ERROR(input_.AssignText(message_->text));
  }
}

absl::Status JsonObjectReader::MapMembersToCells(std::span<const JsonMember> members,
                                                 std::vector<Cell>& cells) {
  cells.assign(column_names_.size(), kAbsentCell);
  size_t index = 0;
  for (const auto& [name, value] : members) {
    // Members usually have the same order in every object, so try the next index first.
    if (index >= column_names_.size() || column_names_[index] != name) {
      if (const auto entry = index_by_name_.find(ToAbsl(name)); entry != index_by_name_.end()) {
        index = entry->second;
      } else if (column_names_.size() == kMaxFields || name.size() > 8 * kMaxNameBytes) {
        return MakeError(Reason::kTooLarge, "the rows have more than ", kMaxFields,
                         " distinct member names, or a name of over ", 8 * kMaxNameBytes, " bytes");
      } else {
        index = column_names_.size();
        index_by_name_.emplace(name, index);
        column_names_.emplace_back(name);
        cells.push_back(kAbsentCell);
      }
    }
    if (cells[index].kind != Cell::kAbsent) {
      return MakeError(Reason::kBadRow, "the object has a duplicate member \"", ToPrintable(name),
                       "\"");
    }
    const bool is_null = !null_texts_.empty() && std::ranges::contains(null_texts_, value.text);
    cells[index++] = is_null ? Cell{} : value;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<JsonObjectReader>> OpenJsonReader(TextInput input) {
  auto reader = std::make_unique<JsonReader>(std::move(input));
  reader->CollectColumnNames();
  return reader;
}

}  // namespace zipper::formats
