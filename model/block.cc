#include "model/block.h"

#include <algorithm>

#include "model/error.h"

namespace zipper {

void Column::Clear() {
  text.clear();
  ends.clear();
  numbers.clear();
  nulls.clear();
}

absl::Status Column::CheckShape(size_t row_count) const {
  if (size() != row_count || nulls.size() > row_count) {
    return MakeError(Reason::kBadRequest, "a column has ", std::max(size(), nulls.size()),
                     " cells, but its block has ", row_count, " rows");
  }
  if (!std::ranges::is_sorted(ends) || (ends.empty() ? 0 : ends.back()) != text.size()) {
    return MakeError(Reason::kBadRequest, "a column's `ends` must be sorted and end at ",
                     text.size(), ", the size of its `text`");
  }
  return absl::OkStatus();
}

size_t GetBlockBytes(const Block& block) {
  size_t bytes = 0;
  for (const Column& column : block) bytes += column.bytes();
  return bytes;
}

}  // namespace zipper
