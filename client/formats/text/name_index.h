// Column name matching that tolerates differences in case, character width and separators.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace zipper::formats {

// Returns `text` with Unicode case folding and compatibility normalization (NFKC) applied, so that
// full-width characters become ASCII.
std::string NormalizeText(std::string_view text);

// The differences that two equivalent names may have.
enum class NameMatching {
  // ASCII letter case. For the identifiers of a database, where user_id and userid are distinct.
  kIdentifier,
  // Case, character width, whitespace, "_" and "-". For file headers, which people type.
  kHeader,
};

// Returns a string that is equal for two names exactly if they are equivalent under `matching`.
std::string NormalizeName(std::string_view name, NameMatching matching);

inline bool IsSameName(std::string_view a, std::string_view b, NameMatching matching) {
  return NormalizeName(a, matching) == NormalizeName(b, matching);
}

// Maps names to their indexes in a list, with NameMatching::kHeader.
class NameIndex {
 public:
  NameIndex() = default;
  explicit NameIndex(const std::vector<std::string>& names);

  // Returns the index of `name`. Without an exact match, returns the index of the only name that is
  // equivalent to it.
  std::optional<size_t> Find(std::string_view name) const;

 private:
  absl::flat_hash_map<std::string, size_t> index_by_name_;
  absl::flat_hash_map<std::string, std::optional<size_t>> index_by_normalized_name_;
};

// Formats the first 20 of `names` as a comma-separated list for an error message.
std::string FormatNameList(const std::vector<std::string>& names);

}  // namespace zipper::formats
