// Reads the TOML file of `sync --config` and `consume --config`; see docs/sync-config.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/error.h"

namespace zipper::cli {

// A TOML value and its location.
struct ConfigNode {
  enum class Kind { kString, kInteger, kFloat, kBoolean, kTime, kArray, kTable };

  // Returns the child with the key `child_key`, or nullptr.
  const ConfigNode* Find(std::string_view child_key) const;
  // Returns "FILE:LINE".
  std::string FormatLocation() const;
  // Returns BAD_REQUEST with the message "FILE:LINE: " and `parts`.
  template <typename... Parts>
  absl::Status MakeLocatedError(const Parts&... parts) const {
    return MakeError(Reason::kBadRequest, FormatLocation(), ": ", parts...);
  }
  // The error names the key and both kinds, but not the value.
  absl::Status CheckKind(Kind expected) const;
  // Fails unless this is a table whose keys are all in `known_keys`.
  absl::Status CheckKeys(const std::vector<std::string>& known_keys) const;

  std::string file;
  uint32_t line = 0;
  std::string key;  // An array's element has the key of the array.
  Kind kind = Kind::kTable;
  std::string text;                  // A scalar, in the syntax of a flag's value.
  std::vector<ConfigNode> children;  // Of a table or an array, in the order of the file.
};

// Returns the root table of the file at `path`. Its only keys are `parallelism`, `sources`,
// `targets`, `defaults` and `tables`, which `sync` validates, and `consume`, which `consume` does.
absl::StatusOr<ConfigNode> ReadConfigFile(const std::string& path);

// Returns `text` as a TOML string on one line. REQUIRES: `text` is UTF-8.
std::string QuoteConfigString(std::string_view text);

}  // namespace zipper::cli
