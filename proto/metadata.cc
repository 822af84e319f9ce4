#include "proto/metadata.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "model/error.h"

namespace zipper::proto {

std::string_view FindMetadataValue(const Metadata& metadata, const char* key) {
  const auto [first, last] = metadata.equal_range(key);
  return first == last ? "" : std::string_view(first->second.data(), first->second.size());
}

std::optional<CommitToken> CommitToken::Parse(std::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(ToAbsl(text), ':');
  CommitToken token{.table = std::string(parts[0])};
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &token.table_id) ||
      !absl::SimpleAtoi(parts[2], &token.commit_number)) {
    return std::nullopt;
  }
  return token;
}

std::string CommitToken::Format() const {
  return absl::StrCat(table, ":", table_id, ":", commit_number);
}

}  // namespace zipper::proto
