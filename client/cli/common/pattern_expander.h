// Finds the source tables that the patterns of a config file match.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/common/sync_config.h"

namespace zipper::cli {

struct PatternFailure {
  std::string section_key;
  absl::Status status;
};

// Appends an entry to `config.tables` for each source table that a pattern matches, unless a
// section names it or an earlier pattern matches it. Connects to each source once. A pattern fails,
// without affecting the others, if its source is unreachable, if it matches no table, or if the
// name of one of its Zipper tables is taken.
std::vector<PatternFailure> ExpandPatterns(SyncConfig& config);

}  // namespace zipper::cli
