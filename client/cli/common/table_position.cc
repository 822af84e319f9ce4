#include "client/cli/common/table_position.h"

#include <charconv>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

bool ParsePositionField(std::string_view text, int base, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end();
}

}  // namespace

std::string FormatTablePosition(const TablePosition& position) {
  return absl::StrCat(position.commit, ":", absl::Hex(position.table_id, absl::kZeroPad16), ":",
                      absl::Hex(position.restore_id));
}

absl::StatusOr<TablePosition> ParseTablePosition(const std::string& text) {
  const std::vector<std::string> fields = absl::StrSplit(text, ':');
  TablePosition position;
  const bool has_valid_ids =
      fields.size() == 3 && ParsePositionField(fields[1], 16, position.table_id) &&
      position.table_id != 0 && ParsePositionField(fields[2], 16, position.restore_id);
  if ((fields.size() == 1 || has_valid_ids) && ParsePositionField(fields[0], 10, position.commit)) {
    return position;
  }
  return MakeError(Reason::kBadRequest,
                   "--since-commit takes a commit number, or a position that export or watch "
                   "printed, not \"",
                   ToPrintable(text), "\"");
}

}  // namespace zipper::cli
