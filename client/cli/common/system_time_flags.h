// The flags that make a read answer as of an earlier commit.
#pragma once

#include <optional>
#include <string>

#include "client/cli/common/table_handle.h"

namespace zipper::cli {

class SystemTimeFlags {
 public:
  // Each flag excludes `conflicting_flag` of `parser`, unless that is null.
  void AddFlags(CLI::App& parser, const char* conflicting_flag = nullptr);
  // Returns the commit that the flags name, by its number, or an empty result if none is given.
  // Prints a notice if the table's schema has changed since.
  absl::StatusOr<SystemTime> Resolve(Context& context, const TableHandle& table) const;

 private:
  std::optional<uint64_t> load_number_;
  std::optional<uint64_t> commit_number_;
  std::string known_at_;
};

}  // namespace zipper::cli
