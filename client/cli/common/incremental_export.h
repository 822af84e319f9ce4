// Exports the chains that have changed since a commit.
#pragma once

#include <string>

#include "client/cli/common/version_layout.h"

namespace zipper::cli {

struct IncrementalExportSpec {
  std::string table_name;
  std::string since;          // The value of --since-commit.
  std::string position_file;  // If not empty, receives the next position.
};

// Prints the chains with the columns of a full export, and then the next position to stderr. A key
// without a chain is one row in which only the key columns are not NULL.
absl::Status ExportIncrementally(Context& context, const IncrementalExportSpec& spec,
                                 const VersionFlags& flags);

}  // namespace zipper::cli
