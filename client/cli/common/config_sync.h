// Runs `zipper sync --config`: syncs and publishes tables in parallel, and prints a summary.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/common/context.h"

namespace zipper::cli {

// Runs the tables of the file at `path`, or those of `only_tables` if it is not empty. Fails if the
// file is invalid or if every table fails; if only some do, sets the exit code of `context` to 1.
// A failure that belongs to no table is reported as the job "config" of a table named like the
// file.
absl::Status SyncConfiguredTables(Context& context, const CLI::App& command,
                                  const std::string& path,
                                  const std::vector<std::string>& only_tables);

}  // namespace zipper::cli
